"""What a scheduler-core tells Prometheus."""

from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from moorage.engine.engine import Engine
from moorage.model.frames import Decided
from moorage.model.objects import Kind
from moorage.model.settings import Rival
from moorage.runtime.clock import now_ms
from moorage.runtime.metrics import LATENCY_BUCKETS

DECIDE_SECONDS = Histogram(
    "moorage_core_decide_seconds", "Time of a pass that decided something", buckets=LATENCY_BUCKETS
)
COMMIT_SECONDS = Histogram(
    "moorage_core_commit_seconds", "From the end of a pass until its frame is folded", buckets=LATENCY_BUCKETS
)
YUNIKORN_LATENCIES = [
    Histogram(
        f"yunikorn_scheduler_scheduling_{name}_milliseconds",
        "Time of a pass that decided something. As in YuniKorn, the values are seconds",
        buckets=[10.0**power for power in range(-4, 4)],
    )
    for name in ("latency", "cycle")
]
DECISIONS = Counter("moorage_core_decisions", "Decisions appended by this replica", ["kind"])


def count_pass(decided: Decided, decide_s: float, commit_s: float) -> None:
    for histogram in (DECIDE_SECONDS, *YUNIKORN_LATENCIES):
        histogram.observe(decide_s)
    COMMIT_SECONDS.observe(commit_s)
    for kind, count in Tally(type(decision) for decision in decided.decisions).items():
        DECISIONS.labels(kind.__struct_config__.tag).inc(count)


class EngineCollector(Collector):
    """Reads the engine when it is scraped, which costs the scheduling loop nothing."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[GaugeMetricFamily]:
        engine = self._engine
        yield GaugeMetricFamily("moorage_core_epoch", "The epoch of the leading core", engine.epoch)
        yield GaugeMetricFamily("moorage_core_binds_outstanding", "Binds with no answer yet", engine.binds_outstanding)
        stale = GaugeMetricFamily("moorage_core_kind_stale", "Whether decisions wait for this kind", labels=["kind"])
        stale_kinds = engine.stale_kinds(now_ms())
        for kind in Kind:
            stale.add_metric([kind], kind in stale_kinds)
        yield stale
        back = GaugeMetricFamily(
            "moorage_core_standing_back", "Whether this one's work is left to it", labels=["rival"]
        )
        for rival in Rival:
            back.add_metric([rival], bool(engine.state.rivals.why_standing_back(rival)))
        yield back
