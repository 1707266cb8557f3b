"""A gang's life. Passes place it; the rest follows from the log.

| From    | To      | When                                                                    |
|---------|---------|-------------------------------------------------------------------------|
| forming | placed  | a pass commits it, or its minimum is placed already                     |
| placed  | forming | it falls below its minimum; for task groups, only before it has settled |
| placed  | settled | its minimum is bound, or its time is up with room still held            |
| forming | settled | a Soft gang's time is up, and its pods go singly                        |
| forming | failed  | a Hard gang's time is up                                                |

When the time is up for a gang that a failed bind or a lost node left incomplete, it is rolled back first.
"""

from collections import Counter
from operator import attrgetter

from moorage.engine.entries import Entry
from moorage.engine.fold import placeholders
from moorage.engine.fold.binding import can_be_recalled, make_ready, unplace
from moorage.engine.fold.evictions import fold_evict
from moorage.engine.fold.gangs import TIMED_OUT, fail_pods
from moorage.engine.fold.occupancy import count_in_gang
from moorage.engine.fold.queueing import free_room, requeue, touch
from moorage.engine.gang_sizes import excess_over_max
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang
from moorage.model.bookkeeping import GangStanding, Purpose, Standing
from moorage.model.checkpoints import Alarm, Stage
from moorage.model.decisions import Announce, Evict, EvictionCause, SetGroupPhase, Severity, Victim
from moorage.model.gangs import GroupApi
from moorage.model.pods import Phase
from moorage.model.resources import Resources

_RECHECK_MS = 10_000
_MENDING_MS = 60_000
"""For a PodGroup that names no timeout. It is the default of scheduler-plugins."""


def fold_standing(state: State, verdict: GangStanding) -> None:
    gang = state.gangs.get(verdict.gang)
    if gang is None or not gang.forming:
        return
    set_flagged(gang, verdict.demand)
    if verdict.starts_clock and (Alarm.GANG, gang.key) not in state.timers.deadlines:
        state.timers.set(Alarm.GANG, gang.key, state.now_ms + gang.timeout_ms)
    elif verdict.standing in (Standing.OVER_QUOTA, Standing.TOO_BIG) and not gang.count("placed"):
        state.timers.cancel(Alarm.GANG, gang.key)
    _set_standing(state, gang, verdict.standing)


def set_flagged(gang: Gang, demand: Resources) -> None:
    gang.app.count_flagged(gang.flagged, -1)
    gang.flagged = demand
    gang.app.count_flagged(demand, 1)


def follow_up(state: State, gang: Gang) -> None:
    """Draws the consequences of whatever the frame did to the gang."""
    if not any(entry.app for entry in gang.members.values()):
        _report(state, gang)
        _disband(state, gang)
        return
    _review_standing(state, gang)
    _choose_essential(state, gang)
    placeholders.reconcile(state, gang)
    if gang.staged and not (gang.forming or gang.preparing or _placeholder_in_the_way(gang)):
        for entry in sorted(gang.staged.values(), key=attrgetter("rank")):
            make_ready(state, entry)
        gang.staged.clear()
    take_place_in_line(state, gang)
    _report(state, gang)


def take_place_in_line(state: State, gang: Gang) -> None:
    gang.refresh()
    first = next(iter(gang.pods.values()), None)
    if first is None and (gang.forming or not gang.app.pods):
        first = min(_unfinished(gang), key=attrgetter("serial"))
    # A PodGroup's pods may belong to several applications. It stands in line with that of its first.
    if first and first.app and first.app is not gang.app:
        state.agenda.remove(gang)
        set_flagged(gang, ())
        gang.app = first.app
    if first is None or not gang.forming or not (gang.pods or gang.task_groups):
        state.agenda.remove(gang)
        set_flagged(gang, ())
        if gang.forming:
            free_room(state, gang.key)
        return
    gang.rank = first.rank
    intern, namespace = state.books.shapes.intern, gang.owner.namespace
    declared = (intern(namespace, group.spec, dict(group.labels)) for group in gang.task_groups.values())
    shapes = tuple(dict.fromkeys([*(entry.shape for entry in gang.pods.values()), *declared]))
    if gang.shapes != shapes or gang.id not in state.agenda.asks:
        gang.shapes = shapes
        touch(state, gang)
    state.agenda.changed(gang)


