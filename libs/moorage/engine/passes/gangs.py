"""A forming gang's turn: place it whole, or preempt for it whole, or show its demand and gather room."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.entries import Entry
from moorage.engine.fold.gangs import GROUP_KINDS
from moorage.engine.gang_sizes import Excess, excess_over_max
from moorage.engine.holds import FIRST
from moorage.engine.passes import bundles, claims, earmarks, topology
from moorage.engine.passes.bundles import Part, Seat
from moorage.engine.passes.context import Pass
from moorage.engine.passes.parking import park, tell
from moorage.engine.preemption.planner import Verdict, preempt, still_feasible
from moorage.engine.queues.accounts import APPLICATIONS
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang, Quorum
from moorage.model.bookkeeping import GangStanding, KeepRoom, Purpose, Rest, Room, Standing
from moorage.model.decisions import Wait
from moorage.model.resources import Resources

_MEMBERS = "members"
"""A blocker that only a change to the gang itself can lift."""
_ARRIVAL_MS = 3_000
"""A gang's pods come in a burst, and the first are not told to wait for the last."""


def serve(run: Pass, gang: Gang) -> None:
    state = run.state
    if (gang.ref and GROUP_KINDS[gang.ref.api] in run.stale) or not all(map(run.can_judge, gang.shapes)):
        return
    quorum = gang.quorum()
    if excess := excess_over_max(gang, quorum):
        _refuse(run, gang, excess)
        return
    parts = parts_to_place(state, gang, quorum)
    if quorum.unknown or not parts:
        _await_members(run, gang, quorum)
        return
    stand_ins = claims.placed_placeholders(gang)
    with state.books.trial():
        before = _clear_the_way(state, gang, stand_ins)
        blocker = bundles.bill(state, parts)
        areas = [] if blocker else topology.domains(state, gang, parts, before)
        seated = any(bundles.seat_whole(state, parts, before, area) for area in areas)
        why = "" if seated or not blocker else _why_over_quota(state, parts, blocker)
    if seated:
        _commit(run, gang, parts, stand_ins)
    elif gang.standing is Standing.PREEMPTING and still_feasible(state, gang.key, parts):
        _park(run, gang, blocker, Wait.GANG, f"{gang.title} waits for preempted pods to leave", Verdict())
    else:
        verdict = preempt(run, gang, gang.key, parts, None) if gang.lot is None else Verdict()
        if verdict.planned:
            claims.remove_placeholders(run, stand_ins)
            run.decisions.append(GangStanding(gang.key, Standing.PREEMPTING, starts_clock=True))
            park(run, gang, blocker)
        elif not verdict.postponed:
            _wait(run, gang, parts, blocker, why, verdict)


def parts_to_place(state: State, gang: Gang, quorum: Quorum) -> list[Part]:
    """Missing members first, so that their placeholders keep new nodes from standing empty."""
    intern, namespace = state.books.shapes.intern, gang.owner.namespace
    missing = [
        Part(gang.app, intern(namespace, group.spec, dict(group.labels)), dict(group.labels), group.name, count)
        for group, count in quorum.missing
    ]
    return missing + bundles.parts_of(quorum.present)


def _clear_the_way(state: State, gang: Gang, stand_ins: Sequence[Entry]) -> list[Seat]:
    before = bundles.give_back(state, gang.key, stand_ins)
    state.holds.drop_earmarks(FIRST if gang.standing is Standing.PREEMPTING else gang.rank)
    return before


def _commit(run: Pass, gang: Gang, parts: Sequence[Part], stand_ins: Sequence[Entry]) -> None:
    rooms, displaced = _rooms(run, [part for part in parts if not part.entries], stand_ins)
    claims.remove_placeholders(run, displaced)
    if rooms:
        run.keep_room(KeepRoom(gang.key, Purpose.GANG, rooms, gang.rank))
    else:
        run.free_room(gang.key)
    present = [part for part in parts if part.entries]
    claims.charge(run.state, present)
    for part in present:
        run.place(part.entries, part.slots, part.steps)
    run.decisions.append(GangStanding(gang.key, Standing.PLACED, starts_clock=True))


