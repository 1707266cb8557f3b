"""Gangs on a real cluster."""

import json

import pytest
import yaml

from tests.support import manifests as m
from tests.support.gangs import Autoscaler, group_member, placeholders, task
from tests.support.offline import in_queue, queues
from tests.support.pod_groups import PLUGINS, VOLCANO, install_pod_groups, pod_group
from tests.support.waiting import eventually


def reason(api, name, namespace="default"):
    return api.condition(name, namespace).get("reason")


def finish(api, names):
    for name in names:
        api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, subresource="status")


def test_two_interleaved_gangs_that_each_need_most_of_the_cluster_run_one_after_the_other(api, kubelet, stack):
    install_pod_groups(api, PLUGINS)
    api.apply(*(m.node(f"node-{n}", cpu=2) for n in range(5)), pod_group(PLUGINS, "a", 6), pod_group(PLUGINS, "b", 6))
    stack.start()
    api.apply(*(group_member(f"{gang}-{n}", gang) for n in range(6) for gang in "ab"))
    first = sorted(api.wait_bound(6))
    winner, other = ("a", "b") if first[0] == "a-0" else ("b", "a")
    assert first == [f"{winner}-{n}" for n in range(6)]
    eventually(lambda: all(reason(api, f"{other}-{n}") == "Unschedulable" for n in range(6)))
    eventually(lambda: api.get(f"{PLUGINS}/PodGroup", winner).get("status", {}).get("phase") == "Running")
    assert sorted(api.placements()) == first

    finish(api, first)
    api.wait_bound(12)


def test_a_volcano_group_is_admitted_before_it_has_pods(api, kubelet, stack):
    install_pod_groups(api, VOLCANO)
    api.apply(m.node("node"), pod_group(VOLCANO, "job", 2))
    stack.start()
    phase = lambda: api.get(f"{VOLCANO}/PodGroup", "job").get("status", {}).get("phase")  # noqa: E731
    eventually(lambda: phase() == "Inqueue")
    api.create(m.pod("job-0", annotations={"scheduling.k8s.io/group-name": "job"}))
    eventually(lambda: reason(api, "job-0") == "WaitingForGang")
    api.create(m.pod("job-1", annotations={"scheduling.k8s.io/group-name": "job"}))
    api.wait_bound(2)
    eventually(lambda: phase() == "Running")


def test_groups_that_can_never_fit_their_quota_say_so_and_start_once_it_is_raised(api, kubelet, stack):
    def allow(cpus):
        api.apply(m.config_map("yunikorn-configs", {"queues.yaml": json.dumps(queues(team={"max": {"vcore": cpus}}))}))

    def status(api_version):
        return api.get(f"{api_version}/PodGroup", "job").get("status", {})

    for api_version in (PLUGINS, VOLCANO):
        install_pod_groups(api, api_version)
    api.apply(m.namespace("moorage"), m.node("node", cpu=8))
    allow(2)
    api.apply(pod_group(PLUGINS, "job", 3), pod_group(VOLCANO, "job", 1, minResources={"cpu": "5"}))
    pods = [group_member(f"rank-{n}", "job") for n in range(3)]
    pods += [m.pod("driver", 1, annotations={"scheduling.k8s.io/group-name": "job"}), m.pod("bystander", 2)]
    api.apply(*(in_queue(pod, "team") for pod in pods))
    stack.start()

    def warnings():
        events = api.list("Event", "default", fieldSelector="type=Warning,reason=GangTooBig")
        return sorted(event["involvedObject"]["name"] for event in events)

    eventually(lambda: warnings() == ["driver", "job", "job", "rank-0", "rank-1", "rank-2"])
    assert list(api.wait_bound(1)) == ["bystander"]
    assert (reason(api, "rank-0"), reason(api, "driver"), status(PLUGINS)["phase"]) == (*["GangTooBig"] * 2, "Pending")
    (condition,) = status(VOLCANO)["conditions"]
    assert (condition["type"], condition["reason"]) == ("Unschedulable", "NotEnoughResources")
    assert "never fit its quota: the gang needs 5 of cpu" in condition["message"]

    allow(8)
    api.wait_bound(5)
    eventually(lambda: [each["type"] for each in status(VOLCANO)["conditions"]] == ["Scheduled"])


def test_room_for_missing_members_is_held_without_placeholders_and_survives_a_failover(api, kubelet, moorage):
    api.apply(m.node("node", cpu=4), task("driver", "spark", "driver", groups={"driver": (1, 1), "executor": (3, 1)}))
    api.wait_bound(1)
    moorage["scheduler-core"].restart()
    api.create(m.pod("intruder", cpu=1))
    eventually(lambda: reason(api, "intruder") == "Unschedulable")
    assert not placeholders(api)
    api.apply(*(task(f"executor-{n}", "spark", "executor") for n in range(3)))
    assert "intruder" not in api.wait_bound(4)


def test_from_zero_nodes_a_spark_like_gang_starts_whole_as_an_autoscaler_adds_nodes(api, kubelet, moorage):
    autoscaler = Autoscaler(api, cpu=2)
    api.create(task("driver", "spark", "driver", 2, groups={"driver": (1, 2), "executor": (3, 2)}))
    eventually(lambda: autoscaler.step() or api.node_of("driver"))
    assert [bool(pod["spec"].get("nodeName")) for pod in placeholders(api)] == [True] * 3
    for _ in range(50):
        autoscaler.step()

    api.apply(*(task(f"executor-{n}", "spark", "executor", 2) for n in range(3)))
    eventually(lambda: not placeholders(api))
    assert len(set(api.wait_bound(4).values())) == 4
    assert (autoscaler.added, autoscaler.deleted) == (4, 0)


