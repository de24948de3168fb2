"""Two models for `with witness=models`: prune the graph to its core, solve that, and lift the models back."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any, TypeAlias

from causal_logic.errors import DataError, SourceError
from causal_logic.exact.mechanisms import Mechanisms
from causal_logic.formula.expressions import Expr
from causal_logic.identification.answer import Witness
from causal_logic.identification.counterexample.levels import mentions, with_levels
from causal_logic.identification.counterexample.lifting import lifted
from causal_logic.identification.counterexample.parity import parity_pairs
from causal_logic.identification.counterexample.pruning import core
from causal_logic.identification.counterexample.search import searched_pairs
from causal_logic.identification.counterexample.task import Pair, Task
from causal_logic.identification.identify import identify
from causal_logic.question.study import Study

Tables: TypeAlias = dict[str, dict[str, Any]]


def two_models(study: Study, estimand: Expr, witness: Witness) -> tuple[Tables, Tables] | None:
    """Two verified models of the study with one positive observed law and different values of the estimand.

    None means that none were found. A core too large to tabulate is a `LimitError`.
    """
    # A third level of a treatment can hide what the law of total probability would give away.
    binary, ternary = (with_levels(study, estimand, count) for count in (2, 3))
    for leveled, bound in [binary] if binary == ternary else [binary, ternary]:
        try:
            found = _solve(leveled, bound, witness)
        except (SourceError, DataError):  # at these levels a rule or a condition has no meaning
            continue
        if found:
            first, second = (_tables(lifted(leveled, found[0], model)) for model in found[1])
            return first, second
    return None


def _solve(study: Study, estimand: Expr, witness: Witness) -> tuple[Task, Pair] | None:
    def fails(study: Study) -> bool:
        return identify(study, estimand).status == "not identified"

    if not fails(study):
        return None
    task = Task(core(study, fails, mentions(estimand), witness.variables), estimand)
    if any(a.effect in task.study.graph.descendants(a.cause) for a in study.assumptions):
        return None  # an assumption holds for certain only where its cause has no effect
    hedge = identify(task.study, estimand).witness or witness
    built = partial(parity_pairs, task, hedge.variables, hedge.inner)
    pair = next(filter(task.is_solved_by, itertools.chain(built(2), searched_pairs(task, built))), None)
    return pair and (task, pair)


def _tables(model: Mechanisms) -> Tables:
    """Levels other than 0, 1, ... are listed."""
    return {
        name: {"parents": list(mechanism.parents), "table": mechanism.table.tolist()}
        | ({} if mechanism.levels == tuple(range(len(mechanism.levels))) else {"levels": list(mechanism.levels)})
        for name, mechanism in model.items()
    }
