"""Seeded random questions of every family, as `.cg` text, and a way to shrink one that shows a fault."""

import itertools
import random
from dataclasses import dataclass, replace

import networkx as nx

import causal_logic as cl

NAMES = ["A", "a", "B", "E", "L", "M", "P", "Q", "W", "Y", "y", "x1", "dose", "age"]


@dataclass(frozen=True)
class Question:
    order: tuple  # causal, with the latent variables
    edges: tuple
    arcs: tuple
    latent: tuple = ()
    ternary: tuple = ()
    lines: tuple = ()
    estimand: str = ""

    @property
    def measured(self):
        return [name for name in self.order if name not in self.latent]

    @property
    def dag(self):
        dag = nx.DiGraph(self.edges)
        dag.add_nodes_from(self.order)
        return dag

    @property
    def source(self):
        """The variables are mentioned in an order that says nothing of the causal one."""
        lists = {
            "variable {}": sorted(self.order, key=lambda name: name[::-1]),
            "latent {}": self.latent,
            "binary {}": [name for name in self.measured if name not in self.ternary],
            "levels {} in {{0, 1, 2}}": [name for name in self.measured if name in self.ternary],
        }
        lines = [form.format(", ".join(names)) for form, names in lists.items() if names]
        lines += [f"{a} -> {b}" for a, b in self.edges] + [f"{a} <-> {b}" for a, b in self.arcs]
        return "; ".join([*lines, *self.lines])

    def __str__(self):
        return f"{self.estimand} in: {self.source}"


def question(family, seed, sizes=(7, 10)):
    rngs = (random.Random(f"{family} {seed} {attempt}") for attempt in itertools.count())
    drafts = (Draft(rng, rng.randint(*sizes)) for rng in rngs)
    return next(filter(None, (FAMILIES[family](draft) for draft in drafts if len(draft.causes) >= 2)))


def shrunk(case, fails):
    """A question that still fails, but not with any one edge, variable, level or declaration less."""

    def still(smaller):
        try:
            cl.parse(smaller.source).resolve(f"identify {smaller.estimand}")
        except cl.SourceError:
            return False
        return fails(smaller)

    while smaller := next(filter(still, _smaller(case)), None):
        case = smaller
    return case


def _smaller(case):
    for name in case.order:
        edges, arcs = (tuple(pair for pair in pairs if name not in pair) for pairs in (case.edges, case.arcs))
        order, latent = (tuple(other for other in names if other != name) for names in (case.order, case.latent))
        yield replace(case, order=order, latent=latent, edges=edges, arcs=arcs)
        bypass = [(a, d) for a, b in case.edges for c, d in case.edges if b == name == c and (a, d) not in edges]
        yield replace(case, order=order, latent=latent, edges=(*edges, *bypass), arcs=arcs)
    for field in ("arcs", "edges", "latent", "ternary", "lines"):
        items = getattr(case, field)
        yield from (replace(case, **{field: items[:i] + items[i + 1 :]}) for i in range(len(items)))


