"""Hand-written manifests. What the API server and the controllers do is compared with them in tests/oracle."""

import copy
import json
import random
import re

import pytest

from moorage.intake.documents import parse_documents, read_documents
from moorage.intake.errors import IntakeError
from moorage.intake.manifests import load_cluster
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from tests.oracle import random_pods
from tests.oracle.dice import Dice
from tests.oracle.random_devices import RandomDevices
from tests.oracle.random_storage import RandomStorage
from tests.support import devices as d
from tests.support import manifests as m
from tests.support import storage as s
from tests.support.judge import Judge, load


def names(*manifests):
    return [pod.name for pod in load(*manifests)[Kind.PODS]]


def with_metadata(manifest, **fields):
    return manifest | {"metadata": manifest["metadata"] | fields}


def test_pods_keep_the_order_of_the_input_and_get_names_of_their_own():
    unnamed = with_metadata(m.pod(None), generateName="web-")
    found = names(m.pod("z"), m.workload("Deployment", m.pod("web"), replicas=2), m.pod("web-1"), unnamed, unnamed)
    assert found == ["z", "web-3", "web-4", "web-1", "web-0", "web-2"]


@pytest.mark.parametrize(
    ("spec", "status", "count"),
    [
        ({}, {}, 1),
        ({"parallelism": 5, "completions": 3}, {}, 3),
        ({"suspend": True}, {}, 0),
        ({}, {"conditions": [{"type": "Complete", "status": "True"}]}, 0),
    ],
)
def test_jobs(spec, status, count):
    assert len(names(m.workload("Job", m.pod("job"), **spec) | {"status": status})) == count


def test_a_deployment_is_not_expanded_when_a_dump_has_its_pods_without_their_replica_set():
    owner = {"kind": "ReplicaSet", "name": "web-abc", "uid": "u", "controller": True}
    pod = with_metadata(m.pod("web-abc-x", labels={"pod-template-hash": "abc"}), ownerReferences=[owner])
    assert names(m.workload("Deployment", m.pod("web"), replicas=3), pod) == ["web-abc-x"]


def test_new_manifests_are_younger_than_a_dump_and_may_replace_its_objects():
    dumped = with_metadata(m.pod("old"), resourceVersion="1", creationTimestamp="2026-01-01T00:00:00Z")
    objects = load(m.pod("new"), dumped, with_metadata(m.node("n", cpu=1), resourceVersion="1"), m.node("n", cpu=2))
    new, old = objects[Kind.PODS]
    assert new.created_ms > old.created_ms
    assert [dict(node.allocatable)["cpu"] for node in objects[Kind.NODES]] == [2000]


def test_what_a_kubelet_would_have_reported():
    objects = load(
        {"kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": {"cpu": 1}}}, m.pod("p", nodeName="n")
    )
    assert objects[Kind.NODES][0].allocatable == (("cpu", 1000), ("pods", 110))
    assert (objects[Kind.PODS][0].phase, objects[Kind.PODS][0].ready) == (Phase.RUNNING, True)
    assert objects[Kind.NAMESPACES][0].labels == {"kubernetes.io/metadata.name": "default"}


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"minAvailable": 1}, 2),
        ({"minAvailable": "60%"}, 0),
        ({"maxUnavailable": "50%"}, 1),
        ({"maxUnavailable": 0}, 0),
    ],
)
def test_a_budget_without_a_status_gets_one(spec, allowed):
    pods = [m.pod(f"p{index}", labels={"app": "a"}, nodeName="n" if index else "") for index in range(4)]
    spec = spec | {"selector": {"matchLabels": {"app": "a"}}}
    budget = m.manifest("policy/v1", "PodDisruptionBudget", "b", spec=spec)
    assert load(*pods, m.pod("other", nodeName="n"), budget)[Kind.DISRUPTION_BUDGETS][0].disruptions_allowed == allowed


def test_claims_are_made_and_bound_as_the_controllers_would():
    default = with_metadata(s.storage_class(), annotations={"storageclass.kubernetes.io/is-default-class": "true"})
    volumes = [
        s.volume(name, size, "now", nodes=s.on_nodes(m.HOSTNAME, name)) for name, size in (("a", "9Gi"), ("b", "1Gi"))
    ]
    scratch = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": s.claim_spec(storage_class=None)}}}
    judge = Judge.of(
        *(m.node(name) for name in "ab"),
        *(
            default,
            *volumes,
            s.claim("data", storage_class="now"),
            s.claim("named", storage_class="now", volumeName="a"),
        ),
        *(d.device_class(), d.device_slice("a", 1), d.claim_template("gpu")),
        m.pod("immediate", volumes=[*s.mounts("data"), scratch]),
        m.pod("named", volumes=s.mounts("named")),
        m.pod("gpu", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "gpu"}]),
    )
    assert [judge.feasible(name) for name in ("immediate", "named", "gpu")] == [{"b"}, {"a"}, {"a"}]


