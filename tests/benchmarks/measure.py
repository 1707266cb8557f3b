"""Times one contender on one cluster, from the outside."""

import asyncio
import statistics
import time
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial

import msgspec
import psutil

from moorage.errors import MoorageError
from moorage.kube.client import connect
from moorage.kube.watch import Changes, list_and_watch, list_pages
from moorage_cli.main import MOORAGE
from tests.benchmarks.bare_loop import follow
from tests.benchmarks.contenders import EVENT_REASONS
from tests.benchmarks.workloads import DEFAULT
from tests.support import manifests as m
from tests.support.etcd import count_keys

READ_EVERY_S = 0.02
"""During a burst the watch is read in batches, to leave the cores to those being timed."""
KEEPING_UP_BYTES = 100_000
"""After a larger batch more is waiting, and a pause would make the watch the limit."""
EVENTS_SETTLE_S = 2
LATENCY_SAMPLES = 100
LOG_TAIL_CHARS = 1500
URGENT_AFTER_SHARE = 1 / 21

clock = time.perf_counter


@dataclass
class Figures:
    bound: int
    rate: float
    first_bind_s: float
    rate_with_events: float | None = None
    events_left_out: int | None = None
    scheduled_missing: int | None = None
    cpu_ms: dict[str, float] = field(default_factory=dict)
    """Per pod and by process, from its start to the last Event."""
    server_cpu_ms: float = 0
    memory_mb: float = 0
    latency_ms: float | None = None
    """Create to bound: the median on an idle cluster, or that of the urgent pod."""


class _Metadata(msgspec.Struct):
    name: str


class _Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""


