"""bound, decide, sensitivity, falsify and fisher, through Python and the command line, at two sizes."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, cpu_seconds, peak_megabytes, process, show
from scipy import stats

import causal_logic as cl

EFFECT = "E[Y(A=1)] - E[Y(A=0)]"
SOURCE = "Z -> A -> Y; A <-> Y; L -> {A, Y}; X -> N; A -> N; A <-> N; binary Z, A, Y"
QUERIES = {
    "bound, an instrument in 4 strata": f"bound {EFFECT}",
    "decide, 4 strata": "decide E[Y(A=a) | L] over a in {0, 1}",
    "sensitivity, AIPW at 11 values": f"sensitivity {EFFECT} over delta in 0..0.5 step 0.05",
    "falsify, mixed columns": "falsify",
    "fisher, binary outcome": "fisher Z -> Y",
    "fisher, numeric outcome": "fisher Z -> N",
}


def trial(size: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    z, level = random.integers(2, size=size), random.integers(4, size=size)
    hidden, x, *noise = random.normal(size=(5, size))
    a = (2 * z + 0.2 * level + hidden + noise[0] > 1.3) * 1
    y = (0.5 * a + 0.2 * level + hidden + noise[1] > 0.5) * 1
    return {"Z": z, "L": level, "A": a, "Y": y, "X": x, "N": 0.05 * a + x + hidden + noise[2]}


def symbolic() -> Iterator[Row]:
    for levels, goal in ((2, "0.5 s"), (3, "")):
        source = f"Z -> A -> Y; A <-> Y; binary A, Y; levels Z in 0..{levels - 1}"
        seconds = cpu_seconds(lambda source=source: cl.parse(source).query(f"bound {EFFECT}").formula.text)
        yield Row(f"bound as a formula, from the text, instrument with {levels} levels", seconds, goal=goal)


def many_levels() -> Iterator[Row]:
    for levels in (6, 12):
        data = trial(20_000)
        data["Z"] = data["Z"] + 2 * np.random.default_rng(1).integers(levels // 2, size=20_000)
        work = partial(cl.parse(f"Z -> A -> Y; A <-> Y; levels Z in 0..{levels - 1}").query, f"bound {EFFECT}", data)
        yield Row(f"bound, instrument with {levels} levels, {2**levels * 4:,} response types", cpu_seconds(work))


def against_scipy(size: int) -> Row:
    data = trial(size)
    ours = partial(cl.parse(SOURCE).query, "fisher Z -> N with tail=upper", data)
    theirs = partial(
        stats.permutation_test,
        (data["N"][data["Z"] == 1], data["N"][data["Z"] == 0]),
        lambda treated, control, axis: treated.mean(axis) - control.mean(axis),
        alternative="greater",
        batch=500,
    )
    assert math.isclose(ours().p_value, theirs().pvalue, abs_tol=0.03)
    return Row(f"fisher, 9,999 draws, {size:,} rows", cpu_seconds(ours), "scipy", cpu_seconds(theirs), "2x")


def rows() -> Iterator[Row]:
    yield from symbolic()
    yield from many_levels()
    model = cl.parse(SOURCE)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "trial.cg")
        file.write_text(SOURCE + '\ndata "trial.csv"\n')
        yield Row("cg run, Balke and Pearl's formula", process("-m", "causal_logic", "run", _graph_only(folder))[0])
        for size in (2_000, 20_000):
            data = trial(size)
            columns = np.column_stack(list(data.values()))
            np.savetxt(Path(folder, "trial.csv"), columns, "%.9g", ",", header=",".join(data), comments="")
            for name, query in QUERIES.items():
                work = partial(model.query, query, data)
                work()
                yield Row(f"{name}, {size:,} rows", cpu_seconds(work), megabytes=peak_megabytes(work))
                seconds, megabytes = process("-m", "causal_logic", "run", str(file), "-q", query)
                yield Row(f"cg run: {name}, {size:,} rows", seconds, megabytes=megabytes)
            yield against_scipy(size)


def _graph_only(folder: str) -> str:
    file = Path(folder, "graph.cg")
    file.write_text(f"Z -> A -> Y; A <-> Y; binary Z, A, Y\nbound {EFFECT}\n")
    return str(file)


if __name__ == "__main__":
    show(rows())