class Draft:
    """A random graph, with an outcome and its measured causes, about which each family asks its own question."""

    def __init__(self, rng, size):
        self.rng, order = rng, rng.sample(NAMES, size)
        measured, latent = list(order), ["U", "H"][: rng.choice([0, 0, 1, 2])]
        for name in latent:
            order.insert(rng.randrange(len(order) - 1), name)
        pairs, density = list(itertools.combinations(order, 2)), rng.uniform(1, 2.4) / size
        edges = [(a, b) for a, b in pairs if rng.random() < (0.6 if order.index(b) == order.index(a) + 1 else density)]
        arcs = rng.sample(pairs, rng.randint(0, min(size, len(pairs))))
        ternary = rng.sample(measured, rng.randint(1, 3))
        self.case = Question(*map(tuple, (order, edges, arcs, latent, ternary)))
        self.measured, self.dag, self.y = measured, self.case.dag, measured[-rng.choice([1, 1, 2])]
        self.causes = [name for name in measured if name in nx.ancestors(self.dag, self.y)]

    def ask(self, estimand, *lines):
        return replace(self.case, estimand=estimand, lines=(*self.case.lines, *lines))

    def some(self, names, least=1, most=2):
        chosen = self.rng.sample(names, min(len(names), self.rng.randint(least, most)))
        return sorted(chosen, key=self.measured.index)

    def others(self, *taken):
        return [name for name in self.measured if name not in (self.y, *taken)]

    def level(self, name):
        return self.rng.randrange(3 if name in self.case.ternary else 2)

    def settings(self, names):
        return ", ".join(f"{name}={self.level(name)}" for name in names)

    def rule(self, kind, name, treatments):
        """A rule that depends on each of its inputs."""
        past = self.measured[: self.measured.index(name)]
        tests = [f"{source} {self.rng.choice(['=', '!='])} 0" for source in self.some(past)]
        test = self.rng.choice([" and ", " or "]).join(tests)
        top = 2 if name in self.case.ternary else 1
        if kind == "natural":
            forms = [f"{top} - natural({name})", f"if natural({name}) = 0 then {top} else natural({name}) - 1"]
            forms += [f"min(natural({name}) + 1, 2)"] * 2 * (top == 2)
            forms += [f"if {test} then 1 else natural({name})"] if tests else []
            forms += [f"natural({earlier}) = 0" for earlier in treatments if earlier in past] * 3
            return f"{name} = {self.rng.choice(forms)}"
        if kind == "random":
            return f"{name} ~ bernoulli({f'if {test} then 0.8 else 0.3' if tests else 0.4})"
        return f"{name} = {test if kind == 'dynamic' and tests else self.level(name)}"

    def regime(self, *kinds):
        treatments = self.some(self.causes, 1, 3)
        return "regime g: " + ", ".join(self.rule(self.rng.choice(kinds), name, treatments) for name in treatments)

    def add(self, name, causes, *lines):
        """A binary variable that the others may cause."""
        case, edges = self.case, [(cause, name) for cause in causes]
        arcs = [(other, name) for other in self.some(self.measured, 0, 1) if self.rng.random() < 0.3]
        self.case = replace(
            case,
            order=(*case.order, name),
            edges=(*case.edges, *edges),
            arcs=(*case.arcs, *arcs),
            lines=(*case.lines, *lines),
        )


def static(d):
    one, two = (d.settings(names) for names in [d.some(d.causes, 1, 3)] * 2)
    first, second = f"{d.y}({one})", f"{d.y}({two})"
    forms = [f"E[{first}]"] * 3 + [f"E[{first} - {second}]", f"E[{first}] / E[{second}]", f"Var[{first}]"]
    return d.ask(d.rng.choice([*forms, f"P({first} > 0)", f"quantile({first}, 0.43)"]))


def joint(d):
    treatments = d.some(d.causes)
    return d.ask(f"P({d.settings([d.y, *d.some(d.others(*treatments))])} | do({d.settings(treatments)}))")


def conditional(d):
    treatments = d.some(d.causes)
    return d.ask(f"E[{d.y} | do({d.settings(treatments)}), {d.settings(d.some(d.others(*treatments), 1, 3))}]")


def under(*kinds):
    def family(d):
        (other,) = d.some(d.others(), 1, 1)
        return d.ask(f"E[{d.y}(g){d.rng.choice(['', '', '', f' | {other}(g) = 0'])}]", d.regime(*kinds))

    return family


def compound(d):
    """Outcomes and conditions that are expressions, some of them in the world as it is."""
    first, second = (f"{name}{d.rng.choice(['(g)', '(g)', ''])}" for name in d.rng.sample(d.others(), 2))
    y, regime = f"{d.y}(g)", d.regime("static", "static", "dynamic", "random")
    outcome = d.rng.choice([y, f"{y} * {first}", f"{y} > {first}", f"{y} + {first}", f"{y} = 1 or {first} = 0"])
    given = d.rng.choice(["", f" | {second} > 0", f" | {second} != 0, {first} = 0", f" | {first} = {second}"])
    return d.ask(f"E[{outcome}{given}]", regime)


def threshold(d):
    """A rule with a threshold, among units on one side of some threshold."""
    a = d.rng.choice(d.causes)
    (source,) = d.some([*d.measured[: d.measured.index(a)], a], 1, 1)
    d.case = replace(d.case, ternary=tuple({*d.case.ternary, a, source}), arcs=(*d.case.arcs, (a, d.y)))
    tests = ["> 0", "< 2", ">= 1", "!= 1", "<= 1"]
    own, read = f"natural({a})", f"natural({a})" if source == a else source
    rules = [f"if {read} {d.rng.choice(tests)} then {own} else 1", f"max({own}, 1)", f"min({own}, max({read}, 1))"]
    y, among = f"{d.y}(g)", f"{source} {d.rng.choice(tests)}"
    estimand = d.rng.choice([f"E[{y} | {among}]", f"P({y} = 1, {among})", f"E[{y} * ({among})]"])
    return d.ask(estimand, f"regime g: {a} = {d.rng.choice(rules)}")


