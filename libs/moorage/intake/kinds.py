"""For each kind of object: where the API server keeps it, and how it becomes the model's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from moorage.intake import cluster, devices, gangs, pods, storage
from moorage.intake.syntax import parse_json
from moorage.intake.wire import Wire, WireObject, convert
from moorage.model.gangs import GroupApi
from moorage.model.objects import ClusterObject, Kind


class _Identity(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Identified(Wire):
    metadata: _Identity


_decode_identity = msgspec.json.Decoder(_Identified).decode


class Api:
    def __init__(
        self,
        api_version: str,
        kind: str,
        plural: str,
        wire: type[WireObject],
        to_model: Callable[[Any], ClusterObject],
        *,
        namespaced: bool = False,
        optional: bool = False,
    ) -> None:
        self.api_version = api_version
        self.kind = kind
        self.path = f"/{'apis' if '/' in api_version else 'api'}/{api_version}/{plural}"
        self.wire = wire
        self.to_model = to_model
        self.namespaced = namespaced
        self.optional = optional
        """A cluster may lack this API."""
        self._decode = msgspec.json.Decoder(wire).decode

    def decode(self, raw: bytes | msgspec.Raw) -> ClusterObject:
        """From one object's JSON. Raises IntakeError."""
        try:
            wire = self._decode(raw)
        except msgspec.DecodeError:
            # Go writes some empty lists as null, which only the slower reader of files takes.
            wire = convert(parse_json(bytes(raw).decode(errors="replace")), self.wire)
        return self.to_model(wire)

    def key(self, raw: bytes | msgspec.Raw) -> str:
        """The key that the decoded object has, even if it cannot be decoded."""
        identity = _decode_identity(raw).metadata
        if self.wire is pods.WirePod:
            return identity.uid
        return f"{identity.namespace}/{identity.name}" if self.namespaced else identity.name


def _pod_groups(api: GroupApi, version: str) -> Api:
    to_model = partial(gangs.pod_group_of, api)
    return Api(
        f"{api}/{version}", "PodGroup", "podgroups", gangs.WirePodGroup, to_model, namespaced=True, optional=True
    )


_core = partial(Api, "v1")
_storage = partial(Api, "storage.k8s.io/v1", optional=True)
_devices = partial(Api, "resource.k8s.io/v1", optional=True)

APIS: dict[Kind, Api] = {
    Kind.NODES: _core("Node", "nodes", cluster.WireNode, cluster.node_of),
    Kind.NAMESPACES: _core("Namespace", "namespaces", WireObject, cluster.namespace_of),
    Kind.PRIORITY_CLASSES: Api(
        "scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", cluster.WirePriorityClass, cluster.priority_class_of
    ),
    Kind.DISRUPTION_BUDGETS: Api(
        "policy/v1",
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        cluster.WireBudget,
        cluster.budget_of,
        namespaced=True,
    ),
    Kind.PLUGIN_GROUPS: _pod_groups(GroupApi.SCHEDULER_PLUGINS, "v1alpha1"),
    Kind.VOLCANO_GROUPS: _pod_groups(GroupApi.VOLCANO, "v1beta1"),
    Kind.VOLUME_CLAIMS: _core(
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        storage.WireVolumeClaim,
        storage.volume_claim_of,
        namespaced=True,
    ),
    Kind.VOLUMES: _core("PersistentVolume", "persistentvolumes", storage.WireVolume, storage.volume_of),
    Kind.STORAGE_CLASSES: _storage(
        "StorageClass", "storageclasses", storage.WireStorageClass, storage.storage_class_of
    ),
    Kind.VOLUME_LIMITS: _storage("CSINode", "csinodes", storage.WireCsiNode, storage.volume_limits_of),
    Kind.STORAGE_DRIVERS: _storage("CSIDriver", "csidrivers", storage.WireCsiDriver, storage.storage_driver_of),
    Kind.STORAGE_CAPACITIES: _storage(
        "CSIStorageCapacity", "csistoragecapacities", storage.WireCapacity, storage.storage_capacity_of, namespaced=True
    ),
    Kind.ATTACHMENTS: _storage("VolumeAttachment", "volumeattachments", storage.WireAttachment, storage.attachment_of),
    Kind.DEVICE_CLASSES: _devices("DeviceClass", "deviceclasses", devices.WireDeviceClass, devices.device_class_of),
    Kind.DEVICE_SLICES: _devices("ResourceSlice", "resourceslices", devices.WireSlice, devices.device_slice_of),
    Kind.DEVICE_CLAIMS: _devices(
        "ResourceClaim", "resourceclaims", devices.WireDeviceClaim, devices.device_claim_of, namespaced=True
    ),
    Kind.PODS: _core("Pod", "pods", pods.WirePod, pods.pod_of, namespaced=True),
}
