"""Dynamic Resource Allocation: device classes, slices and claims (`resource.k8s.io/v1`)."""

from typing import Literal

from msgspec import field

from moorage.intake.errors import FieldError
from moorage.intake.quantities import Quantity
from moorage.intake.selectors import NodeSelectorTerms, node_selector
from moorage.intake.wire import Int64, Metadata, Wire, WireObject
from moorage.model.devices import (
    AllocatedDevice,
    Allocation,
    Attribute,
    Device,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    DeviceSlice,
    MatchAttribute,
    PodClaim,
    ValueKind,
)
from moorage.model.quantities import parse_quantity


class ClaimReference(Wire):
    name: str
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class ClaimStatus(Wire):
    name: str
    resource_claim_name: str = ""


def pod_claims(
    references: tuple[ClaimReference, ...], statuses: tuple[ClaimStatus, ...], pod: Metadata
) -> tuple[PodClaim, ...]:
    generated = {status.name: status.resource_claim_name for status in statuses}
    claims = []
    for reference in references:
        if reference.resource_claim_name:
            claims.append(PodClaim(f"{pod.namespace}/{reference.resource_claim_name}"))
        elif reference.name not in generated:
            claims.append(PodClaim(""))
        elif name := generated[reference.name]:
            claims.append(PodClaim(f"{pod.namespace}/{name}", owner=pod.uid))
    return tuple(dict.fromkeys(claims))


class _Cel(Wire):
    expression: str


class _Selector(Wire):
    cel: _Cel


class _Unread(Wire):
    """Stands for an object of which only the presence matters."""


class _ClassSpec(Wire):
    selectors: tuple[_Selector, ...] = ()
    config: tuple[_Unread, ...] = ()


class WireDeviceClass(WireObject):
    spec: _ClassSpec = field(default_factory=_ClassSpec)


def device_class_of(wire: WireDeviceClass) -> DeviceClass:
    return DeviceClass(wire.metadata.name, _expressions(wire.spec.selectors), configured=bool(wire.spec.config))


class _Value(Wire):
    number: Int64 | None = field(name="int", default=None)
    flag: bool | None = field(name="bool", default=None)
    string: str | None = None
    version: str | None = None


class _Capacity(Wire):
    value: Quantity


class _DeviceTaint(Wire):
    effect: str = ""


class _Device(Wire):
    name: str
    attributes: dict[str, _Value] = {}
    capacity: dict[str, _Capacity] = {}
    taints: tuple[_DeviceTaint, ...] = ()
    consumes_counters: tuple[_Unread, ...] = ()
    binding_conditions: tuple[str, ...] = ()

    @property
    def usable(self) -> bool:
        """False where giving it out would need a feature that is off by default in Kubernetes 1.34."""
        tainted = any(taint.effect in ("NoSchedule", "NoExecute") for taint in self.taints)
        return not (tainted or self.consumes_counters or self.binding_conditions)


class _Pool(Wire):
    name: str
    generation: Int64 = 0
    resource_slice_count: Int64 = 1


class _SliceSpec(Wire):
    driver: str
    pool: _Pool
    node_name: str = ""
    node_selector: NodeSelectorTerms | None = None
    per_device_node_selection: bool = False
    devices: tuple[_Device, ...] = ()


class WireSlice(WireObject, kw_only=True):
    spec: _SliceSpec


def device_slice_of(wire: WireSlice) -> DeviceSlice:
    spec = wire.spec
    return DeviceSlice(
        key=wire.metadata.name,
        driver=spec.driver,
        pool=spec.pool.name,
        generation=spec.pool.generation,
        slice_count=spec.pool.resource_slice_count,
        node=spec.node_name,
        nodes=() if spec.per_device_node_selection else node_selector(spec.node_selector),
        devices=tuple(_device(index, each, spec.driver) for index, each in enumerate(spec.devices) if each.usable),
    )


