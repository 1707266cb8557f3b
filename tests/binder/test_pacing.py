"""The order and number of requests, with stand-in work in place of requests."""

import asyncio
import random
from types import SimpleNamespace

import pytest

from moorage.kube.responses import ApiError, Response
from moorage.model.decisions import Severity
from moorage.model.pods import PodRef
from moorage.runtime.clock import now_ms
from moorage_binder import throttle as throttling
from moorage_binder.notices import backlog as backlogs
from moorage_binder.notices import events as eventing
from moorage_binder.notices.backlog import Backlog, Chore, Rank
from moorage_binder.notices.event_writes import Event, pod_subject
from moorage_binder.notices.events import Events
from moorage_binder.throttle import Throttle
from tests.support.logs import running
from tests.support.orders import metric
from tests.support.waiting import eventually_async


class Note(Chore):
    tries = 3

    def __init__(self, name, written, status=200):
        self.name, self.written, self.status, self.ended = name, written, status, []

    async def write(self, kube):
        self.written.append(self.name)
        Response(self.status, b"").check()

    def end(self, error):
        self.ended.append(error)


def backlog_beside(orders_busy):
    orders = SimpleNamespace(calm_for_s=0 if orders_busy else 3600)
    return Backlog(None, Throttle("notices", 1), orders)


@pytest.mark.parametrize("seed", range(5))
async def test_seats_are_neither_exceeded_nor_lost_when_requests_are_cancelled(seed, monkeypatch):
    monkeypatch.setattr(throttling, "SLOW_AFTER_S", 3600)
    chance, throttle, inside, peak = random.Random(seed), Throttle("orders", 4), set(), []

    async def work():
        inside.add(asyncio.current_task())
        try:
            peak.append(len(inside))
            for _ in range(chance.randint(1, 5)):
                await asyncio.sleep(0)
        finally:
            inside.remove(asyncio.current_task())

    tasks = [asyncio.create_task(throttle.run(work)) for _ in range(200)]
    while unfinished := [task for task in tasks if not task.done()]:
        chance.choice(unfinished[:8]).cancel()
        await asyncio.sleep(0)
    assert max(peak) == 4
    together = asyncio.Barrier(4)
    await asyncio.wait_for(asyncio.gather(*(throttle.run(together.wait) for _ in range(4))), 60)


async def test_endless_throttling_ends_and_successes_restore_the_limit(monkeypatch):
    monkeypatch.setattr(throttling, "MAX_RETRY_AFTER_S", 0)
    throttle, written = Throttle("orders", 8), []
    with pytest.raises(ApiError):
        await throttle.run(lambda: Note("", written, 429).write(None))
    assert len(written) == throttling.THROTTLED_TRIES
    assert throttle.limit <= 4
    for _ in range(40):
        await throttle.run(lambda: asyncio.sleep(0))
    assert throttle.limit == 8


async def test_orders_that_wait_on_a_stalled_server_still_count_as_busy():
    throttle, answered = Throttle("orders", 2), asyncio.Event()
    requests = asyncio.gather(*(throttle.run(answered.wait) for _ in range(4)))
    await asyncio.sleep(0.01)
    assert throttle.calm_for_s == 0
    answered.set()
    await requests
    assert throttle.calm_for_s > 0


async def test_higher_ranks_go_first_and_the_lowest_is_not_starved():
    backlog, written = backlog_beside(orders_busy=False), []
    for rank in reversed(Rank):
        for index in range(3):
            backlog.add(rank, index, Note(rank.name[0], written))
    async with running(backlog.run()):
        await backlog.until_empty()
    assert "".join(written) == "SSSNCCCNWWWN"


@pytest.mark.parametrize("relief", [("MAX_YIELD_S", 0), ("MAX_PER_RANK", 0)])
async def test_busy_orders_slow_the_backlog_until_it_is_overdue_or_half_full(monkeypatch, relief):
    backlog, written = backlog_beside(orders_busy=True), []
    for index in range(20_000):
        backlog.add(Rank.NORMAL, index, Note(index, written))
    async with running(backlog.run()):
        await eventually_async(lambda: len(written) >= 3)
        assert len(backlog) > 15_000
        monkeypatch.setattr(backlogs, *relief)
        await eventually_async(lambda: not len(backlog))


async def test_a_failing_write_is_tried_again_only_if_that_may_help():
    backlog, written = backlog_beside(orders_busy=False), []
    notes = [Note(status, written, status) for status in (409, 422)]
    for note in notes:
        backlog.add(Rank.NORMAL, note.name, note)
    async with running(backlog.run()):
        await backlog.until_empty()
    assert sorted(written) == [409, 409, 409, 422]
    assert [error.response.status for note in notes for error in note.ended] == [409, 422]


def test_events_that_only_repeat_another_are_rationed(monkeypatch):
    monkeypatch.setattr(eventing, "REPEATS_PER_S", 0.001)
    events = Events(backlog_beside(orders_busy=False))
    assert sum(events.allow_repeats(now_ms()) for _ in range(1000)) in (255, 256)


async def test_a_full_backlog_drops_events_and_counts_them(monkeypatch):
    monkeypatch.setattr(backlogs, "MAX_PER_RANK", 5)
    backlog, dropped = backlog_beside(orders_busy=False), metric("events_total", outcome="dropped")
    events, subject = Events(backlog), pod_subject(PodRef("uid", "default", "web"))
    for index in range(8):
        events.add(Event(subject, Severity.NORMAL, "Chatter", str(index), 0))
    events.add(Event(subject, Severity.WARNING, "Trouble", "", 0))
    assert (len(backlog), metric("events_total", outcome="dropped") - dropped) == (6, 3)
