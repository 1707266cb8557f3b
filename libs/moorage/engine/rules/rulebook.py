"""Gathers every rule's checks and preferences for a shape, and remembers them while they hold."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import ALL, Mask, Slots
from moorage.engine.books.shapes import Mark, Shape
from moorage.engine.rules import node_affinity, pod_affinity, ports, resources, spread, taints
from moorage.engine.rules.check import Check, Preference, Rule, Test
from moorage.model.constraints import NodeConstraints

_MAX_CACHED_CELLS = 8_000_000
_MAX_CACHED_SHAPES = 20_000


@dataclass(slots=True)
class _NodeRules:
    """The rules that depend on the node alone."""

    checks: list[Check]
    suitable: Mask
    preferences: list[Preference]


class Criteria:
    """All that decides where pods of one shape may go, and where they would rather."""

    __slots__ = ("checks", "lasting", "preferences", "reopening", "suitable")

    def __init__(self, fixed: _NodeRules, checks: list[Check], preferences: list[Preference]) -> None:
        self.checks = fixed.checks + checks
        self.suitable = fixed.suitable
        """The nodes that would do, whatever runs on them."""
        self.lasting: list[Test] = [fixed.suitable.__getitem__]
        self.reopening: list[Test] = []
        for check in checks:
            (self.reopening if check.reopens else self.lasting).append(check.passes)
        self.preferences = fixed.preferences + preferences

    def feasible(self, slots: Slots = ALL) -> Mask:
        return passing(self.lasting + self.reopening, slots)

    def curable(self) -> Mask:
        """The nodes that evictions might make feasible."""
        return passing([self.lasting[0], *(check.passes for check in self.checks if not check.resolvable)], ALL)

    def refusals(self, nodes: Mask) -> dict[str, int]:
        """How many of the nodes each reason refuses. As in kube-scheduler, a node counts for its first rule only."""
        counts: Counter[str] = Counter()
        for rule, checks in groupby(sorted(self.checks, key=attrgetter("rule")), attrgetter("rule")):
            before = nodes
            for check in checks:
                verdict = check.passes(ALL)
                reports_all = rule in (Rule.RESOURCES, Rule.VOLUME_BINDING)
                counts[check.reason] += int(np.count_nonzero((before if reports_all else nodes) & ~verdict))
                nodes = nodes & verdict
        return {reason: count for reason, count in sorted(counts.items()) if count}


def passing(tests: list[Test], slots: Slots) -> Mask:
    verdict = tests[0](slots)
    for test in tests[1:]:
        verdict = verdict & test(slots)
    return verdict


class Rulebook:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._version = -1
        self._criteria: dict[Shape, Criteria] = {}
        self._node_rules: dict[NodeConstraints, _NodeRules] = {}
        self.domains: spread.DomainCache = {}

    def criteria(self, shape: Shape) -> Criteria:
        """Good until the next call for another shape; for a shape with volumes or devices, until the next charge."""
        books = self._books
        if self._version != books.nodes.version or books.shapes.new_kins:
            self.refresh()
        criteria = self._criteria.get(shape)
        if criteria is None:
            cells = books.census.cells + books.nodes.size * (len(self._node_rules) + len(self.domains))
            if cells > _MAX_CACHED_CELLS:
                self.forget()
            elif len(self._criteria) > _MAX_CACHED_SHAPES:
                self._criteria.clear()
            criteria = self._gather(shape)
            if not shape.provisioned:
                self._criteria[shape] = criteria
        return criteria

    def refresh(self) -> None:
        """Brings the tallies up to date. Call it before asking one rule directly."""
        books = self._books
        if self._version != books.nodes.version or books.census.cells > _MAX_CACHED_CELLS:
            self.forget()
        if books.shapes.new_kins and books.census.index_new_kins():
            self._criteria.clear()

    def forget(self) -> None:
        self._version = self._books.nodes.version
        self._criteria.clear()
        self._node_rules.clear()
        self.domains.clear()
        self._books.census.drop_tallies()

    def topics(self, shape: Shape) -> list[Mark]:
        """The changes elsewhere in the cluster that can make a node feasible for the shape."""
        marks = pod_affinity.topics(shape) + spread.topics(shape) + ports.topics(shape)
        return list(dict.fromkeys(marks + self.provisioning_topics(shape)))

    def provisioning_topics(self, shape: Shape) -> list[Mark]:
        provisioners = self._books.provisioners if shape.provisioned else ()
        return [mark for each in provisioners for mark in each.topics(shape.kin.namespace, shape.spec)]

    def why_not(self, shape: Shape) -> str:
        """kube-scheduler's account of why the shape fits nowhere."""
        nodes = self._books.nodes
        if not nodes.count:
            return "no nodes available to schedule pods"
        criteria = self.criteria(shape)
        reasons = [check.reason for check in criteria.checks if check.whole_pod][:1]
        reasons = reasons or sorted(f"{count} {why}" for why, count in criteria.refusals(nodes.present).items())
        return f"0/{nodes.count} nodes are available: {', '.join(reasons)}."

    def _gather(self, shape: Shape) -> Criteria:
        books = self._books
        checks = resources.checks(books.nodes, shape.requests) + ports.checks(books, shape)
        preferences = spread.preferences(books, self.domains, shape)
        checks += spread.checks(books, self.domains, shape)
        if shape.spec.affinity or books.census.has_affinity:
            checks += pod_affinity.checks(books, shape)
            preferences += pod_affinity.preferences(books, shape)
        if shape.provisioned:
            for provisioner in books.provisioners:
                checks += provisioner.checks(shape.kin.namespace, shape.spec)
                preferences += provisioner.preferences(shape.kin.namespace, shape.spec)
        return Criteria(self._rules_for(shape.spec.nodes), checks, preferences)

    def _rules_for(self, constraints: NodeConstraints) -> _NodeRules:
        rules = self._node_rules.get(constraints)
        if rules is None:
            nodes = self._books.nodes
            checks = taints.checks(nodes, constraints) + node_affinity.checks(nodes, constraints)
            preferences = taints.preferences(nodes, constraints) + node_affinity.preferences(nodes, constraints)
            suitable = passing([check.passes for check in checks], ALL)
            rules = self._node_rules[constraints] = _NodeRules(checks, suitable, preferences)
        return rules
