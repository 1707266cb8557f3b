"""Preemption on a real cluster."""

from collections import Counter

import pytest
import yaml

from tests.support import manifests as m
from tests.support.gangs import group_member
from tests.support.pod_groups import PLUGINS, install_pod_groups, pod_group
from tests.support.waiting import eventually

HANGS = {"sandbox.moorage.io/termination-seconds": "inf"}
QUEUE = "yunikorn.apache.org/queue"


@pytest.fixture(autouse=True)
def priorities(api):
    api.apply(m.namespace("moorage"), m.priority_class("high", 1000), m.priority_class("low", -10))


def preempted(api):
    events = api.list("v1/Event", fieldSelector="reason=Preempted")
    return {event["involvedObject"]["name"]: event["message"] for event in events}


def running_by_label(api, label):
    pods = [
        pod for pod in api.list("Pod") if pod["spec"].get("nodeName") and "deletionTimestamp" not in pod["metadata"]
    ]
    return Counter(pod["metadata"]["labels"][label] for pod in pods if pod["status"]["phase"] != "Succeeded")


def waiting_and_told(api):
    """How many pods wait, once every one of them has been told why."""
    waiting = [pod for pod in api.list("Pod") if not pod["spec"].get("nodeName")]
    return len(waiting) if all(pod["status"].get("conditions") for pod in waiting) else None


def test_a_gang_evicts_a_job_and_uses_its_node_and_the_free_one(api, kubelet, stack):
    install_pod_groups(api, PLUGINS)
    api.apply(m.node("busy"), m.node("free"), m.pod("job", cpu=4, nodeName="busy"), pod_group(PLUGINS, "gang", 2))
    stack.start()
    api.apply(*(group_member(f"gang-{n}", "gang", 4, priorityClassName="high") for n in range(2)))
    eventually(lambda: api.find("Pod", "job") is None)
    assert sorted(api.wait_bound(2).values()) == ["busy", "free"]
    assert "PodGroup default/gang" in eventually(lambda: preempted(api))["job"]


def test_equal_jobs_take_turns_and_none_is_evicted(api, sandbox, moorage):
    api.apply(*(m.node(f"node-{n}") for n in range(3)))
    forever = {"sandbox.moorage.io/run-seconds": "3600"}
    api.create_all([m.workload("Job", m.pod(f"job-{n}", cpu=1, annotations=forever)) for n in range(24)])
    first = api.wait_bound(12)
    eventually(lambda: waiting_and_told(api) == 12)
    for name in first:
        api.patch("Pod", name, {"status": {"phase": "Succeeded"}}, subresource="status")
    assert api.wait_bound(24).keys() > first.keys()
    assert len(api.list("Pod")) == 24 and not preempted(api)


def test_a_queue_takes_back_its_guarantee_and_the_borrowers_replacements_wait(api, sandbox, stack):
    def queue(name, cpus):
        return {"name": name, "resources": {"guaranteed": {"vcore": cpus}}, "properties": {"preemption.delay": "1s"}}

    def deployment(name, replicas):
        return m.workload(
            "Deployment", m.pod(name, cpu=1, labels={QUEUE: f"root.{name}", "applicationId": name}), replicas=replicas
        )

    root = {"name": "root", "submitacl": "*", "queues": [queue("a", 3), queue("b", 5)]}
    config = {"queues.yaml": yaml.safe_dump({"partitions": [{"name": "default", "queues": [root]}]})}
    api.apply(
        m.config_map("yunikorn-configs", config), m.node("one"), m.node("two"), deployment("a", 6), deployment("b", 1)
    )
    stack.start()
    api.wait_bound(7)
    api.apply(deployment("b", 5))
    eventually(lambda: running_by_label(api, "app") == {"a": 3, "b": 5} and waiting_and_told(api) == 3)

    # A pod that comes later is judged after the replacements have had their chance to preempt in turn.
    api.create(m.pod("later", cpu=1, labels={QUEUE: "root.a", "applicationId": "later"}))
    eventually(lambda: waiting_and_told(api) == 4 and len(preempted(api)) == 3)
    assert running_by_label(api, "app") == {"a": 3, "b": 5}
    assert all("root.b" in message and "guarantee" in message for message in preempted(api).values())


def test_pods_pinned_to_a_full_node_do_not_hold_up_one_pinned_to_an_idle_node(api, moorage):
    pinned = lambda name, node, **spec: m.pod(name, cpu=1, nodeSelector={m.HOSTNAME: node}, **spec)  # noqa: E731
    api.apply(m.node("full"), m.node("idle"), m.pod("filler", cpu=4, nodeName="full"))
    api.create_all([pinned(f"stuck-{n}", "full", priorityClassName="low") for n in range(1000)])
    api.create(pinned("last", "idle", priorityClassName="low"))
    eventually(lambda: api.node_of("last") == "idle")
    assert api.placements() == {"filler": "full", "last": "idle"}


