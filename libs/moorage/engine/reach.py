"""Which nodes reach a volume or a device."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from moorage.engine.books.nodes import Mask, NodeTable, Numbers
from moorage.engine.rules.node_affinity import matching_any
from moorage.model.selectors import NODE_NAME_FIELD, NodeSelector, Operator, Requirement

_MAX_MASKS = 256
_MAX_SLOT_LISTS = 100_000


def only_node(name: str) -> NodeSelector:
    return ((Requirement(NODE_NAME_FIELD, Operator.IN, (name,)),),)


class Reach:
    """Node selectors as sets of nodes, remembered until a node changes. None selects every node."""

    def __init__(self, nodes: NodeTable) -> None:
        self.nodes = nodes
        self._version = -1
        self._masks: dict[NodeSelector, Mask] = {}
        self._slots: dict[NodeSelector | None, Sequence[int]] = {}
        self._by_label: dict[str, dict[str, list[int]]] = {}

    def mask(self, selector: NodeSelector | None) -> Mask:
        """Not to be changed."""
        if selector is None:
            return self.nodes.present
        self._refresh()
        mask = self._masks.get(selector)
        if mask is None:
            if len(self._masks) >= _MAX_MASKS:
                self._masks.clear()
            mask = self._masks[selector] = matching_any(self.nodes, selector)
        return mask

    def pairs(self, selectors: Sequence[NodeSelector | None]) -> tuple[Numbers, Numbers]:
        """Every match, as the index of a selector and the slot of a node, in order of index."""
        self._refresh()
        lists = [self._slots_of(selector) for selector in selectors]
        indexes = np.repeat(np.arange(len(lists)), [len(slots) for slots in lists])
        return indexes, np.array([slot for slots in lists for slot in slots], np.int64)

    def _slots_of(self, selector: NodeSelector | None) -> Sequence[int]:
        slots = self._slots.get(selector)
        if slots is None:
            match selector:
                # Thousands of local volumes each name one host, and a mask for each would take a tenth of a second.
                case [[Requirement(key, Operator.IN, [value])]]:
                    slots = self._labelled(key).get(value, ())
                case _:
                    slots = np.flatnonzero(self.mask(selector)).tolist()
            self._slots[selector] = slots
        return slots

    def _labelled(self, key: str) -> dict[str, list[int]]:
        if key not in self._by_label:
            column = self.nodes.label(key)
            by_id = defaultdict(list)
            for slot, value_id in enumerate(column.ids.tolist()):
                by_id[value_id].append(slot)
            self._by_label[key] = {value: by_id[value_id] for value, value_id in column.id_of.items()}
        return self._by_label[key]

    def _refresh(self) -> None:
        if self._version != self.nodes.version or len(self._slots) > _MAX_SLOT_LISTS:
            self._version = self.nodes.version
            self._masks.clear()
            self._slots.clear()
            self._by_label.clear()
