"""Writes data/hiv.csv for hiv_when_to_start.cg from a model whose truth is known, and prints that truth."""

import csv
import math
from pathlib import Path

from causal_logic.testing import exact_model

HERE = Path(__file__).parent
PATIENTS = 1500
COUNTS = (150, 300, 450, 600)


def expit(x):
    return 1 / (1 + math.exp(-x))


def visit(k):
    """The chances at one visit, as functions of each variable's parents."""

    def count(v):
        """It drifts down, faster in the frail, and up under therapy."""
        centre = v[f"CD4[{k - 1}]"] - 40 - 40 * v["frail"] + 130 * v[f"ART[{k - 1}]"] if k else 470 - 120 * v["frail"]
        heights = [math.exp(-(((level - centre) / (110 if k else 220)) ** 2)) for level in COUNTS]
        return [height / sum(heights) for height in heights]

    return {
        f"CD4[{k}]": count,
        f"ART[{k}]": lambda v: expit(0.6 - v[f"CD4[{k}]"] / 200),
        f"lost[{k}]": lambda v: expit(-2.5 - v[f"CD4[{k}]"] / 400),
        f"AIDS[{k}]": lambda v: expit(-0.9 - v[f"CD4[{k}]"] / 170 + 0.7 * v["frail"] - 0.6 * v[f"ART[{k}]"]),
    }


def world():
    tables = {"frail": {"parents": [], "table": [0.6, 0.4]}}
    for k in range(6):
        tables |= visit(k)
    return exact_model((HERE / "hiv_when_to_start.cg").read_text(encoding="utf-8"), levels={"frail": 2}, tables=tables)


if __name__ == "__main__":
    model = world()
    columns = model.sample(PATIENTS, seed=1, long=True)
    with (HERE / "data" / "hiv.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ([round(x) if x == x else "" for x in row] for row in zip(*columns.values(), strict=True))
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])
    for limit in (200, 350, 500, 650):
        print(f"start below {limit}: {model.truth(f'P(AIDS[last](start_below({limit})) = 1)'):.4f}")
    print("never, by visit:", ", ".join(f"{model.truth(f'P(AIDS[{k}](never) = 1)'):.3f}" for k in range(6)))
