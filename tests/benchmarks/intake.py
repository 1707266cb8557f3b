"""CPU time of reading objects and files, and of the volume and device rules: `python -m tests.benchmarks.intake`."""

import json
import time
from contextlib import contextmanager

import yaml

from moorage.intake.documents import parse_documents
from moorage.intake.kinds import APIS
from moorage.intake.manifests import load_cluster
from moorage.model.objects import Kind
from tests.support import devices as d
from tests.support import manifests as m
from tests.support import storage as s
from tests.support.judge import Judge

NODES = [m.node(f"n{index}", cpu=32, zone=f"z{index % 10}") for index in range(5000)]
PODS = 2000


@contextmanager
def timed(label, count, unit):
    started = time.process_time()
    yield
    seconds = time.process_time() - started
    print(f"{label:<64}{seconds:7.2f} s {seconds / count * 1e6:10.1f} µs per {unit}")


def replica(index, cpu):
    """About as the API server sends one."""
    token = {"name": f"kube-api-access-{index}", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}
    tolerations = [{"key": key, "operator": "Exists", "effect": "NoExecute"} for key in ("not-ready", "unreachable")]
    pod = m.pod(f"web-{index}", cpu, "1Gi", labels={"app": "web"}, volumes=[token], tolerations=tolerations)
    owner = {"kind": "ReplicaSet", "name": "web", "uid": "owner", "controller": True}
    pod["metadata"] |= {"uid": str(index), "creationTimestamp": "2026-01-01T00:00:00Z", "ownerReferences": [owner]}
    return pod | {"status": {"phase": "Pending"}}


def decoding():
    for label, step in (("replicas", 0), ("pods whose requests all differ", 1)):
        raws = [json.dumps(replica(index, f"{100 + index * step}m")).encode() for index in range(20_000)]
        with timed(f"decode {label}", len(raws), "pod"):
            for raw in raws:
                APIS[Kind.PODS].decode(raw)


def files():
    dump = {"kind": "List", "items": NODES + [replica(index, "1") for index in range(5000)]}
    for label, text in (("JSON", json.dumps(dump, indent=4)), ("YAML", yaml.dump(dump, Dumper=yaml.CSafeDumper))):
        with timed(f"read 10,000 objects of {label} ({len(text) / 1e6:.0f} MB)", 10_000, "object"):
            load_cluster(parse_documents(text, "dump"))


def place(label, *manifests):
    judge = Judge.of(*NODES, *manifests)
    first, *others = judge.pods
    with timed(f"{label}: the first pod", 1, "pod"):
        assert judge.feasible(first)
    with timed(f"{label}: the rest", len(others), "pod"):
        assert all(judge.place(name) for name in others)


def volumes():
    pods = [m.pod(f"p{index}", volumes=s.mounts(f"c{index}")) for index in range(PODS)]
    claims = [s.claim(f"c{index}", f"{1000 + index}Mi") for index in range(PODS)]
    local = [s.volume(f"v{n}", f"{3000 + n}Mi", nodes=s.on_nodes(m.HOSTNAME, f"n{n // 2}")) for n in range(10_000)]
    limits = [s.volume_limit(f"n{index}", 39) for index in range(5000)]
    room = [s.capacity(f"n{index}", {m.HOSTNAME: f"n{index}"}, capacity="1Ti") for index in range(5000)]
    bound = [each for n in range(PODS) for each in s.bound(f"c{n}", nodes=s.on_nodes(m.ZONE, f"z{n % 10}"))]
    place("bound volumes", *pods, *bound, *limits)
    place("10,000 local volumes", *pods, *claims, *local, s.static_class())
    place("provisioning", *pods, *claims, *limits, *room, s.storage_class(), s.reporting_driver())


def devices():
    def gpus(node):
        return [d.device(f"g{n}", "80Gi", uuid=f"{node}-{n}", model="ab"[n % 2], numa=n // 5) for n in range(10)]

    slices = [d.device_slice(f"n{index}", gpus(index)) for index in range(5000)]
    pods = [m.pod(f"p{n}", resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}]) for n in range(PODS)]
    one = d.request("one", d.ask(f'{d.ATTRIBUTES}.model == "a"'))
    matched = {"constraints": [{"matchAttribute": f"{d.DRIVER}/numa"}]}
    place("one of 50,000 devices", *pods, *slices, d.device_class(), d.claim_template("t", one))
    template = d.claim_template("t", one, d.request("two", d.ask(count=2)), **matched)
    place("three matched of 50,000 devices", *pods, *slices, d.device_class(), template)


if __name__ == "__main__":
    for benchmark in (decoding, files, volumes, devices):
        benchmark()
