"""Folds the leader's decisions. Events may have overtaken any of them between the pass and its place in the log."""

from moorage.engine.descheduling import following
from moorage.engine.fold import gang_life
from moorage.engine.fold.alarms import ring_due_alarms
from moorage.engine.fold.binding import fold_binds, fold_place, note_lapse
from moorage.engine.fold.evictions import ask_of, fold_evict
from moorage.engine.fold.occupancy import stir
from moorage.engine.fold.placeholders import note_removal
from moorage.engine.fold.queueing import free_room, keep_room, set_flagged
from moorage.engine.state import State
from moorage.engine.waiting.asks import Cohort, Lot
from moorage.engine.waiting.gangs import Gang
from moorage.model.bookkeeping import FreeRoom, GangStanding, KeepRoom, Park, Place, Rest, Sent, Trimmed, UseRoom
from moorage.model.checkpoints import Alarm, Told
from moorage.model.decisions import Bind, Decision, Evict, RemovePlaceholders, Wait, Waiting
from moorage.model.frames import Decided
from moorage.model.moves import Review


def fold_decided(state: State, frame: Decided) -> None:
    decisions = frame.decisions
    if decisions and isinstance(sent := decisions[0], Sent):
        # The fold drew their consequences when it queued them.
        for _ in range(min(sent.count, len(state.outbox))):
            state.outbox.popleft()
        decisions = decisions[1 + sent.count :]
    fold_binds(state, [decision for decision in decisions if type(decision) is Bind])
    for decision in decisions:
        if type(decision) is not Bind:
            _fold(state, decision, frame.position)
    ring_due_alarms(state)


def _fold(state: State, decision: Decision, decided_at: int) -> None:
    match decision:
        case Place():
            fold_place(state, decision)
        case Park() | Rest():
            _park(state, decision, decided_at)
        case Waiting():
            _note_told(state, decision)
        case KeepRoom():
            _keep_if_wanted(state, decision)
        case UseRoom():
            _use_room(state, decision)
        case FreeRoom():
            free_room(state, decision.claimant)
        case GangStanding():
            gang_life.fold_standing(state, decision)
        case Evict():
            fold_evict(state, decision)
        case RemovePlaceholders():
            note_removal(state, [state.pods[pod.uid] for pod in decision.pods if pod.uid in state.pods])
        case Review():
            following.fold_review(state, decision)
        case Trimmed():
            state.overdrawn.pop(decision.queue, None)


def _park(state: State, decision: Park | Rest, decided_at: int) -> None:
    ask = state.agenda.asks.get(decision.ask)
    if ask is None or decided_at < ask.touched_at < state.position:
        return
    lot: Lot | None = ask.lot
    if isinstance(decision, Park):
        lot = state.agenda.park(ask, decision.blocker)
        ask.guarded_ms = (ask.guarded_ms or state.now_ms) if decision.guarded else 0
        state.timers.set(Alarm.ASK, str(ask.id), decision.retry_ms)
    elif lot:
        state.agenda.set_hopeful(lot, False)
    if lot and state.helped_at > decided_at:
        state.stirs.lots[lot] = None
    elif lot and isinstance(ask, Gang):
        state.stirs.spent[lot] = None


def _note_told(state: State, notice: Waiting) -> None:
    told = Told(notice.reason, notice.message, state.now_ms)
    for pod in notice.pods:
        if entry := state.pods.get(pod.uid):
            entry.told = told
            # A forming gang's demand is counted as a whole.
            if isinstance(entry.ask, Cohort) and not entry.placeholder:
                set_flagged(entry, notice.reason is Wait.UNSCHEDULABLE)


def _keep_if_wanted(state: State, terms: KeepRoom) -> None:
    gang = state.gangs.get(terms.claimant)
    if not gang.settled if gang else ask_of(state, terms.claimant):
        keep_room(state, terms)
    else:
        note_lapse(state)


def _use_room(state: State, use: UseRoom) -> None:
    hold = state.holds.get(use.claimant)
    seats = hold.seats_of(use.role) if hold else None
    if hold is None or seats is None:
        return
    for node in use.nodes:
        slot = state.nodes.slots.get(node)
        if slot in seats.slots:
            stir(state, seats.shape, seats.app, (state.holds.vacate(hold, seats, seats.slots.index(slot)),))
    state.stirs.gangs[state.gangs[use.claimant]] = None
