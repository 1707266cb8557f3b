"""The writes of the notices that carry state. Each is harmless to repeat, however late."""

from moorage.intake.policies import deckhouse
from moorage.intake.queues.configmaps import saved_config_map
from moorage.kube.client import MERGE_PATCH, STRATEGIC_PATCH, KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.model.decisions import (
    FailPods,
    Nominate,
    RefuseConfig,
    ReportPolicy,
    SaveConfig,
    SetGroupPhase,
    Severity,
    Wait,
    Waiting,
)
from moorage.model.gangs import GroupApi
from moorage.model.pods import Phase, PodRef
from moorage_binder.notices.event_writes import Event, Subject, pod_subject, shorten, write_event
from moorage_binder.notices.events import WRITTEN, Events
from moorage_binder.objects import Live, Manifest, change_status, pod_path, timestamp

MAX_MESSAGE_BYTES = 32_768

_GROUP_VERSIONS = {GroupApi.SCHEDULER_PLUGINS: "v1alpha1", GroupApi.VOLCANO: "v1beta1"}


class Statuses:
    def __init__(self, kube: KubeClient, events: Events, namespace: str) -> None:
        self._kube = kube
        self._events = events
        self._namespace = namespace

    async def set_condition(self, pod: PodRef, notice: Waiting, time_ms: int) -> None:
        message = shorten(notice.message, MAX_MESSAGE_BYTES)
        wanted = {"type": "PodScheduled", "status": "False", "reason": notice.reason, "message": message}

        def change(live: Live) -> Manifest | None:
            if not _waits(live):
                return None
            current = live.condition("PodScheduled")
            if all(current.get(key, "") == value for key, value in wanted.items()):
                return {}
            flipped = {} if current.get("status") == "False" else {"lastTransitionTime": timestamp(time_ms)}
            return {"conditions": [wanted | flipped]}

        if await change_status(self._kube, pod_path(pod), pod.uid, STRATEGIC_PATCH, change):
            self._events.waiting(pod, notice, time_ms)

    async def nominate(self, notice: Nominate) -> None:
        def change(live: Live) -> Manifest | None:
            if live.status.get("nominatedNodeName", "") == notice.node or (notice.node and not _waits(live)):
                return None
            return {"nominatedNodeName": notice.node or None}

        await change_status(self._kube, pod_path(notice.pod), notice.pod.uid, MERGE_PATCH, change)

    async def fail(self, pod: PodRef, notice: FailPods, time_ms: int) -> None:
        failed = {"phase": Phase.FAILED, "reason": notice.reason, "message": shorten(notice.message, MAX_MESSAGE_BYTES)}

        def change(live: Live) -> Manifest | None:
            if _waits(live):
                return failed
            return {} if live.status.get("reason") == notice.reason else None

        if await change_status(self._kube, pod_path(pod), pod.uid, MERGE_PATCH, change):
            self._events.add(
                Event(pod_subject(pod), Severity.WARNING, "ApplicationFailed", notice.message, time_ms, once=True)
            )

    async def set_group_phase(self, notice: SetGroupPhase, time_ms: int) -> None:
        group = notice.group
        api_version = f"{group.api}/{_GROUP_VERSIONS[group.api]}"
        path = api_path(f"/apis/{api_version}", "podgroups", group.namespace, group.name)
        status: Manifest = {
            "phase": notice.phase,
            "running": notice.running,
            "succeeded": notice.succeeded,
            "failed": notice.failed,
        }
        if group.api is GroupApi.VOLCANO:
            status["conditions"] = _volcano_conditions(notice, time_ms)
        if await change_status(self._kube, path, notice.uid, MERGE_PATCH, lambda _: status) and notice.refusal:
            subject = Subject(api_version, "PodGroup", group.namespace, group.name, notice.uid)
            self._events.add(Event(subject, Severity.WARNING, Wait.GANG_TOO_BIG, notice.refusal, time_ms))

    async def refuse_config(self, notice: RefuseConfig, time_ms: int) -> None:
        """This Event is all that the file's author sees, so it is never dropped."""
        if source := notice.source:
            subject = Subject("v1", "ConfigMap", source.namespace, source.name, source.uid)
            await write_event(self._kube, Event(subject, Severity.WARNING, "InvalidQueueConfig", notice.error, time_ms))
            WRITTEN.inc()

    async def report_policy(self, notice: ReportPolicy, time_ms: int) -> None:
        source = notice.source
        is_resource = source.kind == deckhouse.KIND
        if source.uid and (note := notice.error or notice.warning):
            api_version = deckhouse.API_VERSION if is_resource else "v1"
            subject = Subject(api_version, source.kind, source.namespace, source.name, source.uid)
            reason = "InvalidDeschedulerPolicy" if notice.error else "DeschedulerPolicyWarning"
            await write_event(self._kube, Event(subject, Severity.WARNING, reason, note, time_ms))
            WRITTEN.inc()
        if is_resource:
            status = {"ready": not notice.error, "message": notice.error or notice.warning}
            patch = {"metadata": {"uid": source.uid}, "status": status | {"observedGeneration": source.generation}}
            path = api_path(f"/apis/{deckhouse.API_VERSION}", deckhouse.PLURAL, name=source.name, subresource="status")
            response = await self._kube.patch(path, patch, MERGE_PATCH)
            # Deckhouse's own CRD has no status, and the rest mean that another object has taken the name.
            if response.status not in (404, 409, 422):
                response.check()

    async def save_config(self, notice: SaveConfig) -> None:
        manifest = saved_config_map(notice.config, self._namespace)
        path = api_path(CORE, "configmaps", self._namespace, manifest["metadata"]["name"])
        response = await self._kube.put(path, manifest)
        if response.status == 404:
            response = await self._kube.post(api_path(CORE, "configmaps", self._namespace), manifest)
        response.check()


def _waits(pod: Live) -> bool:
    return not pod.spec.node_name and not pod.terminating and pod.status.get("phase") == Phase.PENDING


def _volcano_conditions(notice: SetGroupPhase, time_ms: int) -> list[Manifest]:
    holds = {"status": "True", "lastTransitionTime": timestamp(time_ms)}
    if notice.refusal:
        return [holds | {"type": "Unschedulable", "reason": "NotEnoughResources", "message": notice.refusal}]
    return [holds | {"type": "Scheduled"}] if notice.phase in ("Running", "Completed") else []
