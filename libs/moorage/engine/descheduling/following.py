"""The fold's part: takes proposals in, and follows each move until its replacement is Ready."""

from collections.abc import Iterable

from msgspec.structs import replace

from moorage.engine.descheduling.journal import MAX_OPEN_MOVES
from moorage.engine.descheduling.policies import in_force, report_changes, revision_of
from moorage.engine.descheduling.scene import workload_behind
from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import LEAVING_FOR_MS
from moorage.engine.fold.queueing import free_room, keep_room, touch
from moorage.engine.state import State
from moorage.model.bookkeeping import KeepRoom, Purpose, Room
from moorage.model.checkpoints import Alarm
from moorage.model.decisions import Announce, Severity
from moorage.model.frames import Observed, Proposed
from moorage.model.moves import LastPass, Move, MoveStage, Review, Ruling, Wariness
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.model.policies import Policy
from moorage.model.results import Outcome, Result
from moorage.model.specs import PodSpec

REPLACEMENT_WITHIN_MS = 60_000
"""From the pod's departure."""
JOB_REPLACEMENT_WITHIN_MS = 370_000
"""A Job waits up to six minutes before it replaces a pod."""
READY_WITHIN_MS = 600_000
_MAX_PROPOSAL_AGE_MS = 300_000
_FIRST_BACKOFF_MS = 3_600_000
_MAX_DOUBLINGS = 4
_MIN_RETRY_MS, _MAX_RETRY_MS = 1000, 30_000


def fold_proposed(state: State, frame: Proposed) -> None:
    """Of two passes planned side by side only the first with moves counts. The other stays due and is planned again."""
    journal = state.moves
    if state.rivals.descheduling_barred or frame.follows != journal.stamp:
        return
    passes = journal.passes | dict.fromkeys(frame.policies, LastPass(frame.time_ms, frame.digest))
    journal.passes = {key: last for key, last in passes.items() if key in state.objects[Kind.POLICIES]}
    if frame.batches:
        journal.stamp = frame.stamp
    if state.fences[Kind.PODS].heard_ms - frame.time_ms > _MAX_PROPOSAL_AGE_MS:
        return
    for batch in frame.batches:
        entries = [
            entry for each in batch if each.pod.uid not in journal.by_pod and (entry := state.pods.get(each.pod.uid))
        ]
        if not batch or len(entries) < len(batch) or len(journal.open) + len(batch) > MAX_OPEN_MOVES:
            continue
        first = journal.last_number + 1
        for number, (proposal, entry) in enumerate(zip(batch, entries, strict=True), first):
            journal.add(Move(number, first, proposal, workload_behind(entry.pod), state.now_ms))
        journal.last_number += len(batch)
        if len(batch) > 1 or journal.is_next(journal.open[first]):
            journal.due.add(first)


def observe(state: State, frame: Observed, gone: list[str], known_serial: int) -> None:
    """After a watcher's frame. The pods with a serial above `known_serial` came with it."""
    journal = state.moves
    if frame.kind is Kind.PODS and journal.open:
        _follow_pods(state, [*gone, *(pod.key for pod in frame.objects)], known_serial)
    if frame.kind in (Kind.POLICIES, Kind.PRIORITY_CLASSES) or frame.listing:
        report_changes(state)
        if frame.kind is Kind.POLICIES and (frame.objects or gone):
            current = {(policy.key, revision_of(state, policy)) for policy in in_force(state)}
            waiting = (move for move in journal.open.values() if not move.started)
            journal.void = {
                each.batch for each in waiting if (each.proposal.policy, each.proposal.revision) not in current
            }
            journal.due |= journal.void


