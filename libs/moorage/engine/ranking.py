"""Picks the best node from a ranking: a number for each slot, where a refused node has 0."""

import numpy as np

from moorage.engine.books.nodes import ALL, FULL_SCORE, NOWHERE, RANK_BITS, Column, NodeTable, Numbers
from moorage.engine.rules.criteria import Criteria, passing

RERATE_EVERY = 32
"""In a run of like pods, preferences are rated afresh this often. In between they move by their drift."""

_PROBES = 3
"""The best node usually passes, so a few are tried singly before all are tested at once."""
_CANDIDATE = 1 << 62
"""Added to each candidate's points, so that no drift can make a refused node look like one."""


def best(criteria: Criteria, ranking: Numbers, floor: int = 0, slots: Numbers | None = None) -> int:
    """The place in the ranking of the feasible node that ranks highest, above the floor.

    The ranking is of the given slots, or else of all. Nodes that are refused for good leave it.
    """
    ranked = ALL if slots is None else slots
    misses = 0
    while True:
        place = int(ranking.argmax())
        if criteria.reopening and not criteria.open_now(place if slots is None else slots.item(place)):
            among = ranking * passing(criteria.reopening, ranked)
            place = int(among.argmax())
            if among[place] <= floor:
                return NOWHERE
        if ranking[place] <= floor:
            return NOWHERE
        if criteria.still_admits(place if slots is None else slots.item(place)):
            return place
        ranking[place] = 0
        misses += 1
        if misses == _PROBES:
            ranking *= passing(criteria.lasting, ranked)


def shortlist(ranking: Numbers, length: int) -> tuple[Numbers, int]:
    """The slots that rank highest, and a floor that none of the others is above."""
    # NumPy is slow to partition what holds many equal numbers.
    ranked = ranking[ranking > 0]
    floor = int(np.partition(ranked, -length)[-length]) if len(ranked) > length else 0
    return np.flatnonzero(ranking > floor), floor


class Rating:
    """A ranking with the points of a shape's preferences added. The node order counts with a weight of 1."""

    def __init__(self, nodes: NodeTable, criteria: Criteria, ranking: Numbers, more_to_come: bool) -> None:
        self._criteria = criteria
        self._total = np.zeros_like(ranking)
        self._drifts: list[tuple[int, Column[str]]] = []
        slots = np.flatnonzero(passing(criteria.lasting, ALL) & (ranking > 0))
        if not len(slots):
            return
        points = np.zeros(len(slots), np.int64)
        for preference in criteria.preferences:
            scale = preference.weight * FULL_SCORE
            points += (preference.points(slots) * scale).astype(np.int64)
            for change, key in preference.drift(slots) if more_to_come and preference.drift else ():
                self._drifts.append((int(change * scale) << RANK_BITS, nodes.label(key)))
        self._total[slots] = ranking[slots] + (points << RANK_BITS) + _CANDIDATE

    def best(self) -> int:
        return best(self._criteria, self._total, _CANDIDATE >> 1)

    def note_placement(self, slot: int, change_in_order: int) -> None:
        total = self._total
        total[slot] += change_in_order
        for change, column in self._drifts:
            if domain := column.ids[slot]:
                total[column.members(domain)] += change
