"""Sharp bounds are attained: a model of the graph is built that has the same law and the bound as its truth."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import causal_logic as cl
from causal_logic.testing import exact_model

EFFECT = "E[Y(A=1) - Y(A=0)]"
IV = "Z -> A -> Y; U -> {A, Y}; "


def with_types(source, truth, shares=None):
    """`truth` with U listing every response function of its children that `monotone` allows, in these shares."""
    study = truth.model.study
    rising = {(rule.cause, rule.effect) for rule in study.assumptions}
    children = [name for name in study.graph.order if "U" in study.graph.parents(name)]
    parents = {name: sorted(study.graph.parents(name) - {"U"}) for name in children}

    def functions(name):
        shape = [len(truth.levels[parent]) for parent in parents[name]]
        for values in itertools.product(range(len(truth.levels[name])), repeat=int(np.prod(shape))):
            table = np.reshape(values, shape)
            axes = [axis for axis, parent in enumerate(parents[name]) if (parent, name) in rising]
            if all((np.diff(table, axis=axis) >= 0).all() for axis in axes):
                yield np.identity(len(truth.levels[name]))[table]

    types = list(itertools.product(*map(functions, children)))
    tables = {
        name: {"parents": list(own.parents), "table": own.table}
        for name, own in truth.mechanisms.items()
        if name not in (*children, "U")
    }
    tables["U"] = {"parents": [], "table": np.full(len(types), 1 / len(types)) if shares is None else shares}
    for name, responses in zip(children, zip(*types, strict=True), strict=True):
        tables[name] = {"parents": ["U", *parents[name]], "table": np.array(responses)}
    return exact_model(source, tables=tables)


@pytest.mark.parametrize(
    ("source", "top", "bottom", "estimand"),
    [
        ("A -> Y; U -> {A, Y}", EFFECT, None, None),
        (IV, EFFECT, None, None),
        (IV + "levels Z in {0, 1, 2}", EFFECT, None, None),
        (IV + "W -> A", EFFECT, None, None),
        (IV + "levels Y in {0, 2, 3}", EFFECT, None, None),
        (IV + "assume monotone Z -> A", EFFECT, None, None),
        (IV + "assume monotone A -> Y", "E[Y(A=1)]", None, None),
        (IV + "L -> {Z, A, Y}; assume monotone Z -> A", EFFECT, None, None),
        (IV, "E[Y(A=1)]", "E[Y(A=0)]", "E[Y(A=1)] / E[Y(A=0)]"),
        (IV, "E[(Y(A=0) = 0) * A * Y]", "E[A * Y]", "P(Y(A=0) = 0 | A=1, Y=1)"),
        (IV, "E[Y(A=1) * (A(Z=1) > A(Z=0))]", "P(A(Z=1) > A(Z=0))", "E[Y(A=1) | A(Z=1) > A(Z=0)]"),
        ("A -> Y; U -> Y; L -> {A, Y}", "P(Y(A=1) = 1, Y(A=0) = 0)", None, None),
        ("A -> Y; U -> {A, Y}; L -> Y", "P(Y(A=1) > Y(A=0))", None, None),
        ("A -> M -> Y; A -> Y; U -> {M, Y}", "E[Y(A=1, M=M(A=0)) - Y(A=0)]", None, None),
        ("A -> {Y, C}; U -> {C, Y}; missing Y when C", EFFECT, None, None),
        ("A -> {Y, C}; U -> {A, Y}; missing Y when C", EFFECT, None, None),
        (IV + "{Z, A} -> C; missing Y when C", EFFECT, None, None),
        ("A -> M -> Y; U -> {A, M}", EFFECT, None, None),
        ("A -> M -> {Y, C}; U -> {A, M}; missing Y when C", EFFECT, None, None),
        ("Z -> A -> M -> Y; U -> {A, M}; L -> {A, M, Y}", EFFECT, None, None),
        ("A -> M -> Y; A -> Y; U -> {A, M}", "E[Y(A=1)]", "E[Y(A=0)]", "E[Y(A=1)] / E[Y(A=0)]"),
        ("A -> M -> Y; A -> Y; U -> {A, M}", "E[Y(A=1, M=M(A=0)) - Y(A=0)]", None, None),
        (IV + "A -> M -> Y", EFFECT, None, None),
    ],
)
def test_some_model_attains_each_end(source, top, bottom, estimand):
    source, estimand = source + "\nlatent U", estimand or top
    truth = exact_model(source, 5, levels={"U": 6})
    result = truth.query(f"bound {estimand} with se=none")
    assert result.sharp and result.lower < result.upper
    spread = with_types(source, truth)
    count = len(spread.levels["U"])
    laws = spread.joint("U", *truth.observed) * count
    wanted = truth.joint(*truth.observed)
    if "C" in truth.observed:  # only the sum over Y is seen where it is missing
        laws, wanted = (np.concatenate([law[..., 0], law[..., 1].sum(-1)[..., None]], -1) for law in (laws, wanted))

    def by_type(mean):
        return np.array([spread.truth(f"{mean[:-1]} | U={u}{mean[-1]}") for u in range(count)] if mean else [1] * count)

    tops, bottoms = by_type(top), by_type(bottom)
    for sign, end in ((1, result.lower), (-1, result.upper)):
        # Charnes and Cooper's form: the shares are scaled so that the mean of the bottom is 1.
        rows = np.vstack([(laws - wanted).reshape(count, -1).T, bottoms])
        shares = linprog(sign * tops, A_eq=rows, b_eq=np.identity(len(rows))[-1]).x.clip(min=0)
        extreme = with_types(source, truth, shares / shares.sum())
        assert extreme.truth(estimand) == pytest.approx(end, abs=1e-6)
        assert np.allclose(np.tensordot(shares / shares.sum(), laws, 1), wanted, atol=1e-7)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("A -> M -> Y; A <-> M", "share one hidden cause"),
        ("A -> M -> Y; A -> Y; A <-> M; M <-> Y; A <-> Y", "share one hidden cause"),
        ("Z -> A -> Y; A <-> Y; L -> {Z, Y}; binary Z", "lets A depend on L"),
        ("A -> Y -> M; A <-> Y; M <-> A", "does not use M"),
        ("A -> Y; A <-> Y; Z -> A", "does not use Z"),
        ("A -> Y; A <-> Y; assume constant A -> Y", "assume constant"),
    ],
)
def test_sharpness_is_not_claimed_without_a_proof(source, why):
    result = cl.parse(source + "; binary A, Y" + ", M" * ("M" in source)).query(f"bound {EFFECT}")
    assert not result.sharp and why in " ".join(result.not_sharp)


def test_a_proxy_instrument_gives_the_bounds_of_a_causal_one():
    table = exact_model("Z <-> A; A -> Y; A <-> Y").table()
    proxy, causal = (
        cl.parse(f"Z {arrow} A; A -> Y; A <-> Y; data count count").query(f"bound {EFFECT}", data=table)
        for arrow in ("<->", "->")
    )
    assert proxy.sharp and proxy.instruments == ("Z",)
    assert (proxy.lower, proxy.upper) == pytest.approx((causal.lower, causal.upper))
