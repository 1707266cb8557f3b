"""Separate service processes on a prepared cluster, for benchmarks that stop, kill and count them."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

from moorage.kube.client import connect
from moorage.local.nats_server import nats_server
from tests.benchmarks.clusters import etcd_data, fresh_cluster
from tests.benchmarks.measure import Observer
from tests.support.stack import Stack


@contextmanager
def unstarted_stack(name, workload, size):
    with (
        fresh_cluster(etcd_data(name, workload, size), workload) as plane,
        nats_server() as nats,
        Stack(plane.kubeconfig, nats.url, plane.folder) as stack,
    ):
        yield plane, nats, stack


@asynccontextmanager
async def observing(plane):
    async with connect(plane.kubeconfig) as kube:
        observer, listed = Observer(kube), asyncio.Event()
        watching = asyncio.create_task(observer.watch_binds(listed))
        try:
            await listed.wait()
            yield observer
        finally:
            watching.cancel()
