"""A pod takes the room that was held for it, or, if that will not do, moves the hold."""

from collections.abc import Sequence
from operator import attrgetter

from moorage.engine.books.nodes import Mask
from moorage.engine.books.shapes import Shape
from moorage.engine.descheduling.following import awaits_predecessor
from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import set_doom
from moorage.engine.holds import Hold
from moorage.engine.passes import bundles
from moorage.engine.passes.context import Pass
from moorage.engine.passes.parking import park, tell
from moorage.engine.preemption.planner import still_feasible
from moorage.engine.search import Steps
from moorage.engine.state import State
from moorage.engine.waiting.asks import Cohort
from moorage.engine.waiting.gangs import Gang
from moorage.model.bookkeeping import UseRoom
from moorage.model.checkpoints import Doom
from moorage.model.decisions import Announce, RemovePlaceholders, Severity, Wait

_SEATS_TRIED = 8


def claim_own_room(run: Pass, cohort: Cohort, entry: Entry, areas: Sequence[Mask | None]) -> tuple[int, str | None]:
    """For a preemptor or a replacement. Returns as a cohort's turn does."""
    state, uid = run.state, entry.pod.uid
    parts = bundles.parts_of([entry])
    with state.books.trial():
        before = bundles.give_back(state, uid)
        state.holds.drop_earmarks()
        blocker = bundles.bill(state, parts)
        patient = bool(before) and awaits_predecessor(state, uid)
        patient = patient and bool(state.rules.criteria(entry.shape).suitable[before[0][2]])
        if patient:
            seated = not blocker and bundles.seat_on(state, parts[0], before[0][2])
        else:
            seated = not blocker and any(bundles.seat_whole(state, parts, before, area) for area in areas)
    if seated:
        run.free_room(uid)
        charge(state, parts)
        run.bind([entry], parts[0].slots, parts[0].steps)
        return 1, None
    if not (patient or still_feasible(state, uid, parts)):
        run.free_room(uid)
        return 0, None
    message = f"waiting for pods to leave node {state.nodes.names[before[0][2]]}, which is held for this pod"
    if tell(run, [entry], Wait.QUOTA if blocker else Wait.UNSCHEDULABLE, message):
        park(run, cohort, blocker)
    return 0, None


def charge(state: State, parts: Sequence[bundles.Part]) -> None:
    """Makes good, for the rest of the pass, a seating that was found in a trial."""
    for part in parts:
        state.books.bill(part.app, part.shape, part.count)
        if any(part.steps):
            for slot, steps in zip(part.slots, part.steps, strict=True):
                state.books.charge(part.shape, (slot,), 1, steps)
        else:
            state.books.charge(part.shape, tuple(part.slots))


def claim_gang_room(
    run: Pass, cohort: Cohort, gang: Gang, entries: Sequence[Entry], areas: Sequence[Mask | None]
) -> tuple[int, str | None]:
    """Returns how many took held room, and what blocks the next one, or None if there is no such room left."""
    state, role = run.state, entries[0].role
    hold = state.holds.get(gang.key)
    stand_ins = [] if entries[0].placeholder else placed_placeholders(gang, role)
    for index, entry in enumerate(entries):
        if hold and (seats := hold.seats_of(role)) and seats.slots:
            blocker = _take_seat(run, cohort, entry, hold, areas)
        elif stand_ins:
            blocker = _take_placeholders_place(run, cohort, entry, stand_ins, areas)
        else:
            return index, None
        if blocker is not None:
            return index, blocker
    return len(entries), None


def placed_placeholders(gang: Gang, role: str | None = None) -> list[Entry]:
    standing = (each for each in gang.placeholders.values() if each.slot >= 0 and not each.doom)
    return sorted((each for each in standing if role in (None, each.role)), key=attrgetter("serial"))


def remove_placeholders(run: Pass, entries: Sequence[Entry]) -> None:
    """They stay charged until they are gone."""
    if entries:
        run.decisions.append(RemovePlaceholders(tuple(entry.pod.ref for entry in entries)))
    for entry in entries:
        set_doom(run.state, entry, Doom(run.now_ms))


