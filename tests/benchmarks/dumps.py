"""Manifests as `kubectl get` shows them once they run: 5 to 10 kB a pod, nearly all of no use to a scheduler."""

import random
import uuid
from datetime import UTC, datetime, timedelta

from moorage.offline.manifests import ANNOTATION_PREFIX

NOW = datetime(2026, 1, 31, 12, tzinfo=UTC)
CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"items": [{"key": "ca.crt", "path": "ca.crt"}], "name": "kube-root-ca.crt"}},
    {"downwardAPI": {"items": [{"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}, "path": "ns"}]}},
]
LOST_NODE_TOLERATIONS = [
    {"effect": "NoExecute", "key": f"node.kubernetes.io/{key}", "operator": "Exists", "tolerationSeconds": 300}
    for key in ("not-ready", "unreachable")
]


def dumped(manifests):
    """Pods of Jobs and of Spark that wait are also given a time to run for."""
    dice = random.Random(1)
    return [{"Pod": _pod, "Node": _node}.get(each["kind"], _stamped)(each, dice) for each in manifests]


def _stamped(manifest, dice, age_s=30 * 86400):
    stamps = {
        "creationTimestamp": (NOW - timedelta(seconds=age_s)).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "resourceVersion": str(dice.getrandbits(30)),
        "uid": str(uuid.UUID(int=dice.getrandbits(128))),
    }
    return manifest | {"metadata": manifest["metadata"] | stamps}


def _node(node, dice):
    images = [
        {"names": [f"registry.example.com/app-{n}@sha256:{_digest(dice)}"], "sizeBytes": n << 20} for n in range(20)
    ]
    return _stamped(node, dice) | {"status": node["status"] | {"images": images}}


def _pod(pod, dice):
    spec, owner = pod["spec"], pod["metadata"]["ownerReferences"][0]
    kin = random.Random(owner["uid"])
    bound = "nodeName" in spec
    pod = _stamped(pod, dice, kin.randrange(600, 86400) if bound else kin.randrange(600))
    metadata, token = pod["metadata"], f"kube-api-access-{dice.getrandbits(20):05x}"
    annotations = {"checksum/config": _digest(kin), "prometheus.io/scrape": "true", **metadata.get("annotations", {})}
    if owner["kind"] in ("Job", "Pod") and not bound:
        annotations[f"{ANNOTATION_PREFIX}run-seconds"] = str(kin.randrange(30, 300) + dice.randrange(10))
    metadata["annotations"] = annotations
    probe = {
        "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
        "failureThreshold": 3,
        "periodSeconds": 10,
    }
    container = spec["containers"][0] | {
        "args": [f"--option-{n}={kin.getrandbits(32)}" for n in range(6)],
        "env": [{"name": f"SETTING_{n}", "value": _digest(kin)} for n in range(kin.randrange(20, 65))],
        "livenessProbe": probe,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [
            {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": token, "readOnly": True}
        ],
    }
    spec = spec | {
        "containers": [container],
        "dnsPolicy": "ClusterFirst",
        "priority": 100 if "priorityClassName" in spec else 0,
        "serviceAccountName": "default",
        "terminationGracePeriodSeconds": 30,
        "tolerations": spec.get("tolerations", []) + LOST_NODE_TOLERATIONS,
        "volumes": [{"name": token, "projected": {"defaultMode": 420, "sources": TOKEN_SOURCES}}],
    }
    status = _running(metadata["creationTimestamp"], container, dice) if bound else {"phase": "Pending"}
    return pod | {"spec": spec, "status": status}


def _running(since, container, dice):
    state = {
        "containerID": f"containerd://{_digest(dice)}",
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{_digest(dice)}",
        "name": container["name"],
        "ready": True,
        "restartCount": dice.choice((0, 0, 0, 1)),
        "state": {"running": {"startedAt": since}},
    }
    return {
        "conditions": [{"lastTransitionTime": since, "status": "True", "type": name} for name in CONDITIONS],
        "containerStatuses": [state],
        "phase": "Running",
        "podIP": ".".join(["10", *(str(dice.randrange(256)) for _ in range(3))]),
        "qosClass": "Burstable",
        "startTime": since,
    }


def _digest(dice):
    return f"{dice.getrandbits(256):064x}"
