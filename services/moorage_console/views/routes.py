"""The UI's own paths. They change with the UI; scripts should use /ws/v1."""

from aiohttp import web
from aiohttp.typedefs import Handler

from moorage_console.views import applications, moves, nodes, overview, pods, queues, waiting

_HANDLERS: dict[str, Handler] = {
    "status": overview.get_status,
    "overview": overview.get_overview,
    "queues": queues.get_tree,
    "queue": queues.get_queue,
    "applications": applications.get_applications,
    "application": applications.get_application,
    "gangs": applications.get_gangs,
    "heatmap": nodes.get_heat_map,
    "nodes": nodes.get_nodes,
    "node": nodes.get_node,
    "waiting": waiting.get_waiting,
    "pods": pods.get_pods,
    "pod": pods.get_pod,
    "moves": moves.get_moves,
    "evictions": moves.get_evictions,
}


def routes() -> list[web.RouteDef]:
    return [web.get(f"/api/{name}", handler) for name, handler in _HANDLERS.items()]
