"""`moorage deschedule --dry-run --file`, on small clusters where the right answer is plain."""

import json
from collections import Counter
from itertools import count

import pytest
from click.testing import CliRunner

from moorage_cli.commands.deschedule import command
from tests.support import manifests as m
from tests.support.policies import HIGH, LOW, PREFERRED, REQUIRED, node_affinity, profile, resource, upstream

TAINT = [{"key": "k", "value": "v", "effect": "NoSchedule"}]
DUPLICATES = upstream(RemoveDuplicates={})
TAINTS = upstream(RemovePodsViolatingNodeTaints={})
SPREAD = {"RemovePodsViolatingTopologySpreadConstraint": {"constraints": ["DoNotSchedule", "ScheduleAnyway"]}}
BOTH_AFFINITIES = {"RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [REQUIRED, PREFERRED]}}
EVICT = {"descheduler.alpha.kubernetes.io/evict": "true"}
LONG_AGO = "2020-01-01T00:00:00Z"


def replicas(name, where, cpu="100m", *, kind="ReplicaSet", status=None, created=None, labels=None, **fields):
    """One pod on each node of `where`, whose names are single letters."""
    pods = []
    for number, node in zip(count(), where):
        pod = m.pod(f"{name}-{number}", cpu, labels={"app": name, **(labels or {})}, nodeName=node, **fields)
        if kind:
            pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "uid": name, "controller": True}]
        pod["metadata"]["creationTimestamp"] = created
        pods.append(pod | {"status": status or {}})
    return pods


def nodes(names, **fields):
    return [m.node(name, **fields) for name in names]


def full(where):
    return replicas(f"filler-{where}", where, 4, kind=None)


def run(*manifests, arguments=("-o", "json")):
    flat = [each for item in manifests for each in (item if isinstance(item, list) else [item])]
    text = "\n---\n".join(map(json.dumps, flat))
    return CliRunner().invoke(command, ["--dry-run", "--file", "-", *arguments], input=text, catch_exceptions=False)


def plan(*manifests):
    result = run(*manifests)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def moves(*manifests):
    return sorted(move["from"] + (move["to"] or "-") for move in plan(*manifests)["moves"])


def why_none(*manifests):
    planned = plan(*manifests)
    assert planned["moves"] == []
    return " | ".join(each["reason"] for each in planned["leftAlone"])


def test_without_a_policy_nothing_moves():
    assert moves(nodes("ab"), replicas("web", "aaa")) == []


def test_the_text_gives_moves_pods_left_alone_and_utilisation():
    stays = replicas("db", "aa", annotations={"karpenter.sh/do-not-disrupt": "true"})
    text = " ".join(run(nodes("ab"), replicas("web", "aa", 1), stays, DUPLICATES, arguments=()).output.split())
    assert "default/web-1 a b RemoveDuplicates node a runs 2 pods of ReplicaSet web" in text
    assert "default/db-1 a RemoveDuplicates it is marked do-not-disrupt" in text
    assert "a 55% -> 30%" in text


def test_an_invalid_policy_disables_only_itself():
    bad = resource("bad", {"podLabelSelecter": {}}, removeDuplicates={})
    planned = plan(nodes("ab"), replicas("web", "aa"), bad, resource("good", removeDuplicates={}))
    assert [move["policy"] for move in planned["moves"]] == ["descheduler/good"]
    assert "spec.podLabelSelecter: unknown key; did you mean podLabelSelector?" in planned["notes"][0]
    with pytest.raises(Exception, match="podLabelSelecter"):
        run(nodes("ab"), bad)


