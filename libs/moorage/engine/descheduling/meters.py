"""How full each node is: by requests, or as measured."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.nodes import NOWHERE, Mask, Numbers
from moorage.engine.descheduling.scene import Scene
from moorage.engine.entries import Entry
from moorage.model.policies import METRIC_RESOURCE, Percentages, Usage
from moorage.model.resources import CPU, MEMORY

Floats = NDArray[np.float64]

_SETTLING_MS = 300_000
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

    def distrust_recent_moves(self) -> None:
        """Requests follow a move at once."""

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

    def __init__(self, scene: Scene, usage: Usage, from_prometheus: bool, slots: Iterable[int]) -> None:
        super().__init__(scene)
        nodes, names = scene.nodes, (METRIC_RESOURCE,) if from_prometheus else (CPU, MEMORY)
        self._pods = usage.pods
        self._used = {name: np.zeros(nodes.size, np.int64) for name in names}
        self.known = scene.only([])
        for slot in slots:
            for name, amount in usage.nodes.get(nodes.names[slot], ()):
                self._used[name][slot], self.known[slot] = amount, True
        self._per_pod: Numbers | None = None
        if from_prometheus:
            self._used[METRIC_RESOURCE] = self._used[METRIC_RESOURCE] * self.capacity(CPU) // _THOUSANDTHS
            self._per_pod = self._used[METRIC_RESOURCE].copy()
        for entry, slot in scene.moved.items():
            for end, sign in ((entry.slot, -1), (slot, 1)):
                if NOWHERE not in (entry.slot, end):
                    self._carry(entry, end, sign)
        scene.observers.append(self._carry)

    def distrust_recent_moves(self) -> None:
        """A reading lags behind the moves, and acting on it again would overshoot."""
        scene, journal = self._scene, self._scene.state.moves
        recent = (move for move in journal.past if move.replacement and scene.now_ms - move.changed_ms < _SETTLING_MS)
        for move in (*journal.open.values(), *recent):
            ends = (move.proposal.source, move.landed or move.proposal.destination)
            self.known[[scene.nodes.slots[name] for name in ends if name in scene.nodes.slots]] = False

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
        measured = self._pods.get(str(entry.pod.ref))
        return dict(entry.shape.requests) | {CPU: measured[0], MEMORY: measured[1]} if measured else None

    def _carry(self, entry: Entry, slot: int, sign: int) -> None:
        load = self.load(entry) or {}
        for name, used in self._used.items():
            used[slot] += sign * load.get(name, 0)
