"""The services on a large, varied cluster: `python -m tests.benchmarks.large`."""

import asyncio
import re
import statistics
import subprocess
import threading
import time
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from pathlib import Path

import click
import msgspec
import psutil
import urllib3

from moorage.bus.connection import connect
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions, LogLimits
from moorage.bus.provision import create_log
from moorage.bus.questions import ask
from moorage.kube import client as kube_client
from moorage.kube.watch import Changes, list_and_watch
from moorage.local.scratch import LOOPBACK, is_listening, reserved_port
from moorage_cli.commands.run import NICENESS
from moorage_cli.main import MOORAGE
from moorage_console.questions import AboutPods, AboutQueues, Answer
from tests.benchmarks import variety
from tests.benchmarks.clusters import etcd_data, wait_until_idle
from tests.benchmarks.measure import READ_EVERY_S
from tests.benchmarks.services import unstarted_stack
from tests.benchmarks.workloads import DEFAULT, Size, Workload, in_queue, pod
from tests.support import manifests as m
from tests.support.api import Api
from tests.support.etcd import count_keys
from tests.support.waiting import eventually

PATIENCE_S = 600
PING_EVERY_S = 0.02
EVENTS = "/registry/events/"
SAMPLES = 5
IDLE_BELOW_PERCENT = 20

clock = time.perf_counter


@click.command()
@click.option("--nodes", default=5000, show_default=True)
@click.option("--pods", default=150_000, show_default=True)
@click.option("--burst", default=3000, show_default=True, help="Pods in each burst.")
@click.option("--prepare", is_flag=True, help="Only build the cluster's data.")
def main(nodes, pods, burst, prepare):
    """Print the core's start-up time, memory and stalls, the time of live commands, and what descheduling costs."""
    objects = variety.tenants_objects(Size(nodes, pods))
    cluster = (
        "large",
        Workload("varied tenants", pod, lambda size: objects, lambda index, size: variety.node(index)),
        Size(nodes, 0),
    )
    if prepare:
        etcd_data(*cluster)
        return
    with (
        unstarted_stack(*cluster) as (plane, nats, stack),
        reserved_port() as core,
        reserved_port() as watcher,
        reserved_port() as planner,
    ):
        run = Run(plane, BusOptions(nats.url), stack, core)
        run.start_from_nothing(pods, watcher)
        run.preempt(objects)
        run.start_from_checkpoint()
        run.ask_questions(objects)
        run.bursts(burst, planner)


