"""Reading `.cg` text: from the text to a checked model, and an editor's diagnostics."""

import random
from collections.abc import Iterator
from pathlib import Path

from harness import Row, cpu_seconds, peak_megabytes, show

import causal_logic as cl
from causal_logic.language.formatting import format_source
from causal_logic.lsp.document import Document

VISITS = """
time k in 0..{last}
{{L[..k], A[..k-1]}} -> A[k]
{{L[k-1], A[k-1]}} -> L[k]
H -> {{L[k], Y}}
A[k] -> Y
latent H
regime start_below(limit): A[k] = A[k-1] or L[k] < limit
model A[k] ~ A[k-1] + mean(L[..k]) + k
identify E[Y(start_below(350))] - E[Y(A[..]=0)]
"""


def edge_lines(size: int) -> list[str]:
    """Two causes for each variable, one edge a line."""
    chance = random.Random(size)
    return [f"V{chance.randrange(child)} -> V{child}\n" for child in range(1, size) for _ in range(2)]


def diagnostics(text: str) -> list[object]:
    document = Document(text, Path("study.cg"))
    return [*document.errors(), *document.warnings()]


def rows() -> Iterator[Row]:
    cl.parse(VISITS.format(last=1))
    for size, goal in ((10, ""), (10_000, ""), (100_000, "3 s")):
        text = "".join(edge_lines(size))
        memory = peak_megabytes(lambda text=text: cl.parse(text))
        yield Row(f"parse {size:,} nodes", cpu_seconds(lambda text=text: cl.parse(text)), goal=goal, megabytes=memory)
    for visits in (60, 1000):
        text = VISITS.format(last=visits - 1)
        yield Row(f"parse {visits:,} visits with full history", cpu_seconds(lambda text=text: cl.parse(text)))
    queries = [f"identify E[V150(V{i}=1)] - E[V150(V{i}=0)] using ipw\n" for i in range(100)]
    text = "".join([line.replace("\n", "  # a note\n") for line in edge_lines(201)] + queries)
    yield Row("diagnostics for 500 lines", cpu_seconds(lambda: diagnostics(text)), goal="100 ms")
    faulty = text + "latent V15O\n"
    yield Row("diagnostics for 500 lines, with a fault", cpu_seconds(lambda: diagnostics(faulty)), goal="100 ms")
    yield Row("format 500 lines", cpu_seconds(lambda: format_source(text)))


if __name__ == "__main__":
    show(rows())
