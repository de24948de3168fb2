"""`cg convert`: write a file's graph in another format."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from causal_logic.cli.arguments import FILE
from causal_logic.engine.model import load
from causal_logic.errors import CausalLogicError
from causal_logic.files import write_whole
from causal_logic.formats.diagram import Diagram
from causal_logic.formats.writing import WRITERS, graph_text, write_graph
from causal_logic.render.terminal import harmless


@click.command()
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, help="Write here; else to the screen.")
@click.option("--to", "language", type=click.Choice(list(WRITERS)), help="The format, if not the one OUTPUT ends in.")
def command(file: Path, output: Path | None, language: str | None) -> None:
    """Write the graph of FILE, with its roles and positions, as .cg, dagitty or DOT."""
    study = load(file).study
    diagram = Diagram(study.graph, study.exposures, study.outcomes, study.adjusted, study.selected, study.positions)
    for warning in study.warnings:
        click.echo(f"warning: {harmless(warning)}", err=True)
    if output is None:
        text = graph_text(diagram, language or "cg")
        click.echo(harmless(text) if sys.stdout.isatty() else text.encode(), nl=False)
    elif output.exists() and output.samefile(file):
        raise CausalLogicError(f"{output} is the file being read, and only its graph would be kept: name another")
    elif language:
        write_whole(output, graph_text(diagram, language))
    else:
        write_graph(diagram, output)
