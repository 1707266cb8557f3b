"""The nodes, as NumPy columns indexed by slot.

Slots are reused, so nothing may depend on their order. Ties between nodes break by order of intake, which is the low
half of `merit`.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from sys import intern
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.model.nodes import Node, Taint
from moorage.model.queues import NodeOrder
from moorage.model.resources import CPU, MEMORY, Resources
from moorage.model.selectors import NODE_NAME_FIELD

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Slots = int | slice | Numbers
"""One node, all of them or some of them. NumPy lets one expression serve all three."""

ALL = slice(None)
NOWHERE = -1

RANK_BITS = 32
FULL_SCORE = 1_000_000
"""The node order's best score, worth 100 of kube-scheduler's points."""

_LAST_RANK = (1 << RANK_BITS) - 1
_EQUAL_WEIGHTS = ((CPU, 1), (MEMORY, 1))

Value = TypeVar("Value", bound=Hashable)


class Column(Generic[Value]):
    """An attribute of each node, as a number that stands for its value. 0 stands for none."""

    def __init__(self, read: Callable[[Node], Value | None], records: list[Node | None]) -> None:
        self._read = read
        self.id_of: dict[Value, int] = {}
        self._members: tuple[Numbers, list[int]] | None = None
        self.ids: Numbers = np.array([self._id(node) for node in records], np.int64)

    @property
    def width(self) -> int:
        return len(self.id_of) + 1

    def members(self, value_id: int) -> Numbers:
        """The slots that have this value."""
        if self._members is None:
            self._members = np.argsort(self.ids), np.cumsum(np.bincount(self.ids)).tolist()
        slots, ends = self._members
        return slots[ends[value_id - 1] : ends[value_id]]

    def update(self, slot: int, node: Node | None) -> None:
        self.ids[slot] = self._id(node)
        self._members = None

    def _id(self, node: Node | None) -> int:
        value = None if node is None else self._read(node)
        return 0 if value is None else self.id_of.setdefault(value, len(self.id_of) + 1)


class NodeTable:
    def __init__(self) -> None:
        self.slots: dict[str, int] = {}
        self.names: list[str] = []
        self.records: list[Node | None] = []
        """None in a spare slot, and where pods name a node that is not known."""
        self.serials: list[int] = []
        self.last_serial = 0
        self.count = 0
        self.present: Mask = np.zeros(0, np.bool_)
        self.allocatable: dict[str, Numbers] = {}
        self.free: dict[str, Numbers] = {}
        self.totals: Counter[str] = Counter()
        self.merit: Numbers = np.zeros(0, np.int64)
        """The node order: higher is better, no two are equal, and an absent node has 0."""
        self.version = 0
        """Rises when a node changes in a way that rules read."""
        self.order = NodeOrder.FAIR
        self._weights: Resources = _EQUAL_WEIGHTS
        self._spare: list[int] = []
        self._label_keys: Counter[str] = Counter()
        self._labels: dict[str | None, Column[str]] = {}
        self._taints: Column[tuple[tuple[Taint, ...], bool]] | None = None
        # Single cells are several times quicker through a memoryview than through NumPy.
        self._free_cells: dict[str, memoryview] = {}
        self._merit_cells = self.merit.data
        self._scoring: list[tuple[int, float, list[tuple[str, float]]] | None] = []
        self._unoffered: dict[str, Counter[int]] = {}
        self._grow()

    @property
    def size(self) -> int:
        return len(self.records)

    def slot_of(self, name: str) -> int:
        """The node's slot, which is made if the node is not known."""
        slot = self.slots.get(name)
        if slot is None:
            if not self._spare:
                self._grow()
            slot = self.slots[name] = self._spare.pop()
            self.names[slot] = name
        return slot

    def put(self, node: Node, serial: int = 0) -> int:
        slot = self.slot_of(node.name)
        if self.records[slot] is None:
            self.serials[slot] = serial or self.last_serial + 1
            self.last_serial = max(self.last_serial, self.serials[slot])
        self._replace(slot, node)
        return slot

    def remove(self, slot: int) -> None:
        """Forgets the node but not what is charged to it, since its pods may outlive it."""
        self._replace(slot, None)

    def recycle(self, slot: int) -> None:
        del self.slots[self.names[slot]]
        self._spare.append(slot)

    def set_order(self, order: NodeOrder, weights: Resources) -> None:
        weights = weights or _EQUAL_WEIGHTS
        if (order, weights) != (self.order, self._weights):
            self.order, self._weights = order, weights
            self.version += 1
            for slot in range(self.size):
                self._prepare_scoring(slot)

    def take(self, requests: Resources, slots: Iterable[int], sign: int) -> None:
        """Uses up the requests on each of the nodes, or gives them back, and moves the nodes in the order."""
        cells, merit, scoring = self._free_cells, self._merit_cells, self._scoring
        for slot in slots:
            for name, amount in requests:
                try:
                    cells[name][slot] -= amount * sign
                except KeyError:
                    self._take_unoffered(name, slot, amount * sign)
            if formula := scoring[slot]:
                rank, score, terms = formula
                for name, factor in terms:
                    score += cells[name][slot] * factor
                merit[slot] = (int(score) << RANK_BITS) + rank if 0 < score < 2 * FULL_SCORE else rank

    def label(self, key: str) -> Column[str]:
        # Keys that no node has share one column, so that pods cannot fill memory by inventing keys.
        known = key if key == NODE_NAME_FIELD or self._label_keys[key] else None
        column = self._labels.get(known)
        if column is None:
            column = self._labels[known] = Column(_label_reader(known), self.records)
        return column

    def taints(self) -> Column[tuple[tuple[Taint, ...], bool]]:
        """Each node's taints, and whether it is cordoned."""
        if self._taints is None:
            self._taints = Column(lambda node: (node.taints, node.cordoned), self.records)
        return self._taints

    def _replace(self, slot: int, node: Node | None) -> None:
        for record, sign in ((self.records[slot], -1), (node, 1)):
            if record is not None:
                self._count_in(slot, record, sign)
        self.records[slot] = node
        self.present[slot] = node is not None
        self._prepare_scoring(slot)
        self.version += 1
        for key, column in list(self._labels.items()):
            column.update(slot, node)
            if column.width > 2 * self.size:
                del self._labels[key]
        if self._taints is not None:
            self._taints.update(slot, node)
            if self._taints.width > 2 * self.size:
                self._taints = None

    def _count_in(self, slot: int, node: Node, sign: int) -> None:
        self.count += sign
        for key in node.labels:
            self._label_keys[key] += sign
        for name, amount in node.allocatable:
            if name not in self.free:
                self._offer(name)
            self.allocatable[name][slot] += amount * sign
            self._free_cells[name][slot] += amount * sign
            self.totals[name] += amount * sign

    def _offer(self, name: str) -> None:
        name = intern(name)
        self.allocatable[name] = np.zeros(self.size, np.int64)
        self.free[name] = free = np.zeros(self.size, np.int64)
        self._free_cells[name] = free.data
        for slot, amount in self._unoffered.pop(name, Counter()).items():
            free[slot] -= amount

    def _take_unoffered(self, name: str, slot: int, amount: int) -> None:
        used = self._unoffered.setdefault(name, Counter())
        used[slot] += amount
        if not used[slot]:
            del used[slot]
        if not used:
            del self._unoffered[name]

    def _prepare_scoring(self, slot: int) -> None:
        node = self.records[slot]
        if node is None:
            self._scoring[slot] = None
            self._merit_cells[slot] = 0
            return
        self._scoring[slot] = (_LAST_RANK - self.serials[slot], *_formula(node.allocatable, self._weights, self.order))
        self.take((), (slot,), 1)

    def _grow(self) -> None:
        more = 16 + self.size // 16
        self._spare.extend(reversed(range(self.size, self.size + more)))
        self.names += [""] * more
        self.records += [None] * more
        self.serials += [0] * more
        self._scoring += [None] * more
        self.present = np.pad(self.present, (0, more))
        self.merit = np.pad(self.merit, (0, more))
        for columns in (self.allocatable, self.free):
            columns.update({name: np.pad(column, (0, more)) for name, column in columns.items()})
        self._free_cells = {name: column.data for name, column in self.free.items()}
        self._merit_cells = self.merit.data
        self._labels.clear()
        self._taints = None
        self.version += 1


@lru_cache(maxsize=1024)
def _formula(allocatable: Resources, weights: Resources, order: NodeOrder) -> tuple[float, list[tuple[str, float]]]:
    """A node's score is a constant plus a factor for what is free of each resource."""
    offered = dict(allocatable)
    counted = [(name, weight) for name, weight in weights if weight and offered.get(name)]
    scale = FULL_SCORE / (sum(weight for _, weight in counted) or 1)
    # The half keeps rounding errors from ranking two equally used nodes apart.
    base, direction = (0.5, 1) if order is NodeOrder.FAIR else (FULL_SCORE + 0.5, -1)
    return base, [(intern(name), direction * scale * weight / offered[name]) for name, weight in counted]


def _label_reader(key: str | None) -> Callable[[Node], str | None]:
    if key is None:
        return lambda _: None
    if key == NODE_NAME_FIELD:
        return lambda node: node.name
    return lambda node: node.labels.get(key)
