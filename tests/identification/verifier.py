"""Checks each graphical step of a proof from its facts, on networkx. It shares no code with the package."""

import itertools

import networkx as nx

NOT_GRAPHICAL = {"algebra", "likewise", "observed", "positivity", "consistency", "sum", "cross-world"}
NOT_GRAPHICAL |= {"ipw", "aipw", "frontdoor", "iv"}


def verify(model, result):
    """Assert that every graphical step holds, and count them."""
    verifier = Verifier(model.graph, model.study.selected)
    steps = [step for step in result.proof if step.rule not in NOT_GRAPHICAL]
    for step in steps:
        assert getattr(verifier, step.rule)(**step.facts), step
    return len(steps)


class Verifier:
    """One method for each kind of step. ("u", a, b) is a hidden cause, and ("set", a) an assigned value."""

    def __init__(self, graph, selected=()):
        self.dag = nx.DiGraph(list(graph.edges))
        self.dag.add_nodes_from(graph.nodes)
        self.dag.add_edges_from((("u", a, b), end) for a, b in graph.bidirected for end in (a, b))
        self.measured, self.selected = set(graph.nodes) - graph.latent, set(selected)
        self.split, self.fixed = self.dag, []

    def swig(self, rules):
        self.split = self._split(rules)
        self.fixed = [rule["treatment"] for rule in rules if not rule["reads"] and not rule["reads_natural"]]
        return nx.is_directed_acyclic_graph(self.split)

    def exchangeability(self, left, right, given):
        graph, assigned = (
            without(self.split, self.split.out_edges(right)),
            [("set", name) for name in [*given, *self.fixed]],
        )
        return self.measured >= set(given) and separated(
            graph, left, right, {*given, *filter(graph.has_node, assigned)}
        )

    def irrelevance(self, idle, outcomes, rules):
        graph = self._split([*rules, *({"treatment": name, "reads": (), "reads_natural": ()} for name in idle)])
        return ancestors(graph, outcomes).isdisjoint(("set", name) for name in idle)

    def adjustment(self, left, right, given):
        right, set_alone = set(right) - set(given), without(self.dag, self.dag.in_edges(left))
        leading = ancestors(without(self.dag, self.dag.out_edges(left)), right)
        causal = (descendants(set_alone, left) & leading) - set(left)
        back_doors = without(self.dag, [edge for edge in self.dag.out_edges(left) if edge[1] in causal])
        held = {*given, *self.selected}
        return (
            self.measured >= set(given)
            and held.isdisjoint(descendants(set_alone, causal))
            and separated(back_doors, left, right, held)
            and separated(set_alone, right, self.selected, left)
        )

    def separation(self, left, right, given, cut=()):
        return separated(without(self.dag, self.dag.out_edges(cut)), left, right, given)

    def connection(self, left, right, given):
        unaffected = descendants(self.dag, right).isdisjoint([*left, *given])
        return unaffected and not separated(self.dag, left, right, given)

    def interception(self, left, right, through):
        return descendants(without(self.dag, self.dag.out_edges(through)), left).isdisjoint(set(right) - set(through))

    def districts(self, districts, cancelled):
        everything = set(cancelled).union(*districts)
        return all(self._district(district, everything) == set(district) for district in districts)

    def kernel(self, district, sets):
        """Tian's recursion: an ancestral part, then a district in it, until only the one wanted is left."""
        within = self.measured
        for needed, smaller in zip([None, *sets[1::2]], sets[::2], strict=True):
            causes = ancestors(self.dag.subgraph(self.dag.nodes - (self.measured - within)), district) & within
            if (needed and set(needed) != causes) or set(smaller) != self._district(district, causes):
                return False
            within = set(smaller)
        return within == set(district)

    def _district(self, members, within):
        """Those that hidden causes join to the first member."""
        hidden = self.dag.nodes - self.measured
        roots = {name: ancestors(self.dag.subgraph([name, *hidden]), [name]) for name in within}
        joined = nx.Graph((a, b) for a, b in itertools.product(within, within) if roots[a] & roots[b])
        return nx.node_connected_component(joined, members[0])

    def _split(self, rules):
        halves = {rule["treatment"]: ("set", rule["treatment"]) for rule in rules}
        graph = nx.DiGraph((halves.get(tail, tail), head) for tail, head in self.dag.edges)
        graph.add_nodes_from([*self.dag, *halves.values()])
        for rule in rules:
            inputs = [*(halves.get(name, name) for name in rule["reads"]), *rule["reads_natural"]]
            graph.add_edges_from((source, halves[rule["treatment"]]) for source in inputs)
        return graph


def separated(graph, left, right, given):
    """Lauritzen's test: no path avoids `given` in the moral graph of the ancestors."""
    moral = nx.moral_graph(graph.subgraph(ancestors(graph, [*left, *right, *given])))
    moral.remove_nodes_from(given)
    return not any(part & set(left) and part & set(right) for part in nx.connected_components(moral))


def ancestors(graph, nodes):
    return set(nodes).union(*(nx.ancestors(graph, node) for node in nodes))


def descendants(graph, nodes):
    return ancestors(graph.reverse(copy=False), nodes)


def without(graph, edges):
    return nx.restricted_view(graph, [], list(edges))
