"""Room that is kept for pods which are not placed yet. Inside a trial, every change here is rolled back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.engine.books.ledger import Books
from moorage.engine.books.shapes import Shape
from moorage.engine.queues.accounts import add
from moorage.engine.queues.applications import Application
from moorage.engine.queues.tree import QueueTree
from moorage.model.bookkeeping import KeepRoom, Purpose, Rank, Room

FIRST: Rank = (-(2**63), 0, 0)
"""Outranks every ask."""


@dataclass(slots=True, eq=False)
class Seats:
    room: Room
    shape: Shape
    app: Application | None
    slots: list[int]


@dataclass(slots=True, eq=False)
class Hold:
    terms: KeepRoom
    seats: list[Seats]

    @property
    def firm(self) -> bool:
        return self.terms.purpose is not Purpose.EARMARK

    @property
    def slots(self) -> list[int]:
        return [slot for seats in self.seats for slot in seats.slots]

    def seats_of(self, role: str) -> Seats | None:
        return next((seats for seats in self.seats if seats.room.role == role), None)


class Holds:
    """Firm holds are always charged. Earmarks are charged only during a pass, so that they keep no lot asleep."""

    def __init__(self, books: Books, queues: QueueTree, applications: dict[str, Application]) -> None:
        self._books = books
        self._queues = queues
        self._applications = applications
        self.by_claimant: dict[str, Hold] = {}
        self.earmarks: dict[str, Hold] = {}
        self._earmarks_charged = False

    def get(self, claimant: str) -> Hold | None:
        return self.by_claimant.get(claimant)

    def keep(self, terms: KeepRoom) -> Hold:
        self.drop(terms.claimant)
        nodes, seats = self._books.nodes, []
        for room in terms.rooms:
            shape = self._books.shapes.intern(room.namespace, room.spec, room.labels, room.workload)
            slots = [
                nodes.slots[name] for name in room.nodes if name in nodes.slots and nodes.present[nodes.slots[name]]
            ]
            seats.append(Seats(room, shape, self._applications.get(room.app_id), slots))
        hold = Hold(terms, seats)
        self._list(hold)
        self._books.on_rollback(self._unlist, hold)
        self._charge(hold, 1)
        return hold

    def drop(self, claimant: str) -> Hold | None:
        hold = self.by_claimant.get(claimant)
        if hold is not None:
            self._charge(hold, -1)
            self._unlist(hold)
            self._books.on_rollback(self._list, hold)
        return hold

    def vacate(self, hold: Hold, seats: Seats, index: int) -> int:
        """Gives up one seat, and returns its slot."""
        slot = seats.slots.pop(index)
        self._books.on_rollback(seats.slots.insert, index, slot)
        self._charge_seats(hold, seats, (slot,), -1)
        return slot

    def saved(self, hold: Hold) -> KeepRoom:
        names = self._books.nodes.names
        rooms = (replace(seats.room, nodes=tuple(names[slot] for slot in seats.slots)) for seats in hold.seats)
        return replace(hold.terms, rooms=tuple(rooms))

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """A trial in which the earmarks count."""
        with self._books.trial():
            self._earmarks_charged = True
            self._books.on_rollback(setattr, self, "_earmarks_charged", False)
            for hold in self.earmarks.values():
                self._charge(hold, 1)
            yield

    def yielding_to(self, rank: Rank) -> list[Hold]:
        return [hold for hold in self.earmarks.values() if rank <= hold.terms.rank]

    def drop_earmarks(self, yielding_to: Rank = FIRST) -> None:
        for hold in self.yielding_to(yielding_to):
            self.drop(hold.terms.claimant)

    @contextmanager
    def lifted(self, earmarks: list[Hold]) -> Iterator[None]:
        """Inside, the earmarks do not count, and what is placed there stays placed."""
        for hold in earmarks:
            self._charge(hold, -1)
        yield
        for hold in earmarks:
            self._charge(hold, 1)

    def _charge(self, hold: Hold, sign: int) -> None:
        for seats in hold.seats:
            self._charge_seats(hold, seats, tuple(seats.slots), sign)
        if self._earmarks_charged and (account := self._queues.account(hold.terms.account)):
            add(account.earmarked, hold.terms.quota, sign)
            self._books.on_rollback(add, account.earmarked, hold.terms.quota, -sign)

    def _charge_seats(self, hold: Hold, seats: Seats, slots: tuple[int, ...], sign: int) -> None:
        if hold.firm or self._earmarks_charged:
            self._books.charge(seats.shape, slots, sign)
        if hold.firm:
            self._books.bill(seats.app, seats.shape, sign * len(slots))

    def _list(self, hold: Hold) -> None:
        self.by_claimant[hold.terms.claimant] = hold
        if not hold.firm:
            self.earmarks[hold.terms.claimant] = hold

    def _unlist(self, hold: Hold) -> None:
        del self.by_claimant[hold.terms.claimant]
        self.earmarks.pop(hold.terms.claimant, None)