class Run:
    def __init__(self, plane, bus, stack, core_port):
        self._plane = plane
        self._api = Api(plane)
        self._bus = bus
        self._stack = stack
        self._port = core_port

    def start_from_nothing(self, pods, port):
        """The watcher lists first and alone, so that the API server's part can be told from the core's."""
        stack = self._stack
        asyncio.run(self._create_log())
        self._api.create(_urgent("first"))
        wait_until_idle(self._plane)
        started, watcher = clock(), stack.add("watcher", f"--metrics-port={port}")
        _until(lambda: _metric(port, 'moorage_watcher_received_total{kind="pods"}') >= pods, interval=0.25)
        click.echo(f"Listing: {clock() - started:.1f} s, with {_cpu_s(watcher):.1f} s of the watcher's CPU")
        stack.add("binder")
        with self._watching_core("Start on a log with no checkpoint"):
            started, core = clock(), stack.add("scheduler-core", f"--health-port={self._port}")
            _until(lambda: self._api.node_of("first"))
            click.echo(
                f"Core's start to first bind, no checkpoint: {clock() - started:.1f} s ({_cpu_s(core):.1f} s of CPU)"
            )
        with self._watching_core("The backlog and the first checkpoint"):
            _until(lambda: "stored a checkpoint" in core.output())
            self._until_quiet()

    def preempt(self, objects):
        """A DaemonSet's pod may evict those of any queue. This one wants all the GPUs of a node."""
        node = next(each["spec"]["nodeName"] for each in objects if each["metadata"]["name"].startswith("train-"))
        preemptor = _urgent("preemptor", resources={variety.GPU: 8}, **variety.pinned_to(node))
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "burn-in", "uid": "burn-in", "controller": True}
        preemptor["metadata"]["ownerReferences"] = [owner]
        with self._watching_core("A preemption"):
            self._api.create(preemptor)
            _until(lambda: self._api.get("Pod", "preemptor")["status"].get("nominatedNodeName"))

    def start_from_checkpoint(self):
        core = self._stack["scheduler-core"]
        core.stop()
        self._api.create(_urgent("second"))
        with self._watching_core("Start on a checkpoint"):
            started = clock()
            core.start()
            _until(lambda: self._api.node_of("second"))
            click.echo(
                f"Core's start to first bind, checkpoint: {clock() - started:.1f} s ({_cpu_s(core):.1f} s of CPU)"
            )

    def ask_questions(self, objects):
        waiting = [each["metadata"] for each in objects if each["kind"] == "Pod" and "nodeName" not in each["spec"]]
        stuck = waiting[: len(waiting) // 2 : len(waiting) // 2 // SAMPLES]
        names = [f"{each['namespace']}/{each['name']}" for each in stuck]
        click.echo(f"`moorage explain` with no console: {self._command_s('explain', names[0]):.2f} s")
        with reserved_port() as port:
            console = self._stack.add("console", f"--console-port={port}")
            _until(lambda: asyncio.run(self._answer_s(AboutQueues("root"))))
            for command, questions, arguments in (
                ("explain", [AboutPods((name,)) for name in names], names),
                ("queues", [AboutQueues("root")] * SAMPLES, ["root"] * SAMPLES),
            ):
                answers = [1000 * asyncio.run(self._answer_s(question)) for question in questions]
                whole = statistics.median(self._command_s(command, argument) for argument in arguments)
                click.echo(
                    f"`moorage {command}`: answered in {statistics.median(answers):.0f} ms, at most "
                    f"{max(answers):.0f} ms; the whole command takes {whole:.2f} s"
                )
            console.kill()

    def bursts(self, size, port):
        """The descheduler is first kept planning with no moves made, and then makes the moves of one pass."""
        stack, planned = self._stack, partial(_metric, port, "moorage_descheduler_pass_seconds_count")
        self._burst("alone", size)
        self._api.create(variety.policy())
        options = ("--descheduling-interval=1s", "--dry-run")
        planner = stack.add("descheduler", f"--metrics-port={port}", *options, niceness=NICENESS["descheduler"])
        _until(planned, interval=0.25)
        self._burst("beside-planning", size)
        planner.kill()
        planner.argv = planner.argv[: -len(options)]
        planner.start()
        _until(planned, interval=0.25)
        self._burst("after-proposing", size)
        passes = re.findall(r"planned a pass.*moves=(\d+).*seconds=([\d.]+)", planner.output())
        click.echo("Passes: " + ", ".join(f"{moves} moves in {float(seconds):.1f} s" for moves, seconds in passes))

    def _burst(self, name, size):
        """Pods per second from the first bind to the last. All are created while there is no binder."""
        api, binder = self._api, self._stack["binder"]
        binder.stop()
        labels = (in_queue("root.default", f"{name}-{index // 100}") | {"burst": name} for index in range(size))
        api.create_all(m.pod(f"{name}-{index}", "100m", "128Mi", labels=each) for index, each in enumerate(labels))
        # Collecting the API server's heap takes more CPU than a whole burst, so it must not fall into just one.
        api.request("GET", "/debug/pprof/heap", gc=1, debug=1)
        wait_until_idle(self._plane)
        events = count_keys(self._plane, EVENTS)
        others = [*self._stack.processes.values(), self._plane.apiserver]
        before = {each: _cpu_s(each) if each.running else 0 for each in others if each.running or each is binder}
        with self._watching_core(f"The burst {name}"):
            rate = asyncio.run(self._bind_rate(binder, name, size))
            spent = (f"{each.name} {_cpu_s(each) - was:.1f} s" for each, was in before.items())
            events = count_keys(self._plane, EVENTS) - events
            click.echo(
                f"A burst of {size:,}, {name}: {rate:,.0f} pods/s and {events:,} Events. CPU: {', '.join(spent)}"
            )

    async def _bind_rate(self, binder, name, size):
        first, bound = None, 0
        async with (
            kube_client.connect(self._plane.kubeconfig) as kube,
            aclosing(list_and_watch(kube, f"{DEFAULT}/pods", "spec.nodeName!=", f"burst={name}")) as batches,
            asyncio.timeout(PATIENCE_S),
        ):
            async for batch in batches:
                if isinstance(batch, Changes):
                    bound += len(batch.events)
                    first = first or (bound and clock())
                    if bound >= size:
                        break
                    time.sleep(READ_EVERY_S)  # noqa: ASYNC251 - an awaited sleep would go on reading the socket
                elif batch.last:
                    binder.start()
        return size / (clock() - first)

    @contextmanager
    def _watching_core(self, phase):
        """A stall is the longest wait for an answer from the core's health port, which its event loop serves."""
        waits, done = [0], threading.Event()

        def ping():
            while not done.wait(PING_EVERY_S):
                started = clock()
                with suppress(urllib3.exceptions.HTTPError):
                    urllib3.request("GET", f"http://{LOOPBACK}:{self._port}/healthz", retries=False, timeout=PATIENCE_S)
                    waits.append(clock() - started)

        pinging = threading.Thread(target=ping)
        pinging.start()
        try:
            yield
        finally:
            done.set()
            pinging.join()
        status = Path(f"/proc/{self._stack['scheduler-core'].pid}/status").read_text()
        peak_mib = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024
        click.echo(f"  {phase}: the core's longest stall {max(waits):.2f} s, peak memory so far {peak_mib:.0f} MiB")

    def _until_quiet(self):
        processes = [psutil.Process(each.pid) for each in self._stack.processes.values() if each.running]
        _until(lambda: sum(each.cpu_percent(0.3) for each in processes) < IDLE_BELOW_PERCENT)

    def _command_s(self, *arguments):
        started = clock()
        subprocess.run([*MOORAGE, *arguments, f"--nats-url={self._bus.url}"], check=True, stdout=subprocess.DEVNULL)
        return clock() - started

    async def _answer_s(self, question):
        """None if no console answers."""
        async with connect(self._bus, "benchmark") as bus:
            log, started = await find_log(bus), clock()
            if reply := await ask(log, msgspec.json.encode(question)):
                seconds, answer = clock() - started, msgspec.json.decode(reply, type=Answer)
                assert answer.queues or answer.explanations[0].status == "waiting", answer
                return seconds
        return None

    async def _create_log(self):
        async with connect(self._bus, "benchmark") as bus:
            await create_log(bus, LogLimits())


def _urgent(name, **spec):
    return m.pod(name, 1, "1Gi", labels=in_queue("root.default", name), priorityClassName="urgent", **spec)


def _until(condition, interval=0.05):
    return eventually(condition, PATIENCE_S, interval)


def _cpu_s(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def _metric(port, name):
    text = (
        urllib3.request("GET", f"http://{LOOPBACK}:{port}/metrics", timeout=PATIENCE_S).data.decode()
        if is_listening(port)
        else ""
    )
    return float(found[1]) if (found := re.search(rf"^{re.escape(name)} (\S+)", text, re.MULTILINE)) else 0


if __name__ == "__main__":
    main()
