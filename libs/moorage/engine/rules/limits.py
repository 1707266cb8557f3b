"""How many rules one pod may bring. The API server accepts thousands, and each costs a pass over the nodes."""

from moorage.model.constraints import NodeConstraints
from moorage.model.pods import Pod
from moorage.model.specs import PodSpec

MAX_POD_TERMS = 100
MAX_NODE_TERMS = 2000

_UNCONSTRAINED = NodeConstraints()


def excess_of(pod: Pod) -> str:
    """Why the pod will not be scheduled, if it is past a limit. Its task groups count towards its own."""
    spec = pod.spec
    groups = pod.gang.task_groups.groups if pod.gang and pod.gang.task_groups else ()
    if not (groups or spec.affinity or spec.spread or spec.host_ports) and spec.nodes == _UNCONSTRAINED:
        return ""
    specs = [spec, *(group.spec for group in groups)]
    if (count := max(map(_pod_terms, specs))) > MAX_POD_TERMS:
        return f"it has {count} pod affinity terms and spread constraints, and the limit is {MAX_POD_TERMS}"
    if (count := sum(map(_node_terms, specs))) > MAX_NODE_TERMS:
        return f"it has {count} node requirements, tolerations and host ports, and the limit is {MAX_NODE_TERMS}"
    return ""


def _pod_terms(spec: PodSpec) -> int:
    affinity = spec.affinity
    terms = len(affinity.required) + len(affinity.forbidden) + len(affinity.preferred) if affinity else 0
    return terms + len(spec.spread)


def _node_terms(spec: PodSpec) -> int:
    nodes = spec.nodes
    selectors = (nodes.selector, *(nodes.required or ()), *(term for _, term in nodes.preferred))
    return sum(len(each) or 1 for each in selectors) + len(nodes.tolerations) + len(spec.host_ports)
