"""What each user and each group runs, queue by queue."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from aiohttp import web

from moorage.engine.queues.accounts import Amounts, add
from moorage.engine.queues.applications import Application
from moorage.engine.queues.placement import groups_of
from moorage.engine.queues.tree import Queue, charged_group, limit_key
from moorage.model.resources import PODS
from moorage_console.replies import Object, stream
from moorage_console.scene import Scene, scene_of
from moorage_console.slices import in_slices
from moorage_console.yunikorn.fields import filled, limit, usage

USER, GROUP = "user", "group"


class _Branch:
    def __init__(self) -> None:
        self.used: Amounts = defaultdict(int)
        self.applications: list[str] = []
        self.children: dict[Queue, None] = {}


class _Tracker:
    def __init__(self) -> None:
        self.branches: defaultdict[Queue, _Branch] = defaultdict(_Branch)
        self.groups: dict[str, str] = {}

    def charge(self, app: Application, group: str) -> None:
        if group:
            self.groups[app.id] = group
        used = tuple(app.used.items())
        for queue in app.queue.lineage:
            add(self.branches[queue].used, used, 1)
            self.branches[queue].applications.append(app.id)
            if queue.parent:
                self.branches[queue.parent].children[queue] = None


def handler(kind: str) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
    async def get(request: web.Request) -> web.StreamResponse:
        scene, wanted = scene_of(request), request.match_info.get("name")
        trackers = await _track(scene, kind, wanted)
        described = (_describe(scene, kind, name, trackers[name]) for name in sorted(trackers))
        if wanted is not None and not trackers:
            raise web.HTTPNotFound(text=f"{kind.title()} not found")
        return await stream(request, described if wanted is None else next(described))

    return get


async def _track(scene: Scene, kind: str, wanted: str | None) -> dict[str, _Tracker]:
    """As in YuniKorn, only applications that hold something count, and only groups that a limit names."""
    trackers: defaultdict[str, _Tracker] = defaultdict(_Tracker)
    async for applications in in_slices(scene.state.applications.values()):
        for app in applications:
            if app.used.get(PODS):
                group = charged_group(app.queue, groups_of(app.submission))
                name = app.submission.user if kind == USER else group
                if name and wanted in (None, name):
                    trackers[name].charge(app, group)
    return trackers


def _describe(scene: Scene, kind: str, name: str, tracker: _Tracker) -> Object:
    def branch(queue: Queue) -> Object:
        own, account = tracker.branches[queue], scene.state.queues.account(limit_key(queue, kind, name))
        return {"queuePath": queue.path} | filled(
            resourceUsage=usage(own.used),
            runningApplications=own.applications,
            maxResources=account and limit(account.limit),
            maxApplications=account and account.max_applications,
            children=own.children and map(branch, own.children),
        )

    queues = branch(scene.state.queues.root)
    if kind == USER:
        return {"userName": name} | filled(groups=tracker.groups, queues=queues)
    return {"groupName": name} | filled(applications=list(tracker.groups), queues=queues)
