import asyncio

import pytest

from moorage.bus.connection import connect
from moorage.bus.errors import Deposed, LogBroken
from moorage.bus.names import BINDER, CORE
from moorage.bus.options import MIB, BusOptions
from moorage.bus.provision import create_log
from moorage.bus.writers import append_unfenced, claim
from moorage.errors import MoorageError
from moorage.model.cluster import Namespace, PriorityClass
from moorage.model.frames import FORMAT_VERSION, Reported
from tests.support.logs import all_frames, bulky, decided, observed
from tests.support.waiting import eventually_async


async def test_frames_of_any_size_come_back_in_order(log):
    frames = [observed(0), observed(1, bulky("a", 10_000)), observed(2, bulky("b", 3 * MIB)), observed(3)]
    writer = await claim(log, "watcher.namespaces")
    for frame in frames:
        await writer.append(frame)
    assert await all_frames(log) == frames


@pytest.mark.parametrize(
    "bad", [PriorityClass("huge", 2**80), Namespace("lone-\ud800-surrogate"), Namespace("mistyped", labels=None)]
)
async def test_an_object_that_cannot_be_stored_hurts_only_itself(log, bad):
    writer = await claim(log, "watcher.namespaces")
    await writer.append(observed(0, Namespace("a"), bad, Namespace("b")))
    assert await all_frames(log) == [observed(0, Namespace("a"), Namespace("b"))]


async def test_a_claim_fences_the_earlier_writer_out(log):
    old = await claim(log, CORE)
    await old.append(decided("a"))
    new = await claim(log, CORE)
    await new.append(decided("b"))
    with pytest.raises(Deposed):
        await old.append(decided("late"))
    assert new.epoch > old.epoch
    assert await all_frames(log) == [decided("a"), decided("b")]


async def test_of_two_equal_claims_only_one_takes_effect(log):
    first, second = await claim(log, CORE), await claim(log, CORE)
    await first.append(decided("same"))
    with pytest.raises(Deposed):
        await second.append(decided("same"))


async def test_writers_of_other_subjects_do_not_disturb_each_other(log):
    core, watcher = await claim(log, CORE), await claim(log, "watcher.pods")
    assert [await writer.append(observed()) for writer in (core, watcher, core, watcher)] == [1, 2, 3, 4]


@pytest.mark.parametrize("fenced", [True, False])
async def test_an_append_whose_answer_is_lost_is_stored_once(log, far_log, proxy, fenced):
    writer = await claim(far_log, CORE)
    frame = Reported(0, [])
    proxy.passes_answers = False
    appending = asyncio.create_task(writer.append(frame) if fenced else append_unfenced(far_log, BINDER, frame))
    await eventually_async(lambda: all_frames(log))
    proxy.heal()
    assert await appending == 1
    assert await all_frames(log) == [frame]


async def test_logs_of_different_names_are_apart(log, nats, limits):
    async with connect(BusOptions(nats.url, log_name="gpu"), "test") as bus:
        other = await create_log(bus, limits)
        await (await claim(other, CORE)).append(decided("gpu"))
        await (await claim(log, CORE)).append(decided("plain"))
        assert (await all_frames(other), await all_frames(log)) == ([decided("gpu")], [decided("plain")])


async def test_a_newer_format_asks_for_an_upgrade_and_leaves_the_log_alone(log):
    await log.bus.js.publish(log.subject(CORE), bytes([FORMAT_VERSION + 1, 0]))
    with pytest.raises(MoorageError, match="upgrade") as caught:
        await all_frames(log)
    assert not isinstance(caught.value, LogBroken)


@pytest.mark.parametrize("message", [b"", b"\x01\x00junk", b"\x01\x01junk", b"\x01\x03junk", b"\x01\x00\x91\xa1x"])
async def test_a_damaged_frame_breaks_the_log(log, message):
    await log.bus.js.publish(log.subject(CORE), message)
    with pytest.raises(LogBroken):
        await all_frames(log)
