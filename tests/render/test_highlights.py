import pytest

import causal_logic as cl
from causal_logic.engine.preview import preview
from causal_logic.render.pictures.highlights import sketch_of

CONFOUNDED = 'Z -> A -> Y; L -> {A, Y}; W -> Y; data "absent.csv"\n'
M_BIAS = "U -> {A, M}; V -> {M, Y}; A -> Y; latent U, V"
INSTRUMENT = "Z -> A -> Y; A <-> Y; assume constant A -> Y"
FRONT_DOOR = "A -> M -> Y; U -> {A, Y}; latent U"
VISITS = """time k in 0..1; L[k] -> A[k] -> Y; A[k-1] -> L[k]; H -> {L[k], Y}; latent H; data "absent.csv"
regime g(x): A[k] = L[k] < x
"""


def sketch(source, text):
    model = cl.parse(source)
    query = model.resolve(text)
    return sketch_of(model.study, query, preview(model, query))


def stressed(drawn):
    return {f"{a} {'<->' if both else '->'} {b}" for a, b, both in drawn.stressed.intersection(drawn.links)}


@pytest.mark.parametrize(
    ("source", "query", "role", "nodes"),
    [
        (CONFOUNDED, "adjust A -> Y", "given", {"L"}),
        (CONFOUNDED, "adjust A -> Y", "subject", {"A", "Y"}),
        (CONFOUNDED, "adjust A -> Y adjusting {L, Z}", "given", {"L", "Z"}),
        (CONFOUNDED, "overview A -> Y", "given", {"L"}),
        (CONFOUNDED, "separators Z, Y", "given", {"A", "L"}),
        (CONFOUNDED, "blanket Z", "given", {"A", "L"}),
        (CONFOUNDED, "identify E[Y(A=1)]", "given", {"L"}),
        (CONFOUNDED, "estimate E[Y(A=1)] - E[Y(A=0)]", "given", {"L", "W"}),
        (CONFOUNDED + "model A ~ L + Z", "estimate E[Y(A=1)] using ipw", "given", {"L", "Z"}),
        (CONFOUNDED, "msm E[Y(A=a)] ~ a", "subject", {"A", "Y"}),
        (CONFOUNDED, "sensitivity E[Y(A=1)] over delta in 0..2 adjusting {W}", "given", {"W"}),
        (CONFOUNDED, "fisher Z -> Y", "subject", {"Z", "Y"}),
        (VISITS, "maximize E[Y(g(x))] over x in 1..3", "given", {"L[0]", "L[1]"}),
        (VISITS, "msm E[Y(A[..]=a)] ~ sum(a)", "given", {"L[0]", "L[1]"}),
        (VISITS, "check L[k] _||_ Y", "subject", {"L[1]", "Y"}),
        (INSTRUMENT, "instruments A -> Y", "instrument", {"Z"}),
        (INSTRUMENT, "estimate E[Y(A=1) - Y(A=0)]", "instrument", {"Z"}),
        ("A -> Y; A <-> Y", "bound E[Y(A=1)]", "culprit", {"A", "Y"}),
        (FRONT_DOOR, "frontdoor A -> Y", "mediator", {"M"}),
        (FRONT_DOOR, "identify E[Y(A=1)]", "mediator", {"M"}),
        ("A -> W -> M -> Y; W -> Y", "identify E[Y(A=1, M=M(A=0))]", "culprit", {"A", "W"}),
        ("A -> {Y, S}; selected S", "falsify", "selected", {"S"}),
    ],
)
def test_the_answer_is_marked_with_no_table(source, query, role, nodes):
    assert sketch(source, query).roles[role] == nodes


@pytest.mark.parametrize(
    "query",
    [
        "check A _||_ Y(A=a) | M",
        "adjust A -> Y adjusting {M}",
        "identify E[Y(A=1)] adjusting {M}",
        "paths A -> Y adjusting {M}",
    ],
)
def test_the_open_path_is_stressed_with_what_opens_it(query):
    drawn = sketch(M_BIAS, query)
    assert stressed(drawn) == {"U -> A", "U -> M", "V -> M", "V -> Y"}
    assert drawn.roles["given"] == {"M"}


def test_a_causal_path_that_a_set_blocks_is_not_called_open():
    drawn = sketch(FRONT_DOOR, "adjust A -> Y adjusting {M}")
    assert stressed(drawn) == {"A -> M", "M -> Y"} and "open" not in drawn.key["path"]


def test_of_two_edges_between_one_pair_only_the_open_one_is_stressed():
    assert stressed(sketch("A -> Y; Y <-> A", "adjust A -> Y")) == {"Y <-> A"}


def test_a_hedge_takes_in_the_latent_variables_that_join_it():
    drawn = sketch("Z -> A -> Y; U -> {A, V}; V -> Y; W -> Y; latent U, V, W", "identify E[Y(A=1)]")
    assert (drawn.roles["culprit"], drawn.roles["core"]) == ({"A", "Y"}, {"Y"})
    assert stressed(drawn) == {"A -> Y", "U -> A", "U -> V", "V -> Y"}


def test_a_contrast_is_drawn_in_one_swig_only_where_one_holds_it():
    assert sketch(CONFOUNDED, "identify E[Y(A=1)] - E[Y(A=0)]").swig.labels["Y"] == "Y(a)"
    assert sketch(VISITS, "identify E[Y(g(2))]").swig.regime.name == "g(2)"
    assert sketch(VISITS, "identify E[Y(g(2))] - E[Y(A[..]=1)]").swig is None


def test_other_graphs_are_drawn_for_projection_and_cpdag():
    assert sketch(FRONT_DOOR, "projection").graph.bidirected == (("A", "Y"),)
    assert stressed(sketch("X -> A -> C; B -> C", "cpdag")) == {"X -> A"}
