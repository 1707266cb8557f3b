"""The cluster's devices as rows of NumPy columns, and which claims hold them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.devices.selectors import DeviceSelector
from moorage.engine.multimap import MultiMap
from moorage.engine.reach import Reach, only_node
from moorage.model.devices import Allocation, Device, DeviceSlice, ValueKind
from moorage.model.selectors import NodeSelector

PoolId = tuple[str, str]
DeviceId = tuple[str, str, str]
Verdicts = NDArray[np.int8]

REJECTED, SELECTED, FAILED = 0, 1, 2

MAX_CLAIM_SELECTORS = 128
"""Different ones, in all the unallocated claims of one pod."""
MAX_SELECTION_STEPS = 250_000_000
"""For those selectors over all devices. A class's are the administrator's, and are not counted."""
_LOOK_STEPS = 250
_STEPS_PER_TURN = 50_000
_MAX_SELECTORS = 256


class Pool:
    """The slices of a pool's highest generation."""

    def __init__(self, slices: Iterable[DeviceSlice], holders: MultiMap[DeviceId, str]) -> None:
        ordered = sorted(slices, key=attrgetter("key"))
        generation = max(each.generation for each in ordered)
        self.slices = [each for each in ordered if each.generation == generation]
        self.devices = [(each, device) for each in self.slices for device in each.devices]
        self.index_of = {device.name: index for index, (_, device) in enumerate(self.devices)}
        self.valid = len(self.index_of) == len(self.devices)
        self.complete = self.valid and len(self.slices) == self.slices[0].slice_count
        self.reaches = [only_node(each.node) if each.node else each.nodes for each in self.slices]
        free = [(each.driver, each.pool, device.name) not in holders for each, device in self.devices]
        self.free = np.array(free, np.bool_)
        self.verdicts: dict[str, bytes] = {}


class Layout:
    """Every pool's devices in one table, as the nodes of one version see them."""

    def __init__(self, reach: Reach, pools: dict[PoolId, Pool]) -> None:
        self.version = reach.nodes.version
        self.size = reach.nodes.size
        self.pools = [pool for _, pool in sorted(pools.items()) if pool.valid]
        self.devices: list[tuple[DeviceSlice, Device]] = []
        self.first_row: dict[Pool, int] = {}
        reaches: list[NodeSelector | None] = []
        self._starts = [0]
        for pool in self.pools:
            self.first_row[pool] = len(self.devices)
            self.devices += pool.devices
            reaches += pool.reaches
            for each in pool.slices:
                self._starts.append(self._starts[-1] + len(each.devices))
        self.free = np.concatenate([np.zeros(0, np.bool_), *(pool.free for pool in self.pools)])
        self._bounds = np.array(self._starts)
        self._slices, self._slots = reach.pairs(reaches)
        _, unsettled = reach.pairs([each for pool in pools.values() if not pool.complete for each in pool.reaches])
        self.settled = np.ones(self.size, np.bool_)
        """The nodes whose pools are all complete and valid."""
        self.settled[unsettled] = False
        self.changes = np.zeros(self.size, np.int64)
        """Rises when a device that the node reaches is taken or freed."""
        self.selected: dict[tuple[str, ...], Verdicts] = {}

    @cached_property
    def slices_at(self) -> list[tuple[int, ...]]:
        slices: list[tuple[int, ...]] = [()] * self.size
        for index, slot in zip(self._slices.tolist(), self._slots.tolist(), strict=True):
            slices[slot] += (index,)
        return slices

    def rows_at(self, slot: int) -> list[int]:
        starts = self._starts
        return [row for index in self.slices_at[slot] for row in range(starts[index], starts[index + 1])]

    def count_by_node(self, rows: Mask) -> Numbers:
        running = np.concatenate(([0], rows.cumsum()))
        by_slice = np.diff(running[self._bounds])
        return np.bincount(self._slots, by_slice[self._slices], self.size).astype(np.int64)

    def set_free(self, row: int, free: bool) -> None:
        self.free[row] = free
        index = self._bounds.searchsorted(row, "right") - 1
        first, last = self._slices.searchsorted((index, index + 1))
        self.changes[self._slots[first:last]] += 1

    def value(self, row: int, attribute: str) -> object:
        """None where the device lacks the attribute."""
        for each in self.devices[row][1].attributes:
            if each.name == attribute and each.kind is not ValueKind.QUANTITY:
                return each
        return None


