"""How large a volume each node can be given, as CSI drivers report it."""

from collections import defaultdict

import numpy as np

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.reach import Reach
from moorage.model.storage import StorageCapacity, StorageClass


class Capacities:
    def __init__(self, reach: Reach) -> None:
        self.reporting_drivers: set[str] = set()
        self._reach = reach
        self._class_of: dict[str, str] = {}
        self._by_class: defaultdict[str, dict[str, StorageCapacity]] = defaultdict(dict)
        self._largest: dict[str, tuple[int, Numbers]] = {}

    def set(self, key: str, capacity: StorageCapacity | None) -> None:
        if (former := self._class_of.pop(key, None)) is not None:
            del self._by_class[former][key]
            self._largest.pop(former, None)
        if capacity is not None and capacity.nodes is not None:
            self._class_of[key] = capacity.storage_class
            self._by_class[capacity.storage_class][key] = capacity
            self._largest.pop(capacity.storage_class, None)

    def room_for(self, storage_class: StorageClass, size: int) -> Mask:
        """Claims are tested one by one: nothing is summed or deducted."""
        nodes = self._reach.nodes
        if storage_class.provisioner not in self.reporting_drivers:
            return nodes.present
        version, largest = self._largest.get(storage_class.key, (-1, nodes.merit))
        if version != nodes.version:
            reports = self._by_class[storage_class.key].values()
            indexes, slots = self._reach.pairs([(report.nodes or (),) for report in reports])
            sizes = np.array([report.largest_volume for report in reports], np.int64)
            largest = np.full(nodes.size, -1)
            np.maximum.at(largest, slots, sizes[indexes])
            self._largest[storage_class.key] = nodes.version, largest
        return largest >= size
