"""The nodes that come closest to taking a pod, and what each lacks."""

from collections.abc import Iterator

import numpy as np

from moorage.engine.books.nodes import ALL, NodeTable
from moorage.engine.books.shapes import Shape
from moorage.engine.explaining.explanation import Remedy
from moorage.engine.rules.check import Check, Rule
from moorage.engine.rules.taints import untolerated
from moorage.model.constraints import NodeConstraints
from moorage.model.nodes import Node, TaintEffect
from moorage.model.resources import PODS, Resources, format_amount
from moorage.model.selectors import NODE_NAME_FIELD, Operator, Requirement

_MAX_REMEDIES = 3
_ADVICE = {
    Rule.VOLUME_RESTRICTIONS: "stop the pod that uses the same volume",
    Rule.VOLUME_LIMITS: "detach a volume from the node, or raise its limit",
    Rule.VOLUME_BINDING: "provide a volume that the node can reach",
    Rule.VOLUME_ZONE: "use a volume in the node's zone",
    Rule.SPREAD: "relax the topology spread, or give the emptier domains room",
    Rule.POD_AFFINITY: "relax the pod affinity or anti-affinity, or move the pods that it selects",
    Rule.DEVICES: "free or add devices that the claim selects",
}


def remedies(nodes: NodeTable, shape: Shape, checks: list[Check]) -> tuple[Remedy, ...]:
    """The closest node for each set of rules in the way. A rule costs 1, and a resource the share that is lacking."""
    if refusal := next((check for check in checks if check.whole_pod), None):
        return (Remedy("", (f"mend the pod: {refusal.reason}",)),)
    refusing = np.array([~check.passes(ALL) for check in checks])
    cost = refusing[[check.rule is not Rule.RESOURCES for check in checks]].sum(axis=0, dtype=np.float64)
    for name, amount in shape.requests:
        cost += np.clip(1 - nodes.free.get(name, 0) / amount, 0, 1) + (nodes.allocatable.get(name, 0) < amount)
    slots = np.flatnonzero(nodes.present)
    found: list[Remedy] = []
    while len(slots) and len(found) < _MAX_REMEDIES:
        closest = slots[cost[slots] == cost[slots].min()]
        slot = int(closest[nodes.merit[closest].argmax()])
        in_the_way = refusing[:, slot]
        failed = [check for check, refuses in zip(checks, in_the_way, strict=True) if refuses]
        changes = dict.fromkeys(text for check in failed for text in _changes(nodes, slot, shape, check))
        found.append(Remedy(nodes.names[slot], tuple(changes)))
        # A node that needs all of this and more is no alternative.
        slots = slots[~refusing[in_the_way][:, slots].all(axis=0)]
    return tuple(found)


def _changes(nodes: NodeTable, slot: int, shape: Shape, check: Check) -> Iterator[str]:
    node, spec = nodes.records[slot], shape.spec
    assert node is not None
    match check.rule:
        case Rule.CORDON:
            yield "uncordon the node"
        case Rule.TAINTS:
            for taint in untolerated(node.taints, spec.nodes.tolerations):
                if taint.effect is not TaintEffect.PREFER_NO_SCHEDULE:
                    pair = f"{taint.key}={taint.value}" if taint.value else taint.key
                    yield f"tolerate or remove the taint {pair}:{taint.effect}"
        case Rule.NODE_AFFINITY:
            yield from _labelling(node, spec.nodes)
        case Rule.PORTS:
            yield f"free the host port {', '.join(f'{each.port}/{each.protocol}' for each in spec.host_ports)}"
        case Rule.RESOURCES:
            yield from _shortfalls(nodes, slot, shape.requests)
        case _:
            yield _ADVICE[check.rule]


def _shortfalls(nodes: NodeTable, slot: int, requests: Resources) -> Iterator[str]:
    for name, amount in requests:
        free, size = (int(column[name][slot]) if name in column else 0 for column in (nodes.free, nodes.allocatable))
        if free >= amount:
            continue
        lacking = format_amount(name, amount - free)
        smaller = f", or request at most {format_amount(name, free)}" if free > 0 else ""
        if size < amount:
            yield f"add {lacking} of {name} to the node{smaller}"
        else:
            yield f"remove {lacking} of the node's pods" if name == PODS else f"free {lacking} of {name}{smaller}"


def _labelling(node: Node, constraints: NodeConstraints) -> Iterator[str]:
    labels = node.labels | {NODE_NAME_FIELD: node.name}

    def unmet(requirements: tuple[Requirement, ...]) -> list[Requirement]:
        return [each for each in requirements if not each.admits(labels.get(each.key))]

    if constraints.required == ():
        yield "mend the required node affinity, which has no valid term"
    for need in unmet(constraints.selector) + min(map(unmet, constraints.required or ()), key=len, default=[]):
        if need.key == NODE_NAME_FIELD:
            yield "let the node affinity admit this node's name"
        elif need.operator in (Operator.NOT_IN, Operator.DOES_NOT_EXIST):
            yield f"remove the node's label {need.key}"
        else:
            relation = {Operator.IN: "=", Operator.GT: " above ", Operator.LT: " below "}.get(need.operator, "")
            yield f"label the node {need.key}{relation}{' or '.join(need.values)}"
