"""The descheduler's moves, and evictions of any cause. Newest first."""

from collections import Counter

from aiohttp import web

from moorage_console.journal.journal import Eviction
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import sift
from moorage_console.views.paging import page, searched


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
