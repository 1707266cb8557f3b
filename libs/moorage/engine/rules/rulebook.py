"""Gathers every rule's checks and preferences for a shape, and remembers them while they hold."""

from collections.abc import Hashable

from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import ALL
from moorage.engine.books.shapes import Mark, Shape
from moorage.engine.rules import node_affinity, pod_affinity, ports, spread, taints
from moorage.engine.rules.check import Rule, refuse_pod
from moorage.engine.rules.criteria import Conditions, Criteria, passing
from moorage.model.constraints import NodeConstraints

_MAX_CACHED_CELLS = 8_000_000
_MAX_CACHED_CONDITIONS = 20_000


class Rulebook:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._version = -1
        self._conditions: dict[Hashable, Conditions] = {}
        self._latest: tuple[Shape | None, Criteria | None] = (None, None)
        self._node_rules: dict[NodeConstraints, Conditions] = {}
        self.domains: spread.DomainCache = {}

    def criteria(self, shape: Shape) -> Criteria:
        """Good until the next call for another shape; for a shape with volumes or devices, until the next charge."""
        books, spec = self._books, shape.spec
        if self._version != books.nodes.version or books.shapes.new_kins:
            self.refresh()
        if shape is self._latest[0] and self._latest[1] is not None:
            return self._latest[1]
        key = (shape.kin, spec.nodes, spec.spread)
        conditions = self._conditions.get(key)
        if conditions is None:
            cells = books.census.cells + books.nodes.size * (len(self._node_rules) + len(self.domains))
            if cells > _MAX_CACHED_CELLS or len(self._conditions) > _MAX_CACHED_CONDITIONS:
                self.forget()
            conditions = self._conditions[key] = self._gather(shape)
        if spec.excess:
            conditions = conditions.extended([refuse_pod(Rule.RESOURCES, spec.excess, books.nodes.present)], [])
        for each in books.provisioners_of(shape):
            namespace = shape.kin.namespace
            conditions = conditions.extended(each.checks(namespace, spec), each.preferences(namespace, spec))
        criteria = Criteria(conditions, books.nodes, shape.requests)
        self._latest = (shape, None if shape.provisioned else criteria)
        return criteria

    def refresh(self) -> None:
        """Brings the tallies up to date. Call it before asking one rule directly."""
        books, self._latest = self._books, (None, None)
        if self._version != books.nodes.version or books.census.cells > _MAX_CACHED_CELLS:
            self.forget()
        if books.shapes.new_kins and books.census.index_new_kins():
            self._conditions.clear()

    def forget(self) -> None:
        self._version, self._latest = self._books.nodes.version, (None, None)
        self._conditions.clear()
        self._node_rules.clear()
        self.domains.clear()
        self._books.census.drop_tallies()

    def topics(self, shape: Shape) -> list[Mark]:
        """The changes elsewhere in the cluster that can make a node feasible for the shape."""
        marks = pod_affinity.topics(shape) + spread.topics(shape) + ports.topics(shape)
        return list(dict.fromkeys(marks + self.provisioning_topics(shape)))

    def provisioning_topics(self, shape: Shape) -> list[Mark]:
        if shape.provisioning_topics is None:
            provisioners, namespace = self._books.provisioners_of(shape), shape.kin.namespace
            shape.provisioning_topics = [mark for each in provisioners for mark in each.topics(namespace, shape.spec)]
        return shape.provisioning_topics

    def why_not(self, shape: Shape) -> str:
        """kube-scheduler's account of why the shape fits nowhere."""
        nodes = self._books.nodes
        if not nodes.count:
            return "no nodes available to schedule pods"
        criteria = self.criteria(shape)
        reasons = [check.reason for check in criteria.checks if check.whole_pod][:1]
        reasons = reasons or sorted(f"{count} {why}" for why, count in criteria.refusals(nodes.present).items())
        return f"0/{nodes.count} nodes are available: {', '.join(reasons)}."

    def _gather(self, shape: Shape) -> Conditions:
        books = self._books
        checks = ports.checks(books, shape) + spread.checks(books, self.domains, shape)
        preferences = spread.preferences(books, self.domains, shape)
        if books.census.has_affinity:
            checks += pod_affinity.checks(books, shape)
            preferences += pod_affinity.preferences(books, shape)
        return self._rules_for(shape.spec.nodes).extended(checks, preferences)

    def _rules_for(self, constraints: NodeConstraints) -> Conditions:
        """The rules that depend on the node alone."""
        rules = self._node_rules.get(constraints)
        if rules is None:
            nodes = self._books.nodes
            checks = taints.checks(nodes, constraints) + node_affinity.checks(nodes, constraints)
            preferences = taints.preferences(nodes, constraints) + node_affinity.preferences(nodes, constraints)
            suitable = passing([check.passes for check in checks], ALL)
            rules = self._node_rules[constraints] = Conditions(suitable, checks, preferences)
        return rules
