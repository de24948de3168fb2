"""`cg run`: answer a file's queries."""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from causal_logic.cli import BAD_INPUT, FAILED, complain
from causal_logic.engine.model import load
from causal_logic.errors import CausalLogicError, SourceError
from causal_logic.render.terminal import harmless, result_lines
from causal_logic.results.base import Result

_STYLES: dict[str, dict[str, Any]] = {
    "query": {"bold": True},
    "answer": {"fg": "cyan", "bold": True},
    "title": {"dim": True},
    "math": {"fg": "cyan"},
    "failure": {"fg": "red", "bold": True},
}
_WATCH_SECONDS = 0.2


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("-q", "--query", "queries", multiple=True, help="Answer this in place of the file's queries.")
@click.option("--data", type=click.Path(path_type=Path), help="Use this table in place of the file's.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--brief", is_flag=True, help="Leave out assumptions and proofs.")
@click.option("--full", is_flag=True, help="Print every step of a long proof.")
@click.option("--watch", is_flag=True, help="Run again whenever the file or its table changes.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster.")
def command(watch: bool, **options: Any) -> None:
    """Answer the queries in FILE, a .cg file or a graph from another tool."""
    run = _Run(**options)
    if not watch:
        sys.exit(run.once())
    while True:
        click.clear()
        try:
            run.once()
        except CausalLogicError as error:
            complain(error)
        while all(_stamp(path) == stamp for path, stamp in run.read.items()):
            time.sleep(_WATCH_SECONDS)


@dataclass
class _Run:
    file: Path
    queries: tuple[str, ...]
    data: Path | None
    as_json: bool
    brief: bool
    full: bool
    scheduler: str | None
    read: dict[Path, int | None] = field(default_factory=dict)  # when each input was last changed

    def once(self) -> int:
        """Print every answer and return the exit status. An error in one query does not stop the next."""
        self.read = {self.file: _stamp(self.file)}
        model = load(self.file)
        if table := self.data or model.study.source.path:
            self.read[table] = _stamp(table)
        if not model.graph.nodes:
            raise SourceError(f"{self.file} holds no graph", hint="start with an arrow, such as A -> Y")
        queries = [model.resolve(text) for text in self.queries] or model.queries or [model.resolve("overview")]
        status, records, warned = 0, [], set[str]()
        with _progress_bar() as progress:
            context = model.context(self.data, scheduler=self.scheduler, progress=progress)
            for query in queries:
                try:
                    result = model.answer(query, context)
                except CausalLogicError as error:
                    complain(CausalLogicError(f"{query.text}\n  {error}") if len(queries) > 1 else error)
                    records.append({"query": query.text, "kind": query.verb, "warnings": [], "error": str(error)})
                    status = BAD_INPUT
                    continue
                status = max(status, FAILED if result.failed else 0)
                if self.as_json:
                    records.append(result.to_dict())
                else:
                    self._show(result, warned)
        if self.as_json:
            click.echo(json.dumps({"results": records}, allow_nan=False))
        return status

    def _show(self, result: Result, warned: set[str]) -> None:
        for warning in result.warnings:
            if warning not in warned:
                click.echo(click.style("warning: ", fg="yellow", bold=True) + harmless(warning), err=True)
        warned.update(result.warnings)
        width = min(shutil.get_terminal_size((110, 24)).columns, 110)
        click.echo("\n".join(result_lines(result, _paint, width=width, full=self.full, brief=self.brief)) + "\n")


def _paint(text: str, role: str) -> str:
    return click.style(text, **_STYLES[role])


def _stamp(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:  # an editor may be replacing the file
        return None


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """A bar on a terminal's standard error, shown from a task's first step to its last."""
    shown: list[Any] = []

    def report(what: str, done: int, total: int) -> None:
        if not shown:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            stack.callback(shown.clear)
            shown.extend([bar, bar.add_task(what)])
        shown[0].update(shown[1], completed=done, total=total)
        if done >= total:
            stack.close()

    with ExitStack() as stack:
        yield report if sys.stderr.isatty() else None
