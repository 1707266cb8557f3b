"""The pods that Deployments, ReplicaSets, ReplicationControllers, StatefulSets, Jobs and DaemonSets would create."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import replace

from moorage.intake.constraints import Affinity, Terms, WireToleration, node_constraints
from moorage.intake.disks import ClaimSource, WirePodVolume
from moorage.intake.errors import FieldError
from moorage.intake.manifests.admission import Admission
from moorage.intake.manifests.store import Store, Stored, uid_of
from moorage.intake.pods import Condition, WirePod, WirePodSpec
from moorage.intake.selectors import Expression, NodeSelectorTerm, NodeSelectorTerms
from moorage.intake.storage import WireVolumeClaim
from moorage.intake.wire import Metadata, OwnerReference, Wire, WireObject
from moorage.model.nodes import Node, TaintEffect
from moorage.model.selectors import NODE_NAME_FIELD, Operator, matches

MAX_MADE_PODS = 500_000
MAX_MADE_CLAIMS = 1_000_000

WORKLOAD_GROUPS = {
    "Deployment": "apps",
    "ReplicaSet": "apps",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "Job": "batch",
    "ReplicationController": "",
}

_TEMPLATE_HASH = "pod-template-hash"
_DAEMON_TOLERATIONS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")

_Count = Annotated[int, Meta(ge=0)]


class _Template(WireObject):
    spec: WirePodSpec = field(default_factory=WirePodSpec)


class _Ordinals(Wire):
    start: _Count = 0


class _WorkloadSpec(Wire):
    template: _Template
    replicas: _Count = 1
    parallelism: _Count = 1
    completions: _Count | None = None
    completion_mode: str = ""
    suspend: bool = False
    ordinals: _Ordinals = field(default_factory=_Ordinals)
    volume_claim_templates: tuple[WireVolumeClaim, ...] = ()


class _WorkloadStatus(Wire):
    conditions: tuple[Condition, ...] = ()


class WireWorkload(WireObject, kw_only=True):
    spec: _WorkloadSpec
    status: _WorkloadStatus = field(default_factory=_WorkloadStatus)


class Controllers:
    def __init__(self, store: Store, admission: Admission, nodes: list[Node]) -> None:
        self._store = store
        self._admission = admission
        self._nodes = nodes
        self._made: Counter[str] = Counter()
        self._served = {owner for pod in store.all("Pod") for owner in self._owners(pod.wire.metadata)}

    def create_pods(self, kind: str, stored: Stored[WireWorkload]) -> list[Stored[WirePod]]:
        """None for a workload whose pods are in the input, or that another workload in the input controls."""
        workload = stored.wire
        metadata, template = workload.metadata, workload.spec.template
        if (kind, metadata.key) in self._served or any(self._store.get(*each) for each in self._owners(metadata)):
            return []
        count = len(self._nodes) if kind == "DaemonSet" else _wanted(kind, workload)
        for what, each, most in (("pods", 1, MAX_MADE_PODS), ("claims", _claims_per_pod(workload), MAX_MADE_CLAIMS)):
            self._made[what] += count * each
            if self._made[what] > most:
                raise stored.document.error(f"the workloads so far have more than {most:,} {what}", ("spec",))
        if not count:
            return []
        _inherit(kind, metadata, template.metadata)
        try:
            self._admission.admit_template(metadata.namespace, template.metadata.labels, template.spec)
        except FieldError as error:
            raise stored.document.error(error.cause, ("spec", "template", "spec", *error.path)) from None
        pods = [Stored(pod, stored.document) for pod in self._pods(kind, stored, count)]
        for pod in pods:
            self._store.add("Pod", pod)
        return pods

    def _pods(self, kind: str, stored: Stored[WireWorkload], count: int) -> Iterator[WirePod]:
        workload = stored.wire
        if kind == "StatefulSet":
            yield from self._stateful_pods(stored, count)
            return
        template = workload.spec.template
        specs = _daemon_specs(template.spec, self._nodes) if kind == "DaemonSet" else [template.spec] * count
        for index, spec in enumerate(specs):
            name = self._store.free_name("Pod", workload.metadata.namespace, f"{workload.metadata.name}-")
            metadata = replace(template.metadata, name=name)
            if workload.spec.completion_mode == "Indexed":
                metadata.labels = metadata.labels | {"batch.kubernetes.io/job-completion-index": str(index)}
            yield WirePod(metadata, spec)

    def _stateful_pods(self, stored: Stored[WireWorkload], count: int) -> Iterator[WirePod]:
        metadata, spec = stored.wire.metadata, stored.wire.spec
        template, claims = spec.template, spec.volume_claim_templates
        claim_names = {claim.metadata.name for claim in claims}
        own_volumes = tuple(volume for volume in template.spec.volumes if volume.name not in claim_names)
        for ordinal in range(spec.ordinals.start, spec.ordinals.start + count):
            name = f"{metadata.name}-{ordinal}"
            if self._store.get("Pod", f"{metadata.namespace}/{name}"):
                raise stored.document.error(f"its pod {name} has the name of another pod in the input")
            volumes = []
            for claim in claims:
                identity = replace(claim.metadata, name=f"{claim.metadata.name}-{name}", namespace=metadata.namespace)
                volumes.append(WirePodVolume(persistent_volume_claim=ClaimSource(identity.name)))
                if not self._store.get("PersistentVolumeClaim", identity.key):
                    made = WireVolumeClaim(identity, replace(claim.spec))
                    self._store.add("PersistentVolumeClaim", Stored(made, stored.document))
            ordinals = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
            pod = replace(template.metadata, name=name, labels=template.metadata.labels | ordinals)
            yield WirePod(pod, replace(template.spec, volumes=(*volumes, *own_volumes)))

    def _owners(self, metadata: Metadata) -> list[tuple[str, str]]:
        """The kinds and keys of an object's controller and, for a ReplicaSet, of its Deployment."""
        controller = metadata.controller
        if controller is None:
            return []
        key = f"{metadata.namespace}/{controller.name}"
        if controller.kind != "ReplicaSet":
            return [(controller.kind, key)]
        replica_set = self._store.get("ReplicaSet", key)
        if replica_set and (deployment := replica_set.wire.metadata.controller):
            return [(controller.kind, key), (deployment.kind, f"{metadata.namespace}/{deployment.name}")]
        return [(controller.kind, key), ("Deployment", key.removesuffix(f"-{metadata.labels.get(_TEMPLATE_HASH)}"))]


