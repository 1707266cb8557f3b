"""On which nodes a set of claims can be allocated together, and with which devices."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from moorage.engine.books.nodes import Mask, Slots
from moorage.engine.devices.inventory import FAILED, SELECTED, Inventory
from moorage.engine.devices.solver import Option, Problem, members, solve
from moorage.engine.reach import only_node
from moorage.model.devices import (
    MAX_CLAIM_DEVICES,
    AllocatedDevice,
    Allocation,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    DeviceSlice,
)
from moorage.model.selectors import NodeSelector

MAX_REQUESTS = 256
"""In all the unallocated claims of one pod, counting each alternative and each constraint."""
_ALL_STEPS = 5_000_000
_NODE_STEPS = (1000, 20_000)
"""The least and the most that the search on one node gets of the steps for all nodes."""

_FEW_NODES = 8


class _Ask(NamedTuple):
    """One alternative of a request, ready for any node."""

    claim: int
    request: DeviceRequest
    selectors: tuple[str, ...]
    constraints: tuple[int, ...]
    apart: bool
    """Its claim only has admin access, and so competes with no other."""


class _Situation(NamedTuple):
    """All that a node's verdict depends on. Sets of its devices are bits."""

    devices: int
    free: int
    settled: bool
    selected: tuple[int, ...]
    agreeing: tuple[tuple[int, ...], ...]


