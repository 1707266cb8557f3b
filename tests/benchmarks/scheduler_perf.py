"""The shapes of the workloads in Kubernetes' own scheduler_perf suite, under its names.

Counts are shares of `--nodes` and `--pods`, and equal upstream's at the defaults. Existing pods are created bound.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

from moorage_sandbox.stand_ins.provisioner import PROVISIONER
from tests.benchmarks import workloads as ours
from tests.benchmarks.bare_loop import Write
from tests.benchmarks.workloads import DEFAULT, DRA, Workload
from tests.support import manifests as m

EXISTING = "existing"
NAMESPACES = 100
DEVICES_PER_NODE = 10
VOLUMES_PER_NODE = 39
ROOMY = 90_000
SCHEDULERS = ("moorage", "kube-scheduler")


def node(index, size, zones=1, **fields):
    return m.node(f"node-{index}", 4, "32Gi", zone=f"zone-{index % zones}", **fields)


def pod(name, cpu="100m", memory="500Mi", **fields):
    return m.pod(name, cpu, memory, **fields)


def timed(**fields):
    return lambda index, size: pod(f"pod-{index}", **fields)


def running(name, node_index, **fields):
    return pod(name, nodeName=f"node-{node_index}", terminationGracePeriodSeconds=0, **fields)


def existing(per_timed_pod, *kinds):
    """So many pods of each kind for each timed one, dealt out over the nodes."""

    def setting(size):
        yield m.namespace(EXISTING)
        count = round(per_timed_pod * size.pods)
        for number, fields in enumerate(kinds or [{}]):
            for index in range(number * count, (number + 1) * count):
                yield running(f"old-{index}", index % size.nodes, namespace=EXISTING, **fields)

    return setting


def selecting_itself(color, rule, key, preferred=False, **scope):
    term = m.pod_term({"color": color}, key) | (scope or {"namespaces": [EXISTING, "default"]})
    if preferred:
        terms = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}
    else:
        terms = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"labels": {"color": color}, "affinity": {rule: terms}}


def node_affinity(**term):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}}


def spreading(key, max_skew, when="DoNotSchedule", **options):
    labels = {"color": "blue"}
    return {"labels": labels, "topologySpreadConstraints": [m.spread(labels, key, max_skew, when) | options]}


_SELECTED = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}
BY_SELECTOR = {"namespaceSelector": {"matchExpressions": [_SELECTED]}}
APART = selecting_itself("green", "podAntiAffinity", m.HOSTNAME)
TOGETHER = selecting_itself("blue", "podAffinity", m.ZONE)
RATHER_APART = selecting_itself("yellow", "podAntiAffinity", m.HOSTNAME, preferred=True)
RATHER_TOGETHER = selecting_itself("red", "podAffinity", m.HOSTNAME, preferred=True)
APART_BY_SELECTOR = selecting_itself("green", "podAntiAffinity", m.HOSTNAME, **BY_SELECTOR)
TOGETHER_BY_SELECTOR = selecting_itself("blue", "podAffinity", m.ZONE, **BY_SELECTOR)
IN_ZONES = node_affinity(matchExpressions=[{"key": m.ZONE, "operator": "In", "values": ["zone-0", "zone-1"]}])
PINNED = node_affinity(matchFields=[{"key": "metadata.name", "operator": "In", "values": ["node-0"]}])
SECRET = {"volumes": [{"name": "secret", "secret": {"secretName": "secret"}}]}
PREEMPTOR = {"cpu": 3, "priorityClassName": "urgent"}
NO_REQUESTS = {"cpu": None, "memory": None}


def across_namespaces(per_timed_pod, fields, size):
    yield from (m.namespace(f"team-{index}") for index in range(NAMESPACES))
    for index in range(round(per_timed_pod * size.pods)):
        yield running(f"old-{index}", index % size.nodes, namespace=f"team-{index % NAMESPACES}", **fields)


def last_fifth_tainted(index, size):
    return node(index, size, taints=[{"key": "foo", "effect": "NoSchedule"}] if index >= size.pods else [])


def first_is_roomy(index, size):
    return node(index, size, pods=110 if index else ROOMY)


def victims(size):
    for index in range(size.nodes):
        yield from (running(f"victim-{index}-{n}", index, cpu="900m") for n in range(ours.VICTIMS_PER_NODE))


def five_arrive(fields, second, size):
    return [Write("POST", f"{DEFAULT}/pods", pod(f"late-{second}-{n}", **fields)) for n in range(5)]


def churn(second, size):
    name = f"churn-{second // 2}"
    manifests = {
        "/api/v1/nodes": m.node(name, 0, 0, pods=0),
        f"{DEFAULT}/pods": pod(name, 9, priorityClassName="urgent"),
        f"{DEFAULT}/services": m.manifest("v1", "Service", name, spec={"selector": {"app": name}, "clusterIP": "None"}),
    }
    if second % 2:
        return [Write("DELETE", f"{path}/{name}") for path in manifests]
    return [Write("POST", path, manifest) for path, manifest in manifests.items()]


def gated_and_doomed(size):
    yield from (pod(f"gated-{n}", schedulingGates=[{"name": "wait"}], **NO_REQUESTS) for n in range(size.pods // 2))
    yield from (running(f"old-{n}", 0, **NO_REQUESTS) for n in range(size.pods))


def fifty_go(second, size):
    return [Write("DELETE", f"{DEFAULT}/pods/old-{n}") for n in range(50 * second, min(50 * second + 50, size.pods))]


def limited_volumes(size):
    for index in range(size.nodes):
        driver = {"name": PROVISIONER, "nodeID": f"node-{index}", "allocatable": {"count": VOLUMES_PER_NODE}}
        yield m.manifest("storage.k8s.io/v1", "CSINode", f"node-{index}", spec={"drivers": [driver]})
    for manifest in ours.bound_volumes(replace(size, pods=2 * size.pods)):
        manifest.get("spec", {}).pop("nodeAffinity", None)
        yield manifest
    for index in range(size.pods):
        yield running(f"old-{index}", index % size.nodes, volumes=ours.volume(size.pods + index))


def half_used_devices(size):
    yield from ours.gpu_nodes(size, DEVICES_PER_NODE)
    yield m.manifest(DRA, "ResourceClaimTemplate", "gpu", "default", spec={"spec": ours.ONE_GPU})
    for index in range(size.pods):
        status = {"allocation": ours.gpu_allocation(index, size)}
        yield m.manifest(DRA, "ResourceClaim", f"gpu-{index}", "default", spec=ours.ONE_GPU, status=status)
    for index in range(size.pods):
        claims = [{"name": "gpu", "resourceClaimName": f"gpu-{index}"}]
        yield running(f"old-{index}", index % size.nodes, resourceClaims=claims)


def alone_on_new_nodes(per_timed_pod, nodes):
    return ours.each_on_its_own_node(nodes) and min(nodes.values()) >= round(per_timed_pod * len(nodes))


def skew_of_five(nodes):
    counts = Counter(node % 3 for node in nodes.values())
    return max(counts.values()) - min(counts[zone] for zone in range(3)) <= 5


def workload(description, pod, setting=lambda size: (), **fields):
    return Workload(description, pod, setting, **{"node": node, "most_per_node": 40, "contenders": SCHEDULERS} | fields)


def among_its_kind(description, fields, per_timed_pod=1, pod_share=0.5, **more):
    return workload(description, timed(**fields), existing(per_timed_pod, fields), pod_share=pod_share, **more)


THREE_ZONES = {"node": partial(node, zones=3), "pod_share": 0.5}
ONE_ROOMY_NODE = {"node": first_is_roomy, "most_per_node": ROOMY}

SCHEDULER_PERF = {
    "SchedulingBasic": among_its_kind("Requests only", {}, 0.1, 1),
    "SchedulingNodeAffinity": among_its_kind("Required node affinity", IN_ZONES, 0.5, 1),
    "SchedulingPodAntiAffinity": among_its_kind(
        "Required, by hostname", APART, 0.5, 0.2, check=partial(alone_on_new_nodes, 0.5)
    ),
    "SchedulingPodAffinity": among_its_kind("Required, by zone", TOGETHER),
    "SchedulingPreferredPodAffinity": among_its_kind("By hostname", RATHER_TOGETHER),
    "SchedulingPreferredPodAntiAffinity": among_its_kind("By hostname", RATHER_APART),
    "SchedulingRequiredPodAntiAffinityWithNSSelector": workload(
        "By hostname, over 100 namespaces",
        timed(**APART_BY_SELECTOR),
        partial(across_namespaces, 2, APART_BY_SELECTOR),
        node_share=1.2,
        pod_share=0.2,
        check=partial(alone_on_new_nodes, 2),
    ),
    "SchedulingRequiredPodAffinityWithNSSelector": workload(
        "By zone, over 100 namespaces",
        timed(**TOGETHER_BY_SELECTOR),
        partial(across_namespaces, 2.5, TOGETHER_BY_SELECTOR),
        pod_share=0.2,
    ),
    "MixedSchedulingBasePod": workload(
        "Plain pods among all four kinds of affinity",
        timed(),
        existing(0.4, {}, TOGETHER, APART, RATHER_TOGETHER, RATHER_APART),
        pod_share=0.5,
    ),
    "TopologySpreading": workload(
        "Hard, over three zones", timed(**spreading(m.ZONE, 5)), existing(1), check=skew_of_five, **THREE_ZONES
    ),
    "PreferredTopologySpreading": workload(
        "Soft, over three zones", timed(**spreading(m.ZONE, 5, "ScheduleAnyway")), existing(1), **THREE_ZONES
    ),
    "SchedulingWithNodeInclusionPolicy": workload(
        "Spread by hostname, with a fifth of the nodes tainted",
        timed(**spreading(m.HOSTNAME, 1, nodeAffinityPolicy="Honor", nodeTaintsPolicy="Honor")),
        node=last_fifth_tainted,
        pod_share=0.4,
        check=ours.each_on_its_own_node,
    ),
    "SchedulingDaemonset": workload(
        "All pinned to one node",
        timed(**PINNED, **NO_REQUESTS),
        node_share=3,
        pod_share=3,
        check=lambda nodes: set(nodes.values()) == {0},
        **ONE_ROOMY_NODE,
    ),
    "PreemptionBasic": replace(
        ours.WORKLOADS["preemption"], pod=timed(**PREEMPTOR), setting=victims, node=node, most_per_node=1
    ),
    "PreemptionAsync": workload(
        "Five preemptors arrive each second",
        timed(),
        victims,
        pod_share=0.5,
        each_second=partial(five_arrive, PREEMPTOR),
    ),
    "Unschedulable": workload(
        "Five pods that fit nowhere arrive each second",
        timed(),
        existing(0.01),
        each_second=partial(five_arrive, PREEMPTOR | {"cpu": 9}),
    ),
    "SchedulingWithMixedChurn": workload("A node, a pod and a Service come and go", timed(), each_second=churn),
    "SchedulingWhileGated": workload(
        "One node, beside gated pods and deletions",
        timed(**NO_REQUESTS),
        gated_and_doomed,
        node_share=0,
        pod_share=2,
        each_second=fifty_go,
        **ONE_ROOMY_NODE,
    ),
    "SchedulingSecrets": among_its_kind("A secret volume", SECRET, 0.1, 1),
    "SchedulingCSIPVs": workload(
        "A bound volume each, with a limit per node",
        lambda index, size: pod(f"pod-{index}", volumes=ours.volume(index)),
        limited_volumes,
        pod_share=0.5,
    ),
    "SchedulingWithResourceClaimTemplate": workload(
        "A device each, with half of them taken",
        timed(resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}]),
        half_used_devices,
        node_share=0.1,
        pod_share=0.25,
        most_per_node=DEVICES_PER_NODE // 2,
        controller="resourceclaim-controller",
        starts_with=f"/apis/{DRA}/resourceclaims",
    ),
}
