"""The console's answers over HTTP on a large cluster: `python -m tests.benchmarks.console [WORKLOAD]`."""

import statistics
import threading
import time

import click
import psutil

from moorage.local.nats_server import nats_server
from moorage.local.scratch import scratch_folder
from moorage.model.nodes import ZONE_LABEL
from moorage.runtime.collector import tune_garbage_collector
from tests.support import records as r
from tests.support.browser import chromium, visit
from tests.support.scripted import Script, console_on

WORKLOADS = {
    "usual": {"app_size": 100, "waiting": 0.2},
    "all-waiting": {"app_size": 1_000_000, "waiting": 1},
    "lone-pods": {"app_size": 1, "waiting": 0.05},
}
QUEUES = """
partitions:
  - {name: default, placementrules: [{name: provided, create: true}], queues: [{name: root, submitacl: "*"}]}
"""
VIEWS = [
    "status", "overview", "queues", "queues?q=q1", "queue?path=root.p0.q0", "applications", "applications?q=app-12",
    "applications?state=Running&queue=root.p0", "application?id=app-0", "gangs", "heatmap", "nodes?sort=fullest",
    "nodes?q=zone=zone-3", "node?name=node-7", "waiting", "waiting?q=pod-1234", "pods?offset=100000", "pods?q=pod-1234",
    "pods?app=app-0", "pods?node=node-7", "pod?name=default/pod-0", "moves", "evictions",
]  # fmt: skip
DUMPS = ["partition/default/queues", "partition/default/nodes", "partition/default/applications/active"]
DUMPS += ["partition/default/usage/users", "events/batch", "metrics"]
UNTIL_PAINTED = """async (address) => {
    const [started, frame] = [performance.now(), () => new Promise(requestAnimationFrame)];
    location.hash = `/${address}`;
    while (document.querySelector(".page").dataset.address !== location.hash) await frame();
    await frame();
    return performance.now() - started;
}"""


def large_cluster(node_count, pod_count, app_size, waiting):
    """1,000 queues. The first pods wait, since they fit no node."""
    nodes = [r.node(f"node-{n}", 32, 128, labels={ZONE_LABEL: f"zone-{n % 10}"}) for n in range(node_count)]

    def pod(number):
        app, cpu = number // app_size, 64 if number < waiting * pod_count else 0.5
        queue, user = f"root.p{app % 40}.q{app // 40 % 25}", f"user-{app % 200}"
        return r.pod(f"pod-{number}", cpu, app=f"app-{app}", queue=queue, user=user, labels={"app": f"app-{app}"})

    return Script(nodes, QUEUES).submit(map(pod, range(pod_count)))


def timed(action, *arguments):
    started = time.perf_counter()
    result = action(*arguments)
    return (time.perf_counter() - started) * 1000, result


def longest_stall(console, path):
    """How long a trivial request can be kept waiting while this one is answered. The fold waits as long."""
    answers, stalls = [], [0]
    thread = threading.Thread(target=lambda: answers.append(timed(console.request, path)))
    thread.start()
    while thread.is_alive():
        stalls.append(timed(console.request, "/none")[0])
    ((spent_ms, response),) = answers
    assert response.status == 200
    return f"{spent_ms:7.0f} ms  {len(response.data) / 2**20:6.1f} MiB  others wait at most {max(stalls):.0f} ms"


@click.command()
@click.argument("workload", type=click.Choice(list(WORKLOADS)), default="usual")
@click.option("--nodes", default=5000, show_default=True)
@click.option("--pods", default=150_000, show_default=True)
@click.option("--browser", is_flag=True, help="Also time each page until Chromium has drawn it.")
def main(workload, nodes, pods, browser):
    """The log moves on before each request, as in a live cluster."""
    tune_garbage_collector()
    script = large_cluster(nodes, pods, **WORKLOADS[workload])
    with nats_server() as nats, scratch_folder() as folder:
        script.publish(nats.url)
        with console_on(nats.url, folder) as console:
            click.echo(f"caught up in {timed(console.wait_for, script.engine.position)[0] / 1000:.1f} s")
            for view in VIEWS:
                times = []
                for _ in range(3):
                    script.nudge().publish(nats.url)
                    spent_ms, response = timed(console.request, f"/api/{view}")
                    assert response.status == 200, response.data
                    times.append(spent_ms)
                click.echo(f"{view:<45}median {statistics.median(times):4.0f} ms, at most {max(times):4.0f} ms")
            for path in DUMPS:
                click.echo(f"{path:<45}{longest_stall(console, f'/ws/v1/{path}')}")
            click.echo(f"memory {psutil.Process(console.process.pid).memory_info().rss >> 20} MiB")
            if browser:
                _time_pages(console)


def _time_pages(console):
    with chromium() as browser:
        page = browser.new_page()
        visit(page, console.url, "gangs")
        for address in ("overview", "queues", "applications", "nodes", "waiting", "search?q=pod-1234"):
            click.echo(f"page {address:<40}{page.evaluate(UNTIL_PAINTED, address):4.0f} ms")


if __name__ == "__main__":
    main()
