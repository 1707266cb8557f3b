"""Manifests read offline give the pods that the real API server and controllers make of them."""

import json
from collections import Counter

from moorage.intake.documents import parse_documents
from moorage.intake.kinds import APIS
from moorage.intake.manifests import load_cluster
from moorage.model.objects import Kind
from tests.oracle import random_pods
from tests.oracle.dice import Dice
from tests.oracle.random_cluster import RUNTIME_CLASS, namespaces
from tests.support import manifests as m
from tests.support import storage as s
from tests.support.judge import load
from tests.support.waiting import eventually


def decoded(pod):
    return APIS[Kind.PODS].decode(json.dumps(pod).encode())


def test_defaults_and_admission(api):
    limits = [{"type": "Container", "default": {"memory": "64Gi"}, "defaultRequest": {"cpu": "50m"}}]
    setting = [
        RUNTIME_CLASS | {"scheduling": {"nodeSelector": {"vm": "yes"}}},
        m.manifest("v1", "LimitRange", "defaults", "blue", spec={"limits": limits}),
        m.priority_class("usual", 5, globalDefault=True),
        m.priority_class("polite", 9, preemptionPolicy="Never"),
    ]
    dice = Dice(0)
    pods = [random_pods.pod(dice, f"pod-{index}", ["a", "b"], 2) for index in range(200)]
    for pod in pods:
        pod["spec"] |= dice.maybe(0.3, priorityClassName=dice.choice(["polite", "system-node-critical"]))
        if "runtimeClassName" in pod["spec"]:
            pod["spec"].pop("tolerations", None)  # The API server would drop those that others imply.
        if "resources" in pod["spec"]:
            pod["metadata"]["namespace"] = "red"
    api.create_all(namespaces())
    api.create_all(setting)

    def agree():
        """Admission learns of the objects above by a watch of its own."""
        for pod, ours in zip(pods, load(*setting, *pods)[Kind.PODS], strict=True):
            theirs = decoded(api.create(pod, dryRun="All"))
            assert (ours.spec, ours.priority_class) == (theirs.spec, theirs.priority_class)
        return True

    eventually(agree, timeout=30)


def test_workloads_and_then_a_dump_of_them(sandbox, api):
    claims = [{"metadata": {"name": "data"}, "spec": s.claim_spec()}]
    taint = [{"key": "dedicated", "effect": "NoSchedule"}]
    manifests = [
        m.node("ssd", labels={"disk": "ssd"}),
        m.node("cordoned", labels={"disk": "ssd"}, unschedulable=True),
        m.node("tainted", labels={"disk": "ssd"}, taints=taint),
        m.node("plain"),
        m.workload("Deployment", m.pod("web", containers=[m.container(resources={"example.com/gpu": 1})]), replicas=3),
        m.workload("ReplicaSet", m.pod("bare"), replicas=2),
        m.workload("DaemonSet", m.pod("agent", nodeSelector={"disk": "ssd"})),
        m.workload("Job", m.pod("job"), parallelism=4, completions=2, completionMode="Indexed"),
        m.workload(
            "StatefulSet",
            m.pod("db"),
            replicas=2,
            podManagementPolicy="Parallel",
            ordinals={"start": 5},
            volumeClaimTemplates=claims,
        ),
    ]

    def essence(pods):
        return Counter((pod.owner.kind, frozenset(pod.labels) - {"pod-template-generation"}, pod.spec) for pod in pods)

    ours = load(*manifests)[Kind.PODS]
    for manifest in manifests:
        api.create(manifest)
    theirs = eventually(lambda: len(pods := api.list("Pod")) == len(ours) and [decoded(pod) for pod in pods])
    assert essence(ours) == essence(theirs)

    for output in ("yaml", "json"):
        dump = sandbox.kubectl("get", "all,nodes,namespaces,pvc,priorityclasses", "-A", "-o", output)
        assert load_cluster(parse_documents(dump, "dump")).objects[Kind.PODS] == theirs
