import copy

import pytest

from moorage.engine.explaining.explainer import Explainer
from moorage.recording.files import open_recording
from moorage.recording.replay import engine_at
from tests.support import manifests as m
from tests.support.gangs import group_member
from tests.support.offline import as_json, job_pod, moorage, queues, record_night, saved, simulate, text_of
from tests.support.pod_groups import PLUGINS, pod_group

TAINT = {"key": "team", "value": "ml", "effect": "NoSchedule"}


def explain(*manifests):
    return as_json("explain", "--file", "-", stdin=text_of(manifests))["pods"]


def test_each_waiting_pod_is_judged_alone_against_the_bound_ones():
    pods = explain(m.node("b"), m.node("a"), m.node("c"), m.pod("x", 2, nodeName="c"), m.pod("p", 3), m.pod("q", 3))
    assert {name: each["feasible"] for name, each in pods.items()} == {"default/p": ["a", "b"], "default/q": ["a", "b"]}


def test_rules_are_counted_and_each_remedy_is_enough():
    ssd = {"disk": "ssd"}
    cluster = [
        m.node("full", labels=ssd),
        m.node("tainted", labels=ssd, taints=[TAINT]),
        m.node("bare"),
        m.node("worst", 1, taints=[TAINT]),
        m.pod("other", "2500m", nodeName="full"),
        m.pod("p", 2, nodeSelector=ssd),
    ]
    found = explain(*cluster)["default/p"]
    counts = [(each["rule"], each["refused"], each["refused_alone"]) for each in found["rules"]]
    assert counts == [("taints", 2, 2), ("node affinity", 1, 2), ("resources", 1, 2)]
    assert found["remedies"] == [
        {"node": "full", "changes": ["free 500m of cpu, or request at most 1500m"]},
        {"node": "tainted", "changes": ["tolerate or remove the taint team=ml:NoSchedule"]},
        {"node": "bare", "changes": ["label the node disk=ssd"]},
    ]
    for node, index, changed in (
        ("full", 5, m.pod("p", "1500m", nodeSelector=ssd)),
        ("tainted", 1, m.node("tainted", labels=ssd)),
        ("bare", 2, m.node("bare", labels=ssd)),
    ):
        mended = copy.copy(cluster)
        mended[index] = changed
        assert simulate(*mended)["placements"] == {"default/p": node}


def test_a_quota_holds_a_pod_that_has_nodes():
    pods = [m.node("n", 8), job_pod("running", "a", 2, nodeName="n"), job_pod("p", "a", 2)]
    found = explain(queues(a={"max": {"vcore": 3}}), *pods)["default/p"]
    assert (found["feasible"], found["queue"], found["queue_why"]) == (["n"], "root.a", "placed by rule 1 (provided)")
    assert found["application_why"] == "from the label applicationId"
    assert [each["remedy"] for each in found["hindrances"]] == ["raise the max of queue root.a to cpu 4"]
    assert not simulate(queues(a={"max": {"vcore": 4}}), *pods)["pending"]


@pytest.mark.parametrize(
    ("manifests", "kind", "words"),
    [
        ([m.pod("p", schedulingGates=[{"name": "g"}])], "gate", "scheduling gates"),
        ([m.pod("p", labels={"queue": "a", "yunikorn.apache.org/queue": "b"})], "conflict", '"a" by label queue'),
        ([queues(a={}), job_pod("p", "b")], "rejected", "queue root.b does not exist"),
        ([group_member("p", "g")], "gang", "PodGroup default/g does not exist"),
        ([group_member("p", "g"), pod_group(PLUGINS, "g", 3)], "gang", "needs 2 more pods"),
        ([*(group_member(name, "g", 3) for name in "pq"), pod_group(PLUGINS, "g", 2)], "gang", "room for 1 of 2"),
    ],
)
def test_what_else_holds_a_pod(manifests, kind, words):
    found = explain(m.node("n"), *manifests)["default/p"]
    assert [each["kind"] for each in found["hindrances"]] == [kind]
    assert words in found["reason"]


def test_one_pod_by_name_from_several_files(tmp_path):
    files = ["--file", saved(tmp_path / "a.yaml", m.node("n")), saved(tmp_path / "b.yaml", m.pod("p", 9), m.pod("q"))]
    text = moorage("explain", "p", *files).stdout
    assert text.startswith("default/p: 0/1 nodes are available: 1 Insufficient cpu.")
    assert "on n: add 5 of cpu to the node, or request at most 4" in text
    assert "default/q" not in text
    assert "there is no pod 'r'" in moorage("explain", "r", *files).stderr


def test_explaining_leaves_the_state_unchanged(tmp_path):
    record_night(tmp_path / "night")
    kinds = set()
    with open_recording(str(tmp_path / "night")) as recording:
        engine = engine_at(recording.parts)
        for position, frame in recording.frames():
            engine.apply(position, frame)
            if position % 3 == 0:
                before = engine.checkpoint(), engine.decide(frame.time_ms, 100)
                found = map(Explainer(engine.state).explain, engine.state.pods.values())
                kinds |= {hindrance.kind for each in found for hindrance in each.hindrances}
                assert (engine.checkpoint(), engine.decide(frame.time_ms, 100)) == before
    assert {"quota", "gang"} <= kinds
