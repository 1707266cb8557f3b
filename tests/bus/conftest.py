import pytest

from moorage.bus.connection import connect
from moorage.bus.log import Log
from moorage.bus.options import MIB, BusOptions, LogLimits
from moorage.bus.provision import create_log
from tests.support.proxy import proxy_to


@pytest.fixture
def limits():
    return LogLimits(max_bytes=64 * MIB)


@pytest.fixture
async def log(nats, limits):
    async with connect(BusOptions(nats.url), "test") as bus:
        yield await create_log(bus, limits)


@pytest.fixture
def proxy(nats):
    with proxy_to(nats.port) as proxy:
        yield proxy


@pytest.fixture
async def far_log(log, proxy):
    """The same log, through the proxy."""
    async with connect(BusOptions(f"nats://127.0.0.1:{proxy.port}"), "far") as bus:
        yield Log(bus, log.generation)