def treated(d):
    treatments = d.some(d.causes)
    given = d.some(treatments) + d.some(d.others(*treatments), 0, 1)
    less = d.rng.choice(["", f" - {d.y}({d.settings(treatments)})"])
    return d.ask(f"E[{d.y}({d.settings(treatments)}){less} | {d.settings(given)}]")


def nested(d):
    a = d.rng.choice(d.causes[:-1])
    mediators = d.some([name for name in d.causes if name in nx.descendants(d.dag, a)])
    inner = {name: f"{name}({a}=0)" for name in mediators}
    if len(mediators) == 2 and d.rng.random() < 0.5:  # only the paths through the second that miss the first
        inner = {mediators[1]: f"{mediators[1]}({a}=0, {mediators[0]}={mediators[0]}({a}=1))"}
    outcome = f"{d.y}({a}=1, {', '.join(f'{name}={value}' for name, value in inner.items())})"
    less, given = d.rng.choice(["", f" - {d.y}({a}=0)"]), d.rng.choice(["", "", f" | {d.measured[0]} = 1"])
    return mediators and d.ask(f"E[{outcome}{less}{given}]")


def crossed(d):
    (other,) = d.some([d.y, *d.others()], 1, 1)
    first, second = (d.settings(d.some([name for name in d.causes if name != other])) for _ in range(2))
    return d.ask(f"P({d.y}({first}) = 1{d.rng.choice([',', ' |'])} {other}({second}) = 0)")


def stratum(d):
    """A condition on one variable in two worlds."""
    (m,) = d.some(d.others(), 1, 1)
    causes = d.some([name for name in d.measured if name in nx.ancestors(d.dag, m)], 1, 1)
    if not causes:
        return None
    a, (b,) = causes[0], d.some(d.causes, 1, 1)
    one, zero = f"{m}({a}=1)", d.rng.choice([f"{m}({a}=0)", m])
    given = d.rng.choice([f"{one} > {zero}", f"{one} = {zero}", f"{one} = 1, {zero} = {d.level(m)}"])
    outcomes = [d.y, f"{d.y}({a}=1)", f"{d.y}({b}=1)", f"{d.y}({m}=1)", f"{d.y}({m}=1) - {d.y}({m}=0)"]
    return d.ask(f"E[{d.rng.choice(outcomes)} | {given}]")


def monotone(d):
    a = d.rng.choice(d.causes)
    d.case = replace(d.case, ternary=tuple(set(d.case.ternary) - {d.y}))
    one, zero = f"{d.y}({a}=1)", f"{d.y}({a}=0)"
    forms = [f"P({one} = 1, {zero} = 0)", f"P({zero} = 0 | {a} = 1, {d.y} = 1)", f"Var[{one} - {zero}]"]
    return d.ask(d.rng.choice([*forms, f"P({one} = 1 | {a} = 0, {d.y} = 0)"]), f"assume monotone {a} -> {d.y}")


def missing(d):
    for indicator, name in zip(["C", "R"], [d.y, *d.some(d.others(), 1, 1)], strict=True):
        if d.rng.random() < 0.7:
            d.add(indicator, d.some(d.measured, 0, 2), f"missing {name} when {indicator}")
    return d.case.lines and d.rng.choice([static, static, conditional, under("static", "dynamic", "natural")])(d)


def selected(d):
    if d.rng.random() < 0.5:  # selection on what the question holds fixed
        a, other = d.rng.sample(d.causes, 2)
        d.add("S", d.some([a, other]), "selected S")
        return d.ask(f"E[{d.y} | do({d.settings([a])}), {d.settings([other])}]")
    d.add("S", d.some(d.measured), "selected S")
    return d.rng.choice([static, conditional, conditional, treated])(d)


