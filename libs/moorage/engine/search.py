"""Finds the best nodes for pods of one shape, and charges them in the books."""

from moorage.engine.books.ledger import Books
from moorage.engine.books.nodes import ALL, NOWHERE, Mask, Numbers
from moorage.engine.books.shapes import Shape
from moorage.engine.ranking import RERATE_EVERY, Rating, best, shortlist
from moorage.engine.rules.criteria import Criteria, passing
from moorage.engine.rules.rulebook import Rulebook
from moorage.engine.rules.stranding import Merit, merit_for
from moorage.model.bookkeeping import Step

Steps = tuple[Step, ...]

_LONG_RUN = 24
_MANY_NODES = 2000
"""From these sizes on, making a shortlist costs less than looking at all nodes for each pod."""
_SHORTLISTED_PER_POD = 3


class Search:
    """Use it inside a trial, which undoes the charges."""

    def __init__(self, books: Books, rules: Rulebook) -> None:
        self._books = books
        self._rules = rules

    def place(self, shape: Shape, count: int, within: Mask | None = None) -> tuple[list[int], list[Steps]]:
        """Places up to `count` pods. Returns their slots and, for a shape with volumes or devices, their steps."""
        merit = merit_for(self._books.nodes, shape.requests)
        if shape.provisioned:
            return self._place_singly(shape, count, merit, within)
        criteria = self._rules.criteria(shape)
        run = self._place_by_preference if criteria.preferences else self._place_in_order
        slots = run(shape, criteria, count, merit, within)
        if slots:
            self._books.on_rollback(self._books.shift, shape, tuple(slots), -1)
        return slots, []

    def choose(self, shape: Shape, ranking: Numbers) -> int:
        """The node that one pod would take if this were the node order. It charges nothing, and spoils `ranking`."""
        criteria = self._rules.criteria(shape)
        return (
            Rating(self._books.nodes, criteria, ranking, False).best()
            if criteria.preferences
            else best(criteria, ranking)
        )

    def fits(self, shape: Shape, slot: int) -> bool:
        return self._rules.criteria(shape).admits(slot)

    def place_on(self, shape: Shape, slot: int) -> Steps | None:
        """Places one pod on the given node and returns its steps, or None if it does not fit there."""
        return self._provision(shape, slot) if self.fits(shape, slot) else None

    def _provision(self, shape: Shape, slot: int) -> Steps:
        provisioners = self._books.provisioners_of(shape)
        steps = tuple(step for each in provisioners for step in each.plan(shape.kin.namespace, shape.spec, slot))
        self._books.charge(shape, (slot,), 1, steps)
        return steps

    def _place_in_order(
        self, shape: Shape, criteria: Criteria, count: int, merit: Merit, within: Mask | None
    ) -> list[int]:
        books = self._books
        slots: list[int] = []
        ranking = merit(ALL) if within is None else merit(ALL) * within
        # Until a node is refused, the nodes' own column can serve as the ranking.
        own_column = ranking.base is books.nodes.merit
        shortlist_pays = len(ranking) >= _MANY_NODES
        while len(slots) < count:
            slot = int(ranking.argmax())
            if not (criteria.admits(slot) and (own_column or ranking[slot])):
                ranking, own_column = ranking.copy() if own_column else ranking, False
                if (slot := best(criteria, ranking)) == NOWHERE:
                    break
            slots.append(slot)
            books.shift(shape, (slot,), 1)
            if not own_column:
                ranking[slot] = merit(slot)
            if shortlist_pays and (left := count - len(slots)) >= _LONG_RUN:
                ranking, own_column = ranking * passing(criteria.lasting, ALL), False
                placed = self._place_on_the_best(shape, criteria, left, merit, ranking)
                slots += placed
                shortlist_pays = len(placed) >= _LONG_RUN
        return slots

    def _place_on_the_best(
        self, shape: Shape, criteria: Criteria, count: int, merit: Merit, ranking: Numbers
    ) -> list[int]:
        """Only a node that takes a pod moves in the order, so the rest can be ignored while one of these beats them."""
        listed, floor = shortlist(ranking, _SHORTLISTED_PER_POD * count)
        ranks = ranking[listed]
        slots: list[int] = []
        while len(slots) < count and len(listed) and (place := best(criteria, ranks, floor, listed)) != NOWHERE:
            slots.append(slot := listed.item(place))
            self._books.shift(shape, (slot,), 1)
            ranks[place] = merit(slot)
        ranking[listed] = ranks
        return slots

    def _place_by_preference(
        self, shape: Shape, criteria: Criteria, count: int, merit: Merit, within: Mask | None
    ) -> list[int]:
        books, slots = self._books, []
        for number in range(count):
            if number % RERATE_EVERY == 0:
                rating = Rating(books.nodes, criteria, _ranking(merit, within), count > number + 1)
            if (slot := rating.best()) == NOWHERE:
                break
            slots.append(slot)
            before = int(merit(slot))
            books.shift(shape, (slot,), 1)
            rating.note_placement(slot, int(merit(slot)) - before)
        return slots

    def _place_singly(
        self, shape: Shape, count: int, merit: Merit, within: Mask | None
    ) -> tuple[list[int], list[Steps]]:
        """Volumes and devices that one pod takes change the checks for the next."""
        slots: list[int] = []
        steps = []
        while len(slots) < count and (slot := self.choose(shape, _ranking(merit, within))) != NOWHERE:
            slots.append(slot)
            steps.append(self._provision(shape, slot))
        return slots, steps


def _ranking(merit: Merit, within: Mask | None) -> Numbers:
    return merit(ALL).copy() if within is None else merit(ALL) * within
