"""Whom an ask may evict: by priority alone, by YuniKorn's laws between queues, or as a DaemonSet's pod."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from moorage.engine.books.nodes import Numbers
from moorage.engine.entries import Entry
from moorage.engine.passes.bundles import Part, demand_of
from moorage.engine.preemption.roster import FOREIGN
from moorage.engine.queues.accounts import Account
from moorage.engine.queues.tree import Queue
from moorage.engine.state import State, is_evictable
from moorage.engine.waiting.asks import Ask
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, PreemptionPolicy
from moorage.model.resources import PODS, Resources
from moorage.model.selectors import NODE_NAME_FIELD

NOBODY = -(2**62)
_ANYBODY = 2**62


@dataclass(slots=True)
class Rights:
    queue: Queue
    wanted: Resources
    ceilings: Numbers
    """By queue number, the highest priority that may be evicted there."""
    borrowed: Numbers
    """The same, by the laws between queues alone."""
    heeds_guarantees: bool = True
    later_ms: int = 0
    """When it gains more rights."""

    def permit(self, entry: Entry) -> bool:
        """Whether the pod may be evicted now, given the victims chosen so far."""
        if not is_evictable(entry) or entry.shape.priority > self.ceilings[_queue_number(entry)]:
            return False
        if entry.app is None or not self.heeds_guarantees:
            return True
        apart = (queue for queue in entry.app.queue.lineage if queue not in self.queue.lineage)
        return all(can_spare(queue, entry.shape.requests, self.wanted) for queue in apart)

    def is_borrower(self, entry: Entry) -> bool:
        return bool(entry.shape.priority <= self.borrowed[_queue_number(entry)])


def can_spare(queue: Queue, requests: Resources, wanted: Resources) -> bool:
    """The queue is over its guarantee in something wanted, and losing the requests takes it below in nothing."""
    if not queue.guaranteed:
        return True
    amounts, names = dict(requests), dict(wanted)
    surplus = {
        name: queue.used[name] - queue.leaving[name] - least for name, least in queue.guaranteed if name in amounts
    }
    if any(0 <= extra < amounts[name] for name, extra in surplus.items()):
        return False
    contested = [extra for name, extra in surplus.items() if name in names]
    return any(extra > 0 for extra in contested) if contested else all(extra > 0 for extra in surplus.values())


def may_ever_preempt(state: State, ask: Ask, parts: Sequence[Part]) -> bool:
    """A quick test that spares most waiting pods any further thought."""
    if not state.priorities or not all(part.shape.spec.may_preempt for part in parts):
        return False
    lowest, priority = min(state.priorities), _priority(parts)
    return lowest < priority or _is_daemon(parts) or any(queue.guaranteed for queue in ask.app.queue.lineage)


def rights_of(state: State, ask: Ask, parts: Sequence[Part], now_ms: int) -> Rights:
    config, leaf = state.config or DEFAULT_QUEUE_CONFIG, ask.app.queue
    priority, wanted = _priority(parts), demand_of(parts)
    size = state.queues.highest_number + 1
    rights = Rights(leaf, wanted, np.full(size, NOBODY), np.full(size, NOBODY))
    over_max = [each for each in ask.app.accounts if each.limit and _would_pass_max(each, wanted)]
    if any(not isinstance(account, Queue) for account in over_max):
        return rights
    if _is_daemon(parts) and not over_max:
        rights.ceilings[FOREIGN + 1 :], rights.heeds_guarantees = priority, False
    if not config.preemption:
        return rights
    if not config.text and not over_max:
        rights.ceilings = np.maximum(rights.ceilings, priority - 1)
    elif (
        leaf.policy.preempt_by_priority or not config.text
    ) and leaf.policy.preemption is not PreemptionPolicy.DISABLED:
        rights.ceilings[leaf.number] = max(rights.ceilings[leaf.number], priority - 1)
    if any(queue.guaranteed for queue in leaf.lineage):
        due_ms = min((part.entries[0].pod.created_ms for part in parts if part.entries), default=ask.rank[1])
        due_ms += leaf.policy.preemption_delay_ms
        if now_ms < due_ms:
            rights.later_ms = due_ms
        else:
            _between_queues(rights, priority, [account.key for account in over_max])
            rights.ceilings = np.maximum(rights.ceilings, rights.borrowed)
    return rights


def _would_pass_max(account: Account, wanted: Resources) -> bool:
    """Once leavers have left. Earmarks yield to a preemptor."""
    freed = defaultdict(int, {name: account.leaving[name] + account.earmarked[name] for name, _ in wanted})
    return not account.room_for(wanted, 1, freed, -1)


def _between_queues(rights: Rights, priority: int, over_max: list[str]) -> None:
    """Climbs from the asker's leaf. At each ancestor, the asker's side must be owed something by the other sides."""
    wanted, owed = dict(rights.wanted), False
    for queue in rights.queue.lineage:
        if queue.parent is None or queue.policy.preemption is PreemptionPolicy.FENCE or queue.path in over_max:
            return
        for name, least in queue.guaranteed:
            if name in wanted:
                if queue.used[name] - queue.leaving[name] + wanted[name] > least:
                    return
                owed = True
        priority = queue.policy.priority_offset + (0 if queue.policy.priority_fence else priority)
        for sibling in queue.parent.children.values() if owed else ():
            if sibling is not queue:
                _descend(rights.borrowed, sibling, priority, wanted)


def _descend(borrowed: Numbers, queue: Queue, ceiling: int, wanted: Container[str]) -> None:
    policy = queue.policy
    if not _is_over_guarantee(queue, wanted) or policy.preemption is PreemptionPolicy.DISABLED:
        return
    if not policy.priority_fence:
        ceiling -= policy.priority_offset
    elif policy.priority_offset > ceiling:
        return
    else:
        ceiling = _ANYBODY
    own_pods = queue.used[PODS]
    for child in queue.children.values():
        own_pods -= child.used[PODS]
        _descend(borrowed, child, ceiling, wanted)
    # Rights over a queue with no pods of its own would only start a search that finds nothing.
    if own_pods:
        borrowed[queue.number] = ceiling


def _is_over_guarantee(queue: Queue, wanted: Container[str]) -> bool:
    unprotected = True
    for name, least in queue.guaranteed:
        if name in wanted:
            if queue.used[name] - queue.leaving[name] > least:
                return True
            unprotected = False
    return unprotected


def _queue_number(entry: Entry) -> int:
    return entry.app.queue.number if entry.app else FOREIGN


def _priority(parts: Sequence[Part]) -> int:
    return min(part.shape.priority for part in parts)


def _is_daemon(parts: Sequence[Part]) -> bool:
    if len(parts) > 1 or len(parts[0].entries) != 1 or not parts[0].entries[0].belongs_to_node:
        return False
    terms = parts[0].shape.spec.nodes.required or ()
    return any(need.key == NODE_NAME_FIELD for term in terms for need in term)