@pytest.mark.parametrize("seen", [{"uid": "u"}, {"resourceVersion": "1"}])
def test_a_claim_from_a_cluster_is_left_as_it_stands(seen):
    (claim,) = load(s.volume("disk"), with_metadata(s.claim("data", volumeName="disk"), **seen))[Kind.VOLUME_CLAIMS]
    assert not claim.bound


def test_other_documents_are_handed_on():
    others = [m.config_map("c", {}), m.manifest("batch.volcano.sh/v1alpha1", "Job", "j"), {"partitions": []}]
    assert [
        each.data for each in load_cluster(parse_documents(json.dumps(others[:2]) + json.dumps(others[2]), "f")).others
    ] == others


@pytest.mark.parametrize(
    ("manifests", "error"),
    [
        ([m.pod("p"), m.pod("p", cpu=2)], "Pod default/p: metadata.name: another Pod of this name is at test:1"),
        ([m.pod(None)], "metadata.name: the object has no name"),
        ([m.pod("p", priorityClassName="high")], "spec.priorityClassName: the input has no PriorityClass named high"),
        ([m.pod("p", cpu="-1")], "spec.containers[0].resources.requests.cpu: -1 is negative"),
        ([m.node("n", memory="16GB")], "Node n: status.allocatable.memory: '16GB' is not a quantity"),
        ([m.node("n", taints=[{"key": "k", "effect": "Never"}])], "spec.taints[0].effect: invalid enum value 'Never'"),
        ([m.workload("Deployment", m.pod("p"), replicas=10**9)], "more than 500,000 pods"),
        ([m.workload("Job", m.pod("p")) | {"apiVersion": "v1"}], "apiVersion: a Job belongs to the group batch"),
        ([d.claim("c") | {"apiVersion": "resource.k8s.io/v1beta1"}], "only resource.k8s.io/v1 can be read"),
        ([with_metadata(m.pod(name), uid="u") for name in "ab"], "the pod default/a has the same UID"),
        ([with_metadata(m.pod("p"), creationTimestamp="noon")], "'noon' is not a time"),
    ],
)
def test_what_a_cluster_would_refuse_is_an_error(manifests, error):
    with pytest.raises(IntakeError, match=re.escape(error)):
        load(*manifests)


def test_a_wrong_value_anywhere_is_taken_or_refused_but_never_crashes():
    dice, nodes = Dice(5), ["a", "b"]
    storage, devices = RandomStorage(dice, nodes), RandomDevices(dice, nodes)
    pods = [random_pods.pod(dice, f"p{index}", nodes, 4) for index in range(10)]
    for pod in pods:
        storage.give_volumes(pod)
        devices.give_claims(pod)
    workloads = [m.workload(kind, pods[0]) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")]
    samples = [m.node("a"), *pods, *workloads, *storage.objects[:30], *devices.objects]
    wrong = [None, "", "x", "-1", 10**30, 1.5, True, [], [None], [[]], {}, {"x": None}, "9999-12-31T23:59:59.9999Z"]
    refused = 0
    for _ in range(1500):
        manifest = copy.deepcopy(dice.choice(samples))
        parent, key = random_place(dice, manifest)
        parent[key] = dice.choice(wrong)
        try:
            load(m.node("b"), manifest)
        except IntakeError:
            refused += 1
    assert 300 < refused < 1200


def random_place(dice: random.Random, data):
    places, pending = [], [data]
    while pending:
        parent = pending.pop()
        for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
            places.append((parent, key))
            pending += [value] * isinstance(value, (dict, list))
    return dice.choice(places)


def test_yunikorns_example_workloads_load(corpus):
    files = sorted((corpus / "yunikorn" / "workloads").rglob("*.yaml"))
    loaded = [load_cluster(read_documents([file])) for file in files]
    assert all(each.objects[Kind.PODS] or each.others for each in loaded)
    gangs = [pod.gang.task_groups for each in loaded for pod in each.objects[Kind.PODS] if pod.gang]
    assert any(gangs)
    assert not any(groups.error for groups in gangs if groups)
