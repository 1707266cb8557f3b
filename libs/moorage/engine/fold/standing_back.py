"""Gives pods up when a rival appears or shadow mode begins, and takes them on when that is over."""

from moorage.engine.fold.pods import readmit_all
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm
from moorage.model.decisions import SaveConfig
from moorage.model.settings import Rival

GRACE_MS = {Rival.YUNIKORN: 60_000, Rival.DESCHEDULER: 600_000}
"""How long a rival is awaited after its last pod. YuniKorn has none for a moment in each upgrade."""


def follow_rivals(state: State) -> None:
    rivals = state.rivals
    for rival in rivals.stirred:
        if rivals.pods[rival]:
            state.timers.cancel(Alarm.RIVAL, rival)
        else:
            state.timers.set(Alarm.RIVAL, rival, state.now_ms + GRACE_MS[rival])
    review_rivals(state)


def review_rivals(state: State) -> None:
    """After a change to the settings, the rivals' pods or their timers."""
    served, respected = state.rivals.served, state.rivals.respected
    settle_rivals(state)
    if state.rivals.respected != respected:
        state.roster = None
        state.agenda.activate_all(dict.fromkeys(ask for ask in state.agenda.asks.values() if ask.lot))
    if state.rivals.served != served:
        readmit_all(state)
        state.rivals.stirred.clear()


def keep_silent(state: State) -> None:
    """In shadow mode nothing is sent. Only the newest configuration is still worth saving once that ends."""
    kept = [each for each in state.outbox if isinstance(each, SaveConfig)][-1:]
    state.outbox.clear()
    state.outbox.extend(kept)


def settle_rivals(state: State) -> None:
    state.rivals.stirred.clear()
    state.rivals.settle(state.settings, [rival for rival in Rival if (Alarm.RIVAL, rival) in state.timers.deadlines])
