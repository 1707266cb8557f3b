"""Identical fresh clusters: a workload's etcd data is built once, kept in the user's cache and copied for each run."""

import hashlib
import shutil
import time
from contextlib import contextmanager
from itertools import groupby

import msgspec
import psutil
from platformdirs import user_cache_path

from moorage_sandbox.binaries import KUBERNETES_VERSION
from moorage_sandbox.control_plane import control_plane
from tests.benchmarks.workloads import objects
from tests.support.api import Api

IDLE_BELOW_PERCENT = 15


def etcd_data(name, workload, size):
    manifests = list(objects(workload, size))
    digest = hashlib.sha256(msgspec.json.encode([KUBERNETES_VERSION, manifests])).hexdigest()[:16]
    versions = user_cache_path("moorage") / "benchmarks" / f"{name}-{size.nodes}-{size.pods}"
    if not (versions / digest).exists():
        shutil.rmtree(versions, ignore_errors=True)
        with control_plane() as plane:
            api = Api(plane)
            for _, alike in groupby(manifests, key=lambda manifest: manifest["kind"]):
                api.create_all(alike)
            plane.apiserver.kill()
            plane.etcd.stop()
            shutil.copytree(plane.etcd_data, versions / "partial", ignore=shutil.ignore_patterns("*.tmp"))
        (versions / "partial").rename(versions / digest)
    return versions / digest


@contextmanager
def fresh_cluster(data, workload):
    with control_plane(etcd_data=data) as plane:
        if workload.provisions:
            plane.stand_ins.argv.append("provisioner")
            plane.stand_ins.start()
        if workload.controller:
            others = [flag for flag in plane.controllers.argv if not str(flag).startswith("--controllers=")]
            plane.controllers.argv = [*others, f"--controllers={workload.controller},serviceaccount"]
            plane.controllers.start()
        yield plane


def wait_until_idle(plane, patience_s=30):
    servers = [psutil.Process(process.pid) for process in plane.processes if process.running]
    deadline = time.monotonic() + patience_s
    for server in servers:
        server.cpu_percent()
    while time.monotonic() < deadline:
        time.sleep(0.3)
        if sum(server.cpu_percent() for server in servers) < IDLE_BELOW_PERCENT:
            return
