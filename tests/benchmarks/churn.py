"""Whether memory and the log level off under steady churn: `python -m tests.benchmarks.churn`."""

import asyncio
import time
from itertools import count

import click
import psutil
import uvloop

from moorage.kube.client import connect
from tests.benchmarks.services import unstarted_stack
from tests.benchmarks.workloads import DEFAULT, Size, Workload, pod
from tests.support import manifests as m

EMPTY = Workload("no pods", lambda index, size: pod(index))
LIFE_S = 10
PODS_PER_APP = 5
ROWS = 20


@click.command()
@click.option("--minutes", default=20.0, show_default=True)
@click.option("--rate", default=50, show_default=True, help="Pods created, and deleted, in a second.")
@click.option("--nodes", default=500, show_default=True)
@click.option("--log-size", default=8, show_default=True, help="In MiB: small, so that trimming starts early.")
def main(minutes, rate, nodes, log_size):
    """Create and delete pods of ever new applications and sizes, and print each process's memory as time goes by."""
    with unstarted_stack("churn", EMPTY, Size(nodes, 0)) as (plane, nats, stack):
        stack.start(log_size=log_size)
        uvloop.run(_run(plane, nats, [*stack.processes.values(), nats], minutes * 60, rate))


async def _run(plane, nats, processes, seconds, rate):
    click.echo("Minute  Bound  Missed  " + "  ".join(f"{process.name} MB" for process in processes) + "  Log MB")
    outcomes = {True: 0, False: 0}
    async with connect(plane.kubeconfig) as kube, asyncio.TaskGroup() as tasks:
        churning = tasks.create_task(_churn(kube, rate, outcomes))
        for row in range(1, ROWS + 1):
            await asyncio.sleep(seconds / ROWS)
            cells = [f"{row * seconds / ROWS / 60:6.1f}", f"{outcomes[True]:5}", f"{outcomes[False]:6}"]
            for process in processes:
                process.check()
                cells.append(f"{psutil.Process(process.pid).memory_info().rss / 1e6:{len(process.name) + 3}.1f}")
            stored = sum(path.stat().st_size for path in nats.store.rglob("*.blk"))
            click.echo("  ".join([*cells, f"{stored / 1e6:6.1f}"]))
        churning.cancel()


async def _churn(kube, rate, outcomes):
    # A stall of the machine must turn into neither a storm of new connections nor a larger cluster.
    seats, lives = asyncio.Semaphore(16), asyncio.Semaphore(rate * (LIFE_S + 1))

    async def live(index):
        app = index // PODS_PER_APP
        manifest = m.pod(f"pod-{index}", 1, f"{100_000 + app}Ki", labels={"applicationId": f"app-{app}"})
        async with seats:
            (await kube.post(f"{DEFAULT}/pods", manifest)).check()
        await asyncio.sleep(LIFE_S)
        async with seats:
            deleted = (await kube.delete(f"{DEFAULT}/pods/pod-{index}", {"gracePeriodSeconds": 0})).check()
        outcomes["nodeName" in deleted.json()["spec"]] += 1
        lives.release()

    started = time.monotonic()
    async with asyncio.TaskGroup() as pods:
        for index in count():
            await asyncio.sleep(started + index / rate - time.monotonic())
            await lives.acquire()
            pods.create_task(live(index))


main()
