"""Interns what placement depends on, so that work is done per shape and not per pod."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from sys import intern

from moorage.engine.books.nodes import Numbers
from moorage.model.constraints import HostPort, PodAffinity, PodSelector
from moorage.model.resources import Resources
from moorage.model.selectors import LabelPairs, Selector, anchor_of
from moorage.model.specs import PodSpec

Mark = tuple[Hashable, ...]
"""An index key. A selector's anchors are marks of which every pod that it selects has one."""

_ANY_NAMESPACE = ""


class Kin:
    """Pods that look the same to every other pod's rules, and where they are."""

    __slots__ = (
        "affinity",
        "by_slot",
        "host_ports",
        "labels",
        "marks",
        "namespace",
        "tallies",
        "terminating",
        "workload",
    )

    def __init__(
        self,
        namespace: str,
        labels: LabelPairs,
        workload: str,
        terminating: bool,
        affinity: PodAffinity | None,
        host_ports: tuple[HostPort, ...],
    ) -> None:
        self.namespace = namespace
        self.labels = dict(labels)
        self.workload = workload
        self.terminating = terminating
        self.affinity = affinity
        self.host_ports = host_ports
        self.by_slot: dict[int, int] = {}
        self.tallies: list[Tally] = []
        self.marks = tuple(dict.fromkeys(self._marks()))

    def label_marks(self) -> Iterator[Mark]:
        for scope in (self.namespace, _ANY_NAMESPACE):
            yield ("label", scope)
            yield from (("label", scope, *pair) for pair in self.labels.items())

    def _marks(self) -> Iterator[Mark]:
        yield from self.label_marks()
        yield from map(port_mark, self.host_ports)
        if self.workload:
            yield workload_mark(self.workload)
        if self.affinity:
            yield from (aim_mark(anchor) for pods in selectors_in(self.affinity) for anchor in anchors_of(pods))


class Tally:
    """How many pods of some description each topology domain holds. Domain 0 is the nodes outside all of them."""

    __slots__ = ("_cells", "_domains", "counts", "total")

    def __init__(self, domains: memoryview, counts: Numbers) -> None:
        self._domains = domains
        self._cells = counts.data
        self.counts = counts
        self.total = 0

    def add(self, slot: int, count: int) -> None:
        if domain := self._domains[slot]:
            self._cells[domain] += count
            self.total += count


class Shape:
    """Pods that any rule would treat alike."""

    __slots__ = ("kin", "priority", "provisioned", "provisioning_topics", "requests", "spec")

    def __init__(self, spec: PodSpec, kin: Kin) -> None:
        self.spec = spec
        self.kin = kin
        # Decoding makes new strings, and dictionaries find interned ones quicker.
        self.requests: Resources = tuple([(intern(name), amount) for name, amount in spec.requests])
        self.priority = spec.priority
        self.provisioned = bool(spec.volumes or spec.claims)
        self.provisioning_topics: list[Mark] | None = None


class Shapes:
    """Only labels whose keys some selector reads are part of a shape, so that a pod's unique labels do not split it."""

    def __init__(self) -> None:
        self.selected_keys: dict[str, None] = {}
        self.kins: dict[Hashable, Kin] = {}
        self.new_kins: list[Kin] = []
        self._shapes: dict[Hashable, Shape] = {}

    def __len__(self) -> int:
        return len(self._shapes)

    def intern(
        self, namespace: str, spec: PodSpec, labels: Mapping[str, str], workload: str = "", terminating: bool = False
    ) -> Shape:
        keys = self.selected_keys
        selected = tuple(sorted([pair for pair in labels.items() if pair[0] in keys])) if keys else ()
        key = (spec, namespace, selected, workload, terminating)
        shape = self._shapes.get(key)
        if shape is None:
            traits = (namespace, selected, workload, terminating, spec.affinity, spec.host_ports)
            kin = self.kins.get(traits)
            if kin is None:
                kin = self.kins[traits] = Kin(*traits)
                self.new_kins.append(kin)
            shape = self._shapes[key] = Shape(spec, kin)
        return shape

    def select_keys(self, selectors: Iterable[Selector | None]) -> list[str]:
        """Notes the keys that the selectors read. Pods that have one of the returned keys need a new shape."""
        keys = [need.key for selector in selectors for need in selector or () if need.key not in self.selected_keys]
        self.selected_keys.update(dict.fromkeys(keys))
        return keys

    def keep_only(self, live: set[Shape]) -> None:
        kins = {shape.kin for shape in live}
        self._shapes = {key: shape for key, shape in self._shapes.items() if shape in live}
        self.kins = {key: kin for key, kin in self.kins.items() if kin in kins}
        self.new_kins = list(self.kins.values())


def selectors_in(affinity: PodAffinity) -> Iterator[PodSelector]:
    yield from (term.pods for term in affinity.required + affinity.forbidden)
    yield from (term.pods for _, term in affinity.preferred)


def label_selectors_in(spec: PodSpec) -> list[Selector | None]:
    selectors = [spread.selector for spread in spec.spread]
    if spec.affinity:
        selectors += [pods.labels for pods in selectors_in(spec.affinity)]
    return selectors


def anchors_of(pods: PodSelector) -> list[Mark]:
    if pods.labels is None:
        return []
    scopes = pods.namespaces if pods.namespace_selector is None else (_ANY_NAMESPACE,)
    anchor = anchor_of(pods.labels)
    if anchor is None:
        return [("label", scope) for scope in scopes]
    if len(scopes) > 1 and len(anchor.values) > 1:
        scopes = (_ANY_NAMESPACE,)
    return [("label", scope, anchor.key, value) for scope in scopes for value in anchor.values]


def aim_mark(anchor: Mark) -> Mark:
    """Marks the pods that carry an affinity term with this anchor."""
    return ("aims", *anchor)


def port_mark(port: HostPort) -> Mark:
    return ("port", port.protocol, port.port)


def workload_mark(workload: str) -> Mark:
    return ("workload", workload)