def time_is_up(state: State, gang: Gang) -> None:
    state.stirs.gangs[gang] = None
    under_way = gang.count("placed") > gang.count("bound")
    if not gang.forming and under_way and not gang.broken:
        state.timers.set(Alarm.GANG, gang.key, state.now_ms + _RECHECK_MS)
        return
    free_room(state, gang.key)
    broken = gang.broken and any(each.stage is not Stage.BOUND and each.setbacks for each in _unfinished(gang))
    if gang.ref is None and not gang.declared.hard:
        if gang.forming:
            message = "the gang could not be placed in time, so its pods are scheduled one by one"
            state.outbox.append(Announce((gang.owner.ref,), Severity.WARNING, "GangScheduling", message))
        _settle(state, gang)
    elif not (gang.forming or broken):
        _settle(state, gang)
    else:
        if gang.broken:
            _roll_back(state, gang)
        if gang.ref is None:
            _fail(state, gang)
        else:
            _start_over(state, gang)


def _review_standing(state: State, gang: Gang) -> None:
    if gang.ref is None and gang.settled:
        return
    lacking, in_all = gang.lack("placed")
    if not in_all:
        _set_standing(state, gang, Standing.PLACED)
        free_room(state, gang.key)
        if not gang.settled and not gang.lack("bound")[1]:
            _settle(state, gang)
    elif not gang.forming and (gang.ref or Counter(lacking) - _seats(state, gang)):
        if gang.ref and gang.settled and not gang.count("placed"):
            gang.last_old_node = state.nodes.last_serial
        if not gang.settled:
            _break(state, gang)
        gang.settled = False
        _set_standing(state, gang, None)


def _break(state: State, gang: Gang) -> None:
    """If no member can have been bound, the gang gives its room back. Otherwise it has a short time to mend."""
    placed = sorted((entry for entry in _unfinished(gang) if entry.slot >= 0), key=attrgetter("serial"))
    gang.broken = not all(can_be_recalled(state, entry) for entry in placed)
    if not gang.broken:
        for entry in placed:
            unplace(state, entry)
    elif gang.group and not gang.group.timeout_ms:
        deadline_ms = state.timers.deadlines.get((Alarm.GANG, gang.key), state.now_ms + _MENDING_MS)
        state.timers.set(Alarm.GANG, gang.key, min(deadline_ms, state.now_ms + _MENDING_MS))


def _seats(state: State, gang: Gang) -> Counter[str]:
    seats = Counter(entry.role for entry in gang.placeholders.values() if entry.slot >= 0 and not entry.doom)
    hold = state.holds.get(gang.key)
    for each in hold.seats if hold and hold.terms.purpose is Purpose.GANG else ():
        seats[each.room.role or ""] += len(each.slots)
    return seats


def _set_standing(state: State, gang: Gang, standing: Standing | None) -> None:
    if standing is not gang.standing:
        was_forming, gang.standing = gang.forming, standing
        state.stirs.gangs[gang] = None
        if gang.lot:
            state.agenda.activate(gang)
        if was_forming != gang.forming:
            _requeue_members(state, gang)


def _settle(state: State, gang: Gang) -> None:
    gang.settled, gang.broken, gang.standing = True, False, Standing.PLACED
    state.timers.cancel(Alarm.GANG, gang.key)
    _requeue_members(state, gang)


def _requeue_members(state: State, gang: Gang) -> None:
    waiting = [entry for entry in gang.members.values() if entry.stage is Stage.WAITING]
    for entry in sorted(waiting, key=attrgetter("rank")):
        if not gang.forming or entry.pod.uid in state.holds.by_claimant:
            free_room(state, entry.pod.uid)
        requeue(state, entry)