def fold_review(state: State, review: Review) -> None:
    journal = state.moves
    if review.batch not in journal.void:
        journal.settle(review.batch)
    waiting = journal.waiting_in(review.batch)
    if review.ruling is Ruling.DROP:
        _drop(state, waiting, review.why)
    elif review.ruling is Ruling.WAIT and waiting:
        waited_ms = state.now_ms - max(move.changed_ms for move in waiting)
        _set_alarm(state, waiting[0], min(max(waited_ms // 2, _MIN_RETRY_MS), _MAX_RETRY_MS))
        journal.update(replace(waiting[0], detail=review.why))
    elif review.ruling is Ruling.GO:
        for move in waiting:
            _go(state, move, move.number in review.started)
        if any(map(journal.is_next, journal.waiting_in(review.batch))):
            journal.due.add(review.batch)


def room_for(state: State, move: Move, starting: bool) -> KeepRoom | None:
    """Until a move starts, only bare room is held: a second copy of the pod would count in quotas and spreads."""
    entry, nodes = state.pods.get(move.proposal.pod.uid), (move.proposal.destination,)
    if entry is None or not (move.workload and move.proposal.destination):
        return None
    pod = entry.pod
    if starting:
        room = Room(
            entry.app.id if entry.app else "",
            pod.namespace,
            pod.spec,
            pod.labels,
            nodes,
            None,
            entry.shape.kin.workload,
        )
    else:
        room = Room("", pod.namespace, PodSpec(pod.spec.requests, host_ports=pod.spec.host_ports), {}, nodes)
    return KeepRoom(move.claimant, Purpose.REPLACEMENT, (room,), entry.rank)


def _follow_pods(state: State, uids: Iterable[str], known_serial: int) -> None:
    journal = state.moves
    for uid in uids:
        entry = state.pods.get(uid)
        if uid in journal.by_pod:
            move = journal.open[journal.by_pod[uid]]
            if move.replacement and uid == move.replacement.uid:
                _follow_replacement(state, move, entry)
            elif move.started:
                _follow_evicted(state, move, entry)
        elif entry and entry.serial > known_serial and (first := journal.first_of(workload_behind(entry.pod))):
            _adopt(state, first, entry)


def awaits_predecessor(state: State, uid: str) -> bool:
    """Whether the pod replaces one that has not left yet, and may be all that keeps it from its destination."""
    move = state.moves.open.get(state.moves.by_pod.get(uid, 0))
    predecessor = state.pods.get(move.proposal.pod.uid) if move else None
    return predecessor is not None and predecessor.doom is not None


def fold_refusal(state: State, result: Result) -> None:
    journal = state.moves
    move, entry = journal.open.get(journal.by_pod.get(result.pod.uid, 0)), state.pods.get(result.pod.uid)
    if not (move and entry) or result.outcome is not Outcome.REFUSED or move.stage is not MoveStage.EVICTING:
        return
    if entry.doom is None and not entry.pod.terminating:
        policy = state.objects[Kind.POLICIES].get(move.proposal.policy)
        if isinstance(policy, Policy) and policy.reports_failures:
            message = f"{move.proposal.strategy} could not evict the pod: {result.detail}"
            state.outbox.append(Announce((result.pod,), Severity.WARNING, "EvictionFailed", message))
        _end(state, move, MoveStage.REFUSED, result.detail)


def time_is_up(state: State, number: int) -> None:
    move = state.moves.open[number]
    evicted = state.pods.get(move.proposal.pod.uid)
    if not move.started:
        state.moves.due.add(move.batch)
    elif move.replacement:
        wariness = state.moves.wariness.get(move.workload, Wariness(move.workload))
        state.moves.learn(replace(wariness, unready=move.replacement.uid))
        _end(state, move, MoveStage.UNREADY, f"{move.replacement} did not become Ready")
    elif evicted and evicted.doom and state.now_ms - move.changed_ms < LEAVING_FOR_MS:
        _set_alarm(state, move, REPLACEMENT_WITHIN_MS)
    elif evicted and not (evicted.pod.terminating or (evicted.pod.finished and move.workload)):
        _end(state, move, MoveStage.REFUSED, "the eviction was not carried out")
    else:
        _end(state, move, MoveStage.LAPSED, "no replacement came")


def _go(state: State, move: Move, starting: bool) -> None:
    entry = state.pods.get(move.proposal.pod.uid)
    if entry is None:
        _end(state, move, MoveStage.DROPPED, "the pod is gone", alone=True)
        return
    if terms := room_for(state, move, starting):
        keep_room(state, terms)
    stage = MoveStage.EVICTING if starting else MoveStage.HELD
    move = state.moves.update(replace(move, stage=stage, changed_ms=state.now_ms, detail=""))
    if starting:
        _set_alarm(state, move, _patience_ms(entry))
        _follow_evicted(state, move, entry)


def _patience_ms(entry: Entry) -> int:
    return JOB_REPLACEMENT_WITHIN_MS if entry.pod.owner and entry.pod.owner.kind == "Job" else REPLACEMENT_WITHIN_MS


def _follow_evicted(state: State, move: Move, entry: Entry | None) -> None:
    if not move.workload:
        if entry is None or entry.pod.terminating:
            _end(state, move, MoveStage.DONE)
    elif entry is not None and not entry.pod.finished:
        return
    elif move.replacement is None:
        deadline_ms = state.timers.deadlines[Alarm.MOVE, str(move.number)]
        _set_alarm(state, move, max(deadline_ms - state.now_ms, REPLACEMENT_WITHIN_MS))
    elif (replacement := state.pods.get(move.replacement.uid)) and replacement.ask:
        touch(state, replacement.ask)


def _adopt(state: State, move: Move, entry: Entry) -> None:
    evicted = state.pods.get(move.proposal.pod.uid)
    if move.stage is not MoveStage.EVICTING or (evicted and not (evicted.pod.terminating or evicted.pod.finished)):
        return
    # The other pods of a StatefulSet have other volumes.
    if entry.pod.owner and entry.pod.owner.kind == "StatefulSet" and entry.pod.name != move.proposal.pod.name:
        return
    hold = state.holds.get(move.claimant)
    terms = hold and replace(state.holds.saved(hold), claimant=entry.pod.uid)
    free_room(state, move.claimant)
    if terms:
        keep_room(state, terms)
    move = replace(move, stage=MoveStage.ARRIVING, replacement=entry.pod.ref, changed_ms=state.now_ms)
    _set_alarm(state, state.moves.update(move), READY_WITHIN_MS)
    _follow_replacement(state, move, entry)


def _follow_replacement(state: State, move: Move, entry: Entry | None) -> None:
    if entry is None or entry.pod.terminating or entry.pod.phase is Phase.FAILED:
        _end(state, move, MoveStage.UNREADY, f"{move.replacement} ended before it was Ready")
        return
    pod, proposal = entry.pod, move.proposal
    if pod.node and not move.landed:
        free_room(state, pod.uid)
        move = state.moves.update(replace(move, landed=pod.node))
    if not (pod.node and (pod.ready or pod.finished)):
        return
    journal = state.moves
    if pod.node == proposal.destination or (not proposal.destination and pod.node != proposal.source):
        journal.learn(Wariness(move.workload))
        _end(state, move, MoveStage.DONE)
        return
    bounced = pod.node == proposal.source
    # Another scheduler breaks ties in its own way, so one landing elsewhere is no reason to back off.
    misses = journal.wariness.get(move.workload, Wariness("")).misses + 1 + bounced
    backoff_ms = _FIRST_BACKOFF_MS << min((misses - 2) // 2, _MAX_DOUBLINGS) if bounced or misses > 3 else 0
    journal.learn(Wariness(move.workload, misses, state.now_ms + backoff_ms))
    _end(state, move, MoveStage.BOUNCED if bounced else MoveStage.ASTRAY, f"{move.replacement} went to node {pod.node}")


def _end(state: State, move: Move, stage: MoveStage, detail: str = "", alone: bool = False) -> None:
    journal = state.moves
    _close(state, move, stage, detail)
    if stage not in (MoveStage.DONE, MoveStage.ASTRAY) and not alone:
        why = f"the move of {move.proposal.pod} ended as {stage}"
        _drop(state, journal.waiting_in(move.batch), why)
        if stage is not MoveStage.REFUSED:
            for number in list(journal.lines.get(move.workload, ())):
                if number in journal.open:
                    _drop(state, journal.waiting_in(journal.open[number].batch), why)
    _call_next(state, move.workload)


def _drop(state: State, moves: list[Move], why: str) -> None:
    for move in moves:
        _close(state, move, MoveStage.DROPPED, why)
    for move in moves:
        _call_next(state, move.workload)


def _close(state: State, move: Move, stage: MoveStage, detail: str) -> None:
    free_room(state, move.claimant)
    state.timers.cancel(Alarm.MOVE, str(move.number))
    state.moves.close(replace(move, stage=stage, detail=detail, changed_ms=state.now_ms))


def _call_next(state: State, workload: str) -> None:
    move = state.moves.first_of(workload)
    if move and not move.started:
        state.moves.update(replace(move, changed_ms=state.now_ms))
        state.moves.due.add(move.batch)


def _set_alarm(state: State, move: Move, after_ms: int) -> None:
    state.timers.set(Alarm.MOVE, str(move.number), state.now_ms + after_ms)
