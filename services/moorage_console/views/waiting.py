"""Waiting pods, grouped by what they were told."""

from aiohttp import web

from moorage.engine.entries import Entry
from moorage.model.queue_names import ROOT, is_within
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import Turn, sift
from moorage_console.survey import Crowd
from moorage_console.views.paging import page, searched
from moorage_console.views.pods import name_test

_EXAMPLES = 4


async def get_waiting(request: web.Request) -> web.Response:
    survey, text = await scene_of(request).survey(), searched(request)
    reason, queue = request.query.get("reason", ""), request.query.get("queue") or ROOT
    crowds = await sift(
        survey.crowds, lambda crowd: reason in ("", crowd.reason) and (queue == ROOT or is_within(crowd.queue, queue))
    )
    found, turn, named = [], Turn(), name_test(text)
    for crowd in crowds:
        whole = text in crowd.queue or text in crowd.message.lower()
        if pods := crowd.pods if whole else await sift(crowd.pods, named):
            found.append((crowd, pods))
        if turn.is_over:
            await turn.give_way()
    return reply(page(request, found, lambda each: describe_crowd(*each)) | {"reasons": survey.reasons})


def describe_crowd(crowd: Crowd, pods: list[Entry]) -> Object:
    return {
        "id": crowd.id,
        "reason": crowd.reason,
        "message": crowd.message,
        "queue": crowd.queue,
        "since": crowd.since_ms,
        "count": len(pods),
        "examples": [str(entry.pod.ref) for entry in pods[:_EXAMPLES]],
    }
