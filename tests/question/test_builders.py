from dataclasses import replace

import pytest

from causal_logic.errors import SourceError
from causal_logic.language.parsing import parse_query, parse_source
from causal_logic.question import builders as b
from causal_logic.question.program import Program

L, A, C, D, Y, H, V, S, Z, k, a, t, g, coin = b.names("L A C D Y H V S Z k a t g coin")
mean, bernoulli, missing, natural, log = b.names("mean bernoulli missing natural log")

SOURCE = """
time k in 0..2
{V, L[..k], Z} -> A[k] -> {D[k], C[k], Y}
H <-> Y; variable S
latent H; selected S; exposure A[0]; outcome Y; adjusted V
absorbing A[k]; event D[k]; censoring C[k]; binary Z; categorical V
levels L[k] in 0..3; bounded Y in -1..1; missing Y when Z; position V at 1, -2
assume unmodified A[0] -> Y by Z
regime g(t): A[k] = if k = 0 then 0 else A[k-1] or not mean(L[..k]) < t
regime coin: A[k] ~ bernoulli(1 - natural(A[k]) / 2)
data "x.csv" count n where age >= 18
derive Z = missing(Y)
model A[k] ~ V * L[k] + k^2 + V:k
"""
STATEMENTS = [
    b.time(k, 0, 2),
    b.edges([V, L[:k], "Z"], A[k], [D[k], C[k], Y]),
    b.bidirected(H, Y), b.variable(S),
    b.latent("H"), b.selected(S), b.exposure(A[0]), b.outcome(Y), b.adjusted(V),
    b.absorbing(A[k]), b.event(D[k]), b.censoring(C[k]), b.binary(Z), b.categorical(V),
    b.levels(L[k], range(4)), b.bounded(Y, -1, 1), b.missing(Y, when=Z), b.position(V, 1, -2),
    b.assume("unmodified", A[0], Y, by=Z),
    b.regime(g(t), A[k] == b.if_else(k == 0, 0, A[k - 1] | ~(mean(L[:k]) < t))),
    b.regime(coin, b.drawn(A[k], bernoulli(1 - natural(A[k]) / 2))),
    b.data("x.csv", count="n", where=b.name("age") >= 18),
    b.derive(Z, missing(Y)),
    b.model(A[k], V * L[k] + k**2 + V @ k),
]  # fmt: skip
QUERIES = {
    "identify E[Y(g(1))] - E[Y(coin)] using ipw": b.query("identify", b.E(Y(g(1))) - b.E(Y(coin)), using="ipw"),
    'bound P(Y=1 | do(Z=0), V="x") expect -1, 0.5 within 0.1': b.query(
        "bound", b.P(Y == 1, given=[b.do(Z=0), V == "x"]), expect=[-1, 0.5], within=0.1
    ),
    "estimate log(Var[Y | V]) / quantile(Y, 0.5) adjusting {L[..]} with draws=5, normalize=false": b.query(
        "estimate", log(b.Var(Y, V)) / b.quantile(Y, 0.5), adjusting=L[:], draws=5, normalize=False
    ),
    "maximize E[Y(g(t))] over t in 1..3 step 2": b.query("maximize", b.E(Y(g(t))), over={t: b.span(1, 3, 2)}),
    "msm hazard(D[k](A[..]=a)) ~ a[k] + k": b.query("msm", b.hazard(D[k](A[:] == a)), a[k] + k),
    "check Y(Z=1) _||_ Z | V, L[0] expect separated": b.query("check", Y(Z=1), Z, [V, L[0]], expect="separated"),
    "swig coin, Z=0": b.query("swig", coin, Z == 0),
    "adjust {A[0], Z} -> Y with cost={V=2}, must={V} expect {V}, {}": b.query(
        "adjust", [A[0], Z], "Y", cost={V: 2}, must=[V], expect=[[V], []]
    ),
    "separators V, Z": b.query("separators", V, Z),
    "falsify": b.query("falsify"),
}


def test_python_objects_declare_what_the_text_does():
    built, parsed = Program(STATEMENTS).study, Program(parse_source(SOURCE)).study
    assert replace(built, models={}) == replace(parsed, models={}, source=replace(parsed.source, place=None))
    assert [line.terms for line in built.models.values()] == [line.terms for line in parsed.models.values()]


@pytest.mark.parametrize("text", QUERIES)
def test_python_objects_ask_what_the_text_does_and_print_as_it(text):
    built = Program(STATEMENTS).resolve(QUERIES[text])
    assert built == replace(Program(parse_source(SOURCE)).resolve(parse_query(text)), place=None, places={})


def test_python_truth_is_not_mistaken_for_a_condition():
    with pytest.raises(TypeError, match="no truth"):
        b.regime(g, (L < 1 or V) == A)


@pytest.mark.parametrize(
    "make",
    [
        lambda: b.edges(A),
        lambda: b.edges(A + 1, Y),
        lambda: b.latent(3),
        lambda: b.regime(g, A),
        lambda: b.query("identify"),
        lambda: b.query("identfy", b.E(Y)),
        lambda: b.query("identify", b.E(Y(A=None))),
        lambda: b.query("identify", b.E(Y(A=float("nan")))),
        lambda: "A -> Y",
    ],
)
def test_a_bad_object_is_a_source_error(make):
    with pytest.raises(SourceError):
        Program([b.edges(A, Y), make()])
