"""Every ask is either in its queue's line or parked in a lot."""

import heapq
from collections.abc import Hashable, Iterable
from typing import Any

from moorage.engine.books.shapes import Mark, Shape
from moorage.engine.queues.applications import Application
from moorage.engine.queues.tree import Queue
from moorage.engine.rules.rulebook import Rulebook
from moorage.engine.timers import Timers
from moorage.engine.waiting.asks import Ask, Cohort, Lot, Particulars
from moorage.model.bookkeeping import Rank
from moorage.model.checkpoints import Alarm

LineItem = tuple[Any, ...]
"""A sort key that ends with the ask."""


def line_item(ask: Ask, rank: Rank, share: float = 0.0, made_in_pass: bool = False) -> LineItem:
    app = ask.app
    policy = app.queue.policy
    first, second = (rank[0], share) if policy.sort_by_priority else (share, rank[0] * policy.fair_applications)
    return (first, second, app.submitted_ms, app.serial, rank, ask.id, made_in_pass, ask)


class Line:
    """A leaf's asks that are not parked. An item of the heap counts only while it is its ask's `line_item`."""

    __slots__ = ("asks", "heap")

    def __init__(self) -> None:
        self.asks: dict[Ask, None] = {}
        self.heap: list[LineItem] = []


class Agenda:
    def __init__(self, rules: Rulebook, timers: Timers) -> None:
        self._rules = rules
        self._timers = timers
        self.asks: dict[int, Ask] = {}
        self.cohorts: dict[tuple[Application, Shape, Particulars | None], Cohort] = {}
        self.lines: dict[Queue, Line] = {}
        self.lots: dict[Hashable, Lot] = {}
        self.hopeful: dict[Lot, None] = {}
        self.by_blocker: dict[str, dict[Lot, None]] = {}
        self.by_topic: dict[Mark, dict[Lot, None]] = {}
        self._changed: dict[Ask, None] = {}
        self._thinned: dict[Queue, None] = {}

    def activate(self, ask: Ask) -> None:
        """Puts the ask in line, whether it is new or parked."""
        self.asks[ask.id] = ask
        self._leave_lot(ask)
        self._changed[ask] = None

    def changed(self, ask: Ask) -> None:
        self._changed[ask] = None

    def remove(self, ask: Ask) -> None:
        self.asks.pop(ask.id, None)
        self._changed.pop(ask, None)
        self._leave_lot(ask)
        self._leave_line(ask)

    def park(self, ask: Ask, blocker: str) -> Lot:
        self._leave_lot(ask)
        self._leave_line(ask)
        shapes, _ = demand = ask.demand()
        lot = self.lots.get((blocker, demand))
        if lot is None:
            topics = (
                [] if blocker else list(dict.fromkeys(mark for shape in shapes for mark in self._rules.topics(shape)))
            )
            lot = self.lots[blocker, demand] = Lot((blocker, demand), blocker, shapes, topics, ask.eager)
            self.by_blocker.setdefault(blocker, {})[lot] = None
            for topic in topics:
                self.by_topic.setdefault(topic, {})[lot] = None
        lot.asks[ask] = None
        ask.lot = lot
        return lot

    def set_hopeful(self, lot: Lot, hopeful: bool) -> None:
        lot.hopeful = hopeful
        if hopeful:
            self.hopeful[lot] = None
        else:
            self.hopeful.pop(lot, None)

    def activate_all(self, asks: Iterable[Ask]) -> None:
        for ask in list(asks):
            self.activate(ask)

    def tidy(self) -> None:
        """Brings ranks and lines up to date, at the end of a frame."""
        for ask in self._changed:
            ask.refresh()
            if ask.lot is None:
                queue = ask.app.queue
                line = self.lines.get(queue) or self.lines.setdefault(queue, Line())
                line.asks[ask] = None
                ask.line_item = line_item(ask, ask.rank)
                heapq.heappush(line.heap, ask.line_item)
                self._thinned[queue] = None
        self._changed.clear()
        for queue in self._thinned:
            self._drop_outdated(queue)
        self._thinned.clear()

    def _drop_outdated(self, queue: Queue) -> None:
        line = self.lines[queue]
        if not line.asks:
            del self.lines[queue]
            return
        if len(line.heap) > 2 * len(line.asks) + 16:
            line.heap = sorted(ask.line_item for ask in line.asks if ask.line_item)
        while line.heap[0] is not line.heap[0][-1].line_item:
            heapq.heappop(line.heap)

    def _leave_line(self, ask: Ask) -> None:
        if ask.line_item is not None:
            ask.line_item = None
            del self.lines[ask.app.queue].asks[ask]
            self._thinned[ask.app.queue] = None

    def _leave_lot(self, ask: Ask) -> None:
        lot, ask.lot = ask.lot, None
        if lot is None:
            return
        self._timers.cancel(Alarm.ASK, str(ask.id))
        del lot.asks[ask]
        if not lot.asks:
            del self.lots[lot.key]
            self.hopeful.pop(lot, None)
            _unlist(self.by_blocker, lot.blocker, lot)
            for topic in lot.topics:
                _unlist(self.by_topic, topic, lot)


def _unlist(index: dict[Any, dict[Lot, None]], key: Hashable, lot: Lot) -> None:
    del index[key][lot]
    if not index[key]:
        del index[key]
