"""What happens when a deadline passes."""

from moorage.engine.descheduling import following
from moorage.engine.entries import Entry
from moorage.engine.fold import gang_life
from moorage.engine.fold.admission import complete_application
from moorage.engine.fold.binding import give_up, order_again, order_overdue_again
from moorage.engine.fold.evictions import ask_of, give_up_on
from moorage.engine.fold.loose_ends import tie_up
from moorage.engine.fold.queueing import free_room, touch
from moorage.engine.fold.standing_back import review_rivals
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm, Stage


def ring_due_alarms(state: State) -> None:
    while due := state.timers.pop_due(state.now_ms):
        alarm, key = due
        if entry := state.pods.get(key):
            _ring_for_pod(state, alarm, entry)
        _ring(state, alarm, key)
    order_overdue_again(state)


def _ring_for_pod(state: State, alarm: Alarm, entry: Entry) -> None:
    match alarm:
        case Alarm.BACKOFF if entry.stage is Stage.ASIDE:
            entry.stage = Stage.IDLE
            state.stirs.arrivals[entry.pod.uid] = entry
        case Alarm.REBIND | Alarm.PREPARE_AGAIN if entry.pod.uid not in state.in_flight:
            order_again(state, entry)
        case Alarm.PREPARE:
            node = state.nodes.names[entry.slot]
            give_up(state, entry, f"its volumes or devices were not ready in time on node {node}")
        case Alarm.DOOM:
            give_up_on(state, entry)


def _ring(state: State, alarm: Alarm, key: str) -> None:
    match alarm:
        case Alarm.ASK:
            state.agenda.activate(state.agenda.asks[int(key)])
        case Alarm.LOOSE_END:
            tie_up(state, key)
        case Alarm.HOLD:
            free_room(state, key)
            if ask := ask_of(state, key):
                touch(state, ask)
        case Alarm.GANG:
            gang_life.time_is_up(state, state.gangs[key])
        case Alarm.APPLICATION:
            complete_application(state, key)
        case Alarm.RIVAL:
            review_rivals(state)
        case Alarm.MOVE:
            following.time_is_up(state, int(key))
        case Alarm.OVERDRAWN:
            state.overdrawn[key] = None
