"""The language server. Only server.py knows the protocol."""
