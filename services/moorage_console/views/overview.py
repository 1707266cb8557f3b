"""The first page, and the status that every page shows."""

from aiohttp import web

from moorage.engine.rivals import IN_SHADOW, Rivals
from moorage.model.resources import PODS
from moorage.model.settings import Rival
from moorage_console import capacity
from moorage_console.checks import run_checks
from moorage_console.replies import reply
from moorage_console.scene import scene_of
from moorage_console.views.paging import nonzero
from moorage_console.views.queues import describe_queue
from moorage_console.views.waiting import describe_crowd

_TOP_QUEUES = 6
_TOP_CROWDS = 4


async def get_status(request: web.Request) -> web.Response:
    scene = scene_of(request)
    survey = await scene.survey()
    return reply(
        {
            "log": scene.name,
            "position": survey.position,
            "now": scene.now_ms,
            "silent": scene.silent,
            "waiting": survey.reasons.total(),
            "faults": [check.fault for check in run_checks(scene.state, scene.now_ms) if check.fault],
            "notes": _standing_back(scene.state.rivals),
        }
    )


async def get_overview(request: web.Request) -> web.Response:
    scene = scene_of(request)
    survey, state, journal = await scene.survey(), scene.state, scene.journal
    nodes, root = state.nodes, state.queues.root
    leaves = [queue for queue in state.queues.by_path.values() if queue.is_leaf]
    leaves.sort(key=lambda queue: (-queue.used.get(PODS, 0) - survey.of(queue).waiting, queue.path))
    kept, hours = (journal.daily, 24) if request.query.get("span") == "day" else (journal.recent, 1)
    samples = [sample for sample in kept if sample.time_ms >= scene.now_ms - hours * 3_600_000]
    return reply(
        {
            "nodes": capacity.conditions(nodes),
            "order": nodes.order,
            "running": journal.tracks.running,
            "reasons": survey.reasons,
            "oldest": min((crowd.since_ms for crowd in survey.crowds), default=0),
            "applications": survey.of(root).applications,
            "gangs": len(state.gangs),
            "capacity": capacity.totals(nodes),
            "requested": capacity.requested(nodes),
            "demand": nonzero(survey.of(root).demand),
            "spread": {name: capacity.histogram(nodes, name) for name in capacity.resource_names(nodes)},
            "history": [sample._asdict() for sample in (*samples, journal.sample(scene.now_ms))],
            "queues": [describe_queue(survey, queue) for queue in leaves[:_TOP_QUEUES]],
            "crowds": [describe_crowd(crowd, crowd.pods) for crowd in survey.crowds[:_TOP_CROWDS]],
        }
    )


def _standing_back(rivals: Rivals) -> list[str]:
    if rivals.shadow:
        return [f"{IN_SHADOW}: it places and evicts nothing"]
    left_alone = {Rival.YUNIKORN: "leaves its pods to it", Rival.DESCHEDULER: "moves no pods"}
    return [f"{rivals.why_standing_back(rival)}, so Moorage {left_alone[rival]}" for rival in rivals.respected]
