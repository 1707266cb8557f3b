"""Applications."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from aiohttp import web

from moorage.engine.queues.accounts import Amounts, add
from moorage.engine.queues.applications import Application
from moorage.engine.queues.placement import groups_of
from moorage.engine.queues.tree import Queue
from moorage.engine.waiting.gangs import Gang, task_groups_key
from moorage.model.checkpoints import Ending, PastApplication, SavedApplication
from moorage_console.replies import Object, stream
from moorage_console.scene import Scene, scene_of
from moorage_console.slices import sift
from moorage_console.yunikorn import pods
from moorage_console.yunikorn.fields import PARTITION, filled, nanoseconds, usage
from moorage_console.yunikorn.queues import named_queue

ACTIVE_STATES = ("new", "accepted", "running", "completing", "failing", "resuming")
_ENDINGS = {"rejected": (Ending.REJECTED,), "completed": (Ending.COMPLETED, Ending.FAILED)}
_USES = {"used": "resourceUsage", "preempted": "preemptedResource", "placeholder": "placeholderResource"}


async def get_by_state(request: web.Request) -> web.StreamResponse:
    scene, state = scene_of(request), request.match_info["state"].lower()
    if state == "active":
        return await _list_active(request, None)
    if state not in _ENDINGS:
        raise web.HTTPBadRequest(text="Only following application states are allowed: active, rejected, completed")
    past = [each for each in scene.state.past if each.ending in _ENDINGS[state]]
    return await stream(request, (_describe_past(scene, each) for each in past))


async def get_by_queue(request: web.Request) -> web.StreamResponse:
    queue = named_queue(request)
    if request.match_info.get("state", "active").lower() != "active":
        raise web.HTTPBadRequest(text="Only following application states are allowed: active")
    return await _list_active(request, queue)


async def get_one(request: web.Request) -> web.StreamResponse:
    scene = scene_of(request)
    queue = named_queue(request) if "queue" in request.match_info else None
    app = scene.state.applications.get(request.match_info["id"])
    if app is None or queue not in (None, app.queue):
        raise web.HTTPNotFound(text="Application not found")
    return await stream(request, _describe(scene, app))


def every(scene: Scene) -> Iterator[Object]:
    yield from (_describe(scene, app) for app in list(scene.state.applications.values()))
    yield from (_describe_past(scene, each) for each in list(scene.state.past))


async def _list_active(request: web.Request, queue: Queue | None) -> web.StreamResponse:
    scene, status = scene_of(request), request.query.get("status", "").lower()
    if status and status not in ACTIVE_STATES:
        raise web.HTTPBadRequest(text=f"Only following active statuses are allowed: {','.join(ACTIVE_STATES)}")
    found = await sift(
        scene.state.applications.values(), lambda app: queue in (None, app.queue) and status in ("", app.state.lower())
    )
    return await stream(request, (_describe(scene, app) for app in found))


def _describe(scene: Scene, app: Application) -> Object:
    state = scene.state
    entries = [state.pods[uid] for uid in app.pods]
    waiting = [entry for entry in entries if entry.slot < 0]
    demand: Amounts = defaultdict(int)
    shapes = Counter(entry.shape for entry in waiting)
    for shape, count in shapes.items():
        add(demand, shape.requests, count)
    gang = state.gangs.get(task_groups_key(app.id))
    claimants = {entry.ask.claimant for entry in waiting if entry.ask} | {task_groups_key(app.id)}
    held = {state.nodes.names[slot] for each in claimants if (hold := state.holds.get(each)) for slot in hold.slots}
    return _common(scene, app.saved(), app.state) | filled(
        usedResource=usage(app.used),
        pendingResource=usage(demand),
        placeholderData=gang and _task_groups(gang),
        hasReserved=bool(held),
        reservations=sorted(held),
        maxRequestPriority=max((shape.priority for shape in shapes), default=0),
        requests=waiting and pods.asks(scene, waiting),
        allocations=len(entries) > len(waiting) and pods.allocations(scene, entries),
    )


def _describe_past(scene: Scene, past: PastApplication) -> Object:
    return _common(scene, past.application, past.ending) | filled(
        finishedTime=nanoseconds(past.ended_ms),
        rejectedMessage=past.ending is Ending.REJECTED and past.application.why,
    )


def _common(scene: Scene, app: SavedApplication, state: str) -> Object:
    story = scene.journal.stories.of(app.serial)
    history: defaultdict[str, Object] = defaultdict(dict)
    for (use, instance_type), spent in story.spent.items():
        history[_USES[use]][instance_type or "UNKNOWN"] = usage(spent)
    return {"applicationID": app.id, "partition": PARTITION, "queueName": app.queue} | filled(
        applicationState=state,
        user=app.submission.user,
        groups=groups_of(app.submission),
        submissionTime=nanoseconds(app.submitted_ms),
        startTime=app.started_ms,
        maxUsedResource=usage(story.peak),
        stateLog=[{"time": nanoseconds(time_ms), "applicationState": name} for time_ms, name in story.states],
        resourceHistory=history,
    )


def _task_groups(gang: Gang) -> list[Object]:
    lacking, _ = gang.lack("placed")
    return [
        filled(
            taskGroupName=name,
            count=group.min_member,
            minResource=usage(group.spec.requests),
            replaced=group.min_member - lacking[name],
            timedout=lacking[name] if gang.settled else 0,
        )
        for name, group in gang.task_groups.items()
    ]
