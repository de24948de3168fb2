"""The arguments that several subcommands take."""

from __future__ import annotations

from pathlib import Path

import click

from causal_logic.engine.model import Model, load
from causal_logic.errors import SourceError

FILE = click.Path(dir_okay=False, path_type=Path)

queries_option = click.option(
    "-q", "--query", "queries", multiple=True, help="Answer this in place of the file's queries."
)
data_option = click.option("--data", type=click.Path(path_type=Path), help="Use this table in place of the file's.")


def load_nonempty(file: Path) -> Model:
    """The model in a file that has to hold a graph."""
    model = load(file)
    if not model.graph.nodes:
        raise SourceError(f"{file} holds no graph", hint="start with an arrow, such as A -> Y")
    return model
