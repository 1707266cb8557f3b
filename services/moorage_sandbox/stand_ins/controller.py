"""The loop that all stand-ins share: for each object, one write that is due now or later."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog
from tenacity import retry, retry_if_exception_type, wait_exponential

from moorage.kube.client import KubeClient
from moorage.kube.responses import KubeError, Response
from moorage.kube.watch import Page, list_and_watch

CONCURRENT_WRITES = 16

Object = dict[str, Any]

log = structlog.get_logger()


@dataclass(frozen=True)
class Step:
    """An object that changes keeps its timer as long as its step has the same name and delay."""

    name: str
    write: Callable[[KubeClient], Awaitable[Response]] = field(compare=False)
    delay_s: float = 0


class Controller:
    def __init__(self, kube: KubeClient, next_step: Callable[[Object], Step | None]) -> None:
        self._kube = kube
        self._next_step = next_step
        self._steps: dict[str, tuple[Step, asyncio.Task[None]]] = {}
        self._tasks = asyncio.TaskGroup()
        self._writes = asyncio.Semaphore(CONCURRENT_WRITES)

    async def run(self, path: str, field_selector: str = "") -> None:
        unlisted: set[str] = set()
        async with self._tasks:
            async for batch in list_and_watch(self._kube, path, field_selector):
                if not isinstance(batch, Page):
                    for event in batch.events:
                        self._observe(event.object, deleted=event.deleted)
                    continue
                if batch.first:
                    unlisted = set(self._steps)
                unlisted -= {self._observe(item) for item in batch.items}
                for uid in unlisted if batch.last else ():
                    self._plan(uid, None)

    def _observe(self, raw: msgspec.Raw, deleted: bool = False) -> str:
        observed = msgspec.json.decode(raw)
        uid: str = observed["metadata"]["uid"]
        try:
            self._plan(uid, None if deleted else self._next_step(observed))
        except ValueError as error:
            self._plan(uid, None)
            log.warning("leaving an object alone", name=observed["metadata"]["name"], error=str(error))
        return uid

    def _plan(self, uid: str, step: Step | None) -> None:
        if uid in self._steps:
            if self._steps[uid][0] == step:
                return
            self._steps.pop(uid)[1].cancel()
        if step:
            self._steps[uid] = step, self._tasks.create_task(self._take(step))

    async def _take(self, step: Step) -> None:
        await asyncio.sleep(min(step.delay_s, 1e9))
        await self._write(step)

    @retry(retry=retry_if_exception_type(KubeError), wait=wait_exponential(0.1, max=5))
    async def _write(self, step: Step) -> None:
        async with self._writes:
            response = await step.write(self._kube)
        if response.status == 429 or response.status >= 500:
            response.check()
        if not response.ok and response.status not in (404, 409):
            log.warning("a write was refused", step=step.name, error=response.message)
