from xml.etree import ElementTree

import pytest

import causal_logic as cl
from causal_logic.render.mathml import to_mathml

VISITS = """time k in 0..4; L[k] -> A[k] -> Y; A[k-1] -> L[k]; H -> {L[k], Y}; latent H
regime g: A[k] ~ bernoulli(if L[k] >= 0.0000001 and not L[k] > 9 then 0.3 else expit(-L[k]^2))
"""
ARITY = {"mfrac": 2, "msub": 2, "msup": 2, "munder": 2, "munderover": 3}
TOKENS = {"mi", "mn", "mo", "mtext"}


def typeset(source, query):
    return ElementTree.fromstring(f"<div>{to_mathml(cl.parse(source).query(query).formula)}</div>".replace("<wbr>", ""))


@pytest.mark.parametrize(
    ("source", "query"),
    [
        *((VISITS, f"identify E[Y(g)] using {method}") for method in ("gformula", "ipw", "aipw")),
        ("W -> Z -> X -> Y; W <-> X; W <-> Y", "identify P(Y | do(X))"),
        ("L -> A -> Y; L -> Y", "identify quantile(Y(A=1), 0.5) - Var[Y(A=0)]"),
    ],
)
def test_all_text_lies_in_tokens_and_each_element_has_its_parts(source, query):
    for element in typeset(source, query).iter():
        assert not element.tail and bool(element.text) == (element.tag in TOKENS)
        assert len(element) == ARITY.get(element.tag, len(element))


def test_the_signs_come_in_the_order_of_the_text():
    tree = typeset("L -> A -> Y; L -> Y", "identify E[Y(A=-1)]")
    assert "".join(tree.itertext()) == "∑lE[Y|A=(−1),l]P(l)"


def test_names_and_levels_stay_text():
    tree = typeset("`<mi>` -> {`50%_{x}`, Y}; `50%_{x}` -> Y", 'identify E[Y(`50%_{x}`="</math> 1")]')
    assert {"<mi>", "50%_{x}", "</math> 1"} <= set(tree.itertext())


def test_a_long_formula_can_break_between_lines_and_loses_nothing():
    names = [f"covariate{letter}" for letter in "abcdefghij"]
    tree = typeset(f"{{{', '.join(names)}}} -> Y", f"identify E[Y | {', '.join(f'{name}=1' for name in names)}]")
    assert len(tree.findall("div/math")) > 3
    assert [list(tree.itertext()).count(name) for name in names] == [1] * len(names)


def test_a_level_is_not_shortened_to_the_name_of_another_variable():
    tree = typeset("A -> Y; a -> y", "identify P(Y | do(A))")
    assert "".join(tree.itertext()) == "P(Y=y|A=a)"
