"""The binder: carries the core's decisions out in Kubernetes."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from moorage.bus.leases import hold_leases
from moorage.bus.log import Log
from moorage.bus.options import BusOptions
from moorage.bus.session import stay_on_log
from moorage.kube.client import connect
from moorage.runtime.health import Health
from moorage_binder.notices.backlog import Backlog
from moorage_binder.notices.events import Events
from moorage_binder.notices.lane import Notices
from moorage_binder.notices.statuses import Statuses
from moorage_binder.orders.lane import Orders
from moorage_binder.throttle import Throttle

DRAIN_S = 5
"""How long a binder that is asked to stop goes on writing Events."""


@dataclass(frozen=True, slots=True)
class BinderOptions:
    kubeconfig: Path | None
    namespace: str
    concurrency: int
    placeholder_image: str


async def run_binder(options: BinderOptions, bus: BusOptions, health: Health) -> None:
    async with connect(options.kubeconfig) as kube:
        throttle = Throttle("orders", options.concurrency)
        backlog = Backlog(kube, Throttle("notices", options.concurrency), throttle)
        events = Events(backlog)
        orders = Orders(kube, throttle, events, options.placeholder_image)
        notices = Notices(backlog, events, Statuses(kube, events, options.namespace))

        async def serve(log: Log) -> None:
            async with asyncio.TaskGroup() as lanes:
                lanes.create_task(orders.serve(log))
                lanes.create_task(hold_leases(log, "binder", ["notices"], lambda _: notices.serve(log)))

        writer = asyncio.create_task(backlog.run())
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(stay_on_log(bus, "binder", health, serve))
                await asyncio.shield(writer)  # It outlives the lanes, to write what they leave behind.
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(backlog.until_empty(), 0 if writer.done() else DRAIN_S)
            writer.cancel()
            await asyncio.wait([writer])