class TestEvictionsThatWouldAchieveNothing:
    def test_a_pod_that_pushes_any_node_over_the_target(self):
        assert "over the target" in why_none(nodes("abc"), replicas("big", "a", 3), upstream(LowNodeUtilization=LOW))

    def test_a_pod_that_prefers_full_nodes(self):
        pod = replicas("web", "a", affinity=node_affinity("disk", "ssd", PREFERRED))
        cluster = (nodes("ac"), nodes("b", labels={"disk": "ssd"}), pod, upstream(**BOTH_AFFINITIES))
        assert "Insufficient cpu" in why_none(*cluster, full("b"))
        assert moves(*cluster) == ["ab"]

    def test_duplicates_whose_other_nodes_are_full(self):
        assert "2 Insufficient cpu" in why_none(nodes("abc"), replicas("web", "aaa"), full("bc"), DUPLICATES)

    def test_four_pods_over_their_only_two_nodes(self):
        pods = replicas("web", "aabb", nodeSelector={"pool": "x"})
        assert "node affinity/selector" in why_none(nodes("ab", labels={"pool": "x"}), nodes("c"), pods, DUPLICATES)

    def test_a_pod_whose_volumes_zone_is_full(self):
        sizes = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        zone = {"required": node_affinity(m.ZONE, "one")["nodeAffinity"][REQUIRED]}
        volume = m.manifest(
            "v1", "PersistentVolume", "disk", spec=sizes | {"capacity": {"storage": "1Gi"}, "nodeAffinity": zone}
        )
        request = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": "disk"}
        claim = m.manifest("v1", "PersistentVolumeClaim", "data", "default", spec=sizes | request)
        pod = replicas("db", "a", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
        cluster = (nodes("a", zone="one", taints=TAINT), nodes("b", zone="one"), nodes("c", zone="two"))
        assert "PersistentVolume's node affinity" in why_none(*cluster, volume, claim, pod, full("b"), TAINTS)
        assert moves(*cluster, volume, claim, pod, TAINTS) == ["ab"]

    def test_a_move_that_hostname_spread_wants_and_hard_zone_spread_forbids(self):
        constraints = [m.spread({"app": "web"}), m.spread({"app": "web"}, m.HOSTNAME, when="ScheduleAnyway")]
        pods = replicas("web", "aaabcd", topologySpreadConstraints=constraints)
        assert "topology spread" in why_none(nodes("a", zone="1"), nodes("bcde", zone="2"), pods, upstream(**SPREAD))

    def test_a_move_that_another_strategy_would_undo(self):
        pods = replicas("web", "aa", affinity=node_affinity("disk", "ssd", PREFERRED))
        cluster = (nodes("a", labels={"disk": "ssd"}), nodes("b"), pods)
        assert moves(*cluster, DUPLICATES) == ["ab"]
        assert "NodeAffinity would undo" in why_none(*cluster, upstream(RemoveDuplicates={}, **BOTH_AFFINITIES))

    def test_a_strategy_undoes_nothing_for_pods_that_its_evictor_does_not_select(self):
        pods = replicas("web", "aa", affinity=node_affinity("disk", "ssd", PREFERRED))
        others = profile("db", {"labelSelector": {"matchLabels": {"app": "db"}}}, **BOTH_AFFINITIES)
        policy = DUPLICATES | {"profiles": [*DUPLICATES["profiles"], others]}
        assert moves(nodes("a", labels={"disk": "ssd"}), nodes("b"), pods, policy) == ["ab"]

    def test_a_replacement_that_its_queue_would_not_admit(self):
        queues = "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: q, resources: {max: {vcore: %s}}}]}]}]"  # noqa: E501
        cluster = (nodes("ab"), replicas("web", "aa", 1, labels={"queue": "root.q"}), DUPLICATES)
        configs = [m.config_map("yunikorn-configs", {"queues.yaml": queues % most}) for most in (1, 2)]
        assert "would exceed the max" in why_none(*cluster, configs[0])
        assert moves(*cluster, configs[1]) == ["ab"]

    def test_two_pods_do_not_share_one_free_place(self):
        pods = replicas("one", "a", 3) + replicas("two", "b", 3)
        assert len(moves(nodes("ab", taints=TAINT), nodes("c"), pods, TAINTS)) == 1

    def test_another_schedulers_pod_that_would_come_back(self):
        pods = replicas("job", "aa", kind="Job", scheduler="default-scheduler")
        assert moves(nodes("ab"), pods, DUPLICATES) == ["ab"]
        assert "would put it on node a" in why_none(nodes("ab"), pods, replicas("big", "b", 3), DUPLICATES)


class TestLowNodeUtilization:
    def test_it_stops_at_the_target(self):
        planned = plan(nodes("ab"), replicas("web", "a" * 6, "500m"), upstream(LowNodeUtilization=LOW))
        assert [move["to"] for move in planned["moves"]] == ["b", "b"]
        assert [planned["utilization"][when]["a"]["cpu"] for when in ("before", "after")] == [75, 50]

    def test_a_node_at_the_threshold_is_underused_only_for_upstream(self):
        cluster = (nodes("ab"), replicas("web", "a" * 6, "500m"), replicas("other", "b", "800m"))
        assert moves(*cluster, upstream(LowNodeUtilization=LOW)) == ["ab", "ab"]
        assert moves(*cluster, resource(lowNodeUtilization=LOW)) == []

    def test_thresholds_left_out_are_20_and_70(self):
        assert moves(nodes("ab"), replicas("web", "a" * 10, "400m"), resource(lowNodeUtilization={})) == ["ab"] * 3

    def test_only_pods_that_use_the_overloaded_resource_go_and_the_lowest_priority_first(self):
        gpu = {"nvidia.com/gpu": 1}
        pods = replicas("idle", "a") + replicas("low", "a", resources=gpu, priority=-1)
        pods += replicas("high", "aa", resources=gpu)
        bounds = {"thresholds": {"nvidia.com/gpu": 20}, "targetThresholds": {"nvidia.com/gpu": 50}}
        planned = plan(nodes("ab", resources={"nvidia.com/gpu": 4}), pods, upstream(LowNodeUtilization=bounds))
        assert [move["pod"] for move in planned["moves"]] == ["default/low-0"]

    @pytest.mark.parametrize(
        ("args", "expected"),
        [
            ({"numberOfNodes": 1}, 0),
            ({"evictionLimits": {"node": 1}}, 1),
            ({"evictableNamespaces": {"exclude": ["default"]}}, 0),
            ({"useDeviationThresholds": True, "thresholds": {"cpu": 5}, "targetThresholds": {"cpu": 5}}, 3),
        ],
    )
    def test_arguments(self, args, expected):
        cluster = (nodes("ab"), replicas("web", "a" * 6, "500m"))
        assert len(moves(*cluster, upstream(LowNodeUtilization=LOW | args))) == expected

    def test_real_usage_finds_the_hot_pod(self):
        api = "metrics.k8s.io/v1beta1"
        usage = [m.manifest(api, "NodeMetrics", name, usage={"cpu": cpu}) for name, cpu in (("a", "3"), ("b", "9m"))]
        for name, cpu in (("hot-0", "1500000000n"), ("hotter-0", "2400m")):
            usage.append(m.manifest(api, "PodMetrics", name, "default", containers=[{"usage": {"cpu": cpu}}]))
        args = LOW | {"metricsUtilization": {"source": "KubernetesMetrics"}}
        policy = upstream(top={"metricsProviders": [{"source": "KubernetesMetrics"}]}, LowNodeUtilization=args)
        cluster = (nodes("ab"), *(replicas(name, "a") for name in ("hot", "hotter", "unmeasured")), policy)
        assert [move["pod"] for move in plan(*cluster, usage)["moves"]] == ["default/hot-0"]
        assert plan(*cluster)["moves"] == []
        assert "no usage from metrics.k8s.io" in plan(*cluster)["notes"][0]


class TestHighNodeUtilization:
    def test_when_every_node_is_underused_some_are_emptied_onto_fuller_ones(self):
        cluster = (nodes("abcd"), replicas("web", "abbccc", "200m"), replicas("agent", "abcd", kind="DaemonSet"))
        assert moves(*cluster, upstream(HighNodeUtilization=HIGH)) == ["ac", "bc", "bc"]

    def test_a_node_is_emptied_wholly_or_left_alone(self):
        cluster = (nodes("ab"), replicas("web", "aa", "300m"), upstream(HighNodeUtilization=HIGH))
        assert moves(*cluster, replicas("big", "b", "3400m")) == ["ab", "ab"]
        assert "cannot be emptied" in why_none(*cluster, replicas("big", "b", "3500m"))
        assert "no controller" in why_none(*cluster, replicas("big", "b", 2), replicas("bare", "a", kind=None))

    def test_no_pod_goes_to_an_emptier_node(self):
        cluster = (nodes("abc"), replicas("web", "aa", "300m"), replicas("bare", "b", kind=None))
        assert "as full" in why_none(*cluster, upstream(HighNodeUtilization=HIGH))

    def test_it_does_not_overfill_what_low_utilization_would_relieve(self):
        cluster = (nodes("abc"), replicas("web", "a", "300m"), replicas("big", "b", "1900m"))
        assert "LowNodeUtilization would undo" in why_none(
            *cluster, upstream(HighNodeUtilization=HIGH, LowNodeUtilization=LOW)
        )


@pytest.mark.parametrize(
    ("kind", "where", "expected"),
    [
        ("ReplicaSet", "aaa", ["ab", "ac"]),
        ("StatefulSet", "aab", ["ac"]),
        ("Job", "aaaaabbb", ["ac", "ac"]),
        ("ReplicationController", "aabbc", []),
        ("SparkApplication", "aaa", []),
    ],
)
def test_duplicates_are_evened_out(kind, where, expected):
    assert moves(nodes("abc"), replicas("web", where, kind=kind), DUPLICATES) == expected


def test_one_of_a_pair_that_repel_each_other_goes():
    policy = upstream(RemovePodsViolatingInterPodAntiAffinity={})
    assert moves(nodes("ab"), replicas("web", "aa", affinity=m.anti_affinity({"app": "web"})), policy) == ["ab"]
    follower = replicas("cache", "a", affinity=m.pod_affinity({"app": "web"}))
    assert moves(nodes("abc"), follower, replicas("web", "c"), policy) == ["ac"]


def test_a_pod_that_another_relies_on_stays():
    pods = replicas("web", "aa", 1, affinity=m.pod_affinity({"app": "db"})) + replicas("db", "a", 1)
    policy = upstream(RemovePodsViolatingInterPodAntiAffinity={}, LowNodeUtilization=LOW)
    assert "InterPodAntiAffinity would undo" in why_none(nodes("ab"), pods, policy)


@pytest.mark.parametrize(("where", "moved"), [("cccc", 2), ("aaabbbbbccccccc", 2), ("aabbc", 0)])
def test_spread_is_restored_with_the_fewest_moves(where, moved):
    pods = replicas("web", where, topologySpreadConstraints=[m.spread({"app": "web"})])
    found = moves([m.node(name, zone=name) for name in "abc"], pods, upstream(**SPREAD))
    after = Counter(where) - Counter(move[0] for move in found) + Counter(move[1] for move in found)
    assert len(found) == moved
    assert max(after.values()) - min(after[name] for name in "abc") <= 1


@pytest.mark.parametrize(
    ("node", "args", "expected"),
    [
        ({"taints": TAINT}, {}, ["ab"]),
        ({"unschedulable": True}, {}, ["ab"]),
        ({"taints": TAINT}, {"excludedTaints": ["k=v"]}, []),
        ({"taints": TAINT}, {"includedTaints": ["other"]}, []),
        ({"taints": TAINT}, {"includedTaints": ["k"]}, ["ab"]),
        ({"taints": TAINT}, {"namespaces": {"exclude": ["default"]}}, []),
        ({"taints": TAINT}, {"labelSelector": {"matchLabels": {"app": "db"}}}, []),
        ({"taints": [{"key": "k", "effect": "PreferNoSchedule"}]}, {}, []),
        ({"taints": [{"key": "k", "effect": "PreferNoSchedule"}]}, {"includePreferNoSchedule": True}, ["ab"]),
    ],
)
def test_taints(node, args, expected):
    policy = upstream(RemovePodsViolatingNodeTaints=args)
    assert moves(nodes("a", **node), nodes("b"), replicas("web", "a"), policy) == expected


def test_only_an_explicit_node_fit_false_waives_the_place_and_only_for_violations():
    cluster = (nodes("a", taints=TAINT), nodes("b"), full("b"), replicas("web", "aa"))
    assert moves(*cluster, TAINTS) == []
    assert moves(*cluster, upstream({"nodeFit": False}, RemovePodsViolatingNodeTaints={})) == ["a-", "a-"]
    assert moves(*cluster, upstream({"nodeFit": False}, RemoveDuplicates={})) == []


CRASHING = {"containerStatuses": [{"restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}
INIT_CRASHING = {"initContainerStatuses": CRASHING["containerStatuses"]}
FAILED = {"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}
COMPLETED = {
    "phase": "Succeeded",
    "conditions": [{"type": "Initialized", "status": "True", "reason": "PodCompleted", "lastTransitionTime": LONG_AGO}],
}
RESTARTS = "RemovePodsHavingTooManyRestarts"


@pytest.mark.parametrize(
    ("plugin", "args", "status", "expected"),
    [
        (RESTARTS, {"podRestartThreshold": 5, "states": ["CrashLoopBackOff"]}, CRASHING, ["aa"]),
        (RESTARTS, {"podRestartThreshold": 6}, CRASHING, []),
        (RESTARTS, {"podRestartThreshold": 5}, INIT_CRASHING, []),
        (RESTARTS, {"podRestartThreshold": 5, "includingInitContainers": True}, INIT_CRASHING, ["aa"]),
        ("RemoveFailedPods", {"reasons": ["OOMKilled"], "exitCodes": [137]}, FAILED, ["a-"]),
        ("RemoveFailedPods", {"exitCodes": [1]}, FAILED, []),
        ("RemoveFailedPods", {"excludeOwnerKinds": ["ReplicaSet"]}, FAILED, []),
        ("RemoveFailedPods", {"minPodLifetimeSeconds": 10**10}, FAILED, []),
        ("RemoveFailedPods", {}, COMPLETED, []),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 60}, {}, ["aa"]),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 10**10}, {}, []),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 60, "states": ["Pending"]}, {}, []),
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 60, "ownerKinds": {"include": ["Job"]}}, {}, []),
        ("PodLifeTime", {"conditions": [{"type": "Ready", "status": "True"}]}, {}, ["aa"]),
        (
            "PodLifeTime",
            {"conditions": [{"reason": "PodCompleted", "minTimeSinceLastTransitionSeconds": 9}]},
            COMPLETED,
            ["a-"],
        ),
        ("PodLifeTime", {"conditions": [{"reason": "PodCompleted"}]}, FAILED, []),
    ],
)
def test_restarts_failures_and_lifetime_need_no_better_place(plugin, args, status, expected):
    assert (
        moves(nodes("a"), replicas("web", "a", 4, status=status, created=LONG_AGO), upstream(**{plugin: args}))
        == expected
    )


