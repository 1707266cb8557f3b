"""The descheduler's moves, and evictions of any cause. Newest first."""

from collections import Counter

from aiohttp import web

from moorage.model.moves import Move
from moorage_console.journal.journal import Eviction
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import sift
from moorage_console.views.paging import page, searched


async def get_moves(request: web.Request) -> web.Response:
    moves, text, stage = scene_of(request).state.moves, searched(request), request.query.get("stage", "")
    known = [*reversed(moves.open.values()), *reversed(moves.past)]
    found = await sift(known, lambda move: stage in ("", move.stage) and text in _words_of(move))
    return reply(page(request, found, _describe_move) | {"stages": Counter(move.stage for move in known)})


async def get_evictions(request: web.Request) -> web.Response:
    evictions, text = scene_of(request).journal.evictions.values(), searched(request)
    causes, cause = Counter(each.cause for each in evictions), request.query.get("cause", "")
    found = await sift(
        reversed(evictions),
        lambda each: (
            cause in ("", each.cause) and text in f"{each.pod} {each.node} {each.queue} {each.message}".lower()
        ),
    )
    return reply(page(request, found, _describe_eviction) | {"causes": causes})


def _words_of(move: Move) -> str:
    plan = move.proposal
    return f"{plan.pod} {plan.source} {plan.destination} {plan.strategy} {plan.policy}".lower()


def _describe_move(move: Move) -> Object:
    plan = move.proposal
    return {
        "time": move.changed_ms,
        "pod": str(plan.pod),
        "replacement": str(move.replacement) if move.replacement else "",
        "source": plan.source,
        "destination": plan.destination,
        "landed": move.landed,
        "strategy": plan.strategy,
        "policy": plan.policy,
        "reason": plan.reason,
        "stage": move.stage,
        "detail": move.detail,
    }


def _describe_eviction(eviction: Eviction) -> Object:
    return {
        "time": eviction.time_ms,
        "pod": str(eviction.pod),
        "node": eviction.node,
        "queue": eviction.queue,
        "cause": eviction.cause,
        "message": eviction.message,
        "outcome": eviction.outcome or "ordered",
        "detail": eviction.detail,
    }