class Inventory:
    def __init__(self, reach: Reach) -> None:
        self.holders: MultiMap[DeviceId, str] = MultiMap()
        """The UIDs of the claims that hold each device, by an allocation seen or one on its way."""
        self._reach = reach
        self._slices: defaultdict[PoolId, dict[str, DeviceSlice]] = defaultdict(dict)
        self._pool_of: dict[str, PoolId] = {}
        self._pools: dict[PoolId, Pool] = {}
        self._changed: dict[PoolId, None] = {}
        self._layout: Layout | None = None
        self._selectors: dict[str, DeviceSelector] = {}
        self._view_counts: dict[frozenset[str] | None, int] = {}

    @property
    def node_count(self) -> int:
        return self._reach.nodes.count

    def set_slice(self, key: str, new: DeviceSlice | None) -> None:
        if former := self._pool_of.pop(key, None):
            del self._slices[former][key]
            self._changed[former] = None
        if new:
            pool = self._pool_of[key] = (new.driver, new.pool)
            self._slices[pool][key] = new
            self._changed[pool] = None
        self._layout = None
        self._view_counts.clear()

    def hold(self, claim_uid: str, allocation: Allocation, sign: int) -> bool:
        """Whether the claim came to hold a device, or ceased to."""
        changed = False
        for each in allocation.devices:
            device = (each.driver, each.pool, each.device)
            if not each.admin_access and self.holders.add(device, claim_uid, sign):
                changed = True
                pool = self._pools.get(device[:2])
                if pool and (index := pool.index_of.get(each.device)) is not None:
                    pool.free[index] = free = device not in self.holders
                    if self._layout and pool.valid:
                        self._layout.set_free(self._layout.first_row[pool] + index, free)
        return changed

    def is_contested(self, allocation: Allocation) -> bool:
        """Whether another claim holds one of its devices too, as a write that landed very late can bring about."""
        exclusive = (each for each in allocation.devices if not each.admin_access)
        return any(len(self.holders[each.driver, each.pool, each.device]) > 1 for each in exclusive)

    def layout(self) -> Layout:
        if self._layout is None or self._layout.version != self._reach.nodes.version:
            for pool in self._changed:
                if self._slices[pool]:
                    self._pools[pool] = Pool(self._slices[pool].values(), self.holders)
                else:
                    del self._slices[pool]
                    self._pools.pop(pool, None)
            self._changed.clear()
            self._layout = Layout(self._reach, self._pools)
        return self._layout

    def excess_of(self, expressions: Collection[str]) -> str:
        """Why a pod's selectors are too costly to run; empty if they are not. Nothing remembered lowers the count."""
        if len(expressions) > MAX_CLAIM_SELECTORS:
            return f"its claims have more than {MAX_CLAIM_SELECTORS} different selectors"
        devices, selectors = len(self.layout().devices), self._compiled(expressions).values()
        left = MAX_SELECTION_STEPS - _LOOK_STEPS * devices * len(selectors)
        if devices * sum(each.steps for each in selectors) <= left:
            return ""
        if left >= 0 and sum(each.steps * self._count_views(each) for each in selectors) <= left:
            return ""
        return (
            f"the selectors of its claims could take more than {MAX_SELECTION_STEPS:,} steps over {devices:,} devices"
        )

    def weights(self, expressions: Collection[str]) -> dict[str, int]:
        """Of running each selector over all devices, if none agreed with another."""
        if not expressions or len(expressions) > MAX_CLAIM_SELECTORS:
            return {}
        devices, selectors = len(self.layout().devices), self._compiled(expressions)
        return {text: (_LOOK_STEPS + each.steps) * devices // _STEPS_PER_TURN for text, each in selectors.items()}

    def selected(self, expressions: tuple[str, ...]) -> Verdicts:
        """For each row, the verdict of the first selector that does not select it."""
        layout = self.layout()
        if expressions not in layout.selected:
            if max(len(self._selectors), len(layout.selected)) >= _MAX_SELECTORS:
                self._forget_selectors(layout)
            verdicts = np.full(len(layout.devices), SELECTED, np.int8)
            for expression in expressions:
                own = np.frombuffer(b"".join([self._verdicts(pool, expression) for pool in layout.pools]), np.int8)
                verdicts = np.where(verdicts == SELECTED, own, verdicts)
            layout.selected[expressions] = verdicts
        return layout.selected[expressions]

    def failure(self, expressions: tuple[str, ...], row: int) -> str:
        home, device = self.layout().devices[row]
        verdicts = (self._selector(expression).judge(home.driver, device) for expression in expressions)
        cause = next(verdict for verdict in verdicts if isinstance(verdict, str))
        return f"CEL runtime error on device {home.driver}/{home.pool}/{device.name}: {cause}"

    def _verdicts(self, pool: Pool, expression: str) -> bytes:
        if expression not in pool.verdicts:
            judge = self._selector(expression).judge
            verdicts = [judge(home.driver, device) for home, device in pool.devices]
            pool.verdicts[expression] = bytes([FAILED if isinstance(each, str) else each for each in verdicts])
        return pool.verdicts[expression]

    def _count_views(self, selector: DeviceSelector) -> int:
        if selector.reads not in self._view_counts:
            views = {selector.view(home.driver, device) for home, device in self.layout().devices}
            self._view_counts[selector.reads] = len(views)
        return self._view_counts[selector.reads]

    def _compiled(self, expressions: Collection[str]) -> dict[str, DeviceSelector]:
        if len(self._selectors) >= _MAX_SELECTORS:
            self._forget_selectors(self.layout())
        return {expression: self._selector(expression) for expression in expressions}

    def _selector(self, expression: str) -> DeviceSelector:
        if expression not in self._selectors:
            self._selectors[expression] = DeviceSelector(expression)
        return self._selectors[expression]

    def _forget_selectors(self, layout: Layout) -> None:
        self._selectors.clear()
        self._view_counts.clear()
        layout.selected.clear()
        for pool in self._pools.values():
            pool.verdicts.clear()
