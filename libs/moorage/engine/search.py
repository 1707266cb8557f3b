"""Finds the best nodes for pods of one shape, and charges them in the books."""

import numpy as np

from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import ALL, FULL_SCORE, NOWHERE, RANK_BITS, Mask, Numbers
from moorage.engine.books.shapes import Shape
from moorage.engine.rules.check import Test
from moorage.engine.rules.criteria import Criteria, passing
from moorage.engine.rules.rulebook import Rulebook
from moorage.engine.rules.stranding import merit_for
from moorage.model.bookkeeping import Step

Steps = tuple[Step, ...]

_PROBES = 3
"""The best node usually passes, so a few are tried singly before all are tested at once."""


class Search:
    """Use it inside a trial, which undoes the charges."""

    def __init__(self, books: Books, rules: Rulebook) -> None:
        self._books = books
        self._rules = rules

    def place(self, shape: Shape, count: int, within: Mask | None = None) -> tuple[list[int], list[Steps]]:
        """Places up to `count` pods. Returns their slots and, for a shape with volumes or devices, their steps."""
        books = self._books
        merit = merit_for(books.nodes, shape.requests)
        slots: list[int] = []
        steps: list[Steps] = []
        while len(slots) < count:
            if shape.provisioned or not slots:
                criteria = self._rules.criteria(shape)
                ranking = merit(ALL) if within is None else merit(ALL) * within
            slot = int(ranking.argmax())
            if criteria.preferences or not (ranking[slot] and _admits(criteria, slot)):
                ranking = ranking.copy() if ranking.base is books.nodes.merit else ranking
                slot = _choose(criteria, ranking)
                if slot == NOWHERE:
                    break
            slots.append(slot)
            if shape.provisioned:
                steps.append(self._provision(shape, slot))
            else:
                books.shift(shape, (slot,), 1)
                ranking[slot] = merit(slot)
        if slots and not shape.provisioned:
            books.on_rollback(books.shift, shape, tuple(slots), -1)
        return slots, steps

    def choose(self, shape: Shape, ranking: Numbers) -> int:
        """The node that one pod would take if this were the node order. It charges nothing, and spoils `ranking`."""
        return _choose(self._rules.criteria(shape), ranking)

    def fits(self, shape: Shape, slot: int) -> bool:
        return _admits(self._rules.criteria(shape), slot)

    def place_on(self, shape: Shape, slot: int) -> Steps | None:
        """Places one pod on the given node and returns its steps, or None if it does not fit there."""
        return self._provision(shape, slot) if self.fits(shape, slot) else None

    def _provision(self, shape: Shape, slot: int) -> Steps:
        provisioners = self._books.provisioners if shape.provisioned else ()
        steps = tuple(step for each in provisioners for step in each.plan(shape.kin.namespace, shape.spec, slot))
        self._books.charge(shape, (slot,), 1, steps)
        return steps


def _choose(criteria: Criteria, ranking: Numbers) -> int:
    return _preferred(criteria, ranking) if criteria.preferences else _best(criteria, ranking)


def _admits(criteria: Criteria, slot: int) -> bool:
    return _passes(criteria.lasting, slot) and (not criteria.reopening or _passes(criteria.reopening, slot))


def _passes(tests: list[Test], slot: int) -> bool:
    for test in tests:  # noqa: SIM110 - a generator costs twice as much on this hot path
        if not test(slot):
            return False
    return True


def _best(criteria: Criteria, ranking: Numbers) -> int:
    """The feasible node that is first in the node order. Nodes that are refused for good leave the ranking."""
    misses = 0
    while True:
        slot = int(ranking.argmax())
        if criteria.reopening and not _passes(criteria.reopening, slot):
            open_now = ranking * passing(criteria.reopening, ALL)
            slot = int(open_now.argmax())
            if not open_now[slot]:
                return NOWHERE
        if not ranking[slot]:
            return NOWHERE
        if _passes(criteria.lasting, slot):
            return slot
        ranking[slot] = 0
        misses += 1
        if misses == _PROBES:
            ranking *= passing(criteria.lasting, ALL)


def _preferred(criteria: Criteria, ranking: Numbers) -> int:
    """The feasible node with the most points, the node order counting with a weight of 1."""
    slots = np.flatnonzero(criteria.feasible() & (ranking > 0))
    if not len(slots):
        return NOWHERE
    total = ranking[slots]
    for preference in criteria.preferences:
        total += (preference.points(slots) * (preference.weight * FULL_SCORE)).astype(np.int64) << RANK_BITS
    return int(slots[total.argmax()])
