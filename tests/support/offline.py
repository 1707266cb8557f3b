"""Runs the offline commands in this process, and builds a busy cluster for them."""

import json
import random

import yaml
from click.testing import CliRunner

from moorage_cli.main import main
from tests.support import devices, storage
from tests.support import manifests as m
from tests.support.gangs import group_member, task
from tests.support.pod_groups import PLUGINS, pod_group
from tests.support.policies import upstream

QUEUE = "yunikorn.apache.org/queue"
RUN = "sandbox.moorage.io/run-seconds"


def moorage(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def as_json(*arguments, stdin=None):
    result = moorage(*arguments, "-o", "json", stdin=stdin)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def text_of(manifests):
    return "\n---\n".join(map(json.dumps, manifests))


def saved(path, *manifests):
    path.write_text(yaml.safe_dump_all(manifests))
    return path


def simulate(*manifests, flags=()):
    return as_json("simulate", "-", *flags, stdin=text_of(manifests))


def queues(**leaves):
    """Each leaf is given as its `resources`."""
    children = [{"name": name, "resources": resources} for name, resources in leaves.items()]
    root = {"name": "root", "submitacl": "*", "queues": children}
    return {"partitions": [{"name": "default", "placementrules": [{"name": "provided"}], "queues": [root]}]}


def job_pod(name, queue, cpu=1, seconds=None, **fields):
    labels = {QUEUE: f"root.{queue}", "applicationId": fields.pop("app", name)}
    return m.pod(name, cpu, labels=labels, annotations=None if seconds is None else {RUN: str(seconds)}, **fields)


def arriving(manifest, second):
    manifest["metadata"]["creationTimestamp"] = f"2026-01-31T02:{second // 60:02}:{second % 60:02}Z"
    return manifest


def in_queue(manifest, queue):
    manifest["metadata"].setdefault("labels", {})[QUEUE] = f"root.{queue}"
    return manifest


def busy_night(seed=0):
    """Queues, gangs, preemption, a move, a volume and a device, for `simulate --timed`. All names start with acme."""
    dice = random.Random(seed)
    config = queues(acmeml={"guaranteed": {"vcore": 8}}, acmeetl={"max": {"vcore": 14}})
    cluster = [m.node(f"acme-n{n}", zone=f"acme-z{n % 2}", labels={"acme.com/rack": f"acmer{n}"}) for n in range(4)]
    cluster += [m.node("acme-old", taints=[{"key": "acme-retired", "effect": "NoSchedule"}])]
    cluster += [m.priority_class("acme-high", 1000), upstream(RemovePodsViolatingNodeTaints={})]
    cluster += [storage.storage_class("acme-disks"), storage.claim("acme-data", storage_class="acme-disks")]
    cluster += [
        devices.device_class(),
        devices.device_slice("acme-s", [devices.device("d0", model="acmex")], nodeName="acme-n1"),
    ]
    wanted = devices.ask(f'device.attributes["{devices.DRIVER}"].model == "acmex"')
    cluster += [devices.claim("acme-gpu", devices.request("one", wanted)), pod_group(PLUGINS, "acme-mpi", 3)]
    stray = job_pod("acme-web", "acmeetl", "500m", nodeName="acme-old")
    stray["metadata"]["ownerReferences"] = [
        {"kind": "ReplicaSet", "name": "acme-rs", "uid": "acme1", "controller": True}
    ]
    pods = [
        arriving(stray, 0),
        arriving(job_pod("acme-db", "acmeetl", "500m", volumes=storage.mounts("acme-data")), 0),
        arriving(job_pod("acme-train", "acmeml", "500m", 100, resourceClaims=devices.using("acme-gpu")), 0),
        *(
            arriving(job_pod(f"acme-e{n}", "acmeetl", 1, dice.randint(200, 900)), dice.randint(0, 60))
            for n in range(24)
        ),
        *(arriving(in_queue(group_member(f"acme-m{n}", "acme-mpi", 2), "acmeml"), 90 + n) for n in range(3)),
        arriving(in_queue(task("acme-driver", "acme-spark", "acme-w", groups={"acme-w": (8, 1)}), "acmeml"), 150),
        arriving(job_pod("acme-urgent", "acmeml", 1, 60, priorityClassName="acme-high"), 200),
        arriving(job_pod("acme-huge", "acmeml", 64), 210),
        arriving(job_pod("acme-lost", "acmenone"), 220),
    ]
    return [config, *cluster, *pods]


def record_night(path, seed=0):
    return simulate(*busy_night(seed), flags=["--timed", "--record", path])
