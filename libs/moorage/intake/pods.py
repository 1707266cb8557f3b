"""Pods. This is the watcher's hot path: a spec is worked out once for all the replicas that share it."""

import msgspec
from msgspec import field

from moorage.intake import constraints
from moorage.intake.devices import ClaimReference, ClaimStatus, pod_claims
from moorage.intake.disks import WirePodVolume, pod_volumes
from moorage.intake.errors import FieldError
from moorage.intake.gangs import membership_of
from moorage.intake.limits import bounded, with_claims_bounded
from moorage.intake.memory import remembered
from moorage.intake.requests import ContainerStatus, Sized, effective_requests
from moorage.intake.submission import submission_of
from moorage.intake.symptoms import traits_and_symptoms
from moorage.intake.times import timestamp_ms
from moorage.intake.wire import Int32, Wire, WireObject
from moorage.model.constraints import HostPort, NodeConstraints, PodAffinity, Spread
from moorage.model.pods import Owner, Phase, Pod
from moorage.model.specs import PodSpec

ALLOW_PREEMPTION = "yunikorn.apache.org/allow-preemption"
DEFAULT_SCHEDULER = "default-scheduler"

_PHASES = {phase.value: phase for phase in Phase} | {"": Phase.PENDING}
_FLAGS: dict[str | None, bool] = {"true": True, "false": False}


class _Gate(Wire):
    name: str = ""


class WirePodSpec(Sized):
    node_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[_Gate, ...] = ()
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: str = ""
    runtime_class_name: str = ""
    host_network: bool = False
    node_selector: dict[str, str] = {}
    affinity: constraints.Affinity | None = None
    tolerations: tuple[constraints.WireToleration, ...] = ()
    topology_spread_constraints: tuple[constraints.SpreadConstraint, ...] = ()
    volumes: tuple[WirePodVolume, ...] = ()
    resource_claims: tuple[ClaimReference, ...] = ()


class Condition(Wire):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: str | None = None


class WirePodStatus(Wire):
    phase: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[ClaimStatus, ...] = ()
    ephemeral_container_statuses: tuple[ContainerStatus, ...] = ()
    reason: str = ""
    qos_class: str = ""


class WirePod(WireObject):
    spec: WirePodSpec = field(default_factory=WirePodSpec)
    status: WirePodStatus = field(default_factory=WirePodStatus)


_encode_key = msgspec.msgpack.Encoder().encode
_decode_key = msgspec.msgpack.Decoder(tuple[str, WirePodSpec, tuple[ContainerStatus, ...], bool]).decode
_decode_rules = msgspec.msgpack.Decoder(
    tuple[
        str,
        dict[str, str],
        constraints.Affinity | None,
        tuple[constraints.WireToleration, ...],
        tuple[constraints.SpreadConstraint, ...],
    ]
).decode


def pod_of(pod: WirePod) -> Pod:
    metadata, wire, status = pod.metadata, pod.spec, pod.status
    labels, annotations = metadata.labels, metadata.annotations
    ready = infeasible = False
    for condition in status.conditions:
        if condition.type == "Ready":
            ready = condition.status == "True"
        elif condition.type == "PodResizePending":
            infeasible = condition.reason == "Infeasible"
    spec = _spec(pod, infeasible)
    controller = metadata.controller
    traits, steady_ms, symptoms = traits_and_symptoms(pod) if wire.node_name else (0, 0, None)
    return Pod(
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        created_ms=timestamp_ms(metadata.creation_timestamp),
        scheduler=wire.scheduler_name or DEFAULT_SCHEDULER,
        spec=spec,
        labels=labels,
        submission=submission_of(labels, annotations),
        owner=Owner(controller.kind, controller.name, controller.uid) if controller else None,
        node=wire.node_name,
        phase=_PHASES.get(status.phase, Phase.UNKNOWN),
        terminating=metadata.deletion_timestamp is not None,
        gated=bool(wire.scheduling_gates),
        ready=ready,
        started_ms=timestamp_ms(status.start_time),
        priority_class=wire.priority_class_name,
        allow_preemption=_FLAGS.get(annotations.get(ALLOW_PREEMPTION)),
        gang=membership_of(metadata.namespace, labels, annotations, spec),
        nominated_node=status.nominated_node_name,
        traits=traits,
        steady_ms=steady_ms,
        symptoms=symptoms,
    )


def _spec(pod: WirePod, infeasible: bool) -> PodSpec:
    metadata, wire, status = pod.metadata, pod.spec, pod.status
    # What is left once a replica's own node, volumes and claims are taken out; its encoding is the cache key.
    shared = msgspec.structs.replace(wire, node_name="", volumes=(), resource_claims=())
    if wire.topology_spread_constraints:
        shared.topology_spread_constraints = constraints.with_spread_keys(
            wire.topology_spread_constraints, metadata.labels
        )
    statuses = status.container_statuses + status.init_container_statuses
    spec = _shared_spec(_encode_key((metadata.namespace, shared, statuses, infeasible)))
    volumes = pod_volumes(wire.volumes, metadata) if wire.volumes else ()
    claims = pod_claims(wire.resource_claims, status.resource_claim_statuses, metadata) if wire.resource_claims else ()
    if volumes or claims:
        return with_claims_bounded(msgspec.structs.replace(spec, volumes=volumes, claims=claims))
    return spec


@remembered
def _shared_spec(key: bytes) -> PodSpec:
    namespace, wire, statuses, infeasible = _decode_key(key)
    try:
        requests = effective_requests(wire, statuses, infeasible)
    except FieldError as error:
        raise error.within("spec") from None
    rules = (namespace, wire.node_selector, wire.affinity, wire.tolerations, wire.topology_spread_constraints)
    nodes, affinity, spread = _shared_rules(_encode_key(rules))
    may_preempt = wire.preemption_policy != "Never"
    return bounded(PodSpec(requests, wire.priority or 0, may_preempt, nodes, affinity, spread, _host_ports(wire)))


@remembered
def _shared_rules(key: bytes) -> tuple[NodeConstraints, PodAffinity | None, tuple[Spread, ...]]:
    """Pods of different sizes mostly have these in common still."""
    namespace, labels, affinity, tolerations, spread = _decode_rules(key)
    nodes = constraints.node_constraints(labels, affinity, tolerations)
    return nodes, constraints.pod_affinity(affinity, namespace), constraints.spread(spread)


def _host_ports(wire: WirePodSpec) -> tuple[HostPort, ...]:
    lasting = [*wire.containers, *(container for container in wire.init_containers if container.is_sidecar)]
    ports = (
        HostPort(port.host_port, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in lasting
        for port in container.ports
        if port.host_port > 0
    )
    return tuple(dict.fromkeys(ports))