def park_placeholders(run: Pass, cohort: Cohort, entries: Sequence[Entry]) -> None:
    gang = entries[0].gang
    message = f"{gang.title if gang else 'its gang'} does not fit in the cluster, and this pod stands for a member"
    if not (gang and gang.forming) or tell(run, entries, Wait.UNSCHEDULABLE, message):
        park(run, cohort, "")


def _take_seat(run: Pass, cohort: Cohort, entry: Entry, hold: Hold, areas: Sequence[Mask | None]) -> str | None:
    state = run.state
    seats = hold.seats_of(entry.role)
    if seats is None:
        return ""
    blocker = ""
    # A placeholder only ever stands on a seat. A member tries the seats, and then gives one up to go elsewhere.
    tried = len(seats.slots) if entry.placeholder else min(len(seats.slots), _SEATS_TRIED)
    for index, elsewhere in [*((index, ()) for index in range(tried)), *([] if entry.placeholder else [(0, areas)])]:
        savepoint = state.books.savepoint()
        slot = state.holds.vacate(hold, seats, index)
        blocker, found = _settle(run, cohort, seats.shape if hold.firm else None, slot, elsewhere)
        if found:
            run.decisions.append(UseRoom(hold.terms.claimant, entry.role, run.node_names([slot])))
            run.bind([entry], [found[0]], [found[1]])
            _tell_if_moved(run, entry, seats.shape, slot, found[0])
            return None
        state.books.roll_back(savepoint)
    return blocker


def _take_placeholders_place(
    run: Pass, cohort: Cohort, entry: Entry, stand_ins: list[Entry], areas: Sequence[Mask | None]
) -> str | None:
    state, blocker = run.state, ""
    for stand_in, elsewhere in [*((each, ()) for each in stand_ins[:_SEATS_TRIED]), (stand_ins[0], areas)]:
        savepoint = state.books.savepoint()
        bundles.give_back(state, "", [stand_in])
        blocker, found = _settle(run, cohort, stand_in.shape, stand_in.slot, elsewhere)
        if found:
            state.books.charge(stand_in.shape, (stand_in.slot,))
            state.books.bill(stand_in.app, stand_in.shape, 1)
            stand_ins.remove(stand_in)
            remove_placeholders(run, [stand_in])
            run.place([entry], [found[0]], [found[1]])
            _tell_if_moved(run, entry, stand_in.shape, stand_in.slot, found[0])
            return None
        state.books.roll_back(savepoint)
    return blocker


def _settle(
    run: Pass, cohort: Cohort, paid_for: Shape | None, slot: int, elsewhere: Sequence[Mask | None]
) -> tuple[str, tuple[int, Steps] | None]:
    """Places one pod on the slot, or in the given areas. Quota that the hold had is not asked for again."""
    state, shape = run.state, cohort.shape
    if paid_for is None or _is_larger(shape, paid_for):
        allowed, blocker = cohort.app.room_for(shape.requests, 1)
        if not allowed:
            return blocker, None
    (part,) = parts = [bundles.Part(cohort.app, shape, {}, "", 1)]
    # Held room is its holder's before any earmark's; an earmarked seat yields to those that outrank it.
    with state.holds.lifted(list(state.holds.earmarks.values()) if paid_for and not elsewhere else []):
        seated = any(bundles.seat_anywhere(state, parts, area) for area in elsewhere)
        if not (seated or (not elsewhere and bundles.seat_on(state, part, slot))):
            return "", None
    state.books.bill(cohort.app, shape, 1)
    return "", (part.slots[0], part.steps[0])


def _is_larger(shape: Shape, held: Shape) -> bool:
    amounts = dict(held.requests)
    return any(amount > amounts.get(name, 0) for name, amount in shape.requests)


def _tell_if_moved(run: Pass, entry: Entry, held: Shape, held_slot: int, slot: int) -> None:
    names = run.state.nodes.names
    facts = [f"is larger than task group {entry.role} declares"] if _is_larger(entry.shape, held) else []
    facts += [f"cannot use node {names[held_slot]}, which was held for it"] if slot != held_slot else []
    if facts and not entry.placeholder:
        message = f"{entry.pod.ref} {' and '.join(facts)}; its hold now is its own size on node {names[slot]}"
        run.decisions.append(Announce((entry.pod.ref,), Severity.WARNING, "GangScheduling", message))
