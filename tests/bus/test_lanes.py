import asyncio

import pytest

from moorage.bus import lanes
from moorage.bus.lanes import Lane, acknowledged_position, lane_info, open_lane
from moorage.bus.names import CORE
from moorage.bus.options import MIB
from moorage.bus.provision import mend
from moorage.bus.writers import claim
from moorage.model.decisions import Announce, Severity
from moorage.model.frames import Decided, Led
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage.model.settings import Settings
from tests.support.logs import all_frames, bulky, decided
from tests.support.waiting import eventually_async

RESULT = Result(Action.BIND, PodRef("uid-a", "default", "a"), "node", 1, Outcome.DONE)


@pytest.fixture
async def core(log):
    writer = await claim(log, CORE)
    await writer.append(Led(0, writer.epoch, Settings()))
    return writer


async def test_binders_share_a_lane_and_each_lane_sees_every_frame(log, core):
    for name in "ab":
        await core.append(decided(name))
    async with (
        open_lane(log, Lane.ORDERS) as one,
        open_lane(log, Lane.ORDERS) as other,
        open_lane(log, Lane.NOTICES) as notices,
    ):
        assert [(await lane.next()).frame for lane in (one, other)] == [decided("a"), decided("b")]
        assert [(await notices.next()).position for _ in "ab"] == [2, 3]


async def test_a_frame_stored_in_pieces_is_delivered_whole(log, core):
    frame = Decided(0, 1, 0, 1, 0, [Announce((), Severity.NORMAL, "Long", bulky("a", 2 * MIB).labels["noise"])])
    await core.append(frame)
    async with open_lane(log, Lane.ORDERS) as lane:
        assert (await lane.next()).frame == frame


async def test_the_acknowledged_position_waits_for_both_lanes(log, core):
    position = await core.append(decided("a"))
    async with open_lane(log, Lane.ORDERS) as orders, open_lane(log, Lane.NOTICES) as notices:
        await (await orders.next()).finish([RESULT])
        delivery = await notices.next()
        assert await acknowledged_position(log) < position
        await delivery.finish([])

        async def all_acknowledged():
            return await acknowledged_position(log) == position + 1

        await eventually_async(all_acknowledged)
    assert (await all_frames(log))[-1].results == [RESULT]


async def test_a_binder_that_stops_hands_its_frames_back(log, core):
    await core.append(decided("a"))
    async with open_lane(log, Lane.ORDERS) as lane:
        await lane.next()
    async with open_lane(log, Lane.ORDERS) as lane:
        delivery = await lane.next()
    assert (delivery.frame, delivery.count) == (decided("a"), 2)


async def test_a_cut_off_binder_knows_its_frame_is_gone_before_another_gets_it(log, far_log, proxy, core):
    await core.append(decided("cut"))
    await core.append(decided("kept"))
    async with open_lane(far_log, Lane.ORDERS) as far, open_lane(log, Lane.ORDERS) as near:
        cut, kept = await far.next(), await near.next()
        proxy.silence()
        again = await near.next()
        assert (again.frame, again.count, cut.expired) == (decided("cut"), 2, True)
        proxy.heal()
        await cut.finish([RESULT])
        assert (await lane_info(log, Lane.ORDERS)).num_ack_pending == 2
        assert kept.frame == decided("kept")


async def test_a_held_frame_is_kept_from_other_binders(log, core, monkeypatch):
    confirmations = asyncio.Queue()
    keep_alive = lanes.Delivery.keep_alive

    async def noting(delivery):
        before = delivery._confirmed_at
        await keep_alive(delivery)
        confirmations.put_nowait(delivery._confirmed_at > before)

    monkeypatch.setattr(lanes.Delivery, "keep_alive", noting)
    await core.append(decided("a"))
    async with open_lane(log, Lane.ORDERS) as lane, asyncio.timeout(30):
        await lane.next()
        while not await confirmations.get():
            pass


async def test_a_lost_lane_comes_back_without_the_old_decisions(log, core, limits):
    await core.append(decided("old"))
    await log.bus.js.delete_consumer(log.names.frame_stream, Lane.ORDERS)
    await mend(log, limits)
    await core.append(decided("new"))
    async with open_lane(log, Lane.ORDERS) as lane:
        assert (await lane.next()).frame == decided("new")
