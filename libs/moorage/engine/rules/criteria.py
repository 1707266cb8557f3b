"""All that decides where pods of one shape may go, and where they would rather."""

from collections import Counter
from itertools import groupby
from operator import attrgetter

import numpy as np

from moorage.engine.books.nodes import ALL, Mask, NodeTable, Slots
from moorage.engine.rules import resources
from moorage.engine.rules.check import Check, Preference, Rule, Test
from moorage.model.resources import Resources


class Conditions:
    """The rules other than resources, which pods of many sizes can share."""

    __slots__ = ("checks", "lasting", "preferences", "reopening", "suitable")

    def __init__(self, suitable: Mask, checks: list[Check], preferences: list[Preference]) -> None:
        """`checks` are those that depend on the node alone, and `suitable` is the nodes that pass them."""
        self.suitable = suitable
        self.checks = checks
        self.preferences = preferences
        self.lasting: list[Test] = [suitable.__getitem__]
        self.reopening: list[Test] = []

    def extended(self, checks: list[Check], preferences: list[Preference]) -> "Conditions":
        more = Conditions(self.suitable, self.checks + checks, self.preferences + preferences)
        more.lasting = self.lasting + [check.passes for check in checks if not check.reopens]
        more.reopening = self.reopening + [check.passes for check in checks if check.reopens]
        return more


class Criteria:
    __slots__ = ("_conditions", "_nodes", "_requests", "lasting", "preferences", "reopening", "suitable")

    def __init__(self, conditions: Conditions, nodes: NodeTable, requests: Resources) -> None:
        self._conditions, self._nodes, self._requests = conditions, nodes, requests
        self.suitable = conditions.suitable
        """The nodes that would do, whatever runs on them."""
        self.lasting = [*conditions.lasting, resources.fit(nodes, requests)]
        self.reopening = conditions.reopening
        self.preferences = conditions.preferences

    @property
    def checks(self) -> list[Check]:
        return self._conditions.checks + resources.checks(self._nodes, self._requests)

    def feasible(self, slots: Slots = ALL) -> Mask:
        return passing(self.lasting + self.reopening, slots)

    def admits(self, slot: int) -> bool:
        return self.still_admits(slot) and (not self.reopening or self.open_now(slot))

    def still_admits(self, slot: int) -> bool:
        for test in self.lasting:  # noqa: SIM110 - a generator costs twice as much on this hot path
            if not test(slot):
                return False
        return True

    def open_now(self, slot: int) -> bool:
        return bool(passing(self.reopening, slot))

    def curable(self) -> Mask:
        """The nodes that evictions might make feasible."""
        return passing([check.passes for check in self.checks if not check.resolvable], ALL)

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