def _rooms(run: Pass, parts: Sequence[Part], stand_ins: Sequence[Entry]) -> tuple[tuple[Room, ...], list[Entry]]:
    """The seats that no placeholder stands on, and the placeholders that stand on no seat."""
    open_seats = Counter((part.role, slot) for part in parts if not part.entries for slot in part.slots)
    displaced = []
    for entry in stand_ins:
        if open_seats[entry.role, entry.slot]:
            open_seats[entry.role, entry.slot] -= 1
        else:
            displaced.append(entry)
    rooms = []
    for part in parts:
        slots = part.slots if part.entries else [slot for role, slot in open_seats.elements() if role == part.role]
        rooms.append(part.room(run.node_names(slots)))
    return tuple(rooms), displaced


def _refuse(run: Pass, gang: Gang, excess: Excess) -> None:
    """Its pods stay, since their controller would only make them again, and go if the max is raised."""
    run.free_room(gang.key)
    _stand(run, gang, Standing.TOO_BIG)
    message = f"{gang.title} can never fit its quota: {excess.why}"
    _park(run, gang, excess.account.key, Wait.GANG_TOO_BIG, message, Verdict())


def _await_members(run: Pass, gang: Gang, quorum: Quorum) -> None:
    run.free_room(gang.key)
    if gang.standing not in (None, Standing.OVER_QUOTA):
        run.decisions.append(GangStanding(gang.key, Standing.OVER_QUOTA))
    settled_ms = max((entry.pod.created_ms for entry in gang.pods.values()), default=0) + _ARRIVAL_MS
    lack = f"needs {quorum.unknown} more pods" if gang.group else "does not exist"
    if run.now_ms < settled_ms or tell(run, list(gang.pods.values()), Wait.GANG, f"{gang.title} {lack}"):
        park(run, gang, _MEMBERS, settled_ms)


def _wait(run: Pass, gang: Gang, parts: Sequence[Part], blocker: str, why: str, verdict: Verdict) -> None:
    if blocker:
        due_ms = gang.rank[1] + earmarks.QUOTA_DELAY_MS
        if run.now_ms < due_ms:
            run.free_room(gang.key)
        else:
            earmarks.earmark_quota(run, gang, gang.rank, parts, blocker)
        _stand(run, gang, Standing.OVER_QUOTA)
        _park(run, gang, blocker, Wait.QUOTA, f"{gang.title} {why}", verdict)
        return
    gathering, holds_room, stuck = _gather(run, gang, parts)
    demand = _demand_to_show(run, gang, parts, always=gathering)
    if demand:
        _stand(run, gang, Standing.GATHERING if gathering else Standing.SHORT, demand, holds_room)
        _park(run, gang, "", Wait.UNSCHEDULABLE, f"{gang.title} does not fit whole: {stuck}", verdict)
    else:
        _stand(run, gang, Standing.OVER_QUOTA)
        _park(run, gang, "", Wait.QUOTA, f"{gang.title} waits behind pods that its queue has room for", verdict)


