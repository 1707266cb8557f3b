"""`make bench`: each contender in turn, on identical fresh clusters."""

import os
import platform

import click
import uvloop
from rich import box
from rich.console import Console
from rich.table import Table

from moorage.errors import MoorageError
from tests.benchmarks.clusters import etcd_data, fresh_cluster, wait_until_idle
from tests.benchmarks.contenders import CONTENDERS
from tests.benchmarks.measure import measure
from tests.benchmarks.realistic import REALISTIC
from tests.benchmarks.scheduler_perf import SCHEDULER_PERF
from tests.benchmarks.workloads import WORKLOADS, Size

COLUMNS = {
    "Pods bound": lambda f: f"{f.bound:,}",
    "Pods/s": lambda f: f"{f.rate:,.0f}",
    "Start to first bind, s": lambda f: f"{f.first_bind_s:.1f}",
    "Pods/s to last Event": lambda f: _maybe(f.rate_with_events, ",.0f"),
    "Events left out": lambda f: _maybe(f.events_left_out, ","),
    "Scheduled missing": lambda f: _maybe(f.scheduled_missing, ","),
    "CPU/pod, ms": lambda f: f"{sum(f.cpu_ms.values()):.2f}",
    "Servers' CPU/pod, ms": lambda f: f"{f.server_cpu_ms:.2f}",
    "Memory, MB": lambda f: f"{f.memory_mb:,.0f}",
    "Create to bound, ms": lambda f: _maybe(f.latency_ms, ",.1f"),
}

OURS = WORKLOADS | {"realistic": REALISTIC}
ALL = OURS | SCHEDULER_PERF
LISTING = "\n".join(f"  {name}: {workload.description}" for name, workload in ALL.items())


@click.command(epilog=f"\b\nWorkloads:\n{LISTING}")
@click.argument("names", metavar="[WORKLOAD]...", nargs=-1, type=click.Choice(list(ALL)))
@click.option("--scheduler-perf", is_flag=True, help="Run all the workloads of Kubernetes' scheduler_perf suite.")
@click.option("--only", multiple=True, type=click.Choice(list(CONTENDERS)), help="Time only this contender.")
@click.option("--nodes", default=5000, show_default=True, help="Some workloads use a fixed share of these.")
@click.option("--pods", default=10_000, show_default=True, help="Likewise.")
@click.option("--limit", default=180, show_default=True, help="Seconds after which a run is cut short.")
@click.option("--prepare", is_flag=True, help="Only build the clusters' data.")
@click.option("--logs", is_flag=True, help="Print each contender's log.")
def main(names, scheduler_perf, only, nodes, pods, limit, prepare, logs):
    """Time Moorage, kube-scheduler and a bare loop that only makes the writes. By default on our own workloads."""
    console = Console(width=200, highlight=False, markup=False)
    console.print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    failed = []
    for name in [*names, *(SCHEDULER_PERF if scheduler_perf else ())] or OURS:
        workload = ALL[name]
        size = Size(max(round(nodes * workload.node_share), 1), round(pods * workload.pod_share))
        console.print(f"\n{name}: {workload.description}; {size.nodes:,} nodes, {size.pods:,} pods")
        data = etcd_data(name, workload, size)
        if prepare:
            continue
        try:
            contenders = only or workload.contenders
            _report(console, {who: _time(who, data, workload, size, limit, logs) for who in contenders})
        except MoorageError as error:
            console.print(f"FAILED: {error}")
            failed.append(name)
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


def _time(who, data, workload, size, limit, logs):
    with fresh_cluster(data, workload) as plane:
        contender = CONTENDERS[who](plane, workload, size)
        wait_until_idle(plane)
        try:
            return uvloop.run(measure(plane, contender, workload, size, limit))
        finally:
            if logs:
                click.echo(contender.output(), err=True)
            contender.stop()


def _report(console, results):
    table = Table("", *COLUMNS, box=box.MARKDOWN)
    for who, figures in results.items():
        table.add_row(who, *(cell(figures) for cell in COLUMNS.values()))
    console.print(table)
    if ours := results.pop("moorage", None):
        console.print("Moorage's CPU per pod, ms: " + ", ".join(f"{name} {ms:.2f}" for name, ms in ours.cpu_ms.items()))
        for who, theirs in results.items():
            both = ours.rate_with_events and theirs.rate_with_events
            with_events = f", {ours.rate_with_events / theirs.rate_with_events:.2f}x to the last Event" if both else ""
            console.print(f"Moorage against {who}: {ours.rate / theirs.rate:.2f}x{with_events}")


def _maybe(value, form):
    return "-" if value is None else format(value, form)


main()
