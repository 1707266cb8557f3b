"""Volumes: what pods ask for, the cluster's storage objects, and the writes that prepare a volume.

A claim is named by its key, `namespace/name`.
"""

from moorage.model.nodes import ZONE_LABEL
from moorage.model.record import Record
from moorage.model.selectors import NodeSelector, Selector, matches

READ_WRITE_ONCE_POD = "ReadWriteOncePod"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
SELECTIONS = "moorage.io/node-selections"
TRIED_NODES = "moorage.io/tried-nodes"
MAX_TRIED_NODES = 8

ZONE_LABELS = {
    ZONE_LABEL: ZONE_LABEL,
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
"""The labels that tie a volume to a zone or region, each with its current name."""


class Attachable(Record, frozen=True):
    """What counts towards a node's limit of volumes."""

    driver: str
    handle: str


class ClaimedVolume(Record, frozen=True, tag="claimed"):
    claim: str
    owner: str = ""
    """For an ephemeral volume, the UID of the pod, which must control the claim."""


class InlineDisk(Record, frozen=True, tag="disk"):
    """A disk named in the pod itself."""

    identities: tuple[str, ...]
    """Two disks that have one in common cannot share a node, unless both are read-only."""
    read_only: bool = False
    attachable: Attachable | None = None


PodVolume = ClaimedVolume | InlineDisk


class VolumeClaim(Record, frozen=True, tag="pvc"):
    key: str
    uid: str
    storage_class: str
    size: int
    access_modes: tuple[str, ...] = ()
    block: bool = False
    attributes_class: str = ""
    selector: Selector = ()
    volume: str = ""
    bind_completed: bool = False
    selected_node: str | None = None
    owner: str = ""
    """The UID of its controller."""
    terminating: bool = False
    lost: bool = False
    selections: int = 0
    """How many times Moorage has selected a node for it. This tells a withdrawn selection from one not yet seen."""
    tried_nodes: tuple[str, ...] = ()
    """The last few of those nodes, oldest first."""

    @property
    def bound(self) -> bool:
        return self.bind_completed and bool(self.volume)


class Volume(Record, frozen=True, tag="pv"):
    key: str
    storage_class: str
    size: int
    access_modes: tuple[str, ...] = ()
    block: bool = False
    attributes_class: str = ""
    labels: dict[str, str] = {}
    nodes: NodeSelector | None = None
    """None is every node."""
    claim: str = ""
    claim_uid: str = ""
    available: bool = True
    terminating: bool = False
    attachable: Attachable | None = None

    def holds(self, claim: VolumeClaim) -> bool:
        """Whether it has the size and kind that the claim needs."""
        return (
            self.size >= claim.size
            and not self.terminating
            and (self.storage_class, self.block) == (claim.storage_class, claim.block)
            and self.attributes_class == claim.attributes_class
        )

    def is_kept_for(self, claim: VolumeClaim) -> bool:
        return self.claim == claim.key and self.claim_uid in ("", claim.uid)

    def is_on_offer_to(self, claim: VolumeClaim) -> bool:
        return (
            self.available
            and not self.claim
            and self.holds(claim)
            and all(mode in self.access_modes for mode in claim.access_modes)
            and matches(claim.selector, self.labels)
        )


class StorageClass(Record, frozen=True, tag="storageclass"):
    key: str
    provisioner: str
    """Empty if the class cannot provision."""
    waits_for_pod: bool = False
    nodes: NodeSelector | None = None
    """`allowedTopologies`. None is every node."""
    driver: str = ""
    """The CSI driver whose limit its volumes count towards."""


class VolumeLimits(Record, frozen=True, tag="csinode"):
    """A CSINode: how many volumes of each driver the node of this name takes."""

    key: str
    limits: tuple[tuple[str, int], ...] = ()


class StorageDriver(Record, frozen=True, tag="csidriver"):
    key: str
    reports_capacity: bool = False


class StorageCapacity(Record, frozen=True, tag="capacity"):
    key: str
    storage_class: str
    nodes: Selector | None
    largest_volume: int
    """-1 if none is stated."""


class Attachment(Record, frozen=True, tag="attachment"):
    key: str
    node: str
    driver: str
    volume: str


class BindVolume(Record, frozen=True, tag="bindvolume"):
    """Gives an existing volume to a claim."""

    claim: str
    claim_uid: str
    volume: str


class ProvisionVolume(Record, frozen=True, tag="provision"):
    """Tells the claim's provisioner the pod's node. Undoing it withdraws the node from a claim still unbound."""

    claim: str
    claim_uid: str
    node: str
    selection: int
    """The claim's `selections` once this is written."""


StorageObject = VolumeClaim | Volume | StorageClass | VolumeLimits | StorageDriver | StorageCapacity | Attachment
StorageStep = BindVolume | ProvisionVolume
