"""The weighted forms of a sequence: inverse probability weighting, and the doubly robust formula."""

from __future__ import annotations

from collections.abc import Mapping

from causal_logic.formula.expressions import Draw, Expr, Natural, Op, Symbol, Var, rewrite, substitute, variables
from causal_logic.formula.names import split_time, timed
from causal_logic.formula.tree import ONE, Binding, Bindings, Density, Mean, Prob, product, ratio, total
from causal_logic.identification.kernels import Algebra
from causal_logic.identification.routes import Sequence
from causal_logic.identification.setting import Setting
from causal_logic.identification.writing.assembly import conjuncts, pin
from causal_logic.identification.writing.gformula import recorded
from causal_logic.identification.writing.writer import Writer
from causal_logic.question.regimes import Rule


class Weighting:
    """Writes means over the units as they were observed, in which a `Var` is a unit's own value."""

    def __init__(self, setting: Setting, writer: Writer, algebra: Algebra, route: Sequence, *, reduce: bool) -> None:
        self.setting, self.writer, self.algebra, self.route, self.reduce = setting, writer, algebra, route, reduce
        bits, self.rules = setting.bits, [step.rule for step in route.steps]
        self.treatments = {rule.treatment for rule in self.rules}
        baseline = set(route.history(0)) if route.steps else set(variables(*route.conditions))
        statements = conjuncts(*route.conditions)
        known, rest = pin(bits, [each for each in statements if set(variables(each)) <= baseline], {})
        self.stratum = tuple(Binding(bits.names[node], value) for node, value in known.items())
        self.conditions = rest + [each for each in statements if not set(variables(each)) <= baseline]
        self.own = {rule.treatment: Binding(rule.treatment, rule.value) for rule in self.rules if rule.is_fixed}
        self._observed = {name: Binding(name, Var(name)) for name in route.history(len(self.rules))} | self.own
        self.pasts, past = [], 0
        for step in route.steps:
            self.pasts.append(past := past | bits.mask(step.covariates))
            past |= bits.mask(step.rule.treatment)

    def inverse_weighted(self, *, normalize: bool) -> Expr:
        """Each unit counts by the regime's chance of its treatments over their chance as observed."""
        asked = variables(self.route.outcome, *self.conditions)
        read_later = [name for rule in self.rules for name in rule.natural_inputs if name != rule.treatment]
        natural = {name: self.writer.symbol(name) for name in (*asked, *read_later) if name in self.treatments}
        weights = [self._weight(place, natural) for place in range(len(self.rules))]

        def mean(*parts: Expr) -> Expr:
            values: dict[Expr, Expr] = {Var(name): symbol for name, symbol in natural.items()}
            body = product([*weights, *(substitute(part, values) for part in parts)])
            return ONE if body is ONE else Mean(total(natural.values(), body), self.stratum)

        top = mean(self.route.outcome, *self.conditions)
        return ratio(top, mean(*self.conditions)) if normalize or self.conditions else top

    def doubly_robust(self) -> Expr | None:
        """Right if either the weights or the regressions are. None where a natural value is read after its step."""
        own_step = [each for each in self.conditions if self.treatments.intersection(variables(each))]
        late = [
            name for rule in self.rules for name in rule.natural_inputs if name in self.treatments - {rule.treatment}
        ]
        if (
            late
            or self.treatments.intersection(variables(self.route.outcome))
            or any(len(variables(c)) > 1 for c in own_step)
        ):
            return None
        rest = [each for each in self.conditions if each not in own_step]
        top = self._corrected(product([self.route.outcome, *rest]), own_step)
        return ratio(top, self._corrected(product(rest), own_step)) if self.conditions else top

    def _corrected(self, outcome: Expr, own_step: list[Expr]) -> Expr:
        """From the last step back: the regression's prediction under the rule, plus the weighted residual."""
        predicted = corrected = outcome
        for place, rule in reversed(list(enumerate(self.rules))):
            treatment, history = rule.treatment, self.route.history(place)
            tests = [each for each in own_step if variables(each) == (treatment,)]
            levels: dict[Expr, Expr] = {Var(name): self._level(name) for name in (*history, treatment)}
            given = tuple(Binding(name, self._level(name)) for name in (*history, treatment))
            regression = self.writer.define(self._name("m", rule), Mean(substitute(predicted, levels), given))
            observed = substitute(regression, {level: v for v, level in levels.items() if self._is_open(v)})
            predicted = product([*tests, self._under(rule, observed)])
            residual = Op("-", (corrected, observed))
            corrected = Op("+", (predicted, product([self._weight(place, {}, tests), residual])))
            if place and len(self.rules) > 2:  # named, so that the formula does not nest once for each step
                symbols: dict[Expr, Expr] = {Var(name): self.writer.symbol(name, 1) for name in variables(corrected)}
                named = self.writer.define(self._name("r", rule), substitute(corrected, symbols))
                corrected = substitute(named, {symbol: variable for variable, symbol in symbols.items()})
        return Mean(corrected, self.stratum)

    def _level(self, name: str) -> Expr:
        return self.own[name].value if name in self.own else self.writer.symbol(name)

    def _is_open(self, variable: Expr) -> bool:
        return isinstance(variable, Var) and variable.name not in self.own

    def _name(self, stem: str, rule: Rule) -> str:
        time = split_time(rule.treatment)[1]
        return (
            stem if len(self.rules) == 1 else f"{stem}{self.rules.index(rule)}" if time is None else timed(stem, time)
        )

    def _under(self, rule: Rule, regression: Expr) -> Expr:
        """A regression at the treatment that the rule assigns."""
        value, own = self._assigned(rule, {}), Var(rule.treatment)
        if not isinstance(value, Draw):
            return substitute(regression, {own: value})
        level = Symbol(self.writer.symbol(rule.treatment, 2).name, rule.treatment, value.levels or None)
        return total([level], product([Density(value, level), substitute(regression, {own: level})]))

    def _assigned(self, rule: Rule, natural: Mapping[str, Expr]) -> Expr:
        def put_in(node: Expr) -> Expr | None:
            if isinstance(node, Natural):
                return natural.get(node.name) or Var(node.name)
            return self.own[node.name].value if isinstance(node, Var) and node.name in self.own else None

        return rewrite(rule.value, put_in)

    def _weight(self, place: int, natural: Mapping[str, Symbol], tests: list[Expr] | None = None) -> Expr:
        """One step's weight. The natural values in `natural` are summed by the caller, and any other here."""
        rule, bits = self.rules[place], self.setting.bits
        treatment = rule.treatment
        factor = recorded(self.setting, self.algebra, bits.mask(treatment), self.pasts[place], self.reduce)
        given = self._bindings(bits.names_of(factor.scope ^ factor.head))
        local = treatment not in natural and bool(tests or treatment in rule.natural_inputs)
        natural = {**natural, treatment: self.writer.symbol(treatment, 2)} if local else natural
        value = self._assigned(rule, natural)
        parts = [Density(value, Var(treatment)) if isinstance(value, Draw) else Op("=", (Var(treatment), value))]
        if treatment in natural:
            parts += [substitute(test, {Var(treatment): natural[treatment]}) for test in tests or ()]
            parts.append(Prob((Binding(treatment, natural[treatment]),), given))
        chance = total([natural[treatment]] if local else [], product(parts))
        taken = Var(treatment) if isinstance(value, Draw) or rule.natural_inputs else value
        return ratio(chance, Prob((Binding(treatment, taken),), given))

    def _bindings(self, names: tuple[str, ...]) -> Bindings:
        return tuple([self._observed[name] for name in names])
