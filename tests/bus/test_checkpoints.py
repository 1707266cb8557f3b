import asyncio
import dataclasses

import pytest

from moorage.bus import upkeep as upkeep_module
from moorage.bus.checkpoints import CHUNK, load_parts, newest_checkpoint, store_checkpoint
from moorage.bus.codec import Form, encode_frame, wrap
from moorage.bus.errors import LogBroken
from moorage.bus.follower import Follower, fold_to_end
from moorage.bus.history import open_history
from moorage.bus.lanes import Lane, acknowledged_position, open_lane
from moorage.bus.names import CORE
from moorage.bus.options import MIB, LogLimits
from moorage.bus.reader import Reader
from moorage.bus.upkeep import Upkeep
from moorage.bus.writers import claim
from moorage.engine.engine import Engine
from moorage.model.frames import Decided
from moorage.runtime.clock import now_ms
from tests.support.logs import bulky, observed, read, running
from tests.support.waiting import eventually_async


@pytest.fixture
def limits():
    return LogLimits(max_bytes=8 * MIB)


class Leader:
    """Writes, folds and tends the log, a step at a time."""

    def __init__(self, follower, writer, limits):
        self.follower = follower
        self.writer = writer
        self.upkeep = Upkeep(follower, limits)
        self._counter = 0

    async def observe(self, *objects):
        position = await self.writer.append(observed(self._counter, *objects, epoch=self.writer.epoch))
        self._counter += 1
        await self.follower.until_position(position)

    async def churn(self, rounds):
        for number in range(rounds):
            await self.observe(bulky(f"namespace-{number % 3}", 100_000 + number))
            await self.upkeep.tend()

    async def checkpoint(self):
        return await store_checkpoint(self.follower.log, self.follower.mark, self.follower.engine.checkpoint())


@pytest.fixture
async def leader(log, limits):
    follower = await Follower.start(log, Engine)
    async with running(follower.run()):
        yield Leader(follower, await claim(log, "watcher.namespaces"), limits)


async def test_a_checkpoint_of_many_chunks_and_the_frames_after_it_give_the_same_state(log, leader):
    await leader.observe(bulky("a", 700_000), bulky("b", 500_000))
    checkpoint = await leader.checkpoint()
    await leader.observe(bulky("c", 10))
    follower = await Follower.start(log, Engine)
    assert (len(checkpoint.chunks) > 1, follower.mark) == (True, checkpoint.mark)
    assert (await fold_to_end(log, Engine)).checkpoint() == leader.follower.engine.checkpoint()


async def test_a_damaged_checkpoint_breaks_the_log(log, leader):
    await leader.observe(bulky("a", 1000))
    parts = await load_parts(log, await leader.checkpoint())
    for damaged in (parts.packed[:-1], parts.packed[:-1] + bytes([parts.packed[-1] ^ 1])):
        with pytest.raises(LogBroken, match="cannot be read"):
            Engine.restore(dataclasses.replace(parts, packed=damaged))


async def test_chunks_without_a_head_do_not_count(log, leader):
    await leader.observe(bulky("a", 10))
    complete = await leader.checkpoint()
    await log.bus.js.publish(log.names.checkpoints(log.generation, CHUNK), b"half of the next")
    assert await newest_checkpoint(log) == complete


async def test_the_size_levels_off_and_what_is_left_can_be_folded(log, leader, limits):
    await leader.churn(150)
    state = await log.state()
    assert limits.frame_bytes / 2 < state.bytes < limits.frame_bytes * 0.9
    history = await open_history(log)
    engine = Engine.restore(history.parts)
    async for position, frame in history.frames():
        engine.apply(position, frame)
    assert engine.checkpoint() == leader.follower.engine.checkpoint()


async def test_history_starts_at_the_last_checkpoint_before_a_time(log, leader):
    checkpoints = []
    for name in "abc":
        await leader.observe(bulky(name, 10))
        checkpoints.append(await leader.checkpoint())
        await eventually_async(lambda: now_ms() > checkpoints[-1].time_ms)
    times = [None, checkpoints[0].time_ms - 1, checkpoints[1].time_ms, now_ms()]
    assert [(await open_history(log, since_ms)).position for since_ms in times] == [0, 0, 2, 3]


async def test_old_frames_go_only_once_the_binders_have_acknowledged_them(log, leader, limits):
    ordered = await (await claim(log, CORE)).append(Decided(0, 1, 0, 1, 0, []))
    await leader.observe(bulky("a", 10))
    checkpoint = await leader.checkpoint()
    upkeep = Upkeep(leader.follower, dataclasses.replace(limits, keep_s=0))
    await eventually_async(lambda: now_ms() > checkpoint.time_ms)
    await upkeep.tend()
    assert (await log.state()).first_seq == ordered

    for name in Lane:
        async with open_lane(log, name) as lane:
            await (await lane.next()).finish([])

    async def acknowledged():
        return await acknowledged_position(log) > ordered

    await eventually_async(acknowledged)
    await upkeep.tend()
    assert (await log.state()).first_seq == checkpoint.mark.position


async def test_a_checkpoint_in_the_middle_of_a_large_frame_keeps_its_pieces(log, leader):
    await log.bus.js.publish(log.subject(CORE), wrap(Form.PIECE, encode_frame(observed())))
    await leader.observe(bulky("a", 10))
    assert (leader.follower.mark.position, leader.follower.mark.needs_from) == (2, 1)
    await log.bus.js.publish(log.subject(CORE), wrap(Form.JOINED, b"\x91\x01"))
    async with Reader(log, leader.follower.mark) as reader:
        assert await read(reader, 1) == [(3, observed())]
        assert reader.mark.needs_from == 3


async def test_a_full_log_that_cannot_be_trimmed_is_given_up(log, leader, monkeypatch):
    monkeypatch.setattr(upkeep_module, "GIVE_UP_AFTER_S", 0)
    await (await claim(log, CORE)).append(Decided(0, 1, 0, 1, 0, []))
    with pytest.raises(LogBroken, match="full"):
        async with asyncio.timeout(60):
            await leader.churn(100)


async def test_lost_checkpoints_break_a_trimmed_log_unless_the_leader_writes_another(log, leader):
    await leader.observe(bulky("a", 10))
    await leader.observe(bulky("b", 10))
    await log.bus.js.purge_stream(log.names.frame_stream, seq=2)
    with pytest.raises(LogBroken, match="no checkpoint"):
        await Follower.start(log, Engine)
    await leader.upkeep.tend()
    assert (await fold_to_end(log, Engine)).checkpoint() == leader.follower.engine.checkpoint()
