"""One pass: send what the fold queued, then give turns in order until the binders have enough."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from operator import attrgetter

from moorage.engine.descheduling.review import review_moves
from moorage.engine.entries import Entry
from moorage.engine.passes import gangs
from moorage.engine.passes.cohorts import CohortTurns
from moorage.engine.passes.context import Pass
from moorage.engine.preemption.quota import trim_overdrawn
from moorage.engine.state import State
from moorage.engine.waiting.asks import Cohort
from moorage.engine.waiting.gangs import Gang
from moorage.engine.waiting.order import Order
from moorage.model.bookkeeping import Sent
from moorage.model.decisions import Decision
from moorage.model.objects import Kind

_MAX_SENT = 256
_LOWEST_PRIORITY = -(2**63)


def decide(state: State, now_ms: int, max_binds: int, stale: list[Kind]) -> list[Decision]:
    run = Pass(state, now_ms, max_binds, stale)
    if state.outbox:
        queued = list(islice(state.outbox, _MAX_SENT))
        run.decisions += [Sent(len(queued)), *queued]
    ready = _Ready(run)
    if max_binds > 0 and (state.agenda.lines or state.agenda.hopeful or state.overdrawn or state.moves.due):
        with state.holds.in_force():
            trim_overdrawn(run)
            with closing(Order(state.agenda, state.queues.root, state.nodes.totals)) as order:
                _give_turns(run, order, ready)
            review_moves(run)
    ready.dispatch(_LOWEST_PRIORITY)
    return run.decisions


class _Ready:
    """Placed pods go to the binders by priority, ahead of any waiting pod that is not more urgent."""

    def __init__(self, run: Pass) -> None:
        self._run = run
        ready = run.state.ready
        self.levels: list[tuple[int, Iterator[Entry]]] = [
            (level, iter(ready[level].values())) for level in sorted(ready)
        ]

    def dispatch(self, down_to: int) -> None:
        run = self._run
        while self.levels and self.levels[-1][0] >= down_to and run.binds_left > 0:
            entries = list(islice(self.levels.pop()[1], run.binds_left))
            run.bind(entries, [entry.slot for entry in entries])


def _give_turns(run: Pass, order: Order, ready: _Ready) -> None:
    state = run.state
    cohorts = CohortTurns(run, order)
    # A gang that is bound in part, as after the log was lost, is completed before its room can go to another.
    incomplete = sorted((gang for gang in state.gangs.values() if _is_incomplete(state, gang)), key=attrgetter("rank"))
    order.drop(incomplete)
    for gang in incomplete:
        gangs.serve(run, gang)
    while run.binds_left > 0 and run.turns_left > 0 and (ask := order.take()):
        if ready.levels:
            ready.dispatch(-ask.rank[0])
            if run.binds_left <= 0:
                return
        next_rank = None
        if isinstance(ask, Gang):
            run.turns_left -= 10
            for shape in ask.demand()[0]:
                run.weigh(shape)
            gangs.serve(run, ask)
        elif isinstance(ask, Cohort) and run.can_judge(ask.shape):
            run.turns_left -= 1
            if ask.shape.spec.weight or ask.shape.provisioned:
                run.weigh(ask.shape)
            next_rank = cohorts.serve(ask)
        order.put_back(ask, next_rank)


def _is_incomplete(state: State, gang: Gang) -> bool:
    """A gang that has long been short of a member takes its turn like any other."""
    due = gang.forming and gang.id in state.agenda.asks and (gang.lot is None or gang.lot.hopeful)
    return due and gang.count("placed") > 0 and (gang.standing is None or gang.broken)
