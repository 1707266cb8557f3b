"""A cohort's turn: place a run of its pods, or find out why not and do what can be done about it."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.entries import Entry
from moorage.engine.passes import claims, earmarks, topology
from moorage.engine.passes.bundles import parts_of
from moorage.engine.passes.context import Pass
from moorage.engine.passes.parking import park_cohort
from moorage.engine.preemption.planner import preempt
from moorage.engine.queues.accounts import APPLICATIONS
from moorage.engine.waiting.asks import Cohort
from moorage.engine.waiting.order import Order
from moorage.model.bookkeeping import Rank, Rest

_ANYWHERE: list[Mask | None] = [None]


class CohortTurns:
    def __init__(self, run: Pass, order: Order) -> None:
        self._run = run
        self._order = order
        self._upcoming: dict[Cohort, list[Entry]] = {}
        self._served: dict[Cohort, int] = {}

    def serve(self, cohort: Cohort) -> Rank | None:
        """Returns the rank of its next pod, or None if it is done for this pass."""
        run = self._run
        upcoming = self._upcoming.get(cohort)
        if upcoming is None:
            upcoming = self._upcoming[cohort] = list(islice(cohort.pods.values(), run.binds_left + 1))
        start = self._served.get(cohort, 0)
        count = min(len(upcoming) - start, run.binds_left)
        if count > 1:
            count, until = self._order.turns(cohort, cohort.shape.requests, count)
            if until is not None:
                count = next((n for n in range(1, count) if upcoming[start + n].rank > until), count)
        entries = upcoming[start : start + count]
        placed, blocker = self._place(cohort, entries)
        start += placed
        if placed < count:
            if blocker is not None:
                self._stall(cohort, start, blocker)
            return None
        self._served[cohort] = start
        return upcoming[start].rank if start < len(upcoming) else None

    def _place(self, cohort: Cohort, entries: list[Entry]) -> tuple[int, str | None]:
        """How many were placed, and what blocks the rest: "" for nodes, None if they have been seen to."""
        run, placed = self._run, 0
        holds, areas = run.state.holds, _ANYWHERE
        if particulars := cohort.particulars:
            areas = self._areas(cohort)
            if particulars.holder:
                return claims.claim_own_room(run, cohort, entries[0], areas)
            if particulars.gang:
                placed, blocked = claims.claim_gang_room(run, cohort, particulars.gang, entries, areas)
                if blocked is not None or particulars.placeholder:
                    return placed, blocked or ""
        placed, blocker = self._place_freely(cohort, entries, placed, areas, 0)
        yielding = holds.yielding_to(entries[placed].rank) if placed < len(entries) else []
        if yielding and (blocker or (cohort.shape, len(yielding)) not in run.unfit):
            with holds.lifted(yielding):
                placed, blocker = self._place_freely(cohort, entries, placed, areas, len(yielding))
        if placed and holds.earmarks:
            run.free_room(cohort.claimant)
        return placed, blocker

    def _place_freely(
        self, cohort: Cohort, entries: list[Entry], start: int, areas: Sequence[Mask | None], yielded: int
    ) -> tuple[int, str]:
        run, shape = self._run, cohort.shape
        allowed, blocker = cohort.app.room_for(shape.requests, len(entries) - start)
        placed = 0
        for area in () if (shape, yielded) in run.unfit else areas:
            if placed < allowed:
                slots, steps = run.state.search.place(shape, allowed - placed, area)
                run.bind(entries[start + placed :] if start or placed else entries, slots, steps)
                placed += len(slots)
        if placed:
            run.state.books.bill(cohort.app, shape, placed)
        if placed == allowed:
            return start + placed, blocker
        if areas[-1] is None:
            run.unfit.add((shape, yielded))
        return start + placed, ""

    def _areas(self, cohort: Cohort) -> list[Mask | None]:
        """The sets of nodes to try in turn."""
        state, particulars = self._run.state, cohort.particulars
        areas = topology.home(state, particulars.gang) if particulars and particulars.gang else _ANYWHERE
        if particulars and particulars.shunned:
            elsewhere = np.ones_like(state.nodes.present)
            elsewhere[[state.nodes.slots[name] for name in particulars.shunned if name in state.nodes.slots]] = False
            areas = [elsewhere if areas[0] is None else areas[0] & elsewhere, *areas]
        return areas

    def _stall(self, cohort: Cohort, start: int, blocker: str) -> None:
        run, lot = self._run, cohort.lot
        if lot is not None and lot.blocker == blocker:
            self._rest(cohort)
            return
        entries = list(islice(cohort.pods.values(), start, None))
        if cohort.particulars and cohort.particulars.placeholder:
            claims.park_placeholders(run, cohort, entries)
            return
        by_ms, guarded = 0, False
        area = self._areas(cohort)[-1]
        for index, entry in enumerate(entries):
            verdict = preempt(run, cohort, entry.pod.uid, parts_of([entry]), area)
            if verdict.postponed:
                return
            if not verdict.planned:
                entries, by_ms, guarded = entries[index:], verdict.retry_ms, verdict.guarded
                break
        else:
            return
        earmark_ms = earmarks.earmark_for_pod(run, cohort, entries[0], blocker, area)
        park_cohort(run, cohort, entries, blocker, min(filter(None, (by_ms, earmark_ms)), default=0), guarded)

    def _rest(self, cohort: Cohort) -> None:
        """The lot was woken in vain, so the asks that would fail as this one did are not tried."""
        run, lot = self._run, cohort.lot
        if lot is None or lot in run.fruitless:
            return
        run.fruitless.add(lot)
        run.decisions.append(Rest(cohort.id))
        # An ask that outranks an earmark may get room that this one could not.
        floor = max((hold.terms.rank for hold in run.state.holds.earmarks.values()), default=None)
        alike = (ask for ask in lot.asks if ask is not cohort and (floor is None or ask.rank > floor))
        if lot.blocker.endswith(APPLICATIONS):
            alike = (ask for ask in alike if not any(ask.app.used.values()))
        self._order.drop(alike)
