"""Real usage: the metrics API's objects, and Prometheus's answer to an instant query."""

from collections.abc import Iterable

import msgspec

from moorage.intake.documents import Document
from moorage.intake.quantities import ResourceList, amount
from moorage.intake.wire import Wire, WireObject
from moorage.model.policies import METRIC_RESOURCE, Gauge, Usage
from moorage.model.resources import CPU, MEMORY

METRICS_KINDS = ("NodeMetrics", "PodMetrics")

_NEVER_MS = 2**62


class _Container(Wire):
    usage: ResourceList = {}


class _Metrics(WireObject):
    """NodeMetrics or PodMetrics."""

    usage: ResourceList = {}
    containers: tuple[_Container, ...] = ()

    def total(self, name: str) -> int:
        return sum(amount(name, each.get(name, "0")) for each in (self.usage, *(one.usage for one in self.containers)))


class _Sample(Wire):
    metric: dict[str, str]
    value: tuple[float, str]


class _Vector(Wire):
    result: list[_Sample]


class _Answer(Wire):
    data: _Vector


_decode = msgspec.json.Decoder(_Metrics).decode


def metrics_usage(key: str, nodes: Iterable[msgspec.Raw], pods: Iterable[msgspec.Raw]) -> Usage:
    return _usage(key, map(_decode, nodes), map(_decode, pods))


def usage_in(documents: list[Document]) -> list[Usage]:
    """From saved NodeMetrics and PodMetrics, which do not go out of date."""
    nodes, pods = ([each.convert(_Metrics) for each in documents if each.kind == kind] for kind in METRICS_KINDS)
    for pod in pods:
        pod.metadata.namespace = pod.metadata.namespace or "default"
    return [_usage(Gauge().key, nodes, pods)] if nodes else []


def prometheus_usage(key: str, answer: bytes | bytearray) -> Usage:
    """Raises ValueError or msgspec.DecodeError."""
    nodes = {}
    for sample in msgspec.json.decode(answer, type=_Answer).data.result:
        node, share = sample.metric.get("instance") or sample.metric.get("node"), float(sample.value[1])
        if not node or not 0 <= share <= 1:
            raise ValueError("the query must give each node, named by the label instance, a value from 0 to 1")
        nodes[node] = ((METRIC_RESOURCE, round(share * 1000)),)
    return Usage(key, _NEVER_MS, dict(nodes), error="" if nodes else "the query matches nothing")


def _usage(key: str, nodes: Iterable[_Metrics], pods: Iterable[_Metrics]) -> Usage:
    return Usage(
        key,
        _NEVER_MS,
        {node.metadata.name: ((CPU, node.total(CPU)), (MEMORY, node.total(MEMORY))) for node in nodes},
        {pod.metadata.key: (pod.total(CPU), pod.total(MEMORY)) for pod in pods},
    )
