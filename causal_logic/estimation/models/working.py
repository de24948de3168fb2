"""The three kinds of working model: a regression, a saturated model, and a scikit-learn learner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from causal_logic.estimation.equations.cells import CellMean, Cells
from causal_logic.estimation.equations.design import Design
from causal_logic.estimation.equations.learners import Learned
from causal_logic.estimation.equations.nodes import ZERO, Quantity, Rows, add
from causal_logic.estimation.equations.reductions import Guard
from causal_logic.estimation.equations.regression import Regression, Sample
from causal_logic.estimation.equations.run import Run
from causal_logic.estimation.tables.table import stratum_name
from causal_logic.formula.arrays import Array, level_at
from causal_logic.formula.expressions import Expr, Var, substitute, variables

Setting: TypeAlias = Mapping[str, Expr]  # values put in place of variables, as expressions in the observed ones
Fitter = TypeVar("Fitter", Regression, Cells, Learned)


def under(expression: Expr, setting: Setting) -> Expr:
    return substitute(expression, {Var(name): value for name, value in setting.items()}) if setting else expression


@dataclass(frozen=True, eq=False)
class Model(ABC, Generic[Fitter]):
    """The model of one variable. Those of a pool share their `fit`."""

    name: str
    fit: Fitter
    sample: Sample
    columns: Sequence[Expr]
    labels: Sequence[str]
    quantity: Callable[[Expr], Quantity]

    @property
    def variables(self) -> tuple[str, ...]:
        return variables(*self.columns)

    def predict(self, setting: Setting | None = None) -> Quantity:
        """Each row's mean response, at its own values but for those of `setting`."""
        return self.predictions(setting or {})[0]

    @abstractmethod
    def predictions(self, setting: Setting) -> list[Quantity]:
        """As `predict`, for each response."""

    @abstractmethod
    def guard(self, setting: Setting, reached: Quantity) -> Guard:
        """Fails where a row of `reached` needs a prediction about which the data say nothing."""

    def _design(self, setting: Setting) -> Design:
        return Design(self._columns(setting)) if setting else self.sample.design

    def _columns(self, setting: Setting) -> list[Quantity]:
        values: dict[Expr, Expr] = {Var(name): value for name, value in setting.items()}
        changed = (substitute(column, values) for column in self.columns)
        triples = zip(self.columns, changed, self.sample.design.columns, strict=True)
        return [own if new is old else self.quantity(new) for old, new, own in triples]


def _unseen(name: str, names: Sequence[str], setting: Setting, part: Run, row: int) -> str:
    shown = [n for n in names if not isinstance(setting.get(n), Quantity)]
    stratum = stratum_name((n, level_at(part.table.evaluate(under(Var(n), setting)), row)) for n in shown)
    return f"positivity fails: {name} is needed at {stratum}, but no unit that it is fitted on has those values"


class Parametric(Model[Regression]):
    def predictions(self, setting: Setting) -> list[Quantity]:
        fit, own = self.fit, self.sample.design
        pairs = enumerate(zip(self._columns(setting) if setting else own.columns, own.columns, strict=True))
        shifts = [(column, new - old) for column, (new, old) in pairs if new is not old]
        return fit.means(
            [
                fit.predictor(own, j) + add(fit.coefficient(column, j) * shift for column, shift in shifts)
                for j in range(fit.count)
            ]
        )

    def guard(self, setting: Setting, reached: Quantity) -> Guard:
        fit, design, columns, name = self.fit, self._design(setting), self.columns, self.name

        def explain(part: Run, row: int) -> str:
            aliases = [alias for alias in part[fit].centred.aliases.values() if _moves(fit, design, [alias], part)[row]]
            involved = [columns[j] for alias in aliases for j in fit.involved(alias, part[fit].frame)]
            return _unseen(name, variables(*involved), setting, part, row)

        outside = Rows(lambda run: _moves(fit, design, list(run[fit].centred.aliases.values()), run), fit, design)
        return Guard(outside * reached, explain, lambda run: bool(run[fit].centred.aliases), [fit])

    def separated(self) -> Quantity:
        """The rows whose predictions are a limit, because the fit is separated."""
        fit, design = self.fit, self.sample.design

        def rows(run: Run) -> Array | float:
            runaway = run[fit].centred.runaway
            return np.zeros(run.table.size) if runaway is None else _moves(fit, design, [runaway], run, 0.01)

        return Rows(rows, fit, design)


def _moves(fit: Regression, design: Design, directions: Sequence[Array], run: Run, least: float = 1e-4) -> Array:
    """Whether each row's prediction changes when the coefficients move in any of the directions."""
    solved = run[fit]
    spread = np.tile(solved.frame.spread, fit.count)
    scaled = np.array([solved.uncentre @ each / np.abs(each * spread).max() for each in directions])
    moved = run[design].times(scaled.reshape(-1, len(design.columns)))
    return np.asarray((np.abs(moved) > least).any(axis=0), dtype=float)


class Saturated(Model[Cells]):
    def predictions(self, setting: Setting) -> list[Quantity]:
        position = self.fit.position(self._design(setting))
        return [CellMean(position, j) for j in range(len(self.sample.responses))]

    def guard(self, setting: Setting, reached: Quantity) -> Guard:
        cells, position = self.fit, self.fit.position(self._design(setting))
        empty = Rows(lambda run: run[position] == len(run[cells].keys), position)
        return Guard(empty * reached, partial(_unseen, self.name, self.variables, setting), clues=[cells])


class Flexible(Model[Learned]):
    def predictions(self, setting: Setting) -> list[Quantity]:
        fit, design = self.fit, self._design(setting)
        predictors = (partial(fit.predict, design=design, response=j) for j in range(len(self.sample.responses)))
        return [Rows(predictor, fit, design) for predictor in predictors]

    def guard(self, setting: Setting, reached: Quantity) -> Guard:
        return Guard(ZERO, lambda part, row: "", lambda run: False)


AnyModel: TypeAlias = Parametric | Saturated | Flexible
