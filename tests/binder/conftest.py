"""A real binder on the real API server and log, with the test in the place of the core."""

from contextlib import AsyncExitStack

import pytest

from moorage.bus.options import BusOptions
from moorage.runtime.health import Health
from moorage_binder.service import BinderOptions, run_binder
from tests.support.logs import running
from tests.support.orders import IMAGE, core_on
from tests.support.rights import grant_rights


@pytest.fixture
async def core(nats):
    async with core_on(nats.url) as core:
        yield core


@pytest.fixture
async def start_binder(cluster, nats, core):
    """Starts one in this process, with only the rights that it is documented to need."""
    grant_rights(cluster.api, "binder")
    async with AsyncExitStack() as binders:

        async def start(kubeconfig=None, concurrency=64):
            options = BinderOptions(kubeconfig or cluster.kubeconfig_for("binder"), "moorage", concurrency, IMAGE)
            await binders.enter_async_context(running(run_binder(options, BusOptions(nats.url), Health())))

        yield start


@pytest.fixture
async def binder(start_binder):
    await start_binder()
