"""How long pods wait when the leading core goes: `python -m tests.benchmarks.failover`."""

import asyncio
import signal
from itertools import count

import click
import urllib3
import uvloop

from moorage.local.scratch import is_listening, reserved_port
from tests.benchmarks.clusters import etcd_data
from tests.benchmarks.services import observing, unstarted_stack
from tests.benchmarks.workloads import Size, Workload, pod
from tests.support.waiting import eventually_async

PROBE_EVERY_S = 0.05
RUNNING = Workload("bound pods", lambda index, size: pod(index, nodeName=f"node-{index % size.nodes}"))

_probe_names = (f"probe-{number}" for number in count())


@click.command()
@click.option("--nodes", default=5000, show_default=True)
@click.option("--pods", default=50_000, show_default=True, help="Bound already.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--prepare", is_flag=True, help="Only build the cluster's data.")
def main(nodes, pods, rounds, prepare):
    """Create 20 pods a second, end the leading core, and print the longest that any pod took to be bound."""
    if prepare:
        etcd_data("failover", RUNNING, Size(nodes, pods))
        return
    with (
        unstarted_stack("failover", RUNNING, Size(nodes, pods)) as (plane, _, stack),
        reserved_port() as one,
        reserved_port() as other,
    ):
        stack.add("watcher")
        stack.add("binder")
        cores = [
            (stack.add("scheduler-core", f"--metrics-port={port}", f"--health-port={port}"), port)
            for port in (one, other)
        ]
        uvloop.run(_run(plane, cores, rounds))


async def _run(plane, cores, rounds):
    async with observing(plane) as observer:
        await observer.time_pod(next(_probe_names))
        for label, number in (("stopped", signal.SIGTERM), ("killed", signal.SIGKILL)):
            waits = []
            for _ in range(rounds):
                leader = await _leader(cores)
                waits.append(await _longest_wait_s(observer, leader, number))
                leader.finish()
                leader.start()
            click.echo(f"Leader {label}, with a standby: " + ", ".join(f"{wait:.2f} s" for wait in waits))

        leader = await _leader(cores)
        for core, _ in cores:
            core.kill()
        leader.start()
        click.echo(f"Killed and restarted, with no standby: {await observer.time_pod(next(_probe_names)) / 1000:.2f} s")


async def _leader(cores):
    """Once both are ready."""

    def get(port, path):
        return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False)

    def leader():
        assert all(is_listening(port) and get(port, "/readyz").status == 200 for _, port in cores)
        return next((core for core, port in cores if b'name="leader"} 1' in get(port, "/metrics").data), None)

    return await eventually_async(leader, interval=0.2)


async def _longest_wait_s(observer, leader, signal_number):
    """Goes on until a pod is bound that was created after the leader's end."""
    probes, after_end = [], None
    while after_end is None or not after_end.done():
        probes.append(asyncio.create_task(observer.time_pod(next(_probe_names))))
        if len(probes) == 10:
            leader.send(signal_number)
        if after_end is None and not leader.running:
            after_end = probes[-1]
        await asyncio.sleep(PROBE_EVERY_S)
    return max(await asyncio.gather(*probes)) / 1000


main()
