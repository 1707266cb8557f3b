"""Follows victims out. A plan that cannot be carried out gives up the room that was held for it."""

from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import LEAVING_FOR_MS, set_doom
from moorage.engine.fold.placeholders import remove_placeholders
from moorage.engine.fold.queueing import free_room, touch
from moorage.engine.state import State
from moorage.engine.waiting.asks import Ask
from moorage.model.checkpoints import Alarm, Doom
from moorage.model.decisions import Evict, EvictionCause
from moorage.model.results import Outcome, Result

_EVICTION_LIFETIME_MS = 180_000
"""Binders refuse an eviction that reaches them a minute late, so by then it has happened or never will."""
_CALM_MS = 15_000


def fold_evict(state: State, evict: Evict) -> None:
    for victim in evict.victims:
        entry = state.pods.get(victim.pod.uid)
        if entry is not None and not entry.pod.terminating and not entry.pod.finished:
            set_doom(state, entry, Doom(state.now_ms, evict.attempt, evict.claimant, evict.cause))
            state.timers.set(Alarm.DOOM, victim.pod.uid, state.now_ms + _EVICTION_LIFETIME_MS)


def fold_evict_result(state: State, result: Result) -> None:
    entry = state.pods.get(result.pod.uid)
    if entry is None or entry.doom is None or entry.doom.attempt != result.attempt:
        return
    if result.outcome is Outcome.REFUSED and not entry.pod.terminating:
        give_up_on(state, entry)


def note_termination(state: State, entry: Entry) -> None:
    uid = entry.pod.uid
    if entry.doom is None and not entry.lingers:
        set_doom(state, entry, Doom(state.now_ms))
    if entry.doom is not None:
        state.timers.set(Alarm.DOOM, uid, entry.doom.since_ms + LEAVING_FOR_MS)


def note_departure(state: State, entry: Entry) -> None:
    if entry.doom and (ask := ask_of(state, entry.doom.claimant)):
        touch(state, ask)
    set_doom(state, entry, None)
    state.timers.cancel(Alarm.DOOM, entry.pod.uid)


def give_up_on(state: State, entry: Entry) -> None:
    """The pod was to leave and has not."""
    doom = entry.doom
    if doom is None:
        return
    set_doom(state, entry, None)
    state.timers.cancel(Alarm.DOOM, entry.pod.uid)
    entry.lingers = entry.pod.terminating
    if entry.placeholder and not doom.attempt:
        remove_placeholders(state, [entry])
    elif doom.claimant and doom.cause is not EvictionCause.GANG_ROLLBACK:
        free_room(state, doom.claimant)
        if ask := ask_of(state, doom.claimant):
            ask.calm_until_ms = 0 if entry.lingers else state.now_ms + _CALM_MS
            touch(state, ask)


def ask_of(state: State, claimant: str) -> Ask | None:
    """The ask that waits for the claimant's room."""
    if entry := state.pods.get(claimant):
        return entry.ask
    if gang := state.gangs.get(claimant):
        return state.agenda.asks.get(gang.id)
    number = claimant.removeprefix("ask/")
    return state.agenda.asks.get(int(number)) if number != claimant else None
