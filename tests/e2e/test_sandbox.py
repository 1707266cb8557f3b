"""The sandbox and its stand-ins, with pods bound by hand."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from moorage.local.processes import Process
from moorage.local.scratch import scratch_folder
from moorage_cli.main import MOORAGE
from moorage_sandbox.sandbox import STORAGE_CLASS
from tests.support import manifests as m
from tests.support.api import ApiError
from tests.support.children import descendants, wait_gone
from tests.support.waiting import eventually


def behaving(name, **behaviour):
    annotations = {f"sandbox.moorage.io/{key.replace('_', '-')}": value for key, value in behaviour.items()}
    return m.pod(name, annotations=annotations, nodeName="n")


def phases(api):
    return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in api.list("Pod")}


def test_a_bare_node_is_registered_and_keeps_what_it_declares(api, kubelet):
    api.create(m.manifest("v1", "Node", "bare", status={"capacity": {"cpu": "2"}}))
    eventually(lambda: api.get("Node", "bare")["status"].get("conditions"))
    node = api.get("Node", "bare")
    assert [(c["type"], c["status"]) for c in node["status"]["conditions"]] == [("Ready", "True")]
    assert node["status"]["allocatable"].items() >= {"cpu": "2", "pods": "110"}.items()
    assert node["metadata"]["labels"][m.HOSTNAME] == "bare"


def test_pods_behave_as_annotated(api, kubelet):
    api.create_all(
        [
            behaving("nonsense", run_seconds="soon"),
            behaving("runs"),
            behaving("finishes", run_seconds="0.1"),
            behaving("fails", exit_code="3"),
            behaving("unready", ready="false"),
            behaving("hangs", termination_seconds="inf"),
            m.pod("unbound"),
        ]
    )
    running = dict.fromkeys(["nonsense", "runs", "unready", "hangs"], "Running")
    eventually(lambda: phases(api) == {**running, "finishes": "Succeeded", "fails": "Failed", "unbound": "Pending"})
    assert api.condition("runs", type="Ready")["status"] == "True"
    assert api.condition("unready", type="Ready")["status"] == "False"
    eventually(lambda: "run-seconds must be a number" in kubelet.output())

    api.delete("Pod", "hangs", grace=None)
    api.delete("Pod", "runs", grace=None)
    eventually(lambda: "runs" not in phases(api))
    assert "hangs" in phases(api)
    api.patch("Pod", "hangs", {"metadata": {"annotations": None}})
    eventually(lambda: "hangs" not in phases(api))


def test_workloads_and_their_volumes_come_up(api, sandbox):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    api.apply(
        m.node("n", zone="west"),
        {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", **STORAGE_CLASS},
        m.workload("Deployment", behaving("web"), replicas=3),
        m.workload("Job", behaving("job", run_seconds="0"), completions=2),
        m.manifest(
            "v1", "PersistentVolumeClaim", "data", None, None, {"volume.kubernetes.io/selected-node": "n"}, spec=claim
        ),
    )
    eventually(lambda: api.get("Deployment", "web")["status"].get("availableReplicas") == 3)
    eventually(lambda: api.get("Job", "job")["status"].get("succeeded") == 2)
    (volume,) = eventually(lambda: api.list("PersistentVolume"))
    assert volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] == [
        "west"
    ]

    eventually(lambda: api.get("PersistentVolumeClaim", "data")["status"]["phase"] == "Bound")
    api.delete("PersistentVolumeClaim", "data")
    eventually(lambda: not api.list("PersistentVolume"))


def test_other_users_have_only_what_rbac_grants(cluster):
    kubeconfig = cluster.kubeconfig_for("alice", ["analysts"])
    assert "analysts" in cluster.kubectl(f"--kubeconfig={kubeconfig}", "auth", "whoami")
    with pytest.raises(ApiError, match="403"):
        cluster.api.as_user("alice", ["analysts"]).list("Pod")


def test_the_command_listens_only_on_loopback_and_leaves_no_process_when_killed(tmp_path):
    argv = [*MOORAGE, "sandbox", "--nodes=3", "--gpus=2", "-o", "json"]
    with Process("sandbox", argv, log=tmp_path / "log") as sandbox:
        eventually(lambda: sandbox.check() or sandbox.output().endswith("}\n"), timeout=240)
        printed = json.loads(sandbox.output().splitlines()[-1])
        kubectl = [printed["kubectl"], f"--kubeconfig={printed['kubeconfig']}", f"--cache-dir={tmp_path}"]
        nodes = json.loads(subprocess.check_output([*kubectl, "get", "nodes", "-o", "json"]))["items"]
        assert [node["status"]["capacity"]["nvidia.com/gpu"] for node in nodes] == ["2"] * 3

        children = descendants(sandbox)
        listening = [c for child in children for c in child.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
        sandbox.send(signal.SIGKILL)
        wait_gone(children)


def test_an_abandoned_scratch_folder_is_swept_and_one_in_use_is_kept():
    with scratch_folder() as in_use:
        abandoned = in_use.with_name(f"{in_use.name}-abandoned")
        abandoned.mkdir()
        for folder in (in_use, abandoned):
            os.utime(folder, (0, 0))
        with scratch_folder():
            assert in_use.exists()
            assert not abandoned.exists()
