"""Which Events are written, and which are left out when the API server is short of time."""

import math
import time
from collections.abc import Hashable

import structlog
from prometheus_client import Counter

from moorage.kube.client import KubeClient
from moorage.kube.responses import ApiError, KubeError
from moorage.model.decisions import EvictionCause, Severity, Wait, Waiting
from moorage.model.pods import PodRef
from moorage.runtime.clock import now_ms
from moorage_binder.notices.backlog import Backlog, Chore, Rank
from moorage_binder.notices.event_writes import Event, pod_subject, write_event
from moorage_binder.objects import pod_path, read

NORMAL, WARNING = Severity.NORMAL, Severity.WARNING

BEHIND_ABOVE = 256
"""With more writes than this waiting, Events that only repeat another are left out."""
BEHIND_AFTER_MS = 5000
"""So are they once they have waited this long."""
REPEATS_PER_S = 20
"""For how many pods they are written, after a first `BEHIND_ABOVE`. The API server has other clients to serve."""
COMPLAINT_INTERVAL_S = 10

EVENTS = Counter("moorage_binder_events", "Events, by what became of them", ["outcome"])
WRITTEN, LEFT_OUT, COALESCED, DROPPED, FAILED = map(
    EVENTS.labels, ("written", "left_out", "coalesced", "dropped", "failed")
)

_WAITING = {
    Wait.UNSCHEDULABLE: (WARNING, "FailedScheduling"),
    Wait.QUOTA: (NORMAL, "QuotaExceeded"),
    Wait.GANG: (NORMAL, "GangScheduling"),
    Wait.GANG_TOO_BIG: (WARNING, "GangTooBig"),
    Wait.CONFLICT: (WARNING, "ConflictingMetadata"),
    Wait.CONFIG: (WARNING, "NoValidQueueConfig"),
    Wait.TOO_MANY_RULES: (WARNING, "FailedScheduling"),
    Wait.BIND_REFUSED: (WARNING, "FailedScheduling"),
}
_EVICTED = {
    EvictionCause.PREEMPTION: (NORMAL, "Preempted", "Preempting"),
    EvictionCause.QUOTA: (NORMAL, "Preempted", "Preempting"),
    EvictionCause.GANG_ROLLBACK: (WARNING, "GangRolledBack", "Evicting"),
    EvictionCause.DESCHEDULING: (NORMAL, "Descheduled", "Evicting"),
}

log = structlog.get_logger()


