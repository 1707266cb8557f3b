"""Alibaba's GPU trace through `moorage simulate`: `python -m tests.benchmarks.openb [--shuffles N]`."""

import csv
import json
import random
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import click

from moorage.model.queues import NodeOrder
from moorage_cli.main import MOORAGE
from tests.support.corpus import CORPUS

GPU = "nvidia.com/gpu"

NODE = """---
apiVersion: v1
kind: Node
metadata:
  name: {sn}
status:
  allocatable:
    cpu: {cpu_milli}m
    memory: {memory_mib}Mi
    pods: 110
    nvidia.com/gpu: {gpu}
"""
POD = """---
apiVersion: v1
kind: Pod
metadata:
  name: {name}
spec:
  schedulerName: moorage
  containers:
    - name: main
      image: job
      resources:
        requests:
          cpu: {cpu_milli}m
          memory: {memory_mib}Mi
          nvidia.com/gpu: {num_gpu}
"""


def rows(name):
    with (CORPUS / "openb" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def manifests(seed=None):
    """With whole GPUs, in the trace's order or shuffled."""
    nodes, pods = rows("openb_node_list_all_node.csv"), rows("openb_pod_list_default.csv")
    if seed is not None:
        random.Random(seed).shuffle(pods)
    return "".join([*(NODE.format(**row) for row in nodes), *(POD.format(**row) for row in pods)])


def simulate(path, order):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    output = subprocess.check_output([*MOORAGE, "simulate", str(path), "--node-order", order, "-o", "json"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(output), time.monotonic() - started, cpu_s


@click.command()
@click.option("--shuffles", default=0, show_default=True)
@click.option("--order", "orders", multiple=True, default=[order.value for order in NodeOrder])
def main(shuffles, orders):
    """Prints the idle GPUs, of 6,212, that each node order leaves, and the time of the whole command."""
    large = {f"default/{row['name']}" for row in rows("openb_pod_list_default.csv") if int(row["num_gpu"]) > 1}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "openb.yaml")
        for seed in (None, *range(shuffles)):
            path.write_text(manifests(seed))
            for order in orders:
                outcome, wall_s, cpu_s = simulate(path, order)
                idle, placed = outcome["resources"][GPU]["idle"], outcome["placements"].keys()
                click.echo(
                    f"{'file order' if seed is None else f'shuffle {seed}':<12}{order:<11}{idle:>4} idle GPUs  "
                    f"{len(placed):,} pods placed, {len(large & placed)} of {len(large)} with several GPUs  "
                    f"{wall_s:.2f} s ({cpu_s:.2f} s of CPU)"
                )


if __name__ == "__main__":
    main()