def protect(*names):
    return {"podProtections": {"extraEnabled": list(names)}}


SCRATCH = {"volumes": [{"name": "tmp", "emptyDir": {}}]}
RELUCTANT = {"annotations": {"descheduler.alpha.kubernetes.io/prefer-no-eviction": ""}}
SPARK = {"labels": {"spark-role": "executor"}}


@pytest.mark.parametrize(
    ("pod", "evictor", "why"),
    [
        ({}, {}, None),
        ({"kind": None}, {}, "no controller"),
        ({"kind": "DaemonSet"}, {}, "DaemonSet"),
        (SCRATCH, {}, "local storage"),
        (SCRATCH, {"evictLocalStoragePods": True}, None),
        (SCRATCH | {"annotations": EVICT}, {}, None),
        ({"priorityClassName": "system-cluster-critical"}, {}, "priority"),
        ({"priorityClassName": "system-cluster-critical"}, {"evictSystemCriticalPods": True}, None),
        ({"priority": 5}, {"priorityThreshold": {"value": 5}}, "not below 5"),
        ({"priority": 4}, {"priorityThreshold": {"name": "five"}}, None),
        ({"priority": 5}, {"priorityThreshold": {"name": "five"}}, "not below 5"),
        ({"annotations": {"kubernetes.io/config.mirror": "x", **EVICT}}, {}, "static"),
        ({"annotations": {"karpenter.sh/do-not-disrupt": "true", **EVICT}}, {}, "do-not-disrupt"),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}, {}, "not safe"),
        (SPARK, {}, "Spark"),
        (SPARK | {"annotations": EVICT}, {}, None),
        ({"labels": {"ray.io/node-type": "worker"}}, {}, "Ray"),
        ({"labels": {"scheduling.x-k8s.io/pod-group": "job"}}, {}, "gang"),
        (RELUCTANT, {}, None),
        (RELUCTANT, {"noEvictionPolicy": "Mandatory"}, "prefer-no-eviction"),
        ({}, protect("PodsWithoutPDB"), "no PodDisruptionBudget"),
        ({"volumes": [{"persistentVolumeClaim": {"claimName": "x"}}]}, protect("PodsWithPVC"), "PersistentVolumeClaim"),
        ({}, {"minReplicas": 2}, "minReplicas"),
        ({}, {"minPodAge": "1h"}, "minPodAge"),
        ({"status": {"startTime": LONG_AGO}}, {"minPodAge": "1h"}, None),
        ({}, {"labelSelector": {"matchLabels": {"app": "db"}}}, "pod selector"),
        ({"annotations": EVICT}, {"namespaceLabelSelector": {"matchLabels": {"a": "b"}}}, "namespace"),
        ({}, {"nodeSelector": "pool in (x, y)"}, "no node"),
    ],
)
def test_protections(pod, evictor, why):
    cluster = (nodes("a", taints=TAINT), nodes("b"), m.priority_class("five", 5), replicas("web", "a", **pod))
    policy = upstream(evictor, RemovePodsViolatingNodeTaints={})
    assert why in why_none(*cluster, policy) if why else moves(*cluster, policy) == ["ab"]