class Events:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._complain_at = 0.0
        self._repeats_spent_until = -math.inf

    def add(self, event: Event, key: Hashable = None, rank: Rank | None = None) -> None:
        """An Event replaces the one with its key that still waits. By default the key is its content."""
        rank = rank or (Rank.WARNING if event.severity is WARNING else Rank.NORMAL)
        chore = _Single(self, event)
        replaced = self._add(rank, key or (event.subject.uid, event.reason, event.note), chore)
        if isinstance(replaced, _Single) and replaced.event.note == event.note:
            chore.count += replaced.count

    def bound(self, pod: PodRef, node: str, queued_ms: int | None, certain: bool) -> None:
        """`queued_ms` is None if the pod was reported as queued before. An uncertain bind is checked first."""
        self._add(Rank.NORMAL, pod.uid if certain else (pod.uid, node), _Bound(self, pod, node, queued_ms, certain))

    def bind_refused(self, pod: PodRef, node: str, detail: str) -> None:
        note = f"Binding {pod} to node {node} was refused: {detail}"
        self.add(Event(pod_subject(pod), WARNING, "PodBindFailure", note, now_ms(), "Binding"), (pod.uid, "bind"))

    def waiting(self, pod: PodRef, notice: Waiting, time_ms: int) -> None:
        subject = pod_subject(pod)
        if notice.first:
            self._add_unless_behind(_queued(pod, time_ms - 1))
        severity, reason = _WAITING[notice.reason]
        # These rank with Warnings, so that many waiting pods do not make the backlog stop giving way to binds.
        event = Event(subject, severity, reason, notice.message, time_ms, "Scheduling")
        self.add(event, (pod.uid, "waiting"), Rank.WARNING)
        if notice.reason is Wait.UNSCHEDULABLE:
            note = f"{pod} waits for a node that can take it"
            self.add(Event(subject, NORMAL, "PodUnschedulable", note, time_ms), rank=Rank.WARNING)

    def evicted(self, pod: PodRef, cause: EvictionCause, message: str, overridden: str) -> None:
        subject, time_ms = pod_subject(pod), now_ms()
        severity, reason, action = _EVICTED[cause]
        self.add(Event(subject, severity, reason, message, time_ms, action, once=True), rank=Rank.WARNING)
        if overridden:
            note = f"Deleted although its disruption budget refused: {overridden}"
            self.add(Event(subject, WARNING, "DisruptionBudgetOverridden", note, time_ms, action, once=True))

    def allow_repeats(self, time_ms: int) -> bool:
        """Whether there is time for one more pod's Events that only repeat another. If so, it is spent."""
        now = time.monotonic()
        spent_until = max(self._repeats_spent_until, now - BEHIND_ABOVE / REPEATS_PER_S) + 1 / REPEATS_PER_S
        if len(self._backlog) > BEHIND_ABOVE or now_ms() - time_ms > BEHIND_AFTER_MS or spent_until > now:
            return False
        self._repeats_spent_until = spent_until
        return True

    def count_failure(self, error: KubeError) -> None:
        FAILED.inc()
        gone = isinstance(error, ApiError) and error.response.status == 404
        if not gone and time.monotonic() > self._complain_at:
            self._complain_at = time.monotonic() + COMPLAINT_INTERVAL_S
            log.warning("cannot write Events", error=str(error))

    def _add_unless_behind(self, event: Event) -> None:
        if len(self._backlog) > BEHIND_ABOVE:
            LEFT_OUT.inc()
        else:
            self.add(event)

    def _add(self, rank: Rank, key: Hashable, chore: Chore) -> Chore | None:
        if self._backlog.is_full(rank):
            DROPPED.inc()
            return None
        replaced = self._backlog.add(rank, key, chore)
        if replaced:
            COALESCED.inc()
        return replaced


class _EventChore(Chore):
    __slots__ = ("events",)
    tries = 5
    events: Events

    def end(self, error: KubeError | None) -> None:
        if error:
            self.events.count_failure(error)


class _Single(_EventChore):
    __slots__ = ("count", "event")

    def __init__(self, events: Events, event: Event) -> None:
        self.events, self.event, self.count = events, event, 1

    async def write(self, kube: KubeClient) -> None:
        await write_event(kube, self.event, self.count)
        WRITTEN.inc()


class _Bound(_EventChore):
    """All the Events of one bind. A burst leaves many of these waiting, so their text is made only when it is due."""

    __slots__ = ("certain", "node", "pod", "queued_ms", "time_ms")

    def __init__(self, events: Events, pod: PodRef, node: str, queued_ms: int | None, certain: bool) -> None:
        self.events, self.pod, self.node, self.queued_ms, self.certain = events, pod, node, queued_ms, certain
        self.time_ms = now_ms()

    async def write(self, kube: KubeClient) -> None:
        pod, node, subject = self.pod, self.node, pod_subject(self.pod)
        if not self.certain:
            live = await read(kube, pod_path(pod), pod.uid)
            if live is None or live.spec.node_name != node:
                return
        note = f"Successfully assigned {pod} to node {node}"
        due = [Event(subject, NORMAL, "Scheduled", note, self.time_ms, "Binding", once=True)]
        if not self.events.allow_repeats(self.time_ms):
            LEFT_OUT.inc(1 if self.queued_ms is None else 2)
        else:
            if self.queued_ms is not None:
                due.insert(0, _queued(pod, min(self.queued_ms, self.time_ms - 1)))
            note = f"Pod {pod} is successfully bound to node {node}"
            due.append(Event(subject, NORMAL, "PodBindSuccessful", note, self.time_ms + 1, once=True))
        for event in due:
            await write_event(kube, event)
        WRITTEN.inc(len(due))


def _queued(pod: PodRef, time_ms: int) -> Event:
    note = f"{pod} is queued and waiting for allocation"
    return Event(pod_subject(pod), NORMAL, "Scheduling", note, time_ms, once=True)
