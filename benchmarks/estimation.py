"""Estimates, from a data frame to the answer, beside the same analyses glued together from other libraries.

A repeated query is asked of a model that has answered it before, so it skips parsing, identification and the building
of the estimator; every column is read and checked, and every model fitted, anew. The peers hold their fits fixed in the
standard error, and give no diagnostics.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"  # for the peers too: threads that wait would count as their CPU time

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, cpu_seconds, peak_megabytes, peer, process, show

import causal_logic as cl

COVARIATES = [f"L{j}" for j in range(10)]
POINT = f"{{{', '.join(COVARIATES)}}} -> {{A, Y}}; A -> Y"
EFFECT = "estimate E[Y(A=1)] - E[Y(A=0)]"
NHEFS = Path(__file__).parent.parent / "examples" / "data" / "nhefs.csv"
TERMS = """sex + race + age + age^2 + education + smokeintensity + smokeintensity^2 +
    smokeyrs + smokeyrs^2 + exercise + active + wt71 + wt71^2"""
VISITS = """
time k in 0..{last}
L[k-1] -> L[k]; A[k-1] -> {{L[k], A[k]}}; L[k] -> {{A[k], D[k]}}; A[k] -> D[k]
event D[k]
regime when_high: A[k] = L[k] > 0
data "visits.csv" id id time k
model L[k] ~ L[k-1] + A[k-1]
model A[k] ~ L[k] + A[k-1]
model D[k] ~ L[k] + A[k] + k
"""


def expit(x):
    return 1 / (1 + np.exp(-x))


def point_frame(size, seed=0, names=COVARIATES):
    random = np.random.default_rng(seed)
    covariates = random.normal(size=(size, len(names)))
    treatment = random.random(size) < expit(0.2 * covariates.sum(axis=1))
    outcome = 2 * treatment + covariates.sum(axis=1) + random.normal(size=size)
    return pd.DataFrame(dict(zip(names, covariates.T, strict=True)) | {"A": treatment.astype(int), "Y": outcome})


def visit_frame(people, visits, hazard, seed=0):
    """A long table in which treatment tends to persist, so that some follow each regime to the end."""
    random = np.random.default_rng(seed)
    ids, level, treated, frames = np.arange(people), np.zeros(people), np.zeros(people), []
    for k in range(visits):
        level = 0.5 * level - 0.3 * treated + random.normal(size=len(ids))
        treated = (random.random(len(ids)) < expit(0.4 * level + (8 * treated - 4 if k else 0))).astype(int)
        dies = random.random(len(ids)) < hazard * np.exp(0.3 * level - 0.3 * treated)
        frames.append(pd.DataFrame({"id": ids, "k": k, "L": level, "A": treated, "D": dies.astype(int)}))
        ids, level, treated = ids[~dies], level[~dies], treated[~dies]
    return pd.concat(frames).sort_values(["id", "k"], ignore_index=True)


def aipw_by_hand(frame, names=COVARIATES):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    covariates, treatment, outcome = frame[names].to_numpy(), frame["A"].to_numpy(), frame["Y"].to_numpy()
    chance = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(covariates, treatment)
    chance = chance.predict_proba(covariates)[:, 1]
    design = np.column_stack([treatment, covariates])
    regression = LinearRegression().fit(design, outcome)
    design[:, 0] = 0
    untreated = regression.predict(design)
    treated = untreated + regression.coef_[0]
    terms = treated - untreated + treatment * (outcome - treated) / chance
    terms -= (1 - treatment) * (outcome - untreated) / (1 - chance)
    return terms.mean(), terms.std() / len(terms) ** 0.5


def compared(name, source, query, frame, peer_name, by_peer, goal):
    """A repeated query and a first one, beside `by_peer`, if there is one."""
    model = cl.parse(source)
    works = [lambda: model.query(query, frame), lambda: cl.parse(source).query(query, frame)]
    works += [lambda: by_peer(frame)] if by_peer else []
    turns = range(4 if by_peer else 1)  # so that all meet the same load
    rounds = [[cpu_seconds(work, 0.2) for work in works] for _ in turns]
    repeated, first, *theirs = np.min(rounds, axis=0).tolist()
    theirs = theirs[0] if theirs else None
    yield Row(name, repeated, peer_name, theirs, goal, peak_megabytes(works[0]))
    yield Row(f"{name}, first query, from source text", first, peer_name, theirs)


def aipw_rows():
    warnings.filterwarnings("ignore", "'C' was deprecated")
    for size, width in ((2_000, 10), (100_000, 10), (1_000_000, 10), (2_000, 3), (2_000, 30)):
        names = [f"L{j}" for j in range(width)]
        source, frame = f"{{{', '.join(names)}}} -> {{A, Y}}; A -> Y", point_frame(size, names=names)
        if by_peer := peer("sklearn") and partial(aipw_by_hand, names=names):
            ours, (estimate, se) = cl.parse(source).query(EFFECT, frame), by_peer(frame)
            assert abs(ours.estimate - estimate) < 1e-3 and abs(ours.se / se - 1) < 0.05
        goal = f"2x, {3 * frame.memory_usage().sum() / 1e6:.3g} MB"
        yield from compared(
            f"AIPW, {size:,} rows, {width} covariates", source, EFFECT, frame, "scikit-learn", by_peer, goal
        )


def bootstrap_by_hand(frame, draws):
    import statsmodels.api as sm

    squares = frame[["age", "smokeintensity", "smokeyrs", "wt71"]]
    levels = pd.get_dummies(frame[["education", "exercise", "active"]].astype(str), drop_first=True)
    design = np.column_stack([np.ones(len(frame)), frame[["sex", "race"]], squares, squares**2, levels]).astype(float)
    random, estimates = np.random.default_rng(0), []
    treatment, outcome = frame["qsmk"].to_numpy(), frame["wt82_71"].to_numpy()
    for _ in range(draws):
        rows = random.integers(len(frame), size=len(frame))
        a, y = treatment[rows], outcome[rows]
        chance = sm.Logit(a, design[rows]).fit(disp=0).predict()
        estimates.append(np.average(y, weights=a / chance) - np.average(y, weights=(1 - a) / (1 - chance)))
    return np.std(estimates)


def bootstrap_row():
    frame = pd.read_csv(NHEFS).dropna(subset=["wt82_71"])
    model = cl.parse(
        "{sex, race, age, education, smokeintensity, smokeyrs, exercise, active, wt71} -> {qsmk, wt82_71}\n"
        f"qsmk -> wt82_71; categorical education, exercise, active; model qsmk ~ {TERMS}"
    )

    def ours():
        return model.query("estimate E[wt82_71(qsmk=1) - wt82_71(qsmk=0)] using ipw with se=bootstrap", data=frame).se

    theirs = None
    if peer("statsmodels"):
        assert abs(ours() - bootstrap_by_hand(frame, 200)) < 0.1
        theirs = cpu_seconds(lambda: bootstrap_by_hand(frame, 1000))
    return Row("NHEFS IPW, 1,000 bootstrap refits", cpu_seconds(ours, 1), "statsmodels", theirs, "4x")


def simulation_by_zepid(frame):
    from zepid.causal.gformula import MonteCarloGFormula

    varying = [name for name in ("L", "B", "A") if name in frame]
    before = frame.groupby("id")[varying].shift(fill_value=0).add_prefix("lag_")
    frame = pd.concat([frame, before], axis=1).assign(out=frame["k"] + 1)
    formula = MonteCarloGFormula(frame, "id", "A", "D", "k", "out")
    more = " + B + V" if "B" in frame else ""
    formula.exposure_model(f"L + lag_A{more}", print_results=False)
    formula.outcome_model(f"L + A + k{more}", print_results=False)
    formula.add_covariate_model(1, "L", "lag_L + lag_A", var_type="continuous", print_results=False)
    if more:
        formula.add_covariate_model(2, "B", "L + lag_B + lag_A + V", var_type="binary", print_results=False)
    risks = []
    for regime in ("all", "none", "natural"):
        formula.fit(regime, lags={name: f"lag_{name}" for name in varying}, sample=2500, t_max=7)
        risks.append(formula.predicted_outcomes["D"].sum() / 2500)
    return risks


def simulation_rows():
    source, frame = VISITS.format(last=6), visit_frame(2500, 7, 0.06)
    yield from simulated("one covariate", source, frame)
    random = np.random.default_rng(1)
    frame = frame.assign(B=(random.random(len(frame)) < expit(frame["L"])).astype(int), V=frame["id"] % 7 + 0.5)
    source = source.replace("~ L[k] + A", "~ B[k] + V + L[k] + A")
    source += "{L[k], B[k-1], A[k-1], V} -> B[k]; {B[k], V} -> {A[k], D[k]}\nmodel B[k] ~ L[k] + B[k-1] + A[k-1] + V"
    yield from simulated("three covariates", source, frame)


def simulated(kind, source, frame):
    """Always, never and the natural course, with one simulated unit for each person."""
    query = "estimate P(D[last](A[..]=a) = 1) over a in {0, 1} using montecarlo with se=none, draws=2500"
    with warnings.catch_warnings(action="ignore"):
        if by_peer := peer("zepid") and simulation_by_zepid:
            ours = cl.parse(source).query(query, frame)
            natural = ours.diagnostics.simulation.natural_course[-1].simulated
            assert np.allclose([*ours.numbers()[::-1], natural], by_peer(frame), atol=0.05)
        name = f"Monte Carlo g-formula, 2,500 people, 7 times, 3 regimes, {kind}"
        return list(compared(name, source, query, frame, "zEpid", by_peer, "10x"))


def sequential_seconds(people, visits, options):
    """A hidden cause links all the visits, so without `lags` each earlier regression reads the whole history."""
    source = VISITS.format(last=visits - 1) + "latent H; H -> {L[k], D[k]}"
    query = f"estimate P(D[last](A[..]=1) = 1) - P(D[last](A[..]=0) = 1) using aipw {options}"
    frame = visit_frame(people, visits, 0.004)
    return min(cpu_seconds(lambda: cl.parse(source).query(query, frame)) for _ in range(2))


def sequential_rows():
    for people, visits, options, goal in (
        (50_000, 30, "with lags=2", "linear"),
        (100_000, 30, "with lags=2", "linear"),
        (100_000, 60, "with lags=2", "linear, 60 s, 4 GB"),
        (100_000, 30, "", ""),
        (100_000, 60, "", "60 s, 4 GB"),
    ):
        with tempfile.NamedTemporaryFile("r") as note:
            _, megabytes = process(__file__, "sequential", str(people), str(visits), options, note.name)
            name = f"Sequential AIPW, {people:,} people, {visits} visits, {options or 'whole history'}"
            yield Row(name, float(note.read()), goal=goal, megabytes=megabytes)


def parquet_row(millions=50):
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory() as folder:
        path, source = Path(folder, "large.parquet"), Path(folder, "large.cg")
        with pq.ParquetWriter(path, pa.Table.from_pandas(point_frame(1)).schema, use_dictionary=False) as writer:
            for seed in range(millions * 2):
                writer.write_table(pa.Table.from_pandas(point_frame(500_000, seed)))
        source.write_text(f'{POINT}\ndata "large.parquet"\n{EFFECT} expect 2 within 0.01\n')
        seconds, megabytes = process("-m", "causal_logic", "run", str(source))
    return Row(f"AIPW, {millions} million Parquet rows", seconds, goal="2 GB", megabytes=megabytes)


def cold_row():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "small.cg")
        source.write_text(f'{POINT}\ndata "small.csv"\n{EFFECT}\n')
        point_frame(2_000).to_csv(Path(folder, "small.csv"), index=False)
        seconds, megabytes = min(process("-m", "causal_logic", "run", str(source)) for _ in range(5))
    return Row("AIPW, 2,000 CSV rows, cg run from a cold start", seconds, megabytes=megabytes)


def rows():
    yield from aipw_rows()
    yield cold_row()
    yield bootstrap_row()
    yield from simulation_rows()
    yield from sequential_rows()
    yield parquet_row()


if __name__ == "__main__":
    if sys.argv[1:2] == ["sequential"]:
        Path(sys.argv[5]).write_text(str(sequential_seconds(int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])))
    else:
        show(rows())
