"""What the benchmarks schedule, and the writes that placing each pod takes."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import yaml

from moorage_sandbox.stand_ins.provisioner import PROVISIONER
from tests.benchmarks.bare_loop import Write
from tests.support import manifests as m

ZONES = 10
GROUP = 100
NODE_CPUS = 32
VICTIMS_PER_NODE = 4
VICTIMS_PER_PREEMPTOR = 3
GPUS_PER_NODE = 4
PARKING_S = 15
GPU_DRIVER = "gpu.example.com"
ONE_GPU = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
DEFAULT = "/api/v1/namespaces/default"
DRA = "resource.k8s.io/v1"
YUNIKORN = "yunikorn.apache.org/"
EVERYONE = ("moorage", "kube-scheduler", "bare-loop")


@dataclass(frozen=True)
class Size:
    nodes: int
    pods: int


@dataclass(frozen=True)
class Workload:
    description: str
    pod: Callable[[int, Size], dict]
    """The timed pod of an index."""
    setting: Callable[[Size], Iterator[dict]] = lambda size: iter(())
    """What else is in the cluster, besides the nodes."""
    node: Callable[[int, Size], dict] = lambda index, size: m.node(
        f"node-{index}", NODE_CPUS, "128Gi", zone=f"zone-{index % ZONES}"
    )
    most_per_node: int = NODE_CPUS
    each_second: Callable[[int, Size], list[Write]] = lambda second, size: []
    """What else happens in the cluster while the pods are being placed."""
    node_share: float = 1
    pod_share: float = 1
    contenders: tuple[str, ...] = EVERYONE
    check: Callable[[dict[int, int]], bool] = lambda nodes: True
    """Whether placements, from pod index to node index, keep the workload's rule."""
    preparation: Callable[[int, dict, Size], list[list[Write]]] = lambda index, pod, size: []
    """The writes before a pod's Binding, by phase."""
    starts_with: str = ""
    """The collection whose first change starts the clock, where work begins before the first bind."""
    controller: str = ""
    """The one controller of kube-controller-manager that it needs."""
    provisions: bool = False
    times_idle_latency: bool = False
    times_urgent_pod: bool = False
    times_events: bool = True


def objects(workload, size):
    yield m.namespace("moorage")
    yield m.priority_class("urgent", 1000)
    for index in range(size.nodes):
        yield workload.node(index, size)
    yield from workload.setting(size)
    for index in range(size.pods):
        yield workload.pod(index, size)


def app(index):
    return {"app": f"app-{index // GROUP}"}


def pod(index, labels=None, cpu=1, **spec):
    return m.pod(f"pod-{index}", cpu, "1Gi", labels=app(index) | (labels or {}), **spec)


