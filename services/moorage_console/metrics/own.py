"""Moorage's own names. CPU is in cores and memory in bytes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, product

from prometheus_client.core import HistogramMetricFamily, Metric

from moorage.engine.queues.tree import Queue
from moorage.model.bookkeeping import Standing
from moorage.model.decisions import EvictionCause, Wait
from moorage.model.resources import CPU
from moorage.model.results import Outcome
from moorage_console import capacity
from moorage_console.checks import config_error
from moorage_console.journal.counts import WAIT_BUCKETS_S
from moorage_console.journal.journal import Journal
from moorage_console.metrics.families import Row, counter, gauge
from moorage_console.scene import Scene
from moorage_console.survey import GATED, QUEUED, Survey


def collect(scene: Scene) -> Iterator[Metric]:
    yield from _of_cluster(scene)
    yield from _of_queues(scene.state.queues.by_path.values(), scene.last_survey, scene.now_ms)
    yield from _totals(scene.journal)


def _of_cluster(scene: Scene) -> Iterator[Metric]:
    state, reasons = scene.state, scene.last_survey.reasons
    nodes, standings = state.nodes, Counter(gang.standing or "forming" for gang in state.gangs.values())
    yield gauge("moorage_pods_running", "Our pods that have a node", "", [((), scene.journal.tracks.running)])
    waiting = (((reason,), reasons[reason]) for reason in (*Wait, GATED, QUEUED))
    yield gauge("moorage_pods_waiting", "Our pods that have no node", "reason", waiting)
    gangs = (((standing,), standings[standing]) for standing in (*Standing, "forming"))
    yield gauge("moorage_gangs", "Gangs", "standing", gangs)
    conditions = (((condition,), count) for condition, count in capacity.conditions(nodes).items())
    yield gauge("moorage_nodes", "Nodes", "condition", conditions)
    amounts = _amounts((), {"allocatable": capacity.totals(nodes), "requested": capacity.requested(nodes)})
    yield gauge("moorage_cluster_resource", "What all nodes offer, and what all pods take", "resource state", amounts)
    valid = [((), not config_error(state))]
    yield gauge("moorage_queue_config_valid", "Whether the ConfigMaps hold a valid configuration", "", valid)


def _of_queues(queues: Iterable[Queue], survey: Survey, now_ms: int) -> Iterator[Metric]:
    amounts: list[Row] = []
    applications: list[Row] = []
    waits: list[Row] = []
    for queue in queues:
        tally = survey.of(queue)
        by_state = {
            "used": queue.used,
            "guaranteed": dict(queue.guaranteed),
            "max": queue.limit,
            "waiting": tally.demand,
        }
        amounts += _amounts((queue.path,), by_state)
        applications += [((queue.path, name.lower()), count) for name, count in tally.applications.items()]
        if queue.is_leaf:
            waits.append(((queue.path,), max(now_ms - tally.since_ms, 0) / 1000 if tally.waiting else 0))
    waiting = Counter[tuple[str, ...]]()
    for crowd in survey.crowds:
        waiting[crowd.queue, crowd.reason] += len(crowd.pods)
    yield gauge("moorage_queue_resource", "Of a queue and all below it", "queue resource state", amounts)
    yield gauge("moorage_queue_applications", "In a queue and all below it", "queue state", applications)
    yield gauge("moorage_queue_pods_waiting", "Waiting pods of a leaf queue", "queue reason", waiting.items())
    yield gauge("moorage_queue_longest_wait_seconds", "The age of a leaf queue's oldest waiting pod", "queue", waits)


def _totals(journal: Journal) -> Iterator[Metric]:
    counts = journal.counts
    placed = (((path,), counted["allocated"]) for path, counted in journal.counts_by_queue().items())
    yield counter("moorage_queue_pods_placed", "Pods of a leaf queue that were given a node", "queue", placed)
    evictions = ((labels, counts.evictions[labels]) for labels in product(EvictionCause, Outcome))
    yield counter("moorage_evictions", "Evictions that were ordered and answered", "cause outcome", evictions)
    buckets = list(
        zip([*(str(float(bound)) for bound in WAIT_BUCKETS_S), "+Inf"], accumulate(counts.waits), strict=True)
    )
    meaning = "From a pod's creation until it is given a node"
    yield HistogramMetricFamily("moorage_pod_wait_seconds", meaning, buckets=buckets, sum_value=counts.waited_s)


def _amounts(labels: tuple[str, ...], by_state: Mapping[str, Mapping[str, int]]) -> list[Row]:
    return [
        ((*labels, name, state), amount / 1000 if name == CPU else amount)
        for state, amounts in by_state.items()
        for name, amount in amounts.items()
    ]
