"""How binders scale when latency is the limit: `python -m tests.benchmarks.binders`."""

from urllib.parse import urlsplit

import click
import uvloop

from tests.benchmarks.services import observing, unstarted_stack
from tests.benchmarks.workloads import Size, Workload, pod
from tests.support.proxy import proxy_to
from tests.support.waiting import eventually, eventually_async

PLAIN = Workload("plain pods", lambda index, size: pod(index))


@click.command()
@click.option("--nodes", default=500, show_default=True)
@click.option("--pods", default=2500, show_default=True)
@click.option(
    "--delay", default=0.2, show_default=True, help="Seconds that a proxy adds to each of the binders' answers."
)
@click.option("--concurrency", default=16, show_default=True, help="Of each binder: low, so that CPU is not the limit.")
def main(nodes, pods, delay, concurrency):
    """Time one binder and then three, from the first bind to the last."""
    one, three = (_rate(Size(nodes, pods), delay, concurrency, binders) for binders in (1, 3))
    click.echo(f"One binder {one:,.0f} pods/s, three {three:,.0f} pods/s: {three / one:.2f}x")


def _rate(size, delay_s, concurrency, binders):
    with unstarted_stack("binders", PLAIN, size) as (plane, _, stack), proxy_to(urlsplit(plane.url).port) as proxy:
        proxy.delay_s = delay_s
        stack.add("scheduler-core")
        env = {"MOORAGE_KUBECONFIG": str(proxy.rerouted(plane.kubeconfig))}
        for binder in [stack.add("binder", f"--concurrency={concurrency}", env=env) for _ in range(binders)]:
            eventually(lambda binder=binder: "joined the log" in binder.output())
        return uvloop.run(_time(plane, stack, size))


async def _time(plane, stack, size):
    async with observing(plane) as observer:
        stack.add("watcher")
        await eventually_async(lambda: len(observer.nodes) == size.pods, timeout=600, interval=0.1)
        return size.pods / (observer.last_bind - observer.first_bind)


main()
