"""The queue configuration: a watch on each ConfigMap by name, so that no other needs to be readable."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing

import msgspec

from moorage.intake.queues.configmaps import CONFIG_MAP_NAMES, ConfigMap, config_update_of
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.watch import Changes, Page, list_and_watch
from moorage.model.frames import Listing
from moorage_watcher.updates import Update

Batches = AsyncGenerator[Page | Changes, None]

_decode = msgspec.json.Decoder(ConfigMap).decode


async def config_updates(kube: KubeClient, namespace: str) -> AsyncGenerator[Update, None]:
    """Says nothing until every map has been listed, and reports health only when every watch has."""
    path = api_path(CORE, "configmaps", namespace)
    watches = {name: list_and_watch(kube, path, f"metadata.name={name}") for name in CONFIG_MAP_NAMES}
    maps: dict[str, ConfigMap | None] = {}
    read: dict[str, ConfigMap | None] = {}
    heard: set[str] = set()
    reported = None
    async with aclosing(merged(watches)) as batches:
        async for name, batch in batches:
            heard.add(name)
            if isinstance(batch, Page):
                if batch.items or batch.first:
                    maps[name] = _decode(batch.items[0]) if batch.items else None
            elif batch.events:
                maps[name] = None if batch.events[-1].deleted else _decode(batch.events[-1].object)
            if len(maps) == len(watches) and maps != read:
                read = dict(maps)
                # A large file takes a while, during which leases must be renewed.
                update = await asyncio.to_thread(config_update_of, filter(None, read.values()))
                if update != reported:
                    reported = update
                    yield Update([update], listing=Listing.WHOLE)
            if len(heard) == len(watches):
                heard.clear()
                yield Update()


async def merged(watches: dict[str, Batches]) -> AsyncGenerator[tuple[str, Page | Changes], None]:
    async with AsyncExitStack() as stack:
        for watch in watches.values():
            stack.push_async_callback(watch.aclose)
        waiting = {asyncio.ensure_future(anext(watch)): name for name, watch in watches.items()}
        try:
            while True:
                done, _ = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
                for step in done:
                    name = waiting.pop(step)
                    yield name, step.result()
                    waiting[asyncio.ensure_future(anext(watches[name]))] = name
        finally:
            for step in waiting:
                step.cancel()
            await asyncio.gather(*waiting, return_exceptions=True)
