"""Takes frames from the log as fast as the API server takes their orders."""

import asyncio
from collections import Counter as Tally
from dataclasses import dataclass, field

import structlog
from prometheus_client import Counter, Histogram

from moorage.bus.lanes import Delivery, Lane, open_lane
from moorage.bus.log import Log
from moorage.kube.client import KubeClient
from moorage.kube.responses import KubeError
from moorage.model.decisions import Bind, CreatePlaceholders, Evict, Order, Prepare, RemovePlaceholders
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage.runtime.clock import now_ms
from moorage_binder.notices.events import Events
from moorage_binder.orders.binding import bind
from moorage_binder.orders.context import Context
from moorage_binder.orders.eviction import evict
from moorage_binder.orders.outcomes import Expired, verdict_of
from moorage_binder.orders.placeholders import create_placeholders, remove_placeholders
from moorage_binder.orders.preparation import prepare
from moorage_binder.throttle import Throttle

MAX_FRAMES_HELD = 512
MAX_PLANS_AT_ONCE = 64
"""Few enough that the first plans finish early, and that binds need not queue behind all their requests."""
_REDELIVERED = "another binder had this order first"

RESULTS = Counter("moorage_binder_results", "Orders carried out", ["action", "outcome"])
DELAY = Histogram("moorage_binder_frame_seconds", "From a frame's decision until its last order was carried out")

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Orders:
    kube: KubeClient
    throttle: Throttle
    events: Events
    placeholder_image: str
    _plans: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_PLANS_AT_ONCE))

    async def serve(self, log: Log) -> None:
        """Holds little more than it can start, which leaves the rest to other replicas."""
        room = asyncio.Semaphore(MAX_FRAMES_HELD)
        async with open_lane(log, Lane.ORDERS) as lane, asyncio.TaskGroup() as frames:
            while True:
                await room.acquire()
                await self.throttle.until_queue_is_short()
                frames.create_task(self._deliver(await lane.next())).add_done_callback(lambda _: room.release())
                for _ in range(2):  # The frame's task starts, and then those of its orders, which join the queue.
                    await asyncio.sleep(0)

    async def _deliver(self, delivery: Delivery) -> None:
        context = Context(self.kube, self.throttle, self.events, delivery.frame.time_ms, lambda: delivery.expired)
        async with asyncio.TaskGroup() as orders:
            for decision in delivery.frame.decisions:
                if delivery.count > 1 and isinstance(decision, Bind | Prepare):
                    context.results.append(_leave_to_the_core(context, decision))
                elif isinstance(decision, Order):
                    orders.create_task(self._carry_out(context, decision))
        await delivery.finish(context.results)
        _count(context)

    async def _carry_out(self, context: Context, order: Order) -> None:
        try:
            match order:
                case Bind():
                    await bind(context, order)
                case Prepare():
                    await _prepare(context, order)
                case Evict():
                    async with self._plans:
                        await evict(context, order)
                case CreatePlaceholders():
                    await create_placeholders(context, order, self.placeholder_image)
                case RemovePlaceholders():
                    await remove_placeholders(context, order)
        except Expired:
            pass
        except Exception:  # Dying would bring the frame back to kill the next binder, and stop every other pod.
            logger.exception("cannot carry an order out", order=type(order).__name__)


def _leave_to_the_core(context: Context, order: Bind | Prepare) -> Result:
    """The first delivery may have been refused and its room given away, so only the core can ask for another try."""
    if isinstance(order, Prepare):
        return Result(Action.PREPARE, order.pod, order.node, order.attempt, Outcome.UNKNOWN, _REDELIVERED)
    pod = PodRef(order.uid, order.namespace, order.name)
    # If the first binder did bind it, the pod's Events may have died with that binder.
    context.events.bound(pod, order.node, context.decided_ms if order.first else None, certain=False)
    return Result(Action.BIND, pod, order.node, order.attempt, Outcome.UNKNOWN, _REDELIVERED)


async def _prepare(context: Context, order: Prepare) -> None:
    try:
        verdict = await context.send(lambda: prepare(context.kube, order))
    except KubeError as error:
        verdict = verdict_of(error)
    context.results.append(Result(Action.PREPARE, order.pod, order.node, order.attempt, *verdict))


def _count(context: Context) -> None:
    if context.results:
        DELAY.observe(max(now_ms() - context.decided_ms, 0) / 1000)
    for (action, outcome), count in Tally((result.action, result.outcome) for result in context.results).items():
        RESULTS.labels(action, outcome).inc(count)
        if outcome in (Outcome.REFUSED, Outcome.UNKNOWN):
            first = next(each for each in context.results if (each.action, each.outcome) == (action, outcome))
            logger.warning(f"{action} {outcome}", pods=count, first=str(first.pod), detail=first.detail)
