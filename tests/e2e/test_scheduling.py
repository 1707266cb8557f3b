"""Pods created on a real API server are bound by watcher, scheduler-core and binder, each a process of its own."""

from collections import Counter

import pytest

from tests.support import manifests as m
from tests.support.waiting import eventually
from tests.support.webhooks import webhook

YUNIKORN_EXAMPLE = "yunikorn/workloads/predicates/pod-anti-affinity-example.yaml"


def our_pair():
    labels = {"app": "cache"}
    return [m.pod(f"cache-{index}", labels=labels, affinity=m.anti_affinity(labels)) for index in range(2)]


def events_with(api, name, *reasons):
    return eventually(lambda: (events := api.events(name)).keys() >= set(reasons) and events)


def assert_bound_events(api, name, node):
    events = events_with(api, name, "Scheduling", "Scheduled", "PodBindSuccessful")
    assert events["Scheduling"] == f"default/{name} is queued and waiting for allocation"
    assert events["Scheduled"] == f"Successfully assigned default/{name} to node {node}"
    assert events["PodBindSuccessful"] == f"Pod default/{name} is successfully bound to node {node}"


@pytest.mark.parametrize("source", ["ours", "corpus"])
def test_a_pod_kept_off_the_only_node_says_why_and_takes_the_next(api, request, source):
    sources = our_pair() if source == "ours" else [request.getfixturevalue("corpus") / YUNIKORN_EXAMPLE]
    api.create(m.node("first"))
    request.getfixturevalue("moorage")
    names = {pod["metadata"]["name"] for pod in api.apply(*sources)}

    (placed,) = api.wait_bound(1)
    (waiting,) = names - {placed}
    assert_bound_events(api, placed, "first")
    events = events_with(api, waiting, "Scheduling", "FailedScheduling", "PodUnschedulable")
    assert events["FailedScheduling"].startswith("0/1 nodes are available: 1 node(s) didn't match pod anti-affinity")
    condition = api.condition(waiting)
    assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
    assert condition["message"] == events["FailedScheduling"]

    api.create(m.node("second"))
    assert api.wait_bound(2) == {placed: "first", waiting: "second"}
    assert_bound_events(api, waiting, "second")
    assert api.condition(waiting)["status"] == "True"


def test_a_burst_fills_the_nodes_around_other_schedulers_pods(api, stack):
    api.create_all([m.node(f"node-{index}", cpu=10) for index in range(4)])
    api.create(m.pod("foreign", cpu=5, scheduler="default-scheduler", nodeName="node-0"))
    api.create(m.pod("not-ours", scheduler="default-scheduler"))
    api.create_all([m.pod(f"pod-{index}", cpu="100m") for index in range(355)])
    stack.start()

    def unschedulable():
        pods = api.list("Pod", fieldSelector="spec.nodeName=")
        return len(pods) == 6 and sum("conditions" in pod["status"] for pod in pods) == 5

    eventually(unschedulable, interval=0.2)
    assert Counter(api.placements().values()) == {"node-0": 51, "node-1": 100, "node-2": 100, "node-3": 100}
    eventually(lambda: len(api.list("Event", fieldSelector="reason=Scheduled")) == 350, interval=0.2)
    api.delete("Pod", "foreign")
    api.wait_bound(355)
    assert (api.condition("not-ours"), api.events("not-ours")) == ({}, {})


def test_a_pod_whose_bind_is_always_refused_lets_another_have_the_node(cluster, api, stack):
    api.create(m.node("only", cpu=1))
    with webhook(cluster, "pods/binding") as hook:
        hook.verdict = lambda name: 403
        api.create(m.pod("hooked", cpu=1))
        stack.start()
        assert "not today" in events_with(api, "hooked", "PodBindFailure")["PodBindFailure"]
        api.create(m.pod("other", cpu=1))
        assert api.wait_bound(1) == {"other": "only"}
        hook.verdict = lambda name: None
        api.delete("Pod", "other")
        eventually(lambda: api.node_of("hooked"))


def test_a_pod_with_conflicting_queues_waits_until_it_is_mended(api, moorage):
    api.create(m.node("only"))
    api.create(m.pod("torn", labels={"queue": "root.a", "yunikorn.apache.org/queue": "root.b"}))
    message = events_with(api, "torn", "ConflictingMetadata")["ConflictingMetadata"]
    assert "root.a" in message
    assert "root.b" in message
    assert api.condition("torn")["reason"] == "ConflictingMetadata"
    api.patch("Pod", "torn", {"metadata": {"labels": {"queue": None}}})
    assert api.wait_bound(1) == {"torn": "only"}
