"""Stands in for the descheduler service."""

from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.descheduling.policies import pass_digest
from moorage.model.objects import Kind
from moorage.offline.log import VirtualLog

INTERVAL_MS = 900_000
_MAX_PASSES_ALONE = 10
"""With nothing else left to happen. A policy such as PodLifeTime never comes to rest."""


class VirtualDescheduler:
    def __init__(self, log: VirtualLog, last_ms: int | None) -> None:
        self._log = log
        self._last_ms = last_ms
        self._next_ms: int | None = None
        self._changes_seen = -1
        self._passes_alone = 0

    def plan_if_due(self, changes: int) -> bool:
        log, state = self._log, self._log.engine.state
        if not state.objects[Kind.POLICIES] or not (digest := pass_digest(state, log.now_ms)):
            self._next_ms = None
            return False
        if self._next_ms is not None and log.now_ms < self._next_ms and digest == state.moves.pass_digest:
            return False
        if self._last_ms is not None and log.now_ms > self._last_ms:
            return False
        for frame in plan_pass(state, log.now_ms).frames():
            log.append(frame)
        self._next_ms, self._changes_seen = log.now_ms + INTERVAL_MS, changes
        self._passes_alone += 1
        return True

    def next_ms(self, changes: int, more_to_come: bool) -> int | None:
        if self._last_ms is not None:
            return self._next_ms if self._next_ms is not None and self._next_ms <= self._last_ms else None
        if more_to_come:
            self._passes_alone = 0
        at_rest = changes == self._changes_seen or self._passes_alone >= _MAX_PASSES_ALONE
        return self._next_ms if more_to_come or not at_rest else None
