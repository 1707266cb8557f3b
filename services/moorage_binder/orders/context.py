"""What carrying out one frame's orders needs."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from moorage.kube.client import KubeClient
from moorage.kube.responses import KubeError
from moorage.model.pods import PodRef
from moorage.model.results import Outcome, Result
from moorage_binder.notices.events import Events
from moorage_binder.objects import Live, pod_path, read
from moorage_binder.orders.outcomes import Expired, Verdict, verdict_of
from moorage_binder.throttle import Throttle

T = TypeVar("T")

FAN_OUT = 16
"""Requests in flight for one order, so that binds interleave with a large gang's placeholders or evictions."""


@dataclass(slots=True)
class Context:
    kube: KubeClient
    throttle: Throttle
    events: Events
    decided_ms: int
    expired: Callable[[], bool]
    results: list[Result] = field(default_factory=list)

    async def send(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work` in its turn, and again after a 429."""

        def unless_expired() -> Awaitable[T]:
            if self.expired():
                raise Expired
            return work()

        return await self.throttle.run(unless_expired)

    async def explain(self, error: KubeError, pod: PodRef, judge: Callable[[Live], Verdict | None]) -> Verdict:
        """Reads the pod after a failed request and believes it: status codes can be a webhook's own."""
        outcome, detail = verdict_of(error)
        try:
            live = await self.throttle.run(lambda: read(self.kube, pod_path(pod), pod.uid))
        except KubeError:
            return Outcome.UNKNOWN if "is already assigned to node" in detail else outcome, detail
        if live is None:
            return Outcome.MOOT, "the pod is gone"
        return judge(live) or (outcome, detail)


async def fan_out(items: Iterable[T], work: Callable[[T], Awaitable[None]], width: int = FAN_OUT) -> None:
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    # A request in flight is never abandoned because another failed: its outcome would be lost.
    for failure in await asyncio.gather(*(worker() for _ in range(width)), return_exceptions=True):
        if failure:
            raise failure