def instrumented(d):
    """An instrument, which may be valid only given others, or not at all."""
    a, kind = d.rng.choice(d.causes), d.rng.choice(["monotone", "constant", "unmodified"])
    case, before = d.case, d.measured[: d.measured.index(a)]
    proxy = d.rng.random() < 0.2
    edges = [(name, "Z") for name in d.some(before, 0, 1)] + [("Z", a)] * (not proxy)
    arcs = [(a, d.y), *[("Z", a)] * proxy, *((name, "Z") for name in d.some(d.others(a), 0, 1))]
    place = case.order.index(a)
    between = nx.descendants(d.dag, a) & {d.y, *nx.ancestors(d.dag, d.y)}
    d.case = replace(
        case,
        order=(*case.order[:place], "Z", *case.order[place:]),
        edges=(*(edge for edge in case.edges if edge[1] not in between or edge[0] != a), (a, d.y), *edges),
        arcs=(*case.arcs, *arcs),
        ternary=(*(name for name in case.ternary if name not in (a, d.y)), d.y),
    )
    effect = f"{d.y}({a}=1) - {d.y}({a}=0)"
    if kind == "monotone":
        d.case = replace(d.case, edges=tuple(dict.fromkeys([*d.case.edges, *case.edges, ("Z", a)])))
        return d.ask(f"E[{effect} | {a}(Z=1) > {a}(Z=0)]", f"assume monotone Z -> {a}")
    if kind == "constant":
        return d.ask(d.rng.choice([f"E[{effect}]", f"E[{d.y}({a}=1)]"]), f"assume constant {a} -> {d.y}")
    return d.ask(f"E[{effect} | {a} = 1]", f"assume unmodified {a} -> {d.y} by Z")


@dataclass(frozen=True)
class FollowUp(Question):
    """Its edges are in terms of k, and its order holds the variables of one visit."""

    @property
    def source(self):
        lines = [f"{a} -> {b}" for a, b in self.edges] + [f"{a} <-> {b}" for a, b in self.arcs]
        lines += [f"levels {name} in {{0, 1, 2}}" if name in self.ternary else f"binary {name}" for name in self.order]
        return "; ".join([f"variable {', '.join(self.order)}", *lines, *self.lines])


def followed(d):
    """Visits with censoring and an event, which may have a competing one."""
    rng = d.rng
    visit = ["L[k]", "A[k]", "C[k]", *["F[k]"] * (rng.random() < 0.3), "D[k]"]
    pairs = [*itertools.combinations(visit, 2), *((a.replace("k", "k-1"), b) for a in visit[:2] for b in visit)]
    certain = [("A[k]", "D[k]"), ("F[k]", "D[k]"), ("C[k]", "F[k]"), ("C[k]", "D[k]")]
    edges = [pair for pair in pairs if pair in certain or rng.random() < 0.5]
    arcs = [("L[k]", "D[k]")] * rng.randint(0, 1) + rng.sample(pairs, rng.choice([0, 0, 1]))
    rule = rng.choice(["1", "0", "L[k] > 0", "A[k-1] or L[k] = 0", "natural(A[k]) or L[k] > 0"])
    rule = rng.choice([f"A[k] = {rule}"] * 4 + ["A[k] ~ bernoulli(if L[k] > 0 then 0.7 else 0.2)"])
    lines = [f"time k in 0..{rng.randint(1, 2)}", "censoring C[k]", *(f"event {name}" for name in visit[3:])]
    lines += ["absorbing A[k]"] * ("A[k-1]" in rule)
    lines += [f"regime g: {rule}" + ", F[k] = 0" * ("F[k]" in visit and rng.random() < 0.5)]
    asked = ["P(D[last](g) = 1)"] * 2 + ["P(D[last](g) = 1 | L[0] = 1)", "P(D[last](g) = 1 | D[0](g) = 0)"]
    asked += ["E[D[last](A[..]=1) - D[last](A[..]=0)]"]
    ternary = ["L[k]"] * rng.randint(0, 1)
    return FollowUp(*map(tuple, (visit, edges, arcs, (), ternary, lines)), rng.choice(asked))


FAMILIES = {
    "static": static,
    "joint": joint,
    "conditional": conditional,
    "dynamic": under("dynamic"),
    "random": under("random"),
    "natural": under("natural"),
    "mixed": under("static", "dynamic", "random", "natural"),
    "compound": compound,
    "threshold": threshold,
    "treated": treated,
    "nested": nested,
    "crossed": crossed,
    "stratum": stratum,
    "monotone": monotone,
    "missing": missing,
    "selected": selected,
    "followed": followed,
    "instrumented": instrumented,
}
