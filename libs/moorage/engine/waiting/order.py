"""Whose turn it is: fair shares between queues, and each leaf's own policy within. Built afresh for each pass."""

import heapq
from collections.abc import Iterable, Mapping
from typing import Any

from moorage.engine.queues.accounts import Amounts
from moorage.engine.queues.tree import Queue
from moorage.engine.waiting.agenda import Agenda, LineItem, line_item
from moorage.engine.waiting.asks import Ask
from moorage.model.bookkeeping import Rank
from moorage.model.resources import Resources

_INT32 = 2**31


def share_of(used: Amounts, entitled: Mapping[str, int]) -> float:
    """The largest fraction used of any resource."""
    share = 0.0
    for name, amount in used.items():
        if amount and (whole := entitled.get(name)) is not None:
            fraction = amount / whole if whole else 1.0
            if fraction > share:
                share = fraction
    return share


def _turns_until(share: float, used: Amounts, entitled: Mapping[str, int], requests: Resources, turns: int) -> int:
    for name, amount in requests:
        if (whole := entitled.get(name)) and (fitting := (share * whole - used[name]) // amount + 1) < turns:
            turns = int(fitting)
    return turns if turns > 1 else 1


class _Branch:
    """A queue with something to try. A queue can have both asks and children, after its configuration changed."""

    __slots__ = ("asks", "capacity", "children", "entitled", "parent", "queue")

    def __init__(self, queue: Queue, parent: "_Branch | None", capacity: Mapping[str, int]) -> None:
        self.queue = queue
        self.parent = parent
        self.capacity = {**capacity, **queue.limit} if queue.limit else capacity
        self.entitled = {**self.capacity, **dict(queue.guaranteed)} if queue.guaranteed else self.capacity
        self.asks: list[LineItem] = []
        self.children: list[tuple[Any, ...]] = []

    def item(self, by_priority: bool) -> tuple[Any, ...]:
        """Its sort key among its siblings: priority and share in either order, then the age of its first ask."""
        policy = self.queue.policy
        if self.asks:
            rank = self.asks[0][4]
            lowest = rank[0] if policy.sort_by_priority else min(item[4][0] for item in self.asks if _counts(item))
            age = rank[1:]
        else:
            age = self.children[0][2]
            lowest = self.children[0][0] if policy.sort_by_priority else min(item[1] for item in self.children)
        if policy.priority_fence or policy.priority_offset:
            lowest = max(1 - _INT32, min(_INT32, (0 if policy.priority_fence else lowest) - policy.priority_offset))
        share = share_of(self.queue.used, self.entitled)
        return (
            (lowest, share, age, self.queue.path, self) if by_priority else (share, lowest, age, self.queue.path, self)
        )


def _counts(item: LineItem) -> bool:
    """A line's heap also holds items that are out of date."""
    return item is item[-1].line_item or item[-2] is True


class Order:
    """Call `take`, serve the ask, then `put_back`."""

    def __init__(self, agenda: Agenda, root: Queue, totals: Mapping[str, int]) -> None:
        self._root = _Branch(root, None, totals)
        self._branches = {root: self._root}
        self._leaf = self._root
        self._dropped: set[Ask] = set()
        self._left: set[Ask] = set()
        self._remaining = 0
        for queue, line in agenda.lines.items():
            if queue.policy.fair_applications:
                self._enter(line.asks)
            else:
                self._branch(queue).asks = line.heap.copy()
                self._remaining += len(line.asks)
        self._enter(ask for lot in agenda.hopeful for ask in lot.asks)
        for branch in reversed(self._branches.values()):
            if branch.parent:
                heapq.heappush(branch.parent.children, branch.item(branch.parent.queue.policy.sort_by_priority))
        # Queues above the first fork have no choice to make.
        while not self._root.asks and len(self._root.children) == 1:
            self._root = self._root.children[0][-1]
            self._root.parent = None

    def take(self) -> Ask | None:
        while self._remaining:
            branch = self._root
            while not branch.asks:
                branch = heapq.heappop(branch.children)[-1]
            self._leaf = branch
            item = heapq.heappop(branch.asks)
            ask: Ask = item[-1]
            while branch.asks and not _counts(branch.asks[0]):
                heapq.heappop(branch.asks)
            if ask in self._dropped:
                self._climb()
            elif branch.queue.policy.fair_applications and (fresh := self._item(branch, ask, item[4]))[:2] != item[:2]:
                # Another ask of its application has had a turn.
                heapq.heappush(branch.asks, fresh)
                self._climb()
            else:
                return ask
        return None

    def turns(self, ask: Ask, requests: Resources, most: int) -> tuple[int, Rank | None]:
        """How many pods the taken ask may place before another is due, and the rank at which it must stop sooner."""
        branch, rank = self._leaf, None
        if branch.asks:
            rival, policy = branch.asks[0], branch.queue.policy
            if rival[-1].app is ask.app:
                rank = rival[4]
            if policy.fair_applications and (not policy.sort_by_priority or rival[0] == ask.rank[0]):
                most = _turns_until(rival[policy.sort_by_priority], ask.app.used, branch.entitled, requests, most)
        priority = ask.rank[0]
        while most > 1 and branch.parent:
            policy, by_priority = branch.queue.policy, branch.parent.queue.policy.sort_by_priority
            priority = (0 if policy.priority_fence else priority) - policy.priority_offset
            if branch.parent.children:
                rival = branch.parent.children[0]
                if not by_priority or rival[0] <= priority:
                    most = _turns_until(rival[by_priority], branch.queue.used, branch.entitled, requests, most)
            branch = branch.parent
        return most, rank

    def put_back(self, ask: Ask, rank: Rank | None) -> None:
        """`rank` is that of its next pod, or None if it has had its last turn in this pass."""
        if rank is None:
            self._remaining -= 1
            self._left.add(ask)
        else:
            heapq.heappush(self._leaf.asks, self._item(self._leaf, ask, rank))
        self._climb()

    def drop(self, asks: Iterable[Ask]) -> None:
        """Takes asks out of this pass. None may be the one being served."""
        fresh = set(asks) - self._dropped - self._left
        self._dropped |= fresh
        self._remaining -= len(fresh)

    def close(self) -> None:
        """Unties parents from children, which would otherwise be left to the garbage collector after every pass."""
        for branch in self._branches.values():
            branch.children.clear()

    def _climb(self) -> None:
        branch = self._leaf
        while parent := branch.parent:
            if branch.asks or branch.children:
                heapq.heappush(parent.children, branch.item(parent.queue.policy.sort_by_priority))
            branch = parent

    def _enter(self, asks: Iterable[Ask]) -> None:
        for ask in asks:
            branch = self._branch(ask.app.queue)
            heapq.heappush(branch.asks, self._item(branch, ask, ask.rank))
            self._remaining += 1

    def _item(self, branch: _Branch, ask: Ask, rank: Rank) -> LineItem:
        share = share_of(ask.app.used, branch.entitled) if branch.queue.policy.fair_applications else 0.0
        return line_item(ask, rank, share, made_in_pass=True)

    def _branch(self, queue: Queue) -> _Branch:
        branch = self._branches.get(queue)
        if branch is None:
            parent = self._branch(queue.lineage[1])
            branch = self._branches[queue] = _Branch(queue, parent, parent.capacity)
        return branch
