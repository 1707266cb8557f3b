"""The descheduler's metrics."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from moorage.bus.follower import Follower
from moorage.engine.descheduling.policies import all_policies, fault_of
from moorage.engine.engine import Engine
from moorage.model.frames import Frame
from moorage.model.moves import Move

PASS_SECONDS = Histogram("moorage_descheduler_pass_seconds", "Time to plan a pass")
PROPOSED = Counter("moorage_descheduler_proposed", "Moves planned", ["strategy"])
ENDED = Counter("moorage_descheduler_moves", "Moves that have ended", ["strategy", "outcome"])


class Moves(Collector):
    def __init__(self, follower: Follower[Engine]) -> None:
        self._follower = follower
        self._state = follower.engine.state
        self._counted: Move | None = None
        follower.after_frame = self._count_ended

    def collect(self) -> Iterator[Metric]:
        state = self._state
        moves = GaugeMetricFamily("moorage_descheduler_open_moves", "Moves that have not ended", labels=["stage"])
        for stage, count in Tally(move.stage for move in list(state.moves.open.values())).items():
            moves.add_metric([stage], count)
        yield moves
        faults = sum(bool(fault_of(state, policy)) for policy in all_policies(state))
        yield GaugeMetricFamily("moorage_descheduler_invalid_policies", "Policies that a fault disables", faults)

    def _count_ended(self, _: Frame) -> None:
        past = self._state.moves.past
        for move in reversed(past) if self._follower.caught_up else ():
            if move is self._counted:
                break
            ENDED.labels(move.proposal.strategy, move.stage).inc()
        self._counted = past[-1] if past else None
