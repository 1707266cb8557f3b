"""One list of every kind, for a command that reads the cluster with no log in between."""

import asyncio
from contextlib import aclosing

from moorage.errors import MoorageError
from moorage.kube.client import KubeClient, connect
from moorage.model.frames import Listing
from moorage.model.objects import ClusterObject, Kind
from moorage.model.policies import Policy
from moorage_watcher.service import GIVE_UP_S, WatcherOptions, check_access, updates_of
from moorage_watcher.usage import poll


async def take_snapshot(options: WatcherOptions) -> dict[Kind, list[ClusterObject]]:
    async with connect(options.kubeconfig) as kube:
        await check_access(kube, options)
        objects = {kind: await _list(kube, kind, options) for kind in Kind}
        policies = [each for each in objects[Kind.POLICIES] if isinstance(each, Policy)]
        gauges = dict.fromkeys(gauge for policy in policies for gauge in policy.gauges)
        objects[Kind.USAGE] = [await poll(kube, gauge, options.policies) for gauge in gauges]
        return objects


async def _list(kube: KubeClient, kind: Kind, options: WatcherOptions) -> list[ClusterObject]:
    objects: list[ClusterObject] = []
    async with aclosing(updates_of(kube, kind, options)) as updates:
        while True:
            try:
                update = await asyncio.wait_for(anext(updates), GIVE_UP_S)
            except TimeoutError:
                raise MoorageError(f"Kubernetes does not list {kind}") from None
            if update.listing & Listing.BEGIN:
                objects.clear()
            objects += update.objects
            if update.listing & Listing.END:
                return objects
