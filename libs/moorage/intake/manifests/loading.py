"""Documents to the objects that a watcher would report once they had been applied to an empty cluster."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from moorage.intake.documents import Document
from moorage.intake.errors import FieldError
from moorage.intake.kinds import APIS
from moorage.intake.manifests.admission import Admission, WireLimitRange, WireRuntimeClass, system_priority_classes
from moorage.intake.manifests.budgets import fill_in_budgets
from moorage.intake.manifests.claims import (
    WireClaimTemplate,
    apply_storage_defaults,
    bind_volumes,
    create_claims,
    is_new,
)
from moorage.intake.manifests.store import Store, Stored
from moorage.intake.manifests.workloads import WORKLOAD_GROUPS, Controllers, WireWorkload
from moorage.intake.pods import Condition, WirePod
from moorage.intake.spelling import Spellings
from moorage.intake.times import timestamp_ms
from moorage.intake.wire import Metadata, WireObject
from moorage.model.objects import ClusterObject, Kind
from moorage.model.resources import PODS

_KUBELET_MAX_PODS = 110
_NAMESPACE_NAME = "kubernetes.io/metadata.name"
_DEVICES_GROUP = "resource.k8s.io"
_DEVICES_VERSIONS = ("v1", "v1beta2")
_NO_DOCUMENT = Document("", None)


@dataclass(frozen=True)
class Manifests:
    objects: dict[Kind, list[ClusterObject]]
    """Every kind but the queue configuration, each in the order of the input."""
    others: list[Document]
    """The documents of other kinds, or of none."""
    store: Store
    """The objects as they were written, for what the model leaves out."""


class _Reader(NamedTuple):
    name: str
    """Its kind in the store. Only the two PodGroups need more than the bare kind."""
    wire: type[WireObject]
    namespaced: bool


def _stored_name(kind: Kind) -> str:
    return kind.value if APIS[kind].kind == "PodGroup" else APIS[kind].kind


_READERS = {
    **{
        (api.api_version.rpartition("/")[0], api.kind): _Reader(_stored_name(kind), api.wire, api.namespaced)
        for kind, api in APIS.items()
    },
    **{(group, kind): _Reader(kind, WireWorkload, True) for kind, group in WORKLOAD_GROUPS.items()},
    ("", "LimitRange"): _Reader("LimitRange", WireLimitRange, True),
    ("node.k8s.io", "RuntimeClass"): _Reader("RuntimeClass", WireRuntimeClass, False),
    (_DEVICES_GROUP, "ResourceClaimTemplate"): _Reader("ResourceClaimTemplate", WireClaimTemplate, True),
}
_GROUPS = {kind: group for group, kind in _READERS}
_KINDS = Spellings([*_GROUPS, "List", "ConfigMap", "Descheduler", "DeschedulerPolicy"])


def load_cluster(documents: Iterable[Document], now_ms: int = 0) -> Manifests:
    """Objects without a creation time are made at `now_ms`, or just after the newest that has one."""
    store = Store()
    others = []
    sources: list[tuple[str, Stored[Any]]] = []
    for document in documents:
        if reader := _reader_for(document):
            sources.append((reader.name, store.read(reader.name, document, reader.wire, reader.namespaced)))
        else:
            check_kind(document)
            others.append(document)
    _add_what_every_cluster_has(store)
    objects: dict[Kind, list[Any]] = {Kind.NODES: _models(store, Kind.NODES)}
    pods = _pods(store, sources, objects[Kind.NODES])
    _stamp([*pods, *store.all(Kind.PLUGIN_GROUPS), *store.all(Kind.VOLCANO_GROUPS)], now_ms)
    objects[Kind.PODS] = [pod.to_model(APIS[Kind.PODS]) for pod in pods]
    _check_uids(pods)
    apply_storage_defaults(store)
    fill_in_budgets(store, objects[Kind.PODS])
    objects = {kind: objects[kind] if kind in objects else _models(store, kind) for kind in APIS}
    new_claims = {claim.wire.metadata.key for claim in store.all("PersistentVolumeClaim") if is_new(claim)}
    objects[Kind.VOLUME_CLAIMS], objects[Kind.VOLUMES] = bind_volumes(
        objects[Kind.VOLUME_CLAIMS], objects[Kind.VOLUMES], objects[Kind.STORAGE_CLASSES], new_claims
    )
    return Manifests(objects, others, store)


def check_kind(document: Document) -> None:
    if fault := _KINDS.fault_in(document.kind):
        raise document.error(fault, ("kind",))


def _reader_for(document: Document) -> _Reader | None:
    kind = document.kind
    group, _, version = document.api_version.rpartition("/")
    if not version:
        group = _GROUPS.get(kind, "")
    reader = _READERS.get((group, kind))
    if reader and group == _DEVICES_GROUP and version not in ("", *_DEVICES_VERSIONS):
        raise document.error(f"only {_DEVICES_GROUP}/v1 can be read", ("apiVersion",))
    if reader is None and kind in _GROUPS and "." not in group:
        expected = f"the group {_GROUPS[kind]}" if _GROUPS[kind] else "v1"
        raise document.error(f"a {kind} belongs to {expected}", ("apiVersion",))
    return reader


def _models(store: Store, kind: Kind) -> list[Any]:
    return [stored.to_model(APIS[kind]) for stored in store.all(_stored_name(kind))]


def _add_what_every_cluster_has(store: Store) -> None:
    for priority_class in system_priority_classes():
        if not store.get("PriorityClass", priority_class.metadata.name):
            store.add("PriorityClass", Stored(priority_class, _NO_DOCUMENT))
    for reader in _READERS.values():
        for stored in store.all(reader.name) if reader.namespaced else ():
            if not store.get("Namespace", stored.wire.metadata.namespace):
                store.add("Namespace", Stored(WireObject(Metadata(stored.wire.metadata.namespace)), _NO_DOCUMENT))
    for namespace in store.all("Namespace"):
        namespace.wire.metadata.labels |= {_NAMESPACE_NAME: namespace.wire.metadata.name}
    for node in store.all("Node"):
        status = node.wire.status
        if not node.dumped:
            offered = status.capacity if status.allocatable is None else status.allocatable
            offered.setdefault(PODS, status.capacity.get(PODS, _KUBELET_MAX_PODS))


def _pods(store: Store, sources: list[tuple[str, Stored[Any]]], nodes: list[Any]) -> list[Stored[WirePod]]:
    """In the order of the input, which decides between pods of one age."""
    admission = Admission(store)
    controllers = Controllers(store, admission, nodes)
    pods = []
    for kind, stored in sources:
        if store.get(kind, stored.wire.metadata.key) is not stored:
            continue
        if kind in WORKLOAD_GROUPS:
            pods += controllers.create_pods(kind, stored)
        elif kind == "Pod":
            if not stored.dumped:
                _admit(admission, stored)
            pods.append(stored)
    for pod in pods:
        if not pod.dumped:
            _run_if_bound(pod.wire)
            if pod.wire.spec.volumes or pod.wire.spec.resource_claims:
                create_claims(store, pod)
    return pods


def _admit(admission: Admission, stored: Stored[WirePod]) -> None:
    metadata = stored.wire.metadata
    try:
        admission.admit(metadata.namespace, metadata.labels, stored.wire.spec)
    except FieldError as error:
        raise stored.document.error(error.cause, ("spec", *error.path)) from None


def _run_if_bound(pod: WirePod) -> None:
    if len(owners := pod.metadata.owner_references) == 1:
        owners[0].controller = True  # People leave this out when they write a workload's pod by hand.
    if pod.spec.node_name and pod.status.phase in ("", "Running"):
        pod.status.phase = "Running"
        pod.status.conditions = pod.status.conditions or (Condition("Ready", "True"),)


def _stamp(objects: list[Stored[Any]], now_ms: int) -> None:
    for stored in objects:
        if written := stored.wire.metadata.creation_timestamp:
            if not (created_ms := timestamp_ms(written)) and not written.startswith("1970"):
                cause = f"{written[:40]!r} is not a time such as 2026-01-31T12:00:00Z"
                raise stored.document.error(cause, ("metadata", "creationTimestamp"))
            now_ms = max(now_ms, created_ms + 1)
    now = datetime.fromtimestamp(now_ms / 1000, UTC).isoformat()
    for stored in objects:
        stored.wire.metadata.creation_timestamp = stored.wire.metadata.creation_timestamp or now


def _check_uids(pods: list[Stored[WirePod]]) -> None:
    seen: dict[str, Metadata] = {}
    for pod in pods:
        metadata = pod.wire.metadata
        if (first := seen.setdefault(metadata.uid, metadata)) is not metadata:
            raise pod.document.error(f"the pod {first.key} has the same UID", ("metadata", "uid"))
