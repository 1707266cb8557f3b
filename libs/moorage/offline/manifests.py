"""Manifests and dumps to a scenario."""

import math
from collections import Counter
from itertools import groupby
from operator import attrgetter
from typing import cast

from msgspec.structs import replace

from moorage.errors import MoorageError
from moorage.intake.documents import Document
from moorage.intake.manifests import load_cluster
from moorage.intake.manifests.store import Store, Stored
from moorage.intake.manifests.workloads import WireWorkload
from moorage.intake.pods import DEFAULT_SCHEDULER, WirePod
from moorage.intake.policies.finding import policies_in, readings_in
from moorage.intake.symptoms import traits_and_symptoms
from moorage.intake.usage import METRICS_KINDS, usage_in
from moorage.model.objects import Kind
from moorage.model.pods import Pod
from moorage.model.queues import ConfigUpdate
from moorage.model.settings import Settings
from moorage.offline.queue_configs import holds_queues, queue_config_of
from moorage.offline.scenario import Change, Course, Scenario

ANNOTATION_PREFIX = "sandbox.moorage.io/"
_RUN, _STOP, _EXIT = (ANNOTATION_PREFIX + name for name in ("run-seconds", "termination-seconds", "exit-code"))
_MAX_SECONDS = 10**10


def scenario_of(documents: list[Document], settings: Settings, now_ms: int, timed: bool = False) -> Scenario:
    """All pods are there from the start, unless `timed`: then each that waits arrives at its creation time."""
    manifests = load_cluster(documents, now_ms)
    store, objects = manifests.store, manifests.objects
    if not (objects[Kind.PODS] or objects[Kind.NODES]):
        raise MoorageError("the input holds no nodes and no pods")
    config = queue_config_of(manifests.others)
    objects[Kind.CONFIG] = [ConfigUpdate(config, saved=config)] if config else []
    objects[Kind.POLICIES] = [*policies_in(manifests.others)]
    objects[Kind.USAGE] = [*usage_in(manifests.others)]
    written = {stored.wire.metadata.uid: stored for stored in store.all("Pod")}
    pods = [_adopted(pod, written[pod.uid], settings) for pod in cast("list[Pod]", objects[Kind.PODS])]
    start_ms = max([now_ms, *(pod.created_ms for pod in pods)])
    if timed:
        start_ms = min((pod.created_ms for pod in pods if _waits(pod)), default=start_ms)
    later = sorted((pod for pod in pods if _is_later(pod, start_ms)), key=attrgetter("created_ms"))
    objects[Kind.PODS] = [pod for pod in pods if not _is_later(pod, start_ms)]
    return Scenario(
        start_ms,
        settings,
        objects,
        [Change(time_ms, Kind.PODS, list(group)) for time_ms, group in groupby(later, attrgetter("created_ms"))],
        _courses(store, [written[pod.uid] for pod in pods]),
        {pod.uid: traits_and_symptoms(written[pod.uid].wire)[0] for pod in pods if _waits(pod)},
        {each.wire.metadata.key: each.wire.status.desired_healthy for each in store.all("PodDisruptionBudget")},
        _notes([document for document in manifests.others if not _is_read(document)]),
    )


def _adopted(pod: Pod, stored: Stored[WirePod], settings: Settings) -> Pod:
    """A pod that names no scheduler is ours. In a dump the API server has filled the name in."""
    filled_in = stored.dumped and pod.scheduler == DEFAULT_SCHEDULER and not pod.node
    if pod.scheduler not in settings.scheduler_names and (filled_in or not stored.wire.spec.scheduler_name):
        return replace(pod, scheduler=settings.scheduler_names[0])
    return pod


def _is_read(document: Document) -> bool:
    return holds_queues(document) or document.kind in METRICS_KINDS or any(readings_in(document))


def _waits(pod: Pod) -> bool:
    return not (pod.node or pod.finished)


def _is_later(pod: Pod, start_ms: int) -> bool:
    return pod.created_ms > start_ms and _waits(pod)


def _courses(store: Store, pods: list[Stored[WirePod]]) -> dict[str, Course]:
    courses = {}
    jobs: dict[str, list[str]] = {}
    for stored in pods:
        metadata = stored.wire.metadata
        if metadata.annotations and any(key in metadata.annotations for key in (_RUN, _STOP, _EXIT)):
            fails = bool(_number(stored, _EXIT))
            run_ms = round(1000 * _number(stored, _RUN)) if fails or _RUN in metadata.annotations else None
            courses[metadata.uid] = Course(run_ms, fails, round(1000 * _number(stored, _STOP)))
            if stored.document.kind == "Job" and metadata.controller:
                jobs.setdefault(f"{metadata.namespace}/{metadata.controller.name}", []).append(metadata.uid)
    for key, uids in jobs.items():
        job = cast("Stored[WireWorkload]", store.get("Job", key))
        rounds, extra = divmod(job.wire.spec.completions or len(uids), len(uids))
        for index, uid in enumerate(uids):
            courses[uid] = replace(courses[uid], followers=rounds - 1 + (index < extra))
    return courses


def _number(stored: Stored[WirePod], key: str) -> float:
    text = stored.wire.metadata.annotations.get(key, "0")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= _MAX_SECONDS:
        template = () if stored.document.kind == "Pod" else ("spec", "template")
        cause = f"{text[:40]!r} is not a number from 0 to {_MAX_SECONDS:,}"
        raise stored.document.error(cause, (*template, "metadata", "annotations", key))
    return number


def _notes(unused: list[Document]) -> list[str]:
    for document in unused:
        if not document.kind:
            raise document.error("expected a Kubernetes object with a kind, or a queue configuration")
    kinds = Counter(document.kind for document in unused)
    return ["ignored " + ", ".join(f"{count} {kind}" for kind, count in kinds.items())] if kinds else []
