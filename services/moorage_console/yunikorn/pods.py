"""Pods, as asks and as allocations."""

from collections.abc import Iterable, Iterator

from moorage.engine.entries import Entry
from moorage.model.bookkeeping import Purpose
from moorage.model.decisions import EvictionCause
from moorage.model.pods import Pod
from moorage_console.replies import Object
from moorage_console.scene import Scene
from moorage_console.yunikorn.fields import filled, nanoseconds, usage


def asks(scene: Scene, entries: Iterable[Entry]) -> Iterator[Object]:
    for entry in entries:
        pod, told = entry.pod, entry.told
        claimant = entry.ask.claimant if entry.ask else pod.uid
        hold = scene.state.holds.get(claimant)
        yield _common(entry) | filled(
            **_membership(entry),
            allocationLog=told and [{"message": told.message, "lastOccurrence": nanoseconds(told.time_ms), "count": 1}],
            triggeredPreemption=hold is not None and hold.terms.purpose is Purpose.PREEMPTION,
            schedulingAttempted=told is not None,
            triggeredScaleUp=entry.flagged,
        )


def allocations(scene: Scene, entries: Iterable[Entry]) -> Iterator[Object]:
    for entry in entries:
        if entry.slot >= 0:  # It may have left while the answer was being written.
            placed_ms = scene.journal.tracks.placed_ms(entry)
            yield _common(entry) | filled(
                **_membership(entry),
                allocationTime=nanoseconds(placed_ms),
                allocationDelay=nanoseconds(max(placed_ms - entry.pod.created_ms, 0)),
                nodeId=scene.state.nodes.names[entry.slot],
                placeholderUsed=entry.essential and entry.gang is not None and entry.gang.ref is None,
                preempted=entry.doom is not None
                and entry.doom.cause in (EvictionCause.PREEMPTION, EvictionCause.QUOTA),
            )


def foreign_allocation(entry: Entry, node: str) -> Object:
    pod = entry.pod
    static = pod.owner is not None and pod.owner.kind == "Node"
    return _common(entry, "allocationTime") | filled(nodeId=node, preemptable=not static)


def _common(entry: Entry, created: str = "requestTime") -> Object:
    pod = entry.pod
    return {
        "allocationKey": pod.uid,
        "allocationTags": _tags(pod),
        created: nanoseconds(pod.created_ms),
        "resource": usage(pod.spec.requests),
        "priority": str(pod.spec.priority),
    }


def _membership(entry: Entry) -> Object:
    app = entry.app
    return {
        "applicationId": app and app.id,
        "placeholder": entry.placeholder,
        "taskGroupName": entry.role,
        "originator": app is not None and app.originator == entry.pod.uid,
    }


def _tags(pod: Pod) -> dict[str, str]:
    tags = {f"kubernetes.io/label/{key}": value for key, value in pod.labels.items()}
    return {"kubernetes.io/meta/namespace": pod.namespace, "kubernetes.io/meta/podName": pod.name, **tags}