def test_deckhouse_spares_system_namespaces_and_limits_only_destinations():
    cluster = (nodes("ab"), nodes("c", labels={"pool": "x"}))
    policy = resource(spec={"nodeLabelSelector": {"matchLabels": {"pool": "x"}}}, removeDuplicates={})
    assert moves(*cluster, replicas("web", "aa"), policy) == ["ac"]
    assert "system namespace" in why_none(*cluster, replicas("web", "aa", namespace="d8-system"), policy)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({}, 4),
        ({"maxNoOfPodsToEvictTotal": 0}, 0),
        ({"maxNoOfPodsToEvictTotal": 3}, 3),
        ({"maxNoOfPodsToEvictPerNode": 1}, 2),
        ({"maxNoOfPodsToEvictPerNamespace": 1}, 1),
        ({"nodeSelector": f"{m.HOSTNAME}!=a"}, 2),
    ],
)
def test_limits_are_shared_by_a_policys_profiles(top, expected):
    profiles = [profile(name, RemovePodsViolatingNodeTaints={}) for name in ("one", "two")]
    policy = TAINTS | top | {"profiles": profiles}
    assert len(moves(nodes("ab", taints=TAINT), nodes("c"), replicas("web", "aabb"), policy)) == expected


@pytest.mark.parametrize("allowed", [0, 1, 2])
def test_a_pass_spends_no_more_than_a_disruption_budget_allows(allowed):
    terms = {"maxUnavailable": allowed, "selector": {"matchLabels": {"app": "web"}}}
    budget = m.manifest("policy/v1", "PodDisruptionBudget", "web", "default", spec=terms)
    assert len(moves(nodes("abcd"), replicas("web", "aaaa"), budget, DUPLICATES)) == allowed
