import asyncio
import shutil

import pytest

from moorage.bus import connection
from moorage.bus.connection import connect
from moorage.bus.errors import LogBroken
from moorage.bus.log import find_log
from moorage.bus.names import CORE
from moorage.bus.options import MIB, BusOptions, LogLimits
from moorage.bus.provision import create_log
from moorage.bus.session import stay_on_log
from moorage.bus.writers import claim
from moorage.errors import MoorageError
from moorage.local.nats_server import nats_server
from moorage.local.scratch import reserved_port
from moorage.runtime.clock import now_ms
from moorage.runtime.health import Health
from tests.support.logs import all_frames, decided, running
from tests.support.waiting import eventually_async


class Service:
    def __init__(self, nats, provide=None):
        self.generations = []
        self.health = Health()
        self.trouble = asyncio.Queue()
        self.running = running(stay_on_log(BusOptions(nats.url), "test", self.health, self.work, provide))

    async def work(self, log):
        self.generations.append(log.generation)
        raise await self.trouble.get()


@pytest.mark.parametrize("fault", ["wiped", "broken"])
async def test_every_service_starts_over_on_a_new_generation(nats, limits, fault):
    core, watcher = Service(nats, limits), Service(nats)
    async with watcher.running, core.running:
        await eventually_async(lambda: watcher.generations and core.generations and not watcher.health.not_ready())
        if fault == "wiped":
            nats.kill()
            await eventually_async(lambda: watcher.health.not_ready() == ["log"])
            shutil.rmtree(nats.store)
            nats.start()
        else:
            core.trouble.put_nowait(LogBroken("rewound"))
        await eventually_async(lambda: len(watcher.generations) == len(core.generations) == 2)
    assert watcher.generations == core.generations
    assert len(set(core.generations)) == 2


async def test_a_writer_of_an_old_generation_cannot_reach_the_new_one(log, limits):
    writer = await claim(log, CORE)
    await log.bus.js.delete_stream(log.names.frame_stream)
    await eventually_async(lambda: now_ms() > int(log.generation))
    fresh = await create_log(log.bus, limits)
    refused = asyncio.Event()
    log.bus.on_retry = refused.set
    async with running(writer.append(decided("late"))):
        await refused.wait()
    assert await all_frames(fresh) == []


async def test_a_new_size_is_applied_to_the_log_as_it_is(log):
    larger = LogLimits(max_bytes=128 * MIB)
    assert await create_log(log.bus, larger) == log
    assert (await log.bus.js.stream_info(log.names.frame_stream)).config.max_bytes == larger.frame_bytes


@pytest.mark.parametrize(
    ("asked", "advice"), [(LogLimits(max_bytes=2**50), "--log-size"), (LogLimits(replicas=3), "--log-replicas")]
)
async def test_limits_that_nats_cannot_meet_say_what_to_change(nats, asked, advice):
    async with connect(BusOptions(nats.url), "test") as bus, asyncio.timeout(30):
        with pytest.raises(MoorageError, match=advice):
            await create_log(bus, asked)


async def test_a_command_is_told_when_there_is_no_log(nats):
    async with connect(BusOptions(nats.url), "test") as bus:
        with pytest.raises(MoorageError, match="no log named 'default'"):
            await find_log(bus)


async def test_an_unreachable_nats_is_named_without_its_password(monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_DEADLINE_S", 0.3)
    with reserved_port() as port, pytest.raises(MoorageError, match=f"at nats://127.0.0.1:{port}: ") as caught:
        async with connect(BusOptions(f"nats://me:hunter2@127.0.0.1:{port}"), "test"):
            pass
    assert "hunter2" not in str(caught.value)


async def test_credentials_are_used_and_a_refusal_is_reported():
    with nats_server("--user=me", "--pass=right") as server:
        async with connect(BusOptions(server.url, user="me", password="right"), "test") as bus:
            assert bus.client.is_connected
        with pytest.raises(MoorageError, match="Authorization"):
            async with connect(BusOptions(server.url, user="me", password="wrong"), "test"):
                pass


@pytest.mark.parametrize("name", ["", "a.b", "a b", "*", ">", "A", "a\n", "x" * 41])
def test_a_log_name_cannot_reach_into_other_subjects(name):
    with pytest.raises(MoorageError, match="log name"):
        BusOptions(log_name=name)
