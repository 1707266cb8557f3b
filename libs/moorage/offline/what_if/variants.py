"""A scenario with its queues, descheduling policies, nodes or node order exchanged."""

import dataclasses

from msgspec.structs import replace

from moorage.errors import MoorageError
from moorage.intake.documents import Document
from moorage.intake.manifests import load_cluster
from moorage.intake.policies.finding import policies_in
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.model.queues import ConfigUpdate, NodeOrder
from moorage.offline.cluster import unplaced
from moorage.offline.queue_configs import queue_config_of
from moorage.offline.scenario import Scenario

Exchange = dict[Kind, list[ClusterObject]]


def exchange_in(documents: list[Document], name: str) -> Exchange:
    manifests = load_cluster(documents)
    config, policies = queue_config_of(manifests.others), [*policies_in(manifests.others)]
    if faulty := next((policy for policy in policies if policy.error), None):
        raise MoorageError(f"{name}: {faulty.key}: {faulty.error}")
    found: Exchange = {
        Kind.CONFIG: [ConfigUpdate(config, saved=config)] if config else [],
        Kind.POLICIES: [*policies],
        Kind.NODES: manifests.objects[Kind.NODES],
    }
    if not any(found.values()):
        raise MoorageError(f"{name}: holds no queue configuration, descheduler policy or nodes")
    return {kind: objects for kind, objects in found.items() if objects}


def exchanged(scenario: Scenario, exchange: Exchange, keep_nodes: bool = False) -> Scenario:
    """Each kind given stands in for the recorded objects of that kind, and for all changes to them."""
    objects, replaced = scenario.objects | exchange, set(exchange)
    if keep_nodes and Kind.NODES in exchange:
        objects[Kind.NODES] = scenario.objects[Kind.NODES] + exchange[Kind.NODES]
        replaced.remove(Kind.NODES)
    changes = [change for change in scenario.changes if change.kind not in replaced]
    if Kind.NODES in replaced:
        nodes, ours = {node.key for node in objects[Kind.NODES]}, scenario.settings.scheduler_names
        objects[Kind.PODS] = _rehoused(objects[Kind.PODS], nodes, ours)
        changes = [replace(each, objects=_rehoused(each.objects, nodes, ours)) for each in changes]
    return dataclasses.replace(scenario, objects=objects, changes=changes)


def in_node_order(scenario: Scenario, order: NodeOrder) -> Scenario:
    """Whatever the recorded `queues.yaml` names."""

    def unordered(objects: list[ClusterObject]) -> list[ClusterObject]:
        return [
            replace(each, config=replace(each.config, node_order=None))
            if isinstance(each, ConfigUpdate) and each.config
            else each
            for each in objects
        ]

    return dataclasses.replace(
        scenario,
        settings=replace(scenario.settings, node_order=order),
        objects=scenario.objects | {Kind.CONFIG: unordered(scenario.objects[Kind.CONFIG])},
        changes=[replace(each, objects=unordered(each.objects)) for each in scenario.changes],
    )


def _rehoused(objects: list[ClusterObject], nodes: set[str], ours: tuple[str, ...]) -> list[ClusterObject]:
    """Our pods on nodes that are gone wait again. Other schedulers' and the nodes' own go with the nodes."""
    kept = []
    for item in objects:
        if not isinstance(item, Pod) or not item.node or item.node in nodes:
            kept.append(item)
        elif item.scheduler in ours and not (
            item.terminating or (item.owner and item.owner.kind in ("DaemonSet", "Node"))
        ):
            kept.append(unplaced(item))
    return kept
