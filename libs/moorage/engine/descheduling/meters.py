"""How full each node is: by requests, or as measured."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.descheduling.scene import Scene
from moorage.engine.entries import Entry
from moorage.model.policies import METRIC_RESOURCE, Percentages, Usage
from moorage.model.resources import CPU, MEMORY

Floats = NDArray[np.float64]

_SETTLING_MS = 300_000
"""After a move, its nodes' readings describe the past for about this long."""
_THOUSANDTHS = 1000


class Meter:
    """Counts requests."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.known: Mask = scene.ready
        """The nodes whose usage can be relied on."""

    def capacity(self, name: str) -> Numbers:
        nodes = self._scene.nodes
        return nodes.allocatable[name] if name in nodes.allocatable else np.zeros(nodes.size, np.int64)

    def used(self, name: str) -> Numbers:
        free = self._scene.nodes.free.get(name)
        return self.capacity(name) if free is None else self.capacity(name) - free

    def load(self, entry: Entry) -> dict[str, int] | None:
        """What a pod adds to its node; None if that is not known."""
        return dict(entry.shape.requests)

    def percent(self, name: str) -> Floats:
        """0 on a node that lacks the resource."""
        capacity = self.capacity(name)
        shares: Floats = 100.0 * self.used(name) / np.maximum(capacity, 1) * (capacity > 0)
        return shares

    def below(self, bounds: Percentages, strictly: bool) -> Mask:
        mask = self.known.copy()
        for name, bound in bounds:
            mask &= self.percent(name) < bound if strictly else self.percent(name) <= bound
        return mask

    def describe(self, names: Iterable[str], slot: int, load: dict[str, int]) -> str:
        """A node's usage with a load put back on it."""
        shares = ((name, int(self.used(name)[slot]) + load.get(name, 0), self.capacity(name)[slot]) for name in names)
        return ", ".join(f"{name} {100 * used / capacity:.0f}%" for name, used, capacity in shares if capacity)


class MeasuredMeter(Meter):
    """Starts from a reading, and carries each moved pod's usage along. Pods are still counted."""

    def __init__(self, scene: Scene, usage: Usage | None, from_prometheus: bool) -> None:
        super().__init__(scene)
        nodes = scene.nodes
        self._pods = None if from_prometheus or usage is None else usage.pods
        self._used = {
            name: np.zeros(nodes.size, np.int64) for name in ((METRIC_RESOURCE,) if from_prometheus else (CPU, MEMORY))
        }
        self.known = scene.only([])
        for slot in scene.slots if usage else ():
            for name, amount in usage.nodes.get(nodes.names[slot], ()) if usage else ():
                if name == METRIC_RESOURCE:
                    amount = amount * int(self.capacity(name)[slot]) // _THOUSANDTHS
                self._used[name][slot], self.known[slot] = amount, True
        moves = scene.state.moves
        for move in (*moves.open.values(), *moves.past):
            recent = scene.now_ms - move.changed_ms < _SETTLING_MS
            if move.replacement and recent or (move.started and move.number in moves.open):
                ends = (move.proposal.source, move.landed or move.proposal.destination)
                self.known[[nodes.slots[name] for name in ends if name in nodes.slots]] = False
        self._per_pod = self._used[METRIC_RESOURCE].copy() if from_prometheus else None
        scene.observers.append(self._carry)

    def capacity(self, name: str) -> Numbers:
        """A Prometheus share is taken to be one of the node's processors."""
        return super().capacity(CPU if name == METRIC_RESOURCE else name)

    def used(self, name: str) -> Numbers:
        return self._used[name] if name in self._used else super().used(name)

    def load(self, entry: Entry) -> dict[str, int] | None:
        if self._per_pod is not None:
            # Prometheus says nothing of pods, so each is taken to have an equal part in its node's figure.
            neighbours = len(self._scene.state.residents[entry.slot])
            return {METRIC_RESOURCE: max(int(self._per_pod[entry.slot]) // neighbours, 1)}
        measured = self._pods.get(str(entry.pod.ref)) if self._pods else None
        return measured and dict(entry.shape.requests) | {CPU: measured[0], MEMORY: measured[1]}

    def _carry(self, entry: Entry, slot: int, sign: int) -> None:
        load = self.load(entry) or {}
        for name, used in self._used.items():
            used[slot] += sign * load.get(name, 0)
