"""The writes that a placed pod's volumes and devices need before it can bind. Making them twice does no harm."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from moorage.intake.kinds import APIS
from moorage.kube.client import MERGE_PATCH, STRATEGIC_PATCH, KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import Response
from moorage.model.bookkeeping import Step
from moorage.model.decisions import Prepare
from moorage.model.devices import Allocation, DeviceClaim, ReserveDevices
from moorage.model.objects import Kind
from moorage.model.pods import PodRef
from moorage.model.results import Outcome
from moorage.model.selectors import NODE_NAME_FIELD, Selector
from moorage.model.storage import (
    MAX_TRIED_NODES,
    SELECTED_NODE,
    SELECTIONS,
    TRIED_NODES,
    BindVolume,
    ProvisionVolume,
    Volume,
    VolumeClaim,
)
from moorage_binder.objects import pod_path, read

T = TypeVar("T")

_RESOURCE_API = "/apis/resource.k8s.io/v1"
_BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
_CLAIM_FINALIZER = "resource.kubernetes.io/delete-protection"
_MAX_CONFLICTS = 8

# Pods that share a claim write to it in turn. All at once, they would have the API server retry each write many times.
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class _OvertakenError(Exception):
    """The object is no longer as the step expects."""


class _ConflictError(Exception):
    """The object changed between reading and writing it."""


_despite_conflicts = retry(
    retry=retry_if_exception_type(_ConflictError), stop=stop_after_attempt(_MAX_CONFLICTS), reraise=True
)


async def prepare(kube: KubeClient, order: Prepare) -> tuple[Outcome, str]:
    """Raises `KubeError` for what the API server refuses or leaves unanswered."""
    if order.undo and (live := await read(kube, pod_path(order.pod), order.pod.uid)) and live.spec.node_name:
        return Outcome.MOOT, "the pod has been bound since"
    for step in order.steps:
        try:
            async with _turns.setdefault(step.claim_uid, asyncio.Lock()):
                await (_undo if order.undo else _make)(kube, order.pod, step)
        except _OvertakenError as error:
            if not order.undo:
                return Outcome.REFUSED, str(error)
        except _ConflictError:
            return Outcome.REFUSED, f"{step.claim} kept changing"
    return Outcome.DONE, ""


@_despite_conflicts
async def _make(kube: KubeClient, pod: PodRef, step: Step) -> None:
    match step:
        case BindVolume():
            await _bind_volume(kube, step)
        case ProvisionVolume():
            await _select_node(kube, step)
        case ReserveDevices():
            await _reserve(kube, pod, step)


@_despite_conflicts
async def _undo(kube: KubeClient, pod: PodRef, step: Step) -> None:
    """A volume that has been given to a claim stays given."""
    match step:
        case ProvisionVolume():
            await _withdraw_node(kube, step)
        case ReserveDevices():
            await _release(kube, pod, step)


async def _bind_volume(kube: KubeClient, step: BindVolume) -> None:
    path = api_path(CORE, "persistentvolumes", name=step.volume)
    raw, volume = _read(await kube.get(path), Kind.VOLUMES, Volume, step.volume)
    if (volume.claim, volume.claim_uid) == (step.claim, step.claim_uid):
        return
    if volume.claim and (volume.claim, volume.claim_uid) != (step.claim, ""):
        raise _OvertakenError(f"volume {step.volume} has gone to the claim {volume.claim}")
    namespace, _, name = step.claim.partition("/")
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": namespace, "name": name}
    annotations = {} if volume.claim else {_BOUND_BY_CONTROLLER: "yes"}
    await _write(kube, path, raw, annotations, spec={"claimRef": claim | {"uid": step.claim_uid}})


async def _select_node(kube: KubeClient, step: ProvisionVolume) -> None:
    path = _claim_path(CORE, "persistentvolumeclaims", step)
    raw, claim = _read(await kube.get(path), Kind.VOLUME_CLAIMS, VolumeClaim, step.claim, step.claim_uid)
    if claim.volume or claim.selections >= step.selection:
        return
    if claim.selected_node not in (None, step.node):
        raise _OvertakenError(f"the claim {step.claim} is being provisioned for the node {claim.selected_node}")
    tried = ",".join((*claim.tried_nodes, step.node)[-MAX_TRIED_NODES:])
    await _write(kube, path, raw, {SELECTED_NODE: step.node, SELECTIONS: str(step.selection), TRIED_NODES: tried})


async def _withdraw_node(kube: KubeClient, step: ProvisionVolume) -> None:
    path = _claim_path(CORE, "persistentvolumeclaims", step)
    raw, claim = _read(await kube.get(path), Kind.VOLUME_CLAIMS, VolumeClaim, step.claim, step.claim_uid)
    if not claim.volume and (claim.selected_node, claim.selections) == (step.node, step.selection):
        await _write(kube, path, raw, {SELECTED_NODE: None})


async def _reserve(kube: KubeClient, pod: PodRef, step: ReserveDevices) -> None:
    path = _claim_path(_RESOURCE_API, "resourceclaims", step)
    # The answer to this write is the claim as it stands, which saves reading it.
    protected = {"metadata": {"uid": step.claim_uid, "finalizers": [_CLAIM_FINALIZER]}}
    response = await kube.patch(path, protected, STRATEGIC_PATCH)
    raw, claim = _read(response, Kind.DEVICE_CLAIMS, DeviceClaim, step.claim, step.claim_uid)
    reservation = {"resource": "pods", "name": pod.name, "uid": pod.uid}
    if claim.allocation is None:
        allocation = await _allocation(kube, step, raw["spec"]["devices"].get("config", []))
        await _write(kube, f"{path}/status", raw, status={"allocation": allocation, "reservedFor": [reservation]})
    elif claim.allocation.devices != step.allocation.devices:
        raise _OvertakenError(f"the claim {step.claim} has been allocated other devices")
    elif pod.uid not in claim.reserved_for:
        await _merge_reservation(kube, path, claim, reservation)


async def _release(kube: KubeClient, pod: PodRef, step: ReserveDevices) -> None:
    path = _claim_path(_RESOURCE_API, "resourceclaims", step)
    raw, claim = _read(await kube.get(path), Kind.DEVICE_CLAIMS, DeviceClaim, step.claim, step.claim_uid)
    if claim.allocation is None or claim.allocation.devices != step.allocation.devices:
        return
    if pod.uid in claim.reserved_for and len(claim.reserved_for) > 1:
        response = await _merge_reservation(kube, path, claim, {"$patch": "delete", "uid": pod.uid})
        raw, claim = _read(response, Kind.DEVICE_CLAIMS, DeviceClaim, step.claim, step.claim_uid)
    if set(claim.reserved_for) <= {pod.uid}:
        await _write(kube, f"{path}/status", raw, status={"allocation": None, "reservedFor": None, "devices": None})


async def _merge_reservation(kube: KubeClient, path: str, claim: DeviceClaim, entry: dict[str, str]) -> Response:
    """Entries merge by UID, so the pods that share a claim do not conflict."""
    patch = {"metadata": {"uid": claim.uid}, "status": {"reservedFor": [entry]}}
    return (await kube.patch(f"{path}/status", patch, STRATEGIC_PATCH)).check()


async def _allocation(kube: KubeClient, step: ReserveDevices, claim_config: list[dict[str, Any]]) -> dict[str, Any]:
    config = []
    for request, device_class in step.configured:
        response = await kube.get(api_path(_RESOURCE_API, "deviceclasses", name=device_class))
        entries = response.check().json()["spec"].get("config", [])
        config += [{**entry, "source": "FromClass", "requests": [request]} for entry in entries]
    served = {name for each in step.allocation.devices for name in (each.request, each.request.partition("/")[0])}
    config += [
        {**entry, "source": "FromClaim"}
        for entry in claim_config
        if not entry.get("requests") or served.intersection(entry["requests"])
    ]
    nodes = step.allocation.nodes
    return {
        "devices": {"results": _results(step.allocation), "config": config},
        "nodeSelector": None if nodes is None else {"nodeSelectorTerms": [_node_term(term) for term in nodes]},
    }


def _results(allocation: Allocation) -> list[dict[str, object]]:
    return [
        {"request": each.request, "driver": each.driver, "pool": each.pool, "device": each.device}
        | ({"adminAccess": True} if each.admin_access else {})
        for each in allocation.devices
    ]


def _node_term(term: Selector) -> dict[str, list[dict[str, object]]]:
    written: dict[str, list[dict[str, object]]] = {}
    for each in term:
        field, key = ("matchFields", "metadata.name") if each.key == NODE_NAME_FIELD else ("matchExpressions", each.key)
        written.setdefault(field, []).append({"key": key, "operator": each.operator, "values": each.values})
    return written


def _claim_path(api: str, resource: str, step: Step) -> str:
    namespace, _, name = step.claim.partition("/")
    return api_path(api, resource, namespace, name)


def _read(response: Response, kind: Kind, model: type[T], key: str, uid: str = "") -> tuple[Any, T]:
    """The object as Kubernetes has it, and as the model does."""
    raw = None if response.status == HTTPStatus.NOT_FOUND else response.check().json()
    if raw is None or uid not in ("", raw["metadata"]["uid"]):
        raise _OvertakenError(f"{APIS[kind].kind} {key} is gone")
    item = APIS[kind].decode(response.body)
    assert isinstance(item, model)
    return raw, item


async def _write(
    kube: KubeClient, path: str, seen: Any, annotations: Mapping[str, str | None] | None = None, **fields: object
) -> None:
    """Patches the object unless it has changed since it was read."""
    metadata = {"resourceVersion": seen["metadata"]["resourceVersion"], "annotations": annotations or {}}
    response = await kube.patch(path, {"metadata": metadata, **fields}, MERGE_PATCH)
    if response.status == HTTPStatus.CONFLICT:
        raise _ConflictError
    response.check()