def test_a_preemptor_whose_node_is_tainted_while_its_victim_hangs_goes_elsewhere(api, kubelet, moorage):
    api.apply(m.node("first"), m.node("second"), m.pod("other", cpu=4, nodeName="second"))
    api.create(m.pod("hanging", cpu=4, nodeName="first", priorityClassName="low", annotations=HANGS))
    api.create(m.pod("urgent", cpu=4, priorityClassName="high"))
    eventually(lambda: api.get("Pod", "urgent")["status"].get("nominatedNodeName") == "first")
    eventually(lambda: "deletionTimestamp" in api.get("Pod", "hanging")["metadata"])
    assert api.find("Pod", "other") and not api.node_of("urgent")

    api.patch("Node", "first", {"spec": {"taints": [{"key": "broken", "effect": "NoSchedule"}]}})
    eventually(lambda: api.node_of("urgent") == "second")


def test_several_daemon_pods_are_all_placed_on_a_full_node(api, sandbox, moorage):
    api.apply(m.node("node"), *(m.pod(f"worker-{n}", cpu=1) for n in range(4)))
    api.wait_bound(4)
    api.create_all([m.workload("DaemonSet", m.pod(f"daemon-{n}", cpu=1)) for n in range(3)])
    kinds = lambda: Counter(name.split("-")[0] for name in api.placements())  # noqa: E731
    eventually(lambda: kinds() == {"daemon": 3, "worker": 1})


def test_a_disruption_budget_turns_preemption_to_another_pod(api, sandbox, moorage):
    guarded = m.workload("Deployment", m.pod("guarded", cpu=4, priorityClassName="low"), replicas=1)
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    api.apply(m.node("one"), m.node("two"), guarded, m.pod("plain", cpu=4))
    api.create(m.manifest("policy/v1", "PodDisruptionBudget", "guarded", "default", spec=spec))
    node = api.wait_bound(2)["plain"]
    eventually(lambda: api.get("PodDisruptionBudget", "guarded")["status"].get("currentHealthy") == 1)
    api.create(m.pod("urgent", cpu=4, priorityClassName="high"))
    eventually(lambda: api.node_of("urgent") == node)
    assert eventually(lambda: preempted(api)).keys() == {"plain"}


def corpus_config(corpus, name, *changes):
    text = yaml.safe_load((corpus / "yunikorn/configs" / name).read_text())["data"]["queues.yaml"]
    for change in changes:
        text = text.replace(*change)
    return m.config_map("yunikorn-configs", {"queues.yaml": text})


def test_the_corpus_jobs_preempt_within_the_fence_and_by_their_offsets(api, sandbox, stack, corpus):
    def submit(name):
        job = yaml.safe_load((corpus / f"yunikorn/workloads/preemption/{name}.yaml").read_text())
        job["spec"]["template"]["metadata"]["annotations"] = {"sandbox.moorage.io/run-seconds": "3600"}
        disrupted = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        job["spec"]["podFailurePolicy"] = {"rules": [disrupted]}
        api.create(job)

    def wait_for(**running):
        expected = {name.replace("_", "-"): count for name, count in running.items()}
        eventually(lambda: running_by_label(api, "applicationId") == expected)

    api.apply(corpus_config(corpus, "preemption-configmap.yaml", ("delay: 10s", "delay: 1s")), m.node("node"))
    stack.start()
    submit("low-priority-job-outside-fence")
    submit("low-priority-job")
    wait_for(low_priority_job_outside_fence=5, low_priority_job=5)
    submit("normal-priority-job")
    wait_for(low_priority_job_outside_fence=5, low_priority_job=2, normal_priority_job=3)
    submit("high-priority-job")
    wait_for(low_priority_job_outside_fence=5, normal_priority_job=3, high_priority_job=2)
    eventually(lambda: len(preempted(api)) == 5)
    assert all(name.startswith("low-priority-job-") and "outside" not in name for name in preempted(api))


def test_the_corpus_queue_is_brought_down_to_a_lowered_max(api, kubelet, stack, corpus):
    name = "quota-preemption-configmap.yaml"
    api.apply(corpus_config(corpus, name), m.node("node"))
    api.apply(*(m.pod(f"pod-{n}", "100m", "100Mi", labels={QUEUE: "root.parent.queue-a"}) for n in range(3)))
    stack.start()
    api.wait_bound(3)
    api.apply(corpus_config(corpus, name, ("300M", "200M"), ("300m", "200m")))
    api.wait_bound(2)
    (message,) = eventually(lambda: preempted(api)).values()
    assert "root.parent.queue-a" in message
