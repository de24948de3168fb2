"""`cg lsp`: the language server."""

from __future__ import annotations

import click

from causal_logic.errors import require_extra


@click.command()
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # some editors always pass it
def command() -> None:
    """Serve an editor over standard input and output."""
    require_extra("pygls", "lsp")
    from causal_logic.lsp.server import server

    server.start_io()
