"""The volumes of a pod, and the disks that pods and PersistentVolumes name directly."""

from msgspec import field

from moorage.intake.requests import Requirements
from moorage.intake.selectors import LabelSelector
from moorage.intake.wire import Metadata, Wire
from moorage.model.storage import Attachable, ClaimedVolume, InlineDisk, PodVolume

MIGRATED_DRIVERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
}
"""The CSI driver that now serves each in-tree plugin, and whose limit its volumes count towards."""

# The image is repeated for each monitor, and the API server bounds neither.
_MAX_MONITORS = 16
_MAX_IMAGE_CHARS = 256


class _Disk(Wire):
    """The identifying fields of every in-tree kind of disk."""

    volume_id: str = field(name="volumeID", default="")
    disk_uri: str = field(name="diskURI", default="")
    pd_name: str = ""
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class DiskSources(Wire):
    aws_elastic_block_store: _Disk | None = None
    gce_persistent_disk: _Disk | None = None
    azure_disk: _Disk | None = None
    cinder: _Disk | None = None
    portworx_volume: _Disk | None = None
    iscsi: _Disk | None = None
    rbd: _Disk | None = None

    def disk(self) -> InlineDisk | None:
        if disk := self.aws_elastic_block_store:
            return InlineDisk((f"ebs {disk.volume_id}",), False, _migrated("aws-ebs", disk.volume_id.split("/")[-1]))
        if disk := self.gce_persistent_disk:
            return InlineDisk((f"pd {disk.pd_name}",), disk.read_only, _migrated("gce-pd", disk.pd_name))
        if disk := self.iscsi:
            return InlineDisk((f"iscsi {disk.iqn}",), disk.read_only)
        if disk := self.rbd:
            image = f"{disk.pool} {disk.image}"[:_MAX_IMAGE_CHARS]
            return InlineDisk(tuple(f"rbd {each} {image}" for each in disk.monitors[:_MAX_MONITORS]), disk.read_only)
        if disk := self.azure_disk:
            return InlineDisk((), attachable=_migrated("azure-disk", disk.disk_uri))
        if disk := self.cinder:
            return InlineDisk((), attachable=_migrated("cinder", disk.volume_id))
        if disk := self.portworx_volume:
            return InlineDisk((), attachable=_migrated("portworx-volume", disk.volume_id))
        return None


class ClaimSource(Wire):
    claim_name: str


class VolumeClaimSpec(Wire):
    storage_class_name: str | None = None
    resources: Requirements = field(default_factory=Requirements)
    access_modes: tuple[str, ...] = ()
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    selector: LabelSelector | None = None
    volume_name: str = ""


class _ClaimTemplate(Wire):
    spec: VolumeClaimSpec = field(default_factory=VolumeClaimSpec)


class _Ephemeral(Wire):
    volume_claim_template: _ClaimTemplate = field(default_factory=_ClaimTemplate)


class WirePodVolume(DiskSources):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: _Ephemeral | None = None
    empty_dir: Wire | None = None
    host_path: Wire | None = None


def pod_volumes(volumes: tuple[WirePodVolume, ...], pod: Metadata) -> tuple[PodVolume, ...]:
    found: dict[PodVolume, None] = {}
    for volume in volumes:
        if volume.persistent_volume_claim:
            found[ClaimedVolume(f"{pod.namespace}/{volume.persistent_volume_claim.claim_name}")] = None
        elif volume.ephemeral:
            found[ClaimedVolume(f"{pod.key}-{volume.name}", owner=pod.uid)] = None
        elif disk := volume.disk():
            found[disk] = None
    return tuple(found)


def _migrated(plugin: str, handle: str) -> Attachable:
    return Attachable(MIGRATED_DRIVERS[f"kubernetes.io/{plugin}"], handle)
