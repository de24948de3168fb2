"""The model, and the handlers that answer its queries."""