def one_to_a_node(nodes):
    return len({(index // GROUP, node) for index, node in nodes.items()}) == len(nodes)


def each_on_its_own_node(nodes):
    return len(set(nodes.values())) == len(nodes)


def even_over_zones(nodes):
    return max(Counter((index // GROUP, node % ZONES) for index, node in nodes.items()).values()) <= GROUP // ZONES


def each_group_in_one_zone(nodes):
    return len({(index // GROUP, node % ZONES) for index, node in nodes.items()}) == len({i // GROUP for i in nodes})


def preferring_company(index, size):
    term = {"weight": 100, "podAffinityTerm": m.pod_term(app(index), m.ZONE)}
    return pod(index, affinity={"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}})


def volume(index):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": f"data-{index}"}}]


def with_volume(index, size):
    return pod(index, volumes=volume(index))


def volume_claim(index, annotations=None, status=None, **spec):
    wanted = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "disk",
    }
    name = f"data-{index}"
    return m.manifest(
        "v1", "PersistentVolumeClaim", name, "default", None, annotations, spec=wanted | spec, status=status
    )


def storage_class():
    fields = {"provisioner": PROVISIONER, "volumeBindingMode": "WaitForFirstConsumer"}
    return m.manifest("storage.k8s.io/v1", "StorageClass", "disk", **fields)


def bound_volumes(size):
    yield storage_class()
    for index in range(size.pods):
        zone = {"key": m.ZONE, "operator": "In", "values": [f"zone-{index % ZONES}"]}
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": "disk",
            "claimRef": {"namespace": "default", "name": f"data-{index}"},
            "csi": {"driver": PROVISIONER, "volumeHandle": f"disk-{index}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
        }
        yield m.manifest("v1", "PersistentVolume", f"disk-{index}", spec=spec, status={"phase": "Bound"})
    for index in range(size.pods):
        yield volume_claim(
            index, {"pv.kubernetes.io/bind-completed": "yes"}, {"phase": "Bound"}, volumeName=f"disk-{index}"
        )


def unbound_claims(size):
    yield storage_class()
    yield from map(volume_claim, range(size.pods))


def provisioning(index, pod, size):
    path = f"{DEFAULT}/persistentvolumeclaims/data-{index}"
    selected = {"metadata": {"annotations": {"volume.kubernetes.io/selected-node": f"node-{index % size.nodes}"}}}
    return [[Write("PATCH", path, selected)], [Write("GET", path, until="bind-completed")]]


def with_gpu(index, size):
    return pod(index, resourceClaims=[{"name": "gpu", "resourceClaimName": f"gpu-{index}"}])


def gpu_nodes(size, per_node):
    selector = {"cel": {"expression": f'device.driver == "{GPU_DRIVER}"'}}
    yield m.manifest(DRA, "DeviceClass", "gpu", spec={"selectors": [selector]})
    for index in range(size.nodes):
        node = f"node-{index}"
        devices = [{"name": f"gpu-{n}", "attributes": {"model": {"string": "a100"}}} for n in range(per_node)]
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": GPU_DRIVER, "nodeName": node, "pool": pool, "devices": devices}
        yield m.manifest(DRA, "ResourceSlice", node, spec=spec)


def gpus(size):
    yield from gpu_nodes(size, GPUS_PER_NODE)
    for index in range(size.pods):
        yield m.manifest(DRA, "ResourceClaim", f"gpu-{index}", "default", spec=ONE_GPU)


def gpu_allocation(index, size):
    node = f"node-{index % size.nodes}"
    result = {"request": "gpu", "driver": GPU_DRIVER, "pool": node, "device": f"gpu-{index // size.nodes}"}
    on_node = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]}
    return {"devices": {"results": [result]}, "nodeSelector": on_node}


def allocating(index, pod, size):
    path = f"/apis/{DRA}/namespaces/default/resourceclaims/gpu-{index}"
    status = {
        "allocation": gpu_allocation(index, size),
        "reservedFor": [{"resource": "pods", "name": pod["name"], "uid": pod["uid"]}],
    }
    protected = {"metadata": {"finalizers": ["resource.kubernetes.io/delete-protection"]}}
    return [[Write("PATCH", path, protected), Write("PATCH", f"{path}/status", {"status": status})]]


def queue_config(queues):
    root = {"name": "root", "submitacl": "*", "queues": queues}
    return m.config_map(
        "yunikorn-configs", {"queues.yaml": yaml.safe_dump({"partitions": [{"name": "default", "queues": [root]}]})}
    )


def thousand_queues(size):
    def leaf(team):
        return {"name": f"team-{team}", "resources": {"guaranteed": {"vcore": 5 + team % 7}, "max": {"vcore": 1000}}}

    yield queue_config([{"name": f"org-{org}", "queues": [leaf(team) for team in range(100)]} for org in range(10)])


def in_queue(queue, application):
    return {f"{YUNIKORN}app-id": application, f"{YUNIKORN}queue": queue}


def two_queues(**default):
    return queue_config([{"name": "default", **default}, {"name": "full", "resources": {"max": {"vcore": 1}}}])


def open_the_queue(second, size):
    path = "/api/v1/namespaces/moorage/configmaps/yunikorn-configs"
    return [Write("PATCH", path, {"data": two_queues()["data"]})] if second == PARKING_S else []


def parked_pods(size):
    yield two_queues(resources={"max": {"vcore": "1m"}})
    for index in range(5 * size.pods):
        over_quota = index // GROUP % 2
        labels = in_queue("root.full" if over_quota else "root.default", f"parked-{index // GROUP}")
        yield m.pod(f"parked-{index}", 2 if over_quota else 2 * NODE_CPUS, "1Gi", labels=labels)


def gang_member(index, members):
    group = {"name": "workers", "minMember": members, "minResource": {"cpu": "1", "memory": "1Gi"}}
    annotations = {f"{YUNIKORN}task-group-name": "workers", f"{YUNIKORN}task-groups": json.dumps([group])}
    return pod(index, {f"{YUNIKORN}app-id": f"gang-{index // members}"}, annotations=annotations)


def victims(size):
    for node in range(size.nodes):
        for n in range(VICTIMS_PER_NODE):
            cpus = NODE_CPUS // VICTIMS_PER_NODE
            victim = m.pod(f"victim-{node}-{n}", cpus, "1Gi", nodeName=f"node-{node}", terminationGracePeriodSeconds=0)
            yield victim | {"status": {"phase": "Running"}}


def evicting(index, pod, size):
    node = index % size.nodes
    names = [f"victim-{node}-{n}" for n in range(VICTIMS_PER_PREEMPTOR)]
    evictions = [
        Write("POST", f"{DEFAULT}/pods/{name}/eviction", m.manifest("policy/v1", "Eviction", name), query)
        for query in ({"dryRun": "All"}, None)
        for name in names
    ]
    nomination = {"status": {"nominatedNodeName": f"node-{node}"}}
    return [[*evictions, Write("PATCH", f"{DEFAULT}/pods/{pod['name']}/status", nomination)]]


WORKLOADS = {
    "plain": Workload("Requests only", lambda index, size: pod(index), times_idle_latency=True),
    "anti-affinity": Workload(
        "Required anti-affinity by hostname",
        lambda index, size: pod(index, affinity=m.anti_affinity(app(index))),
        check=one_to_a_node,
    ),
    "hard-spread": Workload(
        "DoNotSchedule spread over zones",
        lambda index, size: pod(index, topologySpreadConstraints=[m.spread(app(index))]),
        check=even_over_zones,
    ),
    "soft-spread": Workload(
        "ScheduleAnyway spread over zones",
        lambda index, size: pod(index, topologySpreadConstraints=[m.spread(app(index), when="ScheduleAnyway")]),
    ),
    "affinity": Workload(
        "Required pod affinity by zone",
        lambda index, size: pod(index, affinity=m.pod_affinity(app(index), m.ZONE)),
        check=each_group_in_one_zone,
    ),
    "preferred-affinity": Workload("Preferred pod affinity by zone", preferring_company),
    "volumes": Workload(
        "A bound zonal volume for each pod",
        with_volume,
        bound_volumes,
        pod_share=0.5,
        check=lambda nodes: all(index % ZONES == node % ZONES for index, node in nodes.items()),
    ),
    "provisioning": Workload(
        "A WaitForFirstConsumer volume provisioned for each pod",
        with_volume,
        unbound_claims,
        pod_share=0.2,
        preparation=provisioning,
        starts_with="/api/v1/persistentvolumeclaims",
        controller="persistentvolume-binder",
        provisions=True,
    ),
    "claims": Workload(
        "A ResourceClaim of one GPU for each pod",
        with_gpu,
        gpus,
        pod_share=0.2,
        most_per_node=GPUS_PER_NODE,
        preparation=allocating,
        starts_with=f"/apis/{DRA}/resourceclaims",
    ),
    "queues": Workload(
        "1,000 queues, each pod an application",
        lambda index, size: pod(index, in_queue(f"root.org-{index % 10}.team-{index // 10 % 100}", f"job-{index}")),
        thousand_queues,
        contenders=("moorage",),
    ),
    "parked": Workload(
        "Released by a quota, beside five times as many parked pods that are over quota or fit nowhere",
        lambda index, size: pod(index, in_queue("root.default", f"job-{index // GROUP}")),
        parked_pods,
        each_second=open_the_queue,
        contenders=("moorage",),
        times_events=False,
    ),
    "urgent": Workload(
        "One high-priority pod arrives behind a backlog",
        lambda index, size: pod(index),
        pod_share=2.1,
        contenders=("moorage", "kube-scheduler"),
        times_urgent_pod=True,
        times_events=False,
    ),
    "gangs": Workload("Gangs of 20", lambda index, size: gang_member(index, 20), contenders=("moorage",)),
    "one-gang": Workload(
        "All pods in one gang", lambda index, size: gang_member(index, size.pods), contenders=("moorage",)
    ),
    "preemption": Workload(
        "Each pod evicts three of the four on a full node",
        lambda index, size: pod(index, cpu=20, priorityClassName="urgent"),
        victims,
        node_share=0.2,
        pod_share=0.1,
        most_per_node=1,
        preparation=evicting,
        starts_with="/api/v1/pods?fieldSelector=spec.nodeName!=",
    ),
}
