"""Stands in for every node's kubelet: nodes are Ready, and bound pods run, finish and go. No container is started."""

import math
from datetime import UTC, datetime
from functools import partial

from moorage.kube.client import STRATEGIC_PATCH, KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import Response
from moorage.model.nodes import HOSTNAME_LABEL
from moorage_sandbox.stand_ins.controller import Object, Step

PREFIX = "sandbox.moorage.io/"
JOB_RUN_SECONDS = 10
DEFAULT_ROOM = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}


def node_step(node: Object) -> Step | None:
    """Fills in only what is missing, so that a node can be made NotReady by hand."""
    name, status = node["metadata"]["name"], node.get("status", {})
    if any(condition["type"] == "Ready" for condition in status.get("conditions", ())):
        return None
    room = DEFAULT_ROOM | status.get("capacity", {}) | status.get("allocatable", {})
    labels = {HOSTNAME_LABEL: name[:63].rstrip(".-"), "kubernetes.io/os": "linux"}
    patch = {
        "metadata": {"labels": labels | node["metadata"].get("labels", {})},
        "status": {
            "capacity": room | status.get("capacity", {}),
            "allocatable": room,
            "conditions": [_condition("Ready", True) | {"reason": "KubeletReady"}],
        },
    }
    path = api_path(CORE, "nodes", name=name, subresource="status")
    return Step("register", lambda kube: kube.patch(path, patch, STRATEGIC_PATCH))


def pod_step(pod: Object) -> Step | None:
    metadata, status = pod["metadata"], pod["status"]
    ended = status.get("phase") in ("Succeeded", "Failed")
    if "deletionTimestamp" in metadata:
        return Step("remove", partial(_remove, pod), 0 if ended else _number(pod, "termination-seconds", 0))
    if ended:
        return None
    ready = metadata.get("annotations", {}).get(PREFIX + "ready") != "false"
    is_ready = any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions", ()))
    if status.get("phase") != "Running" or ready != is_ready:
        return Step(f"run, ready={ready}", partial(_run, pod, ready))
    exit_code = _number(pod, "exit-code", 0)
    if exit_code > 255:
        raise ValueError(f"{PREFIX}exit-code must be at most 255")
    in_job = any(owner["kind"] == "Job" for owner in metadata.get("ownerReferences", ()))
    run_s = _number(pod, "run-seconds", 0 if exit_code else JOB_RUN_SECONDS if in_job else math.inf)
    return Step(f"exit {exit_code}", partial(_exit, pod, int(exit_code)), run_s) if run_s < math.inf else None


async def _run(pod: Object, ready: bool, kube: KubeClient) -> Response:
    started = pod["status"].get("startTime") or _now()
    return await _report(kube, pod, "Running", ready, {"running": {"startedAt": started}})


async def _exit(pod: Object, exit_code: int, kube: KubeClient) -> Response:
    phase, reason = ("Failed", "Error") if exit_code else ("Succeeded", "Completed")
    state = {"terminated": {"exitCode": exit_code, "reason": reason, "finishedAt": _now()}}
    return await _report(kube, pod, phase, False, state)


async def _remove(pod: Object, kube: KubeClient) -> Response:
    metadata = pod["metadata"]
    # Whoever holds a finalizer, as the Job controller does, waits for the pod to end.
    if metadata.get("finalizers") and pod["status"].get("phase") not in ("Succeeded", "Failed"):
        await _exit(pod, 143, kube)
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
    return await kube.delete(api_path(CORE, "pods", metadata["namespace"], metadata["name"]), options)


async def _report(kube: KubeClient, pod: Object, phase: str, ready: bool, state: Object) -> Response:
    metadata = pod["metadata"]
    common = {"imageID": "", "ready": ready, "started": phase == "Running", "restartCount": 0, "state": state}
    status = {
        "phase": phase,
        "startTime": pod["status"].get("startTime") or _now(),
        "conditions": [
            _condition("Initialized", True),
            _condition("ContainersReady", ready),
            _condition("Ready", ready),
        ],
        "containerStatuses": [{"name": c["name"], "image": c["image"], **common} for c in pod["spec"]["containers"]],
    }
    path = api_path(CORE, "pods", metadata["namespace"], metadata["name"], "status")
    return await kube.patch(path, {"metadata": {"uid": metadata["uid"]}, "status": status}, STRATEGIC_PATCH)


def _number(pod: Object, name: str, default: float) -> float:
    text = pod["metadata"].get("annotations", {}).get(PREFIX + name, default)
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise ValueError(f"{PREFIX}{name} must be a number, 0 or more, not {text!r}")


def _condition(name: str, holds: bool) -> Object:
    return {"type": name, "status": str(holds), "lastTransitionTime": _now()}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
