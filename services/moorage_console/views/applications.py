"""Applications and gangs, newest first."""

from collections import Counter

from aiohttp import web

from moorage.engine.queues.applications import Application
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang
from moorage.model.checkpoints import Alarm, Ending, PastApplication
from moorage.model.queue_names import ROOT, is_within
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import sift
from moorage_console.views.paging import PAGE, nonzero, page, searched


async def get_applications(request: web.Request) -> web.Response:
    scene, text, wanted = scene_of(request), searched(request), request.query.get("state", "")
    survey, state, path = await scene.survey(), scene.state, request.query.get("queue") or ROOT
    top = state.queues.by_path.get(path)
    active = list(reversed(state.applications.values())) if top and wanted not in list(Ending) else []
    if wanted:
        active = await sift(active, lambda app: app.state == wanted)
    if path != ROOT:
        active = await sift(active, lambda app: top in app.queue.lineage)
    if text:
        active = await sift(active, lambda app: text in f"{app.id} {app.submission.user} {app.queue.path}".lower())
    past = [each for each in reversed(state.past) if path == ROOT or is_within(each.application.queue, path)]
    counts = Counter[str](each.ending for each in past) + (survey.of(top).applications if top else Counter())
    past = [each for each in past if wanted in ("", each.ending) and text in _words_of(each)]
    found: list[Application | PastApplication] = [*active, *past]
    return reply(page(request, found, lambda app: _describe(state, app)) | {"states": counts})


async def get_application(request: web.Request) -> web.Response:
    scene, app_id = scene_of(request), request.query.get("id", "")
    state = scene.state
    past = (each for each in reversed(state.past) if each.application.id == app_id)
    app = state.applications.get(app_id) or next(past, None)
    if app is None:
        raise web.HTTPNotFound(text=f"there is no application {app_id}")
    saved = app.saved() if isinstance(app, Application) else app.application
    story = scene.journal.stories.of(saved.serial)
    gangs = [gang for gang in state.gangs.values() if gang.app is app]
    details = {
        "why": saved.why,
        "failure": saved.failure,
        "groups": saved.submission.groups,
        "peak": story.peak,
        "states": story.states,
        "gangs": [_describe_gang(state, gang) for gang in gangs[:PAGE]],
    }
    return reply(_describe(state, app) | details)


async def get_gangs(request: web.Request) -> web.Response:
    """Those that still form come first."""
    state, text = scene_of(request).state, searched(request)
    gangs = await sift(reversed(state.gangs.values()), lambda gang: text in f"{gang.key} {gang.app.id}".lower())
    gangs.sort(key=lambda gang: not gang.forming)
    return reply(page(request, gangs, lambda gang: _describe_gang(state, gang)))


def _words_of(past: PastApplication) -> str:
    app = past.application
    return f"{app.id} {app.submission.user} {app.queue}".lower()


def _describe(state: State, app: Application | PastApplication) -> Object:
    if isinstance(app, Application):
        saved, waiting = app.saved(), sum(state.pods[uid].slot < 0 for uid in app.pods)
        own = {"state": app.state, "running": len(app.pods) - waiting, "waiting": waiting, "used": nonzero(app.used)}
    else:
        saved, own = app.application, {"state": app.ending, "ended": app.ended_ms, "used": {}}
    return own | {"id": saved.id, "queue": saved.queue, "user": saved.submission.user, "submitted": saved.submitted_ms}


def _describe_gang(state: State, gang: Gang) -> Object:
    by_role, minimum = gang.minimums()
    hold, first = state.holds.get(gang.key), next(iter(gang.pods.values()), None)
    return {
        "name": f"{gang.ref.namespace}/{gang.ref.name}" if gang.ref else gang.app.id,
        "kind": "PodGroup" if gang.ref else f"task groups, {'hard' if gang.declared.hard else 'soft'}",
        "app": gang.app.id,
        "queue": gang.app.queue.path,
        "standing": gang.standing or "forming",
        "minimum": None if gang.ref and not gang.group else minimum,
        "placed": gang.count("placed"),
        "held": len(hold.slots) if hold else 0,
        "waiting": len(gang.pods),
        "roles": [
            {"name": role, "minimum": least, "placed": gang.count("placed", role)} for role, least in by_role.items()
        ],
        "deadline": state.timers.deadlines.get((Alarm.GANG, gang.key)),
        "message": first.told.message if first and first.told else "",
    }
