"""Sound documents that use most of what Moorage reads."""

import copy

from tests.abuse.objects import CASES
from tests.support import devices, storage
from tests.support import manifests as m
from tests.support.offline import busy_night
from tests.support.policies import HIGH, LOW, REQUIRED, resource, upstream

QUEUES = {
    "partitions": [
        {
            "name": "default",
            "nodesortpolicy": {"type": "binpacking", "resourceweights": {"vcore": 2, "memory": 1.5}},
            "preemption": {"enabled": True, "quotapreemptionenabled": True},
            "placementrules": [
                {"name": "provided", "create": True, "filter": {"type": "deny", "users": ["^eve.*"], "groups": ["x"]}},
                {"name": "tag", "value": "namespace", "create": True, "parent": {"name": "fixed", "value": "teams"}},
            ],
            "queues": [
                {
                    "name": "root",
                    "submitacl": "*",
                    "adminacl": "ann,bob admins",
                    "queues": [
                        {
                            "name": "acmeml",
                            "resources": {"guaranteed": {"vcore": 8}, "max": {"vcore": 16, "memory": "64Gi"}},
                            "maxapplications": 10,
                            "properties": {"priority.offset": "5", "preemption.delay": "10s"},
                            "limits": [{"limit": "each", "users": ["*"], "maxresources": {"vcore": 12}}],
                        },
                        {
                            "name": "acmeetl",
                            "resources": {"max": {"vcore": 14}},
                            "properties": {"application.sort.policy": "fair", "quota.preemption.delay": "1m"},
                        },
                        {"name": "teams", "parent": True, "childtemplate": {"resources": {"max": {"vcore": 9}}}},
                    ],
                }
            ],
        }
    ]
}
POLICIES = [
    upstream(
        evictor={"nodeFit": True, "minReplicas": 1, "minPodAge": "1m", "priorityThreshold": {"value": 1000}},
        top={"nodeSelector": "!a,b notin (c,d)", "maxNoOfPodsToEvictPerNode": 5},
        LowNodeUtilization=LOW,
        RemovePodsViolatingTopologySpreadConstraint={"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
        RemovePodsViolatingInterPodAntiAffinity={},
        RemovePodsViolatingNodeAffinity={"nodeAffinityType": [REQUIRED]},
        RemoveDuplicates={},
        PodLifeTime={"maxPodLifeTimeSeconds": 10**9},
    ),
    resource(spec={"podLabelSelector": {"matchLabels": {"a": "b"}}}, highNodeUtilization=HIGH),
]


def owned(manifests, owner="tenant"):
    """The descheduler leaves pods without a controller alone."""
    for each in manifests:
        if each["kind"] == "Pod":
            reference = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner, "controller": True}
            each["metadata"]["ownerReferences"] = [reference]
    return manifests


def furniture(nodes=3):
    """What the cases expect an administrator to have set up."""
    manifests = [devices.device_class(), storage.storage_class()]
    for index in range(nodes):
        gpus = [devices.device(f"g{each}", uuid=f"GPU-{index}-{each}") for each in range(8)]
        manifests += [m.node(f"n{index}", 8, zone=f"z{index % 2}"), devices.device_slice(f"n{index}", gpus)]
    return manifests


def night(dice):
    """A busy cluster in small, or one of the abusive cases in small."""
    if dice.random() < 0.5:
        tenant = owned(dice.choice(list(CASES.values()))(3))[:12]
        return copy.deepcopy([*POLICIES, *furniture(2), *tenant])
    pods = [each for each in busy_night()[1:] if each.get("metadata", {}).get("name", "")[:7] != "acme-e1"]
    quota = {"yunikorn.apache.org/namespace.quota": '{"cpu": "9"}', "yunikorn.apache.org/namespace.maxApps": "9"}
    web = m.pod("web", affinity=m.anti_affinity({"app": "web"}), topologySpreadConstraints=[m.spread({"app": "web"})])
    more = [m.namespace("default", annotations=quota), m.workload("StatefulSet", web, replicas=2), *storage.bound("b")]
    return copy.deepcopy([QUEUES, *POLICIES, *pods, *more])
