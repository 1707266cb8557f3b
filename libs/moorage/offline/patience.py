"""Tells when time alone can change nothing more. The engine would try waiting pods again for ever."""

from collections.abc import Hashable, Iterator

from moorage.engine.engine import Engine
from moorage.engine.passes.earmarks import QUOTA_DELAY_MS
from moorage.model.checkpoints import Alarm

_ATTENTION_MS = QUOTA_DELAY_MS + 1000
"""Covers the engine's short delays. The long ones are milestones."""


class Patience:
    """Follows every timer for a while after a change, and then only each long delay, once."""

    def __init__(self, engine: Engine, now_ms: int) -> None:
        self._engine = engine
        self._attentive_until_ms = now_ms + _ATTENTION_MS
        self._passed: set[Hashable] = set()

    def renew(self, now_ms: int) -> None:
        self._attentive_until_ms = now_ms + _ATTENTION_MS
        self._passed.clear()

    def next_ms(self, now_ms: int, anyway_ms: int | None) -> int | None:
        """When to look again, given that something else happens at `anyway_ms`."""
        deadline_ms = self._engine.next_deadline_ms()
        if deadline_ms is None or (anyway_ms is not None and anyway_ms <= deadline_ms):
            return anyway_ms
        state = self._engine.state
        if deadline_ms <= self._attentive_until_ms and (state.agenda.asks or state.moves.open):
            return deadline_ms
        ahead = {key: time_ms for key, time_ms in self._milestones() if time_ms > now_ms and key not in self._passed}
        first_ms = min(ahead.values(), default=None)
        if first_ms is None or (anyway_ms is not None and anyway_ms <= first_ms):
            return anyway_ms
        self._passed.update(key for key, time_ms in ahead.items() if time_ms == first_ms)
        self._attentive_until_ms = first_ms
        return first_ms

    def _milestones(self) -> Iterator[tuple[Hashable, int]]:
        state = self._engine.state
        for (alarm, key), time_ms in state.timers.deadlines.items():
            if alarm not in (Alarm.ASK, Alarm.APPLICATION):
                yield (alarm, key), time_ms
        for ask in state.agenda.asks.values():
            yield (ask.id, "preemption"), ask.rank[1] + ask.app.queue.policy.preemption_delay_ms
            yield (ask.id, "calm"), ask.calm_until_ms
            if ask.guarded_ms:
                yield (ask.id, "override"), ask.guarded_ms + state.settings.budget_override_ms
