"""The core's check of proposed moves, on the state as it is when their turn comes."""

from collections.abc import Sequence
from heapq import nsmallest

from moorage.engine.books.nodes import NOWHERE
from moorage.engine.descheduling.following import room_for
from moorage.engine.descheduling.policies import NEEDED_KINDS, fault_of, revision_of
from moorage.engine.descheduling.protections import protection, replacement_refused
from moorage.engine.descheduling.scene import Scene
from moorage.engine.descheduling.strategies.catalogue import AnyGoal, goals_of
from moorage.engine.descheduling.strategies.goal import Tier
from moorage.engine.entries import Entry
from moorage.engine.passes.context import Pass
from moorage.engine.preemption.budgets import Allowance
from moorage.engine.preemption.planner import evict
from moorage.engine.state import State
from moorage.model.decisions import EvictionCause
from moorage.model.moves import Move, Review, Ruling
from moorage.model.objects import Kind
from moorage.model.policies import Policy

MAX_UNLANDED = 100
"""So many moves at once, to leave the binders free for pods that wait."""
_MOVES_PER_PASS = 4
_DROPS_PER_PASS = 250
_PATIENCE_MS = 300_000
_OUTDATED = "its policy has changed"


def review_moves(run: Pass) -> None:
    """Call it last in a pass, inside a trial, so that waiting pods have had their pick of the room."""
    state, journal = run.state, run.state.moves
    if journal.void:
        run.decisions += [
            Review(batch, Ruling.DROP, why=_OUTDATED) for batch in nsmallest(_DROPS_PER_PASS, journal.void)
        ]
    if journal.void or not journal.due or run.stale.intersection(NEEDED_KINDS):
        return
    work = min(_MOVES_PER_PASS, MAX_UNLANDED - len(journal.unlanded))
    for batch in nsmallest(_MOVES_PER_PASS, journal.due):
        if work <= 0:
            return
        moves = journal.waiting_in(batch)
        work -= len(moves)
        policy = state.objects[Kind.POLICIES].get(moves[0].proposal.policy)
        if barred := state.rivals.descheduling_barred:
            run.decisions.append(Review(batch, Ruling.DROP, why=barred))
            continue
        if (
            not isinstance(policy, Policy)
            or revision_of(state, policy) != moves[0].proposal.revision
            or fault_of(state, policy)
        ):
            run.decisions.append(Review(batch, Ruling.DROP, why=_OUTDATED))
            continue
        with state.books.trial():
            ruling, why = _judge(run, policy, moves)
        if ruling is Ruling.GO:
            _start(run, policy, moves)
        else:
            overdue = run.now_ms - max(move.changed_ms for move in moves) > _PATIENCE_MS
            run.decisions.append(Review(batch, Ruling.DROP if overdue else ruling, why=why))


def _judge(run: Pass, policy: Policy, moves: Sequence[Move]) -> tuple[Ruling, str]:
    state, slots = run.state, run.state.nodes.slots
    ends = [
        slots[name] for move in moves for name in (move.proposal.source, move.proposal.destination) if name in slots
    ]
    scene = Scene(state, run.now_ms, ends)
    for move in moves:
        state.holds.drop(move.claimant)
    goal = goals_of(scene, policy)[moves[0].proposal.goal]()
    allowance = Allowance(state.budgets, state.doomed.values())
    for move in moves:
        entry = state.pods.get(move.proposal.pod.uid)
        if entry is None:
            if len(moves) == 1:
                return Ruling.DROP, "the pod is gone"
            continue
        if why := protection(scene, goal.profile.evictor, entry):
            return Ruling.DROP, f"{entry.pod.ref}: {why}"
        if state.moves.is_next(move):
            if not allowance.permits(entry.pod):
                return Ruling.WAIT, f"the PodDisruptionBudget of {entry.pod.ref} allows no more disruptions"
            allowance.spend(entry.pod, 1)
        if not run.can_judge(entry.shape):
            return Ruling.WAIT, "what is known of volumes and devices is stale"
        ruling, why = _judge_place(goal, move, entry)
        if why:
            return ruling, why
    return Ruling.GO, ""


def _judge_place(goal: AnyGoal, move: Move, entry: Entry) -> tuple[Ruling, str]:
    scene, state, destination = goal.scene, goal.scene.state, move.proposal.destination
    if entry.pod.finished and (move.workload or destination):
        return Ruling.DROP, "the pod has finished"
    if not (entry.pod.finished or goal.area[entry.slot]):
        return Ruling.DROP, f"node {move.proposal.source} is no longer one to work on"
    scene.lift(entry)
    wish = goal.wish(entry)
    if wish is None:
        return Ruling.DROP, f"it is no longer so that {move.proposal.reason}"
    if not destination:
        return Ruling.GO, ""
    slot = scene.nodes.slots.get(destination, NOWHERE)
    if slot == NOWHERE or not (goal.destinations[slot] or (goal.tier is Tier.RENEWAL and slot == entry.slot)):
        return Ruling.DROP, f"node {destination} is no longer a destination"
    why = replacement_refused(state, entry)
    if not why and not state.search.fits(entry.shape, slot):
        why = f"it no longer fits on node {destination}"
    if not why and wish.better is not None and not wish.better[slot]:
        why = f"node {destination} is no longer a better place"
    if not why:
        scene.land(entry, slot)
    return Ruling.WAIT if why and _may_yet_improve(state, move) else Ruling.DROP, why


def _may_yet_improve(state: State, move: Move) -> bool:
    """The plan counted on the moves before this one, and on the pods that are leaving."""
    earlier = (other for other in state.moves.open.values() if other.batch < move.batch)
    ends = (move.proposal.source, move.proposal.destination)
    return bool(state.doomed) or any(
        other.proposal.source in ends or other.proposal.destination in ends for other in earlier
    )


def _start(run: Pass, policy: Policy, moves: Sequence[Move]) -> None:
    state, first = run.state, moves[0].proposal
    starting = [move for move in moves if state.moves.is_next(move)]
    run.decisions.append(Review(moves[0].batch, Ruling.GO, tuple(move.number for move in starting)))
    for move in moves:
        if terms := room_for(state, move, move in starting):
            state.holds.keep(terms)
    if victims := [entry for move in starting if (entry := state.pods.get(move.proposal.pod.uid))]:
        plan = (
            f"; its replacement is planned for node {first.destination}"
            if len(moves) == 1 and moves[0].workload and first.destination
            else ""
        )
        message = f"{first.strategy} of {first.policy}: {first.reason}{plan}"
        evict(run, dict.fromkeys(victims, False), EvictionCause.DESCHEDULING, message, grace_s=policy.grace_s)
