"""Writes one Event. Its name follows from its content, so a repeat adds to a count and a redelivery adds nothing."""

import hashlib
import socket
from datetime import datetime
from functools import cache

from msgspec import Struct

from moorage.kube.client import MERGE_PATCH, KubeClient
from moorage.kube.paths import api_path
from moorage.model.decisions import Severity
from moorage.model.pods import PodRef
from moorage_binder.objects import LENIENT, timestamp

EVENTS_API = "/apis/events.k8s.io/v1"
CONTROLLER = "moorage"
MAX_NOTE_BYTES = 1024
MAX_LABEL_CHARS = 128
_MAX_NAME_PREFIX = 200
_CUT = " ..."


class Subject(Struct, frozen=True, gc=False, rename="camel"):
    api_version: str
    kind: str
    namespace: str
    name: str
    uid: str


class Event(Struct, frozen=True, gc=False):
    subject: Subject
    severity: Severity
    reason: str
    note: str
    time_ms: int
    action: str = ""
    """The reason, if empty."""
    once: bool = False
    """It can be true of its subject only once, so a repeat is not counted."""


class _Series(Struct, rename="camel"):
    count: int
    last_observed_time: datetime


class _Stored(Struct, rename="camel"):
    event_time: datetime
    series: _Series | None = None


def pod_subject(pod: PodRef) -> Subject:
    return Subject("v1", "Pod", pod.namespace, pod.name, pod.uid)


async def write_event(kube: KubeClient, event: Event, count: int = 1) -> None:
    subject, name = event.subject, _name(event)
    namespace = subject.namespace or "default"  # Where the Events of cluster-scoped objects go.
    observed = timestamp(event.time_ms, "microseconds")
    manifest: dict[str, object] = {
        "metadata": {"name": name},
        "regarding": subject,
        "eventTime": observed,
        "type": event.severity,
        "reason": event.reason[:MAX_LABEL_CHARS],
        "action": (event.action or event.reason)[:MAX_LABEL_CHARS],
        "note": shorten(event.note, MAX_NOTE_BYTES),
        "reportingController": CONTROLLER,
        "reportingInstance": _instance(),
    }
    if count > 1 and not event.once:
        manifest["series"] = {"count": count, "lastObservedTime": observed}
    response = await kube.post(api_path(EVENTS_API, "events", namespace), manifest, LENIENT)
    if response.ok or response.cause("NamespaceTerminating") is not None:
        return
    if response.status != 409:
        response.check()
    if event.once:
        return
    path = api_path(EVENTS_API, "events", namespace, name)
    stored = (await kube.get(path)).check().decode(_Stored)
    series = stored.series or _Series(1, stored.event_time)
    if series.last_observed_time < datetime.fromisoformat(observed):
        patch = {"series": {"count": series.count + count, "lastObservedTime": observed}}
        (await kube.patch(path, patch, MERGE_PATCH)).check()


def shorten(text: str, max_bytes: int) -> str:
    encoded = text.encode()
    return text if len(encoded) <= max_bytes else encoded[: max_bytes - len(_CUT)].decode(errors="ignore") + _CUT


def _name(event: Event) -> str:
    digest = hashlib.blake2b(f"{event.subject.uid}/{event.reason}/{event.note}".encode(), digest_size=8)
    return f"{event.subject.name[:_MAX_NAME_PREFIX].rstrip('.-')}.{digest.hexdigest()}"


@cache
def _instance() -> str:
    return f"{CONTROLLER}-{socket.gethostname()}"[:MAX_LABEL_CHARS]