class Allocator:
    """Serves all pods whose claims ask the same, for as long as the inventory's layout stands.

    It remembers each node's verdict until a device there is taken or freed.
    """

    def __init__(self, inventory: Inventory, classes: Mapping[str, DeviceClass], claims: Sequence[DeviceClaim]) -> None:
        self.layout = layout = inventory.layout()
        self._inventory = inventory
        self._claim_count = len(claims)
        self._attributes = [constraint.attribute for claim in claims for constraint in claim.constraints]
        self._requests: list[list[_Ask]] = []
        self._selected: dict[tuple[str, ...], Mask] = {}
        self._steps = min(max(_ALL_STEPS // (inventory.node_count or 1), _NODE_STEPS[0]), _NODE_STEPS[1])
        first_constraint = 0
        for number, claim in enumerate(claims):
            apart = all(request.admin_access for alternatives in claim.requests for request in alternatives)
            for alternatives in claim.requests:
                self._requests.append([])
                for request in alternatives:
                    names = {request.name, request.name.partition("/")[0]}
                    constraints = tuple(
                        index
                        for index, constraint in enumerate(claim.constraints, first_constraint)
                        if not constraint.requests or names.intersection(constraint.requests)
                    )
                    selectors = classes[request.device_class].selectors + request.selectors
                    if selectors not in self._selected:
                        self._selected[selectors] = inventory.selected(selectors) == SELECTED
                    self._requests[-1].append(_Ask(number, request, selectors, constraints, apart))
            first_constraint += len(claim.constraints)
        asks = [ask for alternatives in self._requests for ask in alternatives]
        self._failing = [(ask, rows) for ask in asks if (rows := inventory.selected(ask.selectors) == FAILED).any()]
        self._counting_decides = len(self._requests) == 1 and not self._attributes
        self._possible = np.zeros(layout.size, np.bool_)
        self._judged_at = np.full(layout.size, -1)
        self._slots = np.arange(layout.size)

    def failure(self, nodes: Mask) -> str:
        """The error of a selector on a device that the pod might be given on one of the nodes; empty if none."""
        for ask, rows in self._failing:
            tried = rows if ask.request.admin_access or ask.request.count is None else rows & self.layout.free
            if len(slots := np.flatnonzero(nodes & (self.layout.count_by_node(tried) > 0))):
                row = min(row for slot in slots.tolist() for row in self.layout.rows_at(slot) if tried[row])
                return f"request {ask.request.name}: {self._inventory.failure(ask.selectors, row)}"
        return ""

    @property
    def may_fail(self) -> bool:
        return bool(self._failing)

    def possible(self, slots: Slots) -> Mask:
        changes = self.layout.changes
        stale = np.atleast_1d(self._slots[slots])[np.atleast_1d(self._judged_at[slots] != changes[slots])]
        self._judged_at[stale] = changes[stale]
        if len(stale) > _FEW_NODES:
            self._possible[stale] = enough = self._enough()[stale]
            stale = stale[enough & (not self._counting_decides)]
        verdicts: dict[tuple[object, ...], bool] = {}
        solvable = cache(lambda situation: solve(self._problem(situation)) is not None)
        for slot in stale.tolist():
            view = (self.layout.slices_at[slot], self.layout.settled[slot])
            if view not in verdicts:
                verdicts[view] = solvable(self._situation(slot, self.layout.rows_at(slot)))
            self._possible[slot] = verdicts[view]
        return self._possible[slots]

    def allocate(self, slot: int, node: str) -> list[Allocation]:
        """One for each claim, on a node where that is possible."""
        rows = self.layout.rows_at(slot)
        solution = solve(self._problem(self._situation(slot, rows)))
        assert solution is not None
        devices: list[list[AllocatedDevice]] = [[] for _ in range(self._claim_count)]
        homes: list[list[DeviceSlice]] = [[] for _ in range(self._claim_count)]
        for alternatives, (choice, given) in zip(self._requests, solution, strict=True):
            claim, request, *_ = alternatives[choice]
            for member in members(given):
                home, device = self.layout.devices[rows[member % len(rows)]]
                homes[claim].append(home)
                devices[claim].append(
                    AllocatedDevice(request.name, home.driver, home.pool, device.name, request.admin_access)
                )
        return [Allocation(tuple(given), _reach_of(used, node)) for given, used in zip(devices, homes, strict=True)]

    def _enough(self) -> Mask:
        """The nodes that could serve each request if it were the only one, constraints aside."""
        layout = self.layout
        enough = np.ones(layout.size, np.bool_)
        for alternatives in self._requests:
            served = np.zeros(layout.size, np.bool_)
            for _, request, selectors, *_ in alternatives:
                selected = self._selected[selectors]
                usable = layout.count_by_node(selected if request.admin_access else selected & layout.free)
                needed = layout.count_by_node(selected) * layout.settled if request.count is None else request.count
                served |= (usable >= needed) & (needed > 0) & (needed <= MAX_CLAIM_DEVICES)
            enough &= served
        return enough

    def _situation(self, slot: int, rows: list[int]) -> _Situation:
        indexes = np.array(rows, np.int64)
        selected = tuple(_bits(mask[indexes]) for mask in self._selected.values())
        agreeing = tuple(tuple(self._agreeing(rows, name)) for name in dict.fromkeys(self._attributes))
        free, settled = _bits(self.layout.free[indexes]), bool(self.layout.settled[slot])
        return _Situation(len(rows), free, settled, selected, agreeing)

    def _problem(self, situation: _Situation) -> Problem:
        count, free, settled, *_ = situation
        selections = dict(zip(self._selected, situation.selected, strict=True))
        agreeing = dict(zip(dict.fromkeys(self._attributes), situation.agreeing, strict=True))
        requests = []
        for alternatives in self._requests:
            options = []
            for claim, request, selectors, constraints, apart in alternatives:
                selected = selections[selectors]
                candidates = selected if request.admin_access else selected & free
                # Asking for all of none, or of a pool that is still being listed, cannot be met.
                needed = request.count or (settled and selected.bit_count()) or MAX_CLAIM_DEVICES + 1
                options.append(Option(claim, candidates << (claim + 1) * count * apart, needed, constraints))
            requests.append(tuple(options))
        # A claim that stands apart has its own copy of the devices, in higher bits.
        copies = sum(1 << copy * count for copy in range(self._claim_count + 1))
        groups = (tuple(each * copies for each in agreeing[name]) for name in self._attributes)
        return Problem(tuple(requests), tuple(groups), self._steps)

    def _agreeing(self, rows: list[int], attribute: str) -> Iterable[int]:
        groups: defaultdict[object, int] = defaultdict(int)
        for index, row in enumerate(rows):
            groups[self.layout.value(row, attribute)] |= 1 << index
        groups.pop(None, None)
        return groups.values()


def _bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _reach_of(homes: list[DeviceSlice], node: str) -> NodeSelector | None:
    """The nodes that reach all the slices. The API allows a slice's selector one term."""
    if any(home.node for home in homes):
        return only_node(node)
    requirements = dict.fromkeys(each for home in homes for term in home.nodes or () for each in term)
    return (tuple(requirements),) if requirements else None
