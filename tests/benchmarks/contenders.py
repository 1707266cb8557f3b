"""Who is timed. Each function gives a process that is not started yet."""

import json
import sys

import msgspec

from moorage.local.processes import Process
from moorage_cli.main import MOORAGE
from moorage_sandbox.binaries import program
from tests.benchmarks.bare_loop import Write
from tests.benchmarks.workloads import DEFAULT
from tests.support.api import Api

REQUESTS_PER_S = 5000

EVENT_REASONS = {
    "moorage": ("Scheduling", "Scheduled", "PodBindSuccessful"),
    "kube-scheduler": ("Scheduled",),
    "bare-loop": ("Scheduled",),
}
"""The Events that each would write for a pod, given time."""


def moorage(plane, workload, size):
    return Process("moorage", [*MOORAGE, "run", f"--kubeconfig={plane.kubeconfig}"], log=plane.folder / "moorage.log")


def kube_scheduler(plane, workload, size):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": REQUESTS_PER_S, "burst": REQUESTS_PER_S},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "moorage"}],
    }
    path = plane.folder / "kube-scheduler.json"
    path.write_text(json.dumps(config))
    argv = [program("kube-scheduler"), f"--config={path}", "--secure-port=0"]
    return Process("kube-scheduler", argv, log=plane.folder / "kube-scheduler.log")


def bare_loop(plane, workload, size):
    pods = {pod["metadata"]["name"]: pod["metadata"] for pod in Api(plane).list("Pod", resourceVersion="0")}
    phases_by_pod = [_phases(workload, size, index, pods[f"pod-{index}"]) for index in range(size.pods)]
    path = plane.folder / "plan.json"
    path.write_bytes(msgspec.json.encode(list(zip(*phases_by_pod, strict=True))))
    argv = [sys.executable, "-m", "tests.benchmarks.bare_loop", plane.kubeconfig, path]
    return Process("bare-loop", argv, log=plane.folder / "bare-loop.log")


def _phases(workload, size, index, pod):
    name, node = pod["name"], f"node-{index % size.nodes}"
    binding = {"metadata": {"name": name, "uid": pod["uid"]}, "target": {"kind": "Node", "name": node}}
    event = {
        "metadata": {"name": f"{name}.scheduled"},
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": name, "uid": pod["uid"]},
        "type": "Normal",
        "reason": "Scheduled",
        "message": f"Successfully assigned default/{name} to node {node}",
    }
    *earlier, last = workload.preparation(index, pod, size) or [[]]
    bind = Write("POST", f"{DEFAULT}/pods/{name}/binding", binding)
    return [*earlier, [*last, bind], [Write("POST", f"{DEFAULT}/events", event)]]


CONTENDERS = {"moorage": moorage, "kube-scheduler": kube_scheduler, "bare-loop": bare_loop}
