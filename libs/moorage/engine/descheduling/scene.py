"""The cluster as it will be once the moves made so far are done. Use it inside a trial."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np

from moorage.engine.books.nodes import NOWHERE, Mask
from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.state import State
from moorage.model.pods import Pod
from moorage.model.symptoms import Trait

Observer = Callable[[Entry, int, int], None]
"""Told of a pod that is put on a slot (+1) or taken off it (-1)."""


class Scene:
    def __init__(self, state: State, now_ms: int, focus: Iterable[int] | None = None) -> None:
        """With a `focus`, only the pods of those slots are indexed, which is enough to judge a move between them."""
        self.state = state
        self.nodes = state.nodes
        self.now_ms = now_ms
        self.ready: Mask = np.array([node is not None and node.ready for node in self.nodes.records])
        slots = np.flatnonzero(self.ready if focus is None else self.ready & self.only(focus)).tolist()
        self.slots: list[int] = sorted(slots, key=self.nodes.serials.__getitem__)
        """The nodes in focus that are Ready, in order of intake."""
        self.observers: list[Observer] = []
        self.moved: dict[Entry, int] = {}
        """Where each pod that has been moved went."""
        self.received = np.zeros(self.nodes.size, np.int64)
        self.emptied: Mask = self.only([])
        self._crowds: dict[str, Counter[int]] = {}

    def only(self, slots: Iterable[int]) -> Mask:
        mask = np.zeros(self.nodes.size, np.bool_)
        mask[list(slots)] = True
        return mask

    def namespace_labels(self, pod: Pod) -> dict[str, str]:
        namespace = self.state.books.namespaces.get(pod.namespace)
        return namespace.labels if namespace else {}

    def pods_on(self, slot: int) -> list[Entry]:
        """Those that are there now and are not leaving."""
        residents = self.state.residents.get(slot, {}).values()
        return [entry for entry in residents if not (entry.doom or entry.pod.terminating or entry in self.moved)]

    @cached_property
    def pods(self) -> list[Entry]:
        """The pods on Ready nodes that were not leaving when the pass began, in order of intake."""
        residents = self.state.residents
        placed = (entry for slot in self.slots for entry in residents.get(slot, {}).values())
        return sorted((each for each in placed if not (each.doom or each.pod.terminating)), key=attrgetter("serial"))

    @cached_property
    def finished(self) -> list[Entry]:
        """Finished pods that are bound to a node, whatever has become of the node."""
        unplaced = (entry for entry in self.state.pods.values() if entry.slot == NOWHERE and entry.pod.node)
        return sorted((each for each in unplaced if not each.pod.terminating), key=attrgetter("serial"))

    @cached_property
    def by_shape(self) -> dict[Shape, list[Entry]]:
        groups = defaultdict(list)
        for entry in self.pods:
            groups[entry.shape].append(entry)
        return groups

    @cached_property
    def by_controller(self) -> dict[str, list[Entry]]:
        groups = defaultdict(list)
        for entry in self.pods:
            if entry.pod.owner:
                groups[controller_of(entry.pod)].append(entry)
        return groups

    def crowd(self, controller: str) -> Counter[int]:
        """How many pods of the controller each slot has."""
        crowd = self._crowds.get(controller)
        if crowd is None:
            crowd = self._crowds[controller] = Counter(each.slot for each in self.by_controller.get(controller, ()))
        return crowd

    def lift(self, entry: Entry) -> None:
        """Takes a pod off its node and out of its quotas."""
        if entry.slot != NOWHERE:
            self._shift(entry, entry.slot, -1)

    def land(self, entry: Entry, slot: int) -> None:
        """Puts a lifted pod's replacement on a node, or nowhere."""
        if slot != NOWHERE:
            self._shift(entry, slot, 1)
            self.received[slot] += 1
            self.state.books.on_rollback(np.add.at, self.received, slot, -1)
        self.moved[entry] = slot
        self.state.books.on_rollback(self.moved.pop, entry)

    def _shift(self, entry: Entry, slot: int, sign: int) -> None:
        books = self.state.books
        books.charge(entry.shape, (slot,), sign)
        books.bill(entry.app, entry.shape, sign)
        self._tell(entry, slot, sign)
        books.on_rollback(self._tell, entry, slot, -sign)

    def _tell(self, entry: Entry, slot: int, sign: int) -> None:
        if entry.pod.owner:
            self.crowd(controller_of(entry.pod))[slot] += sign
        for observer in self.observers:
            observer(entry, slot, sign)


def controller_of(pod: Pod) -> str:
    """Empty for a bare pod. A manifest written by hand may give its owner no UID."""
    owner = pod.owner
    return (owner.uid or f"{pod.namespace}/{owner.kind}/{owner.name}") if owner else ""


def workload_behind(pod: Pod) -> str:
    """The controller that will replace the pod if it is evicted."""
    return "" if pod.finished else controller_of(pod)


def eviction_order(entry: Entry) -> tuple[int, int, int, int, int]:
    """Lowest priority first, then by QoS class, then those that do not mind, then the newest."""
    pod = entry.pod
    qos = 2 if pod.traits & Trait.GUARANTEED else len(entry.shape.requests) > 1
    return (entry.shape.priority, qos, pod.traits & Trait.RELUCTANT, -pod.created_ms, -entry.serial)
