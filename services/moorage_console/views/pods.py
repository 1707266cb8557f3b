"""Lists of pods, and one pod with the explanation of its wait."""

from collections.abc import Callable, Iterable

from aiohttp import web
from msgspec.structs import asdict

from moorage.engine.entries import Entry
from moorage.engine.explaining.explainer import Explainer, is_waiting
from moorage.engine.state import State
from moorage.model.checkpoints import Stage
from moorage.model.pods import Phase
from moorage_console.replies import Object, reply
from moorage_console.scene import Scene, scene_of
from moorage_console.slices import in_slices, sift
from moorage_console.survey import waits_for_us, why_waiting
from moorage_console.views.paging import page, searched

_FEASIBLE_NAMED = 8


async def get_pods(request: web.Request) -> web.Response:
    scene, text = scene_of(request), searched(request)
    entries = await _scope(request, scene)
    found = await sift(entries, name_test(text)) if text else list(entries)
    return reply(page(request, found, lambda entry: _describe(scene.state, entry)))


async def get_pod(request: web.Request) -> web.Response:
    scene, named = scene_of(request), request.query.get("name", "")
    entry = await _find(scene.state, *named.partition("/")[::2])
    if entry is None:
        raise web.HTTPNotFound(text=f"there is no pod {named}")
    pod = entry.pod
    details = {
        "uid": pod.uid,
        "scheduler": pod.scheduler,
        "user": entry.app.submission.user if entry.app else "",
        "owner": f"{pod.owner.kind} {pod.owner.name}" if pod.owner else "",
        "labels": pod.labels,
        "placed": scene.journal.tracks.placed_ms(entry) if entry.slot >= 0 else None,
        "explanation": _explain(scene.state, entry) if is_waiting(entry) else None,
    }
    return reply(_describe(scene.state, entry) | details)


def name_test(text: str) -> Callable[[Entry], bool]:
    """Whether the text is part of `namespace/name`."""
    namespace, slash, name = text.partition("/")
    if slash:
        return lambda entry: entry.pod.name.startswith(name) and entry.pod.namespace.endswith(namespace)
    return lambda entry: text in entry.pod.name or text in entry.pod.namespace


async def _scope(request: web.Request, scene: Scene) -> Iterable[Entry]:
    state, query = scene.state, request.query
    if "node" in query:
        return state.residents.get(state.nodes.slots.get(query["node"], -1), {}).values()
    if "app" in query:
        app = state.applications.get(query["app"])
        entries = [state.pods[uid] for uid in app.pods] if app else []
        return sorted(entries, key=lambda entry: entry.slot >= 0)
    if "crowd" in query:
        return next((crowd.pods for crowd in (await scene.survey()).crowds if crowd.id == query["crowd"]), [])
    return state.pods.values()


async def _find(state: State, namespace: str, name: str) -> Entry | None:
    """The newest, since a pod can outlive the deletion that freed its name."""
    async for entries in in_slices(reversed(state.pods.values())):
        for entry in entries:
            if entry.pod.name == name and entry.pod.namespace == namespace and entry.pod.uid in state.pods:
                return entry
    return None


def _explain(state: State, entry: Entry) -> Object:
    explanation = Explainer(state).explain(entry)
    feasible = explanation.feasible
    return asdict(explanation) | {"feasible": feasible[:_FEASIBLE_NAMED], "feasible_count": len(feasible)}


def _describe(state: State, entry: Entry) -> Object:
    pod, app = entry.pod, entry.app
    reason, message = why_waiting(entry) if waits_for_us(state, entry) else ("", "")
    return {
        "name": str(pod.ref),
        "status": reason or _status(entry),
        "message": message,
        "node": state.nodes.names[entry.slot] if entry.slot >= 0 else pod.node,
        "app": app.id if app else "",
        "queue": app.queue.path if app else "",
        "requests": dict(pod.spec.requests),
        "priority": pod.spec.priority,
        "created": pod.created_ms,
    }


def _status(entry: Entry) -> str:
    if entry.pod.finished:
        return entry.pod.phase
    if entry.pod.terminating or entry.doom:
        return "Terminating" if entry.pod.terminating else "Evicting"
    if Stage.PREPARING <= entry.stage < Stage.BOUND:
        return "Preparing" if entry.stage is Stage.PREPARING else "Binding"
    return "Bound" if entry.slot >= 0 and entry.pod.phase is Phase.PENDING else entry.pod.phase
