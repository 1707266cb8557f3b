"""The placed pods as columns, to weigh all nodes at once. It is built when first needed and then kept in step."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from moorage.engine.books.nodes import Mask, NodeTable, Numbers
from moorage.engine.entries import Entry

FOREIGN = 0
"""Stands in the `queue` column for other schedulers' pods."""


class Facts(NamedTuple):
    slot: int
    queue: int
    priority: int
    importance: int
    evictable: int
    leaving: int
    finite: int
    budget: int
    created_ms: int
    serial: int


class Roster:
    def __init__(self, nodes: NodeTable, describe: Callable[[Entry], Facts], entries: Iterable[Entry]) -> None:
        self._nodes = nodes
        self._describe = describe
        self._rows: dict[Entry, int] = {}
        self._spare: list[int] = []
        self._facts: Numbers = np.zeros((len(Facts._fields), 0), np.int64)
        self._requests: dict[str, Numbers] = {}
        self.entries: list[Entry | None] = []
        self.importances: Counter[int] = Counter()
        self.outdated = dict.fromkeys(entries)
        """Entries that were placed, changed or removed since the columns were last brought up to date."""
        self.rebudgeted: set[str] = set()
        """Namespaces whose disruption budgets have changed since then."""

    def column(self, name: str) -> Numbers:
        """An unused row is all zeros."""
        column: Numbers = self._facts[Facts._fields.index(name)]
        return column

    def requests(self, name: str) -> Numbers:
        if name not in self._requests:
            amounts = [dict(entry.shape.requests).get(name, 0) if entry else 0 for entry in self.entries]
            self._requests[name] = np.array(amounts, np.int64)
        return self._requests[name]

    def per_node(self, rows: Mask, names: Iterable[str]) -> dict[str, Numbers]:
        """What the chosen rows request of each resource, summed by node."""
        chosen = np.flatnonzero(rows)
        slots = self.column("slot")[chosen]
        return {
            name: np.bincount(slots, self.requests(name)[chosen], self._nodes.size).astype(np.int64) for name in names
        }

    def update(self) -> None:
        outdated, self.outdated = self.outdated, {}
        rows = []
        blank = Facts(*[0] * len(Facts._fields))
        importance = self.column("importance")
        for entry in outdated:
            if (row := self._rows.pop(entry, None)) is not None:
                self.importances[int(importance[row])] -= 1
                self._facts[:, row] = blank
                self.entries[row] = None
                self._spare.append(row)
        placed = [entry for entry in outdated if entry.slot >= 0]
        self._make_room(len(placed))
        for entry in placed:
            row = self._rows[entry] = self._spare.pop()
            self.entries[row] = entry
            rows.append(row)
        if placed:
            values = np.fromiter(chain.from_iterable(map(self._describe, placed)), np.int64)
            self._facts[:, rows] = values.reshape(len(placed), -1).T
            self.importances.update(self.column("importance")[rows].tolist())
            for name, column in self._requests.items():
                column[rows] = [dict(entry.shape.requests).get(name, 0) for entry in placed]
        self.importances = +self.importances

    def _make_room(self, count: int) -> None:
        if count > len(self._spare):
            more = count + len(self.entries) // 8
            self._spare += range(len(self.entries), len(self.entries) + more)
            self.entries += [None] * more
            self._facts = np.pad(self._facts, ((0, 0), (0, more)))
            self._requests = {name: np.pad(column, (0, more)) for name, column in self._requests.items()}
