"""Short ways from a text to what it means."""

import pytest

from causal_logic.errors import SourceError
from causal_logic.formula.expressions import Const, Expr, Op, Var
from causal_logic.language.parsing import parse_query, parse_source
from causal_logic.question.estimands import Counterfactual
from causal_logic.question.program import Program
from causal_logic.question.regimes import Regime, Rule

VISITS = "time k in 0..2; {L[k], A[k-1]} -> A[k]; A[k-1] -> L[k]; {L[k], A[k]} -> Y\n"
POINT = "L -> {A, Y}; A -> M -> Y; V -> Y\n"


def program(source):
    return Program(parse_source(source))


def study(source):
    return program(source).study


def query(source, text):
    return program(source).resolve(parse_query(text))


def subject(source, text):
    (case,) = query(source, text).cases
    return case.subject


def rules(source, call="g"):
    return {rule.treatment: rule.value for rule in subject(source, f"swig {call}").rules}


def fault(source):
    with pytest.raises(SourceError) as caught:
        program(source)
    return caught.value


def leaf(value):
    """A string is a variable and a number a constant."""
    return value if isinstance(value, Expr) else Var(value) if isinstance(value, str) else Const(value)


def op(name, *args):
    return Op(name, tuple(map(leaf, args)))


def under(variable, settings):
    return Counterfactual(variable, Regime(tuple(Rule(name, leaf(value)) for name, value in settings.items())))