def _gather(run: Pass, gang: Gang, parts: Sequence[Part]) -> tuple[bool, bool, str]:
    """Returns whether the gang is at the head of the order, whether any member has room, and why the rest have none."""
    state, stand_ins = run.state, claims.placed_placeholders(gang)
    suitable = np.logical_or.reduce([state.rules.criteria(part.shape).suitable for part in parts])
    rivals = earmarks.gang_rivals(state, gang, suitable)
    at_head = earmarks.is_at_head(state, gang.rank, rivals) and run.now_ms >= gang.calm_until_ms
    if not at_head:
        run.free_room(gang.key)
        return False, False, "the room that is free is too little, or is kept for an earlier gang"
    with state.books.trial():
        before = _clear_the_way(state, gang, stand_ins)
        with earmarks.once_jobs_end(state, parts):
            areas = topology.domains(state, gang, parts, before)
            reachable = next(([area] for area in areas if bundles.seat_whole(state, parts, before, area)), None)
        with state.books.trial():
            bundles.unseat(parts)
            bundles.seat_anywhere(state, parts, reachable[0] if reachable else None)
            has_room = any(part.slots for part in parts)
            stuck = why_short(state, gang, parts)
        # A gang that these nodes can never hold keeps only the nodes that come while it waits.
        area = reachable[0] if reachable else _new_nodes(state, gang, before)
        bundles.unseat(parts)
        bundles.seat_as_before(state, parts, before, area)
        bundles.seat_anywhere(state, parts, area)
        if reachable:
            with earmarks.once_jobs_end(state, parts):
                bundles.seat_as_before(state, parts, _unused(before, parts), area)
                bundles.seat_anywhere(state, parts, area)
    rooms, displaced = _rooms(run, parts, stand_ins)
    claims.remove_placeholders(run, displaced)
    terms = KeepRoom(gang.key, Purpose.EARMARK, rooms, gang.rank) if any(part.slots for part in parts) else None
    earmarks.replace_earmark(run, gang.key, terms, rivals)
    for rival in rivals if terms else ():
        other = state.gangs[rival.terms.claimant]
        run.decisions.append(GangStanding(other.key, Standing.SHORT, other.flagged))
    return True, has_room, stuck


def _unused(before: Sequence[Seat], parts: Sequence[Part]) -> list[Seat]:
    taken = Counter(slot for part in parts for slot in part.slots)
    unused = []
    for seat in before:
        taken[seat[2]] -= 1
        if taken[seat[2]] < 0:
            unused.append(seat)
    return unused


def _new_nodes(state: State, gang: Gang, before: Sequence[Seat]) -> Mask:
    nodes = state.nodes
    serials = np.array(nodes.serials) * nodes.present
    new: Mask = serials > gang.last_old_node
    if gang.topology and gang.topology.required:
        ids = nodes.label(gang.topology.key).ids
        new &= (ids > 0) & (ids == ids[before[0][2] if before else (serials * (ids > 0)).argmax()])
    return new


def why_short(state: State, gang: Gang, parts: Sequence[Part]) -> str:
    short = next((part for part in parts if part.unseated), None)
    if short is None:
        return f"no single {gang.topology.key} has room for it" if gang.topology else "its pods do not fit together"
    placed, needed = sum(len(part.slots) for part in parts), sum(part.count for part in parts)
    return f"there is room for {placed} of {needed} pods, and then {state.rules.why_not(short.shape)}"


def _why_over_quota(state: State, parts: Sequence[Part], blocker: str) -> str:
    for part in parts:
        state.books.bill(part.app, part.shape, -part.count)
    demand, account = bundles.demand_of(parts), state.queues.account(blocker.removesuffix(APPLICATIONS))
    why = next(part.app for part in parts if account in part.app.accounts).why_blocked(blocker, demand)
    return f"waits for quota: {why}"


def _demand_to_show(run: Pass, gang: Gang, parts: Sequence[Part], always: bool) -> Resources:
    """The gang's size, if its quotas could run it beside all that autoscalers are already shown."""
    demand = bundles.demand_of(parts)
    run.flag(gang.app, gang.flagged, -1)
    if not (always or gang.app.room_to_flag(demand, 1)[0]):
        return ()
    run.flag(gang.app, demand, 1)
    return demand


def _stand(run: Pass, gang: Gang, standing: Standing, demand: Resources = (), starts_clock: bool = False) -> None:
    run.decisions.append(GangStanding(gang.key, standing, demand, starts_clock))


def _park(run: Pass, gang: Gang, blocker: str, reason: Wait, message: str, verdict: Verdict) -> None:
    if not tell(run, list(gang.pods.values()), reason, message):
        return
    if gang.lot is not None and gang.lot.blocker == blocker:
        run.decisions.append(Rest(gang.id))
    else:
        park(run, gang, blocker, verdict.retry_ms, verdict.guarded)
