"""Pods that are placed together or not at all: a gang's minimum, or a single pod. Use these inside a trial."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from moorage.engine.books.nodes import Mask
from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.holds import Hold
from moorage.engine.queues.applications import Application
from moorage.engine.rules.resources import copies_that_fit
from moorage.engine.search import Steps
from moorage.engine.state import State
from moorage.model.bookkeeping import Room
from moorage.model.resources import Resources, resources_of

_MOST_DEMAND = 2**62
"""More than any quota or cluster has, and little enough to be stored."""


@dataclass(slots=True, eq=False)
class Part:
    """The like pods of a bundle. It has no entries if they do not exist yet."""

    app: Application
    shape: Shape
    labels: dict[str, str]
    role: str
    count: int
    entries: list[Entry] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)
    steps: list[Steps] = field(default_factory=list)

    @property
    def unseated(self) -> int:
        return self.count - len(self.slots)

    def room(self, nodes: tuple[str, ...]) -> Room:
        kin = self.shape.kin
        role = None if self.entries else self.role
        return Room(self.app.id, kin.namespace, self.shape.spec, self.labels, nodes, role, kin.workload)


Seat = tuple[Shape, str | None, int]
"""Room that a bundle had: for which shape and role, and on which slot."""


def parts_of(entries: Iterable[Entry]) -> list[Part]:
    parts: dict[object, Part] = {}
    for entry in entries:
        if entry.app:
            key = (entry.app, entry.shape, entry.role)
            part = parts.get(key) or parts.setdefault(
                key, Part(entry.app, entry.shape, entry.pod.labels, entry.role, 0)
            )
            part.count += 1
            part.entries.append(entry)
    return list(parts.values())


def demand_of(parts: Sequence[Part]) -> Resources:
    total: Counter[str] = Counter()
    for part in parts:
        total.update({name: amount * part.count for name, amount in part.shape.requests})
    return resources_of({name: min(amount, _MOST_DEMAND) for name, amount in total.items()})


def give_back(state: State, claimant: str, placeholders: Sequence[Entry] = ()) -> list[Seat]:
    """Frees all that the claimant has, so that it can be planned afresh."""
    hold = state.holds.drop(claimant)
    for entry in placeholders:
        state.books.charge(entry.shape, (entry.slot,), -1)
        state.books.bill(entry.app, entry.shape, -1)
    return [(entry.shape, entry.role, entry.slot) for entry in placeholders] + seats_in(hold)


def seats_in(hold: Hold | None) -> list[Seat]:
    return [(each.shape, each.room.role, slot) for each in (hold.seats if hold else ()) for slot in each.slots]


def bill(state: State, parts: Sequence[Part]) -> str:
    """Counts the bundle against its quotas, and returns what blocks it, if anything does."""
    blocked_by = ""
    for part in parts:
        _, blocker = part.app.room_for(part.shape.requests, part.count)
        blocked_by = blocked_by or blocker
        state.books.bill(part.app, part.shape, part.count)
    return blocked_by


def unseat(parts: Sequence[Part]) -> None:
    for part in parts:
        part.slots, part.steps = [], []


def seat_as_before(state: State, parts: Sequence[Part], before: Sequence[Seat], within: Mask | None) -> None:
    pools: defaultdict[object, list[int]] = defaultdict(list)
    for shape, role, slot in reversed(before):
        if within is None or within[slot]:
            pools[shape if role is None else role].append(slot)
    for part in parts:
        own, other = pools[part.shape], pools[part.role]
        for pool in (own, other) if part.entries else (other, own):
            while pool and part.unseated:
                seat_on(state, part, pool.pop())


def seat_on(state: State, part: Part, slot: int) -> bool:
    steps = state.search.place_on(part.shape, slot)
    if steps is not None:
        part.slots.append(slot)
        part.steps.append(steps)
    return steps is not None


def seat_anywhere(state: State, parts: Sequence[Part], within: Mask | None) -> bool:
    """Seats as many as fit, and returns whether that is all."""
    for part in parts:
        if part.unseated:
            slots, steps = state.search.place(part.shape, part.unseated, within)
            part.slots += slots
            part.steps += steps or [()] * len(slots)
    return not any(part.unseated for part in parts)


def seat_whole(state: State, parts: Sequence[Part], before: Sequence[Seat], within: Mask | None) -> bool:
    """Seats all or none. Placing is greedy, so it tries the hardest part first, and then other ways round."""
    leeway = {part: capacity(state, part, within) / part.count for part in parts}
    if min(leeway.values()) < 1:
        return False
    hardest_first = sorted(parts, key=leeway.__getitem__)
    attempts = [(hardest_first, before)] if before else []
    attempts += [(hardest_first, ()), *([(hardest_first[::-1], ())] if len(parts) > 1 else [])]
    for ordered, seats in attempts:
        savepoint = state.books.savepoint()
        unseat(parts)
        seat_as_before(state, ordered, seats, within)
        if seat_anywhere(state, ordered, within):
            return True
        state.books.roll_back(savepoint)
    unseat(parts)
    return False


def capacity(state: State, part: Part, within: Mask | None) -> int:
    """No more of the part's pods than this can be placed."""
    suitable = state.rules.criteria(part.shape).suitable
    copies = copies_that_fit(state.nodes, part.shape.requests)
    return int(copies[suitable if within is None else suitable & within].sum())