def test_when_time_is_up_a_hard_gang_fails_and_a_soft_one_goes_singly(api, kubelet, moorage):
    api.apply(m.node("node", cpu=3))
    for style in ("Hard", "Soft"):
        parameters = f"placeholderTimeoutInSeconds=1 gangSchedulingStyle={style}"
        api.create(task(style.lower(), style, "all", groups={"all": (5, 1)}, parameters=parameters))
    eventually(lambda: api.get("Pod", "hard")["status"].get("reason") == "ResourceReservationTimeout")
    eventually(lambda: api.node_of("soft") and not placeholders(api))
    assert not api.node_of("hard")


@pytest.fixture
def spark(corpus):
    """The corpus' pod templates, completed as Spark would."""

    def pod(role, name):
        manifest = yaml.safe_load((corpus / f"yunikorn/workloads/gang-spark-{role}-template.yaml").read_text())
        manifest["metadata"]["name"] = name
        manifest["spec"]["schedulerName"] = "yunikorn"
        manifest["spec"]["containers"][0] |= m.container(cpu="1200m", memory="15Gi")
        return manifest

    return pod


def test_the_corpus_spark_gang_waits_for_room_for_all_and_its_executors_move_to_nodes_they_can_use(
    api, kubelet, moorage, spark
):
    def node(name, zone, members):
        labels = {"NodeGroupType": "SparkMemoryOptimized", "karpenter.sh/capacity-type": "on-demand"}
        taints = [{"key": "spark-memory-optimized", "effect": "NoSchedule"}]
        return m.node(name, 32, f"{15 * members}Gi", zone=zone, labels=labels, taints=taints)

    namespace = "emr-data-team-a"
    api.apply(m.namespace(namespace), node("first", "us-west-2b", 11), spark("driver", "driver"))
    eventually(lambda: reason(api, "driver", namespace) == "Unschedulable" and len(placeholders(api)) == 20)
    api.create(node("elsewhere", "us-west-2a", 10))
    eventually(lambda: api.node_of("driver", namespace) == "first")

    api.create(node("second", "us-west-2b", 10))
    api.create_all([spark("executor", f"executor-{n}") for n in range(20)])
    eventually(lambda: not placeholders(api))
    assert set(api.wait_bound(21).values()) == {"first", "second"}
    told = lambda: [api.events(f"executor-{n}", namespace).get("GangScheduling", "") for n in range(20)]  # noqa: E731
    eventually(lambda: any("cannot use node elsewhere" in message for message in told()))


def operator_pod(name, role, requests, labels, groups=None):
    annotations = {"yunikorn.apache.org/task-group-name": role}
    if groups:
        annotations["yunikorn.apache.org/task-groups"] = json.dumps(groups)
    return m.pod(name, **requests, scheduler="yunikorn", labels=labels, annotations=annotations)


def ray_pods(cluster):
    """KubeRay creates them all at once, each with the task groups."""
    own, spec = cluster["metadata"]["labels"], cluster["spec"]
    labels = {"applicationId": own["yunikorn.apache.org/app-id"], "queue": own["yunikorn.apache.org/queue"]}
    groups = [
        {
            "name": group.get("groupName", "headgroup"),
            "minMember": group.get("minReplicas", 1),
            "minResource": group["template"]["spec"]["containers"][0]["resources"]["requests"],
        }
        for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])
    ]
    return [
        operator_pod(f"ray-{group['name']}-{n}", group["name"], group["minResource"], labels, groups)
        for group in groups
        for n in range(group["minMember"])
    ]


def spark_pods(application):
    """The driver first, which alone has the task groups. Spark adds at least 384 MiB to a JVM's memory."""
    spec = application["spec"]
    labels = {"spark-app-selector": "spark-1", "queue": spec["batchSchedulerOptions"]["queue"]}
    groups = [
        {
            "name": f"spark-{role}",
            "minMember": spec[role].get("instances", 1),
            "minResource": {"cpu": str(spec[role]["cores"]), "memory": f"{int(spec[role]['memory'][:-1]) + 384}Mi"},
        }
        for role in ("driver", "executor")
    ]
    return [
        operator_pod(f"{each['name']}-{n}", each["name"], each["minResource"], labels, each is groups[0] and groups)
        for each in groups
        for n in range(each["minMember"])
    ]


def test_the_corpus_spark_application_and_ray_cluster_start_whole_one_after_the_other(api, kubelet, moorage, corpus):
    workloads = corpus / "yunikorn/workloads"
    driver, *executors = spark_pods(yaml.safe_load((workloads / "spark-pi.yaml").read_text()))
    ray = ray_pods(yaml.safe_load((workloads / "ray-cluster.yaml").read_text()))
    ray_names = [pod["metadata"]["name"] for pod in ray]
    api.apply(m.node("node", cpu=5), driver)
    api.wait_bound(1)
    api.apply(*ray)
    eventually(lambda: [reason(api, name) for name in ray_names] == ["Unschedulable"] * 3)
    api.apply(*executors)
    spark = api.wait_bound(3)
    assert sorted(spark) == ["spark-driver-0", "spark-executor-0", "spark-executor-1"]

    finish(api, spark)
    eventually(lambda: all(map(api.node_of, ray_names)) and not placeholders(api))