def _device(index: int, device: _Device, driver: str) -> Device:
    values = [(name, kind, text) for name, value in device.attributes.items() for kind, text in _typed(value)]
    for name, capacity in device.capacity.items():
        try:
            parse_quantity(str(capacity.value))
        except ValueError as error:
            raise FieldError(str(error), ("spec", "devices", index, "capacity", name, "value")) from None
        values.append((name, ValueKind.QUANTITY, str(capacity.value)))
    qualified = sorted((name if "/" in name else f"{driver}/{name}", kind, text) for name, kind, text in values)
    return Device(device.name, tuple(Attribute(*each) for each in qualified))


def _typed(value: _Value) -> list[tuple[ValueKind, str]]:
    given = (
        (ValueKind.INT, value.number),
        (ValueKind.BOOL, value.flag),
        (ValueKind.STRING, value.string),
        (ValueKind.VERSION, value.version),
    )
    return [(kind, str(each)) for kind, each in given if each is not None]


class _Exact(Wire):
    device_class_name: str
    name: str = ""
    selectors: tuple[_Selector, ...] = ()
    allocation_mode: Literal["ExactCount", "All"] = "ExactCount"
    count: Int64 = 1
    admin_access: bool = False
    capacity: _Unread | None = None


class _Request(Wire):
    name: str
    exactly: _Exact | None = None
    first_available: tuple[_Exact, ...] = ()

    @property
    def alternatives(self) -> tuple[_Exact, ...]:
        return (self.exactly,) if self.exactly else self.first_available


class _Constraint(Wire):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""


class _Requests(Wire):
    requests: tuple[_Request, ...] = ()
    constraints: tuple[_Constraint, ...] = ()


class DeviceClaimSpec(Wire):
    devices: _Requests = field(default_factory=_Requests)


class _Result(Wire):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None


class _Results(Wire):
    results: tuple[_Result, ...] = ()


class _Allocation(Wire):
    devices: _Results = field(default_factory=_Results)
    node_selector: NodeSelectorTerms | None = None


class _Consumer(Wire):
    uid: str = ""


class _ClaimStatus(Wire):
    allocation: _Allocation | None = None
    reserved_for: tuple[_Consumer, ...] = ()


class WireDeviceClaim(WireObject):
    spec: DeviceClaimSpec = field(default_factory=DeviceClaimSpec)
    status: _ClaimStatus = field(default_factory=_ClaimStatus)


def device_claim_of(claim: WireDeviceClaim) -> DeviceClaim:
    metadata, asked, status = claim.metadata, claim.spec.devices, claim.status
    return DeviceClaim(
        key=metadata.key,
        uid=metadata.uid,
        requests=tuple(tuple(_request(each, one) for one in each.alternatives) for each in asked.requests),
        constraints=tuple(MatchAttribute(each.match_attribute, each.requests) for each in asked.constraints),
        allocation=_allocation(status.allocation) if status.allocation else None,
        reserved_for=tuple(consumer.uid for consumer in status.reserved_for),
        owner=metadata.controller_uid,
        terminating=metadata.deletion_timestamp is not None,
        unsupported=_unsupported(asked),
    )


def _request(request: _Request, wanted: _Exact) -> DeviceRequest:
    return DeviceRequest(
        name=request.name if request.exactly else f"{request.name}/{wanted.name}",
        device_class=wanted.device_class_name,
        selectors=_expressions(wanted.selectors),
        count=None if wanted.allocation_mode == "All" else max(wanted.count, 1),
        admin_access=wanted.admin_access,
    )


def _allocation(allocation: _Allocation) -> Allocation:
    devices = tuple(
        AllocatedDevice(each.request, each.driver, each.pool, each.device, bool(each.admin_access))
        for each in allocation.devices.results
    )
    return Allocation(devices, node_selector(allocation.node_selector))


def _unsupported(asked: _Requests) -> str:
    if not all(constraint.match_attribute for constraint in asked.constraints):
        return "a constraint other than matchAttribute"
    for request in asked.requests:
        if not request.alternatives:
            return "a request with neither exactly nor firstAvailable"
        if any(wanted.capacity for wanted in request.alternatives):
            return "a request for part of a device's capacity"
    return ""


def _expressions(selectors: tuple[_Selector, ...]) -> tuple[str, ...]:
    return tuple(selector.cel.expression for selector in selectors)
