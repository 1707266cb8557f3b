"""YuniKorn's names, labels and units, so that dashboards and alerts made for it keep working."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from prometheus_client.core import Metric

from moorage.model.checkpoints import Ending
from moorage_console import capacity
from moorage_console.metrics.families import Row, counter, gauge
from moorage_console.scene import Scene
from moorage_console.yunikorn.applications import ACTIVE_STATES
from moorage_console.yunikorn.fields import limit, resource_name
from moorage_console.yunikorn.queues import max_of

_RANGES = ("[0,10%]", *(f"({low}%,{low + 10}%]" for low in range(10, 100, 10)))
_ATTEMPTS = {"allocated": "allocated", "released": "released", "rejected": "rejected", "error": "bind refused"}
_ENDINGS = tuple(ending.lower() for ending in Ending)


def collect(scene: Scene) -> Iterator[Metric]:
    yield from _of_scheduler(scene)
    yield from _of_queues(scene)


def _of_scheduler(scene: Scene) -> Iterator[Metric]:
    nodes, counted = scene.state.nodes, scene.journal.counts.cluster
    attempts = (((state,), counted[ours]) for state, ours in _ATTEMPTS.items())
    yield counter("yunikorn_scheduler_container_allocation_attempt", "Pods placed and released", "state", attempts)
    submissions = (((result,), counted[result]) for result in ("new", "accepted", "rejected"))
    yield counter("yunikorn_scheduler_application_submission", "Applications submitted", "result", submissions)
    active = scene.last_survey.of(scene.state.queues.root).applications
    states: list[Row] = [((state,), active[state.title()]) for state in ACTIVE_STATES]
    states += [((ending,), counted[ending]) for ending in _ENDINGS]
    yield gauge("yunikorn_scheduler_application_total", "Applications", "state", states)
    cordoned = capacity.conditions(nodes)["cordoned"]
    by_state = {"active": nodes.count - cordoned, "draining": cordoned, "decommissioned": counted["node removed"]}
    yield gauge("yunikorn_scheduler_node", "Nodes", "state", (((state,), count) for state, count in by_state.items()))
    for name, resource in {_safe(resource_name(name)): name for name in capacity.resource_names(nodes)}.items():
        rows = zip(((each,) for each in _RANGES), capacity.histogram(nodes, resource), strict=True)
        yield gauge(f"yunikorn_scheduler_{name}_node_usage_total", "Nodes by how full they are", "range", rows)


def _of_queues(scene: Scene) -> Iterator[Metric]:
    amounts: list[Row] = []
    applications: list[Row] = []
    for path, queue in scene.state.queues.by_path.items():
        tally = scene.last_survey.of(queue)
        by_state = {
            "guaranteed": limit(queue.guaranteed),
            "max": limit(max_of(scene, queue)),
            "allocated": limit(queue.used),
            "pending": limit(tally.demand),
            "preempting": limit(queue.leaving),
            "maxRunningApps": {"apps": queue.max_applications},
        }
        amounts += [((path, name, state), amount) for state, each in by_state.items() for name, amount in each.items()]
        if queue.is_leaf:
            applications += [((path, state.lower()), count) for state, count in tally.applications.items()]
    yield gauge("yunikorn_queue_resource", "Of a queue and all below it", "queue resource state", amounts)
    yield gauge("yunikorn_queue_app", "Active applications", "queue state", applications)
    by_queue = scene.journal.counts_by_queue()
    ended = [((path, ending), counted[ending]) for path, counted in by_queue.items() for ending in _ENDINGS]
    # A counter's family has no suffix, and would clash with the gauge above.
    yield gauge("yunikorn_queue_app_total", "Applications that ended", "queue state", ended)
    by_name: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path, counted in by_queue.items():
        by_name[_safe(path)].update(counted)
    for name, counted in by_name.items():
        rows = (((state,), counted[state]) for state in ("allocated", "released"))
        # Likewise: a counter would be given a suffix that YuniKorn's lacks.
        yield gauge(f"yunikorn_{name}_queue_container", "Pods placed and released", "state", rows)


def _safe(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_:]", "_", name)
