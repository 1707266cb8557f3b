"""Plays a scenario out: decide until there is nothing to say, then jump to the next moment that matters."""

from collections import deque
from collections.abc import Sequence

from moorage.errors import MoorageError
from moorage.offline.cluster import VirtualCluster
from moorage.offline.descheduler import VirtualDescheduler
from moorage.offline.log import VirtualLog
from moorage.offline.patience import Patience
from moorage.offline.scenario import Scenario
from moorage.recording.replay import Listener

_BINDS_PER_PASS = 2000
_MAX_IDLE_PASSES = 10_000


class Simulation:
    def __init__(self, scenario: Scenario, listeners: Sequence[Listener] = ()) -> None:
        self.log = VirtualLog(scenario, listeners)
        self.cluster = VirtualCluster(self.log, scenario)
        self.changed_ms = scenario.start_ms
        """When something last happened."""
        self._changes = deque(scenario.changes)
        self._patience = Patience(self.log.engine, scenario.start_ms)

    def run(self, until_ms: int | None = None, deschedule_until_ms: int | None = None) -> None:
        """Ends at `until_ms`, or when nothing more would happen."""
        log, cluster = self.log, self.cluster
        descheduler = VirtualDescheduler(log, deschedule_until_ms or until_ms)
        while True:
            before = cluster.changes
            while self._changes and self._changes[0].time_ms <= log.now_ms:
                cluster.apply(self._changes.popleft())
            self._settle()
            if planned := descheduler.plan_if_due(cluster.changes):
                self._settle()
            if cluster.changes != before:
                self.changed_ms = log.now_ms
            if cluster.changes != before or (planned and log.engine.state.moves.open):
                self._patience.renew(log.now_ms)
            coming_ms = _first(cluster.next_event_ms(), self._changes[0].time_ms if self._changes else None)
            coming_ms = _first(coming_ms, descheduler.next_ms(cluster.changes, coming_ms is not None))
            next_ms = self._patience.next_ms(log.now_ms, coming_ms)
            if next_ms is None or (until_ms is not None and next_ms > until_ms):
                return
            log.now_ms = max(next_ms, log.now_ms + 1)

    def _settle(self) -> None:
        log, cluster, idle = self.log, self.cluster, 0
        while idle < _MAX_IDLE_PASSES:
            before = cluster.changes
            cluster.catch_up()
            log.report()
            frame = log.engine.decide(log.now_ms, _BINDS_PER_PASS)
            if frame is None:
                return
            log.append(frame)
            cluster.carry_out(frame)
            idle = idle + 1 if cluster.changes == before else 0
        raise MoorageError("the scheduler does not come to rest; please report this, with a recording (--record)")


def _first(*times_ms: int | None) -> int | None:
    return min((time_ms for time_ms in times_ms if time_ms is not None), default=None)
