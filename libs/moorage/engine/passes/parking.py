"""Sets aside an ask that cannot go, and tells its pods why."""

import re
from collections.abc import Sequence

from moorage.engine.entries import Entry
from moorage.engine.passes.context import Pass
from moorage.engine.waiting.asks import Ask, Cohort
from moorage.model.bookkeeping import Park
from moorage.model.decisions import Prepare, Wait, Waiting

_RETRY_MS = (1_000, 60_000)
"""A safety net behind waking, and the pace at which messages are refreshed. It grows with the time waited."""
_RETRY_MS_PER_ASK = 2
_PROMPT_RETRY_MS = 5_000
_REPEAT_AFTER_MS = 300_000
_NUMBERS = re.compile(r"\d+")


def park(run: Pass, ask: Ask, blocker: str, no_later_than_ms: int = 0, guarded: bool = False) -> None:
    waited_ms = run.now_ms - ask.rank[1]
    retry_ms = run.now_ms + min(max(waited_ms // 2, _RETRY_MS[0]), _RETRY_MS[1])
    if no_later_than_ms > run.now_ms:
        retry_ms = min(retry_ms, no_later_than_ms)
    # However many wait, their retries take a small share of the core. The first of each kind keeps its time.
    kind = (ask.app.queue, blocker, ask.rank[0])
    if kind in run.fruitless:
        retry_ms = max(retry_ms, run.now_ms + len(run.state.agenda.asks) * _RETRY_MS_PER_ASK)
    run.fruitless.add(kind)
    run.decisions.append(Park(ask.id, blocker, retry_ms, guarded))


def tell(run: Pass, entries: Sequence[Entry], reason: Wait, message: str) -> bool:
    """Tells the pods to which it is news. Returns False if this pass has no room to tell them all."""
    verdicts: dict[int, bool] = {}
    newcomers, others = [], []
    for entry in entries:
        told = entry.told
        if told is None:
            newcomers.append(entry)
            continue
        if id(told) not in verdicts:
            only_figures_differ = _NUMBERS.sub("", told.message) == _NUMBERS.sub("", message)
            worth_repeating = told.message != message and run.now_ms - told.time_ms >= _REPEAT_AFTER_MS
            verdicts[id(told)] = told.reason is not reason or not only_figures_differ or worth_repeating
        if verdicts[id(told)] or (reason is Wait.UNSCHEDULABLE and _should_be_flagged(entry)):
            others.append(entry)
    complete = len(newcomers) + len(others) <= run.tellings_left
    for group, first in ((newcomers, True), (others, False)):
        if pods := tuple(entry.pod.ref for entry in group[: run.tellings_left]):
            run.decisions.append(Waiting(pods, reason, message, first))
            run.tellings_left -= len(pods)
    return complete


def park_cohort(run: Pass, cohort: Cohort, entries: Sequence[Entry], blocker: str, by_ms: int, guarded: bool) -> None:
    app, requests = cohort.app, cohort.shape.requests
    if blocker:
        told = tell(run, entries, Wait.QUOTA, app.why_blocked(blocker, requests))
    else:
        # Autoscalers are shown only as many pods as the queue could run.
        flagged = sum(entry.flagged for entry in entries)
        run.flag(app, requests, -flagged)
        shown, quota = app.room_to_flag(requests, len(entries))
        run.flag(app, requests, shown)
        told = tell(run, entries[:shown], Wait.UNSCHEDULABLE, run.why_not(cohort.shape))
        if quota:
            told &= tell(run, entries[shown:], Wait.QUOTA, app.why_blocked(quota, requests))
            by_ms = min(by_ms or run.now_ms + _PROMPT_RETRY_MS, run.now_ms + _PROMPT_RETRY_MS)
        _seek_relief(run, entries[0])
    if told:
        park(run, cohort, blocker, by_ms, guarded)


def _should_be_flagged(entry: Entry) -> bool:
    return not entry.flagged and isinstance(entry.ask, Cohort) and not entry.placeholder


def _seek_relief(run: Pass, entry: Entry) -> None:
    provisioners = run.state.books.provisioners_of(entry.shape)
    if steps := tuple(step for each in provisioners for step in each.relief(entry.pod)):
        run.decisions.append(Prepare(entry.pod.ref, "", 0, steps, undo=True))
