"""Stands in for scheduler-core towards a binder."""

from contextlib import asynccontextmanager

from prometheus_client import REGISTRY

from moorage.bus.connection import connect
from moorage.bus.lanes import Lane, lane_info
from moorage.bus.names import CORE
from moorage.bus.options import MIB, BusOptions, LogLimits
from moorage.bus.provision import create_log
from moorage.bus.writers import claim
from moorage.model.decisions import Bind
from moorage.model.frames import Decided, Reported
from moorage.model.pods import PodRef
from moorage.runtime.clock import now_ms
from tests.support import manifests as m
from tests.support.logs import all_frames
from tests.support.waiting import eventually_async

IMAGE = "example.com/pause:1"


class Core:
    def __init__(self, log, writer):
        self.log = log
        self._writer = writer

    async def say(self, *decisions, age_ms=0):
        await self._writer.append(Decided(now_ms() - age_ms, self._writer.epoch, 0, 1, 128, list(decisions)))

    async def results(self):
        return [each for frame in await all_frames(self.log) if isinstance(frame, Reported) for each in frame.results]

    async def until_acknowledged(self, *lanes):
        async def acknowledged():
            infos = [await lane_info(self.log, lane) for lane in lanes or Lane]
            return all(info and not info.num_pending and not info.num_ack_pending for info in infos)

        await eventually_async(acknowledged)

    async def order(self, *decisions, age_ms=0):
        """Waits until a binder is done with them, and returns the new results by pod name."""
        before = len(await self.results())
        await self.say(*decisions, age_ms=age_ms)
        await self.until_acknowledged()
        return {result.pod.name: result for result in (await self.results())[before:]}


@asynccontextmanager
async def core_on(nats_url):
    async with connect(BusOptions(nats_url), "test") as bus:
        log = await create_log(bus, LogLimits(max_bytes=64 * MIB))
        yield Core(log, await claim(log, CORE))


def ref_of(pod):
    return PodRef(*(pod["metadata"][key] for key in ("uid", "namespace", "name")))


def add_pod(api, name, **fields):
    return ref_of(api.create(m.pod(name, **fields)))


def add_pods(api, prefix, count):
    return [ref_of(pod) for pod in api.create_all([m.pod(f"{prefix}-{index}") for index in range(count)])]


def bind(pod, node="node", attempt=1, first=True):
    return Bind(pod.uid, pod.namespace, pod.name, node, attempt, first)


def outcomes(results):
    return {name: result.outcome for name, result in results.items()}


def metric(name, **labels):
    """Of a binder that runs in this process."""
    return REGISTRY.get_sample_value(f"moorage_binder_{name}", labels) or 0


async def events_written():
    await eventually_async(lambda: metric("backlog") == 0)