def _wanted(kind: str, workload: WireWorkload) -> int:
    spec = workload.spec
    if workload.metadata.deletion_timestamp:
        return 0
    if kind != "Job":
        return spec.replicas
    ended = any(each.type in ("Complete", "Failed") and each.status == "True" for each in workload.status.conditions)
    if ended or spec.suspend:
        return 0
    return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)


def _claims_per_pod(workload: WireWorkload) -> int:
    pod = workload.spec.template.spec
    mounted = sum(bool(volume.ephemeral or volume.persistent_volume_claim) for volume in pod.volumes)
    return len(workload.spec.volume_claim_templates) + len(pod.resource_claims) + mounted


def _inherit(kind: str, workload: Metadata, template: Metadata) -> None:
    """Gives the template the namespace, owner and labels that the controller gives its pods."""
    owner = OwnerReference(kind, workload.name, workload.uid, controller=True)
    revision = uid_of(kind, workload)[:10]
    if kind == "Deployment":
        owner = OwnerReference("ReplicaSet", f"{workload.name}-{revision}", f"{workload.uid}-{revision}", True)
        added = {_TEMPLATE_HASH: revision}
    elif kind == "Job":
        names = {"job-name": workload.name, "controller-uid": workload.uid}
        added = names | {f"batch.kubernetes.io/{key}": value for key, value in names.items()}
    else:
        added = {"controller-revision-hash": revision} if kind in ("StatefulSet", "DaemonSet") else {}
    template.namespace, template.owner_references = workload.namespace, (owner,)
    template.uid = template.resource_version = ""
    template.labels = added | template.labels


def _daemon_specs(spec: WirePodSpec, nodes: list[Node]) -> Iterator[WirePodSpec]:
    """One for each node that the DaemonSet selects and tolerates, pinned to that node."""
    names = _DAEMON_TOLERATIONS + (("network-unavailable",) if spec.host_network else ())
    tolerated = tuple(WireToleration(f"node.kubernetes.io/{name}", "Exists", effect="NoSchedule") for name in names)
    spec = replace(spec, tolerations=spec.tolerations + tolerated)
    wanted = node_constraints(spec.node_selector, spec.affinity, spec.tolerations)
    affinity = spec.affinity or Affinity()
    for node in nodes:
        labels = node.labels | {NODE_NAME_FIELD: node.name}
        selected = wanted.required is None or any(matches(term, labels) for term in wanted.required)
        repelled = any(
            taint.effect is not TaintEffect.PREFER_NO_SCHEDULE
            and not any(toleration.tolerates(taint) for toleration in wanted.tolerations)
            for taint in node.taints
        )
        if selected and matches(wanted.selector, labels) and not repelled:
            pin = NodeSelectorTerm(match_fields=(Expression("metadata.name", Operator.IN, (node.name,)),))
            pinned = Terms(NodeSelectorTerms((pin,)), affinity.node_affinity.preferred)
            yield replace(spec, affinity=replace(affinity, node_affinity=pinned))