def _roll_back(state: State, gang: Gang) -> None:
    victims = []
    for entry in sorted(_unfinished(gang), key=attrgetter("serial")):
        if can_be_recalled(state, entry):
            unplace(state, entry)
        elif entry.slot >= 0 and not (entry.doom or entry.pod.terminating):
            victims.append(Victim(entry.pod.ref, state.nodes.names[entry.slot], force=True))
    if victims:
        message = f"{gang.title} could not be bound whole in time, so it is rolled back"
        order = Evict(state.next_serial(), tuple(victims), EvictionCause.GANG_ROLLBACK, message)
        fold_evict(state, order)
        state.outbox.append(order)


def _fail(state: State, gang: Gang) -> None:
    gang.app.failure = f"{TIMED_OUT}: the gang could not be placed within {gang.timeout_ms // 1000} s"
    unplaced = [entry for entry in _unfinished(gang) if entry.slot < 0]
    fail_pods(state, gang.app, sorted(unplaced, key=attrgetter("serial")))
    _settle(state, gang)


def _start_over(state: State, gang: Gang) -> None:
    gang.broken, gang.last_old_node = False, state.nodes.last_serial
    if gang.group and gang.group.timeout_ms:
        gang.calm_until_ms = state.now_ms + gang.group.timeout_ms
    _set_standing(state, gang, None)


def _disband(state: State, gang: Gang) -> None:
    free_room(state, gang.key)
    set_flagged(gang, ())
    state.agenda.remove(gang)
    state.timers.cancel(Alarm.GANG, gang.key)
    placeholders.remove_placeholders(state, [entry for entry in gang.placeholders.values() if not entry.doom])
    for entry in (*gang.members.values(), *gang.placeholders.values()):
        entry.gang, entry.essential = None, False
    del state.gangs[gang.key]


def _choose_essential(state: State, gang: Gang) -> None:
    """When one of the minimum goes, the oldest member beyond it takes its place."""
    if gang.lack("essential")[1] > gang.lack("placed")[1] and (gang.group or gang.task_groups):
        spare = [each for each in gang.members.values() if each.slot >= 0 and not each.essential]
        for entry in sorted(spare, key=attrgetter("rank")):
            count_in_gang(state, entry, -1)
            entry.essential = gang.needs_as_essential(entry.role)
            count_in_gang(state, entry, 1)
            state.note(entry)


def _placeholder_in_the_way(gang: Gang) -> bool:
    return any(entry.doom and entry.slot >= 0 for entry in gang.placeholders.values())


def _unfinished(gang: Gang) -> list[Entry]:
    return [entry for entry in gang.members.values() if entry.app]


def _report(state: State, gang: Gang) -> None:
    group = gang.group
    if group is None or not gang.members:
        return
    running, succeeded, failed = (gang.count(phase) for phase in (Phase.RUNNING, Phase.SUCCEEDED, Phase.FAILED))
    volcano = group.ref.api is GroupApi.VOLCANO
    too_big = gang.standing is Standing.TOO_BIG
    if succeeded + failed == len(gang.members):
        phase = "Completed" if volcano else "Finished" if succeeded >= group.min_member else "Failed"
    elif volcano:
        phase = "Running" if gang.count("bound") + succeeded >= group.min_member else "Inqueue"
    elif running + succeeded >= group.min_member:
        phase = "Running"
    else:
        phase = "Scheduling" if len(gang.members) >= group.min_member and not too_big else "Pending"
    report = (Standing.TOO_BIG.value if too_big else phase, running, succeeded, failed)
    if report != gang.reported:
        gang.reported = report
        excess = excess_over_max(gang, gang.quorum()) if too_big else None
        refusal = f"it can never fit its quota: {excess.why}" if excess else ""
        state.outbox.append(SetGroupPhase(group.ref, group.uid, phase, refusal, running, succeeded, failed))
