"""Devices: what pods ask for, the cluster's DRA objects, and the writes that allocate a claim.

A claim is named by its key, `namespace/name`. Drivers' opaque configuration may hold secrets, so it stays out of the
log: the binder copies it from Kubernetes into the allocation.
"""

from enum import StrEnum

from moorage.model.record import Record
from moorage.model.selectors import NodeSelector

MAX_CLAIM_DEVICES = 32
MAX_CLAIM_USERS = 256


class PodClaim(Record, frozen=True):
    claim: str
    """Empty until the claim has been made from its template."""
    owner: str = ""
    """For a claim made from a template, the UID of the pod, which must control it."""


class ValueKind(StrEnum):
    INT = "int"
    BOOL = "bool"
    STRING = "string"
    VERSION = "version"
    QUANTITY = "quantity"
    """An entry of the device's capacity, not of its attributes."""


class Attribute(Record, frozen=True):
    name: str
    """`domain/name`, with the driver filled in where the slice gives no domain."""
    kind: ValueKind
    text: str


class Device(Record, frozen=True):
    name: str
    attributes: tuple[Attribute, ...] = ()


class DeviceSlice(Record, frozen=True, tag="slice"):
    key: str
    driver: str
    pool: str
    generation: int
    slice_count: int
    node: str = ""
    nodes: NodeSelector | None = None
    """With neither `node` nor `nodes`, every node reaches the devices."""
    devices: tuple[Device, ...] = ()


class DeviceClass(Record, frozen=True, tag="deviceclass"):
    key: str
    selectors: tuple[str, ...] = ()
    configured: bool = False


class DeviceRequest(Record, frozen=True):
    name: str
    """`request/subrequest` for one of several alternatives."""
    device_class: str
    selectors: tuple[str, ...] = ()
    count: int | None = 1
    """None asks for all that match."""
    admin_access: bool = False


class MatchAttribute(Record, frozen=True):
    attribute: str
    requests: tuple[str, ...] = ()
    """Empty for all of the claim's."""


class AllocatedDevice(Record, frozen=True):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class Allocation(Record, frozen=True):
    devices: tuple[AllocatedDevice, ...]
    nodes: NodeSelector | None = None
    """None is every node."""


class DeviceClaim(Record, frozen=True, tag="deviceclaim"):
    key: str
    uid: str
    requests: tuple[tuple[DeviceRequest, ...], ...]
    """Each request is its alternatives, in order of preference."""
    constraints: tuple[MatchAttribute, ...] = ()
    allocation: Allocation | None = None
    reserved_for: tuple[str, ...] = ()
    """UIDs."""
    owner: str = ""
    terminating: bool = False
    unsupported: str = ""
    """A field in use that the allocator does not know how to honour."""


class ReserveDevices(Record, frozen=True, tag="reserve"):
    """Reserves a claim for the pod, writing the allocation first if the claim has none.

    Undoing it takes the reservation back, and the allocation too if no other pod has reserved the claim.
    """

    claim: str
    claim_uid: str
    allocation: Allocation
    configured: tuple[tuple[str, str], ...] = ()
    """Pairs of request and device class, where the class has configuration to copy."""


DeviceObject = DeviceSlice | DeviceClass | DeviceClaim
DeviceStep = ReserveDevices