class _Object(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    reason: str = ""


_decode = msgspec.json.Decoder(_Object).decode


class Observer:
    def __init__(self, kube):
        self.kube = kube
        self.nodes = {}
        """The node's index for each timed pod's."""
        self.first_write = self.first_bind = self.last_bind = None
        self.probes = {}

    async def watch_binds(self, listed):
        async for batch in list_and_watch(self.kube, "/api/v1/pods", "spec.nodeName!="):
            now = clock()
            if not isinstance(batch, Changes):
                if batch.last:
                    listed.set()
                continue
            for pod in (_decode(event.object) for event in batch.events):
                kind, _, index = pod.metadata.name.partition("-")
                if kind == "pod" and int(index) not in self.nodes:
                    self.nodes[int(index)] = int(pod.spec.node_name.removeprefix("node-"))
                    self.first_bind, self.last_bind = self.first_bind or now, now
                elif pod.metadata.name in self.probes:
                    self.probes.pop(pod.metadata.name).set_result(now)
            if not self.probes and sum(len(event.object) for event in batch.events) < KEEPING_UP_BYTES:
                time.sleep(READ_EVERY_S)  # noqa: ASYNC251 - an awaited sleep would go on reading the socket

    async def watch_first_write(self, collection, listed):
        path, _, selector = collection.partition("?fieldSelector=")
        async with aclosing(list_and_watch(self.kube, path, selector)) as batches:
            async for batch in batches:
                if not isinstance(batch, Changes):
                    if batch.last:
                        listed.set()
                elif batch.events:
                    self.first_write = clock()
                    return

    async def time_pod(self, name, **spec):
        bound = self.probes[name] = asyncio.get_running_loop().create_future()
        created = clock()
        (await self.kube.post(f"{DEFAULT}/pods", m.pod(name, 1, "1Gi", **spec))).check()
        return 1000 * (await asyncio.wait_for(bound, 120) - created)

    async def event_reasons(self):
        pages = list_pages(self.kube, f"{DEFAULT}/events")
        return Counter([_decode(item).reason async for page in pages for item in page.items])


class Usage:
    """CPU and memory of a process and its descendants."""

    def __init__(self, process):
        self._root = psutil.Process(process.pid)
        self.cpu_s = {}
        self.peak_bytes = 0

    def sample(self):
        processes = [self._root, *self._root.children(recursive=True)]
        for process in processes:
            times, argv = process.cpu_times(), process.cmdline()
            name = argv[len(MOORAGE)] if tuple(argv[: len(MOORAGE)]) == MOORAGE else process.name()
            self.cpu_s[name] = times.user + times.system + times.children_user + times.children_system
        self.peak_bytes = max(self.peak_bytes, sum(process.memory_info().rss for process in processes))


async def measure(plane, contender, workload, size, limit_s):
    async with connect(plane.kubeconfig) as kube:
        observer = Observer(kube)
        binds_listed, others_listed = asyncio.Event(), asyncio.Event()
        watches = [asyncio.create_task(observer.watch_binds(binds_listed))]
        await binds_listed.wait()
        if workload.starts_with:
            watches.append(asyncio.create_task(observer.watch_first_write(workload.starts_with, others_listed)))
            await others_listed.wait()
        try:
            return await _run(plane, observer, contender, workload, size, limit_s)
        finally:
            for watch in watches:
                watch.cancel()


async def _run(plane, observer, contender, workload, size, limit_s):
    server_cpu_before = _server_cpu_s(plane)
    started = clock()
    contender.start()
    goal = size.pods * URGENT_AFTER_SHARE if workload.times_urgent_pod else size.pods
    await _until_bound(observer, contender, goal, started + limit_s, partial(workload.each_second, size=size))
    latency_ms = await observer.time_pod("urgent", priorityClassName="urgent") if workload.times_urgent_pod else None

    bound, first = len(observer.nodes), min(filter(None, (observer.first_write, observer.first_bind)))
    figures = Figures(bound, bound / max(observer.last_bind - first, READ_EVERY_S), observer.first_bind - started)
    usage = Usage(contender)
    usage.sample()
    finished = bound == size.pods
    if finished and workload.times_events:
        last_event = _wait_for_last_event(plane, usage) or observer.last_bind
        figures.rate_with_events = bound / max(last_event - first, READ_EVERY_S)
    figures.server_cpu_ms = 1000 * (_server_cpu_s(plane) - server_cpu_before) / bound
    figures.cpu_ms = {name: 1000 * seconds / bound for name, seconds in usage.cpu_s.items()}
    figures.memory_mb = usage.peak_bytes / 1e6
    if figures.rate_with_events:
        written = await observer.event_reasons()
        figures.events_left_out = sum(max(bound - written[reason], 0) for reason in EVENT_REASONS[contender.name])
        figures.scheduled_missing = max(bound - written["Scheduled"], 0)
    if contender.name != "bare-loop":
        if (
            not workload.check(observer.nodes)
            or max(Counter(observer.nodes.values()).values()) > workload.most_per_node
        ):
            raise MoorageError(f"{contender.name} broke the workload's rule")
        if finished and workload.times_idle_latency:
            latency_ms = await _idle_latency_ms(observer)
    figures.latency_ms = latency_ms
    return figures


async def _until_bound(observer, contender, goal, deadline, writes_of_second):
    started, second = clock(), 0
    while len(observer.nodes) < goal and clock() < deadline:
        contender.check()
        if clock() >= started + second:
            if "; restarting in" in contender.output():
                raise MoorageError(f"a service died:\n{contender.output()[-LOG_TAIL_CHARS:]}")
            await asyncio.gather(*(follow(observer.kube, [[write]]) for write in writes_of_second(second)))
            second += 1
        await asyncio.sleep(0.05)
    if len(observer.nodes) < 2:
        raise MoorageError(f"{contender.name} bound nothing in time:\n{contender.output()[-LOG_TAIL_CHARS:]}")


def _wait_for_last_event(plane, usage):
    """When the number of Events last rose, if it does."""
    count, rose_at, since = count_keys(plane, "/registry/events/"), None, clock()
    while clock() < (rose_at or since) + EVENTS_SETTLE_S:
        time.sleep(0.1)
        if (now := count_keys(plane, "/registry/events/")) > count:
            count, rose_at = now, clock()
    usage.sample()
    return rose_at


async def _idle_latency_ms(observer):
    samples = []
    for index in range(LATENCY_SAMPLES):
        await asyncio.sleep(2 * READ_EVERY_S)
        samples.append(await observer.time_pod(f"probe-{index}"))
    return statistics.median(samples)


def _server_cpu_s(plane):
    return sum(sum(psutil.Process(server.pid).cpu_times()[:2]) for server in (plane.apiserver, plane.etcd))
