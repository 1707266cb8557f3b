"""The watcher: reports each kind of object to the log, under a lease."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import structlog
from prometheus_client import Counter

from moorage.bus.leases import hold_leases
from moorage.bus.log import Log
from moorage.bus.options import BusOptions
from moorage.bus.session import stay_on_log
from moorage.bus.writers import claim, watcher_of
from moorage.errors import MoorageError
from moorage.intake.kinds import APIS
from moorage.kube.client import KubeClient, connect
from moorage.kube.watch import PULSE_S
from moorage.model.frames import HEARTBEAT_MS, Listing, Observed
from moorage.model.objects import Kind
from moorage.runtime.clock import now_ms
from moorage.runtime.health import Health
from moorage_watcher.config import config_updates
from moorage_watcher.objects import object_updates
from moorage_watcher.policies import PolicySources, policy_updates
from moorage_watcher.updates import Update
from moorage_watcher.usage import usage_updates

HEARTBEAT_DUE_S = HEARTBEAT_MS / 1000 - 2 * PULSE_S
"""Early enough that waiting for the watch's next sign of health does not make the heartbeat late."""
GIVE_UP_S = 40
"""A replica that hears nothing of a kind for this long lets another try."""

FRAMES = Counter("moorage_watcher_frames", "Frames appended", ["kind"])
REPORTED = Counter("moorage_watcher_reported", "Changed and deleted objects appended", ["kind"])
LISTS = Counter("moorage_watcher_lists", "Complete lists appended", ["kind"])

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class WatcherOptions:
    kubeconfig: Path | None
    namespace: str
    node_selector: str = ""
    policies: PolicySources = field(default_factory=PolicySources)


async def run_watcher(options: WatcherOptions, bus: BusOptions, health: Health) -> None:
    async with connect(options.kubeconfig) as kube:
        await check_access(kube, options)
        options.policies.check()

        async def watch_all(log: Log) -> None:
            await hold_leases(log, "watcher", list(Kind), lambda kind: report(kube, log, kind, options, health))

        await stay_on_log(bus, "watcher", health, watch_all)


async def check_access(kube: KubeClient, options: WatcherOptions) -> None:
    """A selector that the server cannot parse, or a user with no rights, would otherwise be retried for ever."""
    response = await kube.get(APIS[Kind.NODES].path, {"labelSelector": options.node_selector, "limit": "1"})
    if response.status == 400:
        raise MoorageError(f"--node-selector {options.node_selector!r} is invalid: {response.message}")
    if response.status == 403:
        raise MoorageError(f"the watcher lacks its rights in Kubernetes: {response.message}")


def updates_of(kube: KubeClient, kind: Kind, options: WatcherOptions) -> AsyncGenerator[Update, None]:
    if kind is Kind.CONFIG:
        return config_updates(kube, options.namespace)
    if kind is Kind.POLICIES:
        return policy_updates(kube, options.namespace, options.policies)
    if kind is Kind.USAGE:
        return usage_updates(kube, options.namespace, options.policies)
    return object_updates(kube, kind, options.node_selector if kind is Kind.NODES else "")


async def report(kube: KubeClient, log: Log, kind: Kind, options: WatcherOptions, health: Health) -> None:
    """Reports one kind, for one epoch. Returns if Kubernetes stays silent."""
    writer = await claim(log, watcher_of(kind))
    frames, reported, counter = FRAMES.labels(kind), REPORTED.labels(kind), count()
    listed, written_at = False, 0.0
    with health.readiness(kind, lambda: listed):
        async with aclosing(updates_of(kube, kind, options)) as updates:
            while True:
                try:
                    async with asyncio.timeout(GIVE_UP_S):
                        update = await anext(updates)
                except TimeoutError:
                    logger.warning("giving a silent kind up", kind=kind)
                    return
                if update.empty and time.monotonic() - written_at < HEARTBEAT_DUE_S:
                    continue
                written_at = time.monotonic()
                await writer.append(
                    Observed(now_ms(), kind, writer.epoch, next(counter), update.objects, update.gone, update.listing)
                )
                frames.inc()
                reported.inc(len(update.objects) + len(update.gone))
                if update.listing in (Listing.END, Listing.WHOLE):
                    listed = True
                    LISTS.labels(kind).inc()
