"""Claims, volumes, storage classes and the CSI objects."""

from typing import Literal

from msgspec import field

from moorage.intake.disks import MIGRATED_DRIVERS, DiskSources, VolumeClaimSpec
from moorage.intake.limits import is_too_costly
from moorage.intake.quantities import Quantity, ResourceList, storage_bytes
from moorage.intake.selectors import (
    Expression,
    LabelSelector,
    NodeSelectorTerm,
    NodeSelectorTerms,
    label_selector,
    node_selector,
)
from moorage.intake.wire import Int32, Wire, WireObject
from moorage.model.selectors import NODE_NAME_FIELD, NodeSelector, Operator, Requirement
from moorage.model.storage import (
    MAX_TRIED_NODES,
    SELECTED_NODE,
    SELECTIONS,
    TRIED_NODES,
    Attachable,
    Attachment,
    StorageCapacity,
    StorageClass,
    StorageDriver,
    Volume,
    VolumeClaim,
    VolumeLimits,
)

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_NO_VOLUME = (Requirement("", Operator.IN),)


class _Status(Wire):
    phase: str = ""


class WireVolumeClaim(WireObject):
    spec: VolumeClaimSpec = field(default_factory=VolumeClaimSpec)
    status: _Status = field(default_factory=_Status)


def volume_claim_of(claim: WireVolumeClaim) -> VolumeClaim:
    metadata, spec = claim.metadata, claim.spec
    selections = metadata.annotations.get(SELECTIONS, "")
    selector = label_selector(spec.selector) or ()
    return VolumeClaim(
        key=metadata.key,
        uid=metadata.uid,
        storage_class=metadata.annotations.get(CLASS_ANNOTATION, spec.storage_class_name or ""),
        size=storage_bytes(spec.resources.requests.get("storage", 0), "spec", "resources", "requests", "storage"),
        access_modes=tuple(sorted(set(spec.access_modes))),
        block=spec.volume_mode == "Block",
        attributes_class=spec.volume_attributes_class_name,
        selector=_NO_VOLUME if is_too_costly(selector) else selector,
        volume=spec.volume_name,
        bind_completed=BIND_COMPLETED in metadata.annotations,
        selected_node=metadata.annotations.get(SELECTED_NODE),
        owner=metadata.controller_uid,
        terminating=metadata.deletion_timestamp is not None,
        lost=claim.status.phase == "Lost",
        selections=int(selections) if selections.isdecimal() and len(selections) < 16 else 0,
        tried_nodes=tuple(filter(None, metadata.annotations.get(TRIED_NODES, "").split(",")))[-MAX_TRIED_NODES:],
    )


class _ClaimRef(Wire):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _VolumeAffinity(Wire):
    required: NodeSelectorTerms | None = None


class _Csi(Wire):
    driver: str = ""
    volume_handle: str = ""


class _VolumeSpec(DiskSources):
    storage_class_name: str = ""
    capacity: ResourceList = {}
    access_modes: tuple[str, ...] = ()
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    node_affinity: _VolumeAffinity = field(default_factory=_VolumeAffinity)
    claim_ref: _ClaimRef | None = None
    csi: _Csi | None = None


class WireVolume(WireObject):
    spec: _VolumeSpec = field(default_factory=_VolumeSpec)
    status: _Status = field(default_factory=_Status)


def volume_of(volume: WireVolume) -> Volume:
    metadata, spec = volume.metadata, volume.spec
    disk, claim = spec.disk(), spec.claim_ref
    migrated = disk.attachable if disk else None
    return Volume(
        key=metadata.name,
        storage_class=metadata.annotations.get(CLASS_ANNOTATION, spec.storage_class_name),
        size=storage_bytes(spec.capacity.get("storage", 0), "spec", "capacity", "storage"),
        access_modes=tuple(sorted(set(spec.access_modes))),
        block=spec.volume_mode == "Block",
        attributes_class=spec.volume_attributes_class_name,
        labels=metadata.labels,
        nodes=_by_labels_only(node_selector(spec.node_affinity.required)),
        claim=f"{claim.namespace}/{claim.name}" if claim else "",
        claim_uid=claim.uid if claim else "",
        available=volume.status.phase == "Available",
        terminating=metadata.deletion_timestamp is not None,
        attachable=Attachable(spec.csi.driver, spec.csi.volume_handle) if spec.csi else migrated,
    )


def _by_labels_only(selector: NodeSelector | None) -> NodeSelector | None:
    """Kubernetes gives a volume's `matchFields` no effect."""
    return selector and tuple(tuple(each for each in term if each.key != NODE_NAME_FIELD) for term in selector)


class _TopologyLabel(Wire):
    key: str
    values: tuple[str, ...] = ()


class _Topology(Wire):
    match_label_expressions: tuple[_TopologyLabel, ...] = ()


class WireStorageClass(WireObject):
    provisioner: str = ""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[_Topology, ...] = ()


def storage_class_of(wire: WireStorageClass) -> StorageClass:
    terms = tuple(
        NodeSelectorTerm(tuple(Expression(each.key, Operator.IN, each.values) for each in term.match_label_expressions))
        for term in wire.allowed_topologies
    )
    return StorageClass(
        key=wire.metadata.name,
        provisioner="" if wire.provisioner == _NO_PROVISIONER else wire.provisioner,
        waits_for_pod=wire.volume_binding_mode == "WaitForFirstConsumer",
        nodes=node_selector(NodeSelectorTerms(terms)) if terms else None,
        driver=MIGRATED_DRIVERS.get(wire.provisioner, wire.provisioner),
    )


class _Allocatable(Wire):
    count: Int32 | None = None


class _NodeDriver(Wire):
    name: str
    allocatable: _Allocatable = field(default_factory=_Allocatable)


class _CsiNodeSpec(Wire):
    drivers: tuple[_NodeDriver, ...] | None = None


class WireCsiNode(WireObject):
    spec: _CsiNodeSpec = field(default_factory=_CsiNodeSpec)


def volume_limits_of(node: WireCsiNode) -> VolumeLimits:
    counts = [(driver.name, driver.allocatable.count) for driver in node.spec.drivers or ()]
    return VolumeLimits(node.metadata.name, tuple(sorted((name, n) for name, n in counts if n is not None)))


class _CsiDriverSpec(Wire):
    storage_capacity: bool = False


class WireCsiDriver(WireObject):
    spec: _CsiDriverSpec = field(default_factory=_CsiDriverSpec)


def storage_driver_of(driver: WireCsiDriver) -> StorageDriver:
    return StorageDriver(driver.metadata.name, driver.spec.storage_capacity)


class WireCapacity(WireObject):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


def storage_capacity_of(wire: WireCapacity) -> StorageCapacity:
    largest = -1
    for name, size in (("capacity", wire.capacity), ("maximumVolumeSize", wire.maximum_volume_size)):
        if size is not None:
            largest = -1 if str(size).startswith("-") else storage_bytes(size, name)
    return StorageCapacity(wire.metadata.key, wire.storage_class_name, label_selector(wire.node_topology), largest)


class _AttachmentSource(Wire):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire):
    attacher: str = ""
    node_name: str = ""
    source: _AttachmentSource = field(default_factory=_AttachmentSource)


class WireAttachment(WireObject):
    spec: _AttachmentSpec = field(default_factory=_AttachmentSpec)


def attachment_of(attachment: WireAttachment) -> Attachment:
    spec = attachment.spec
    return Attachment(attachment.metadata.name, spec.node_name, spec.attacher, spec.source.persistent_volume_name)
