"""Brings a queue back to its max, after the delay that it configures."""

from collections import Counter

from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import set_doom
from moorage.engine.passes.context import Pass
from moorage.engine.preemption.budgets import Allowance
from moorage.engine.preemption.planner import evict
from moorage.engine.preemption.rights import can_spare
from moorage.engine.queues.tree import Queue
from moorage.engine.state import State, is_evictable
from moorage.model.bookkeeping import Trimmed
from moorage.model.checkpoints import Doom
from moorage.model.decisions import EvictionCause
from moorage.model.objects import Kind
from moorage.model.queues import PreemptionPolicy


def trim_overdrawn(run: Pass) -> None:
    state = run.state
    for path in sorted(state.overdrawn) if Kind.DISRUPTION_BUDGETS not in run.stale else ():
        queue = state.queues.by_path.get(path)
        if queue in state.policed and queue is not None:
            with state.books.trial():
                victims = _choose(state, queue)
            if victims:
                message = f"Preempted because queue {path} uses more than its max"
                evict(run, dict.fromkeys(victims, False), EvictionCause.QUOTA, message)
        run.decisions.append(Trimmed(path))


def _choose(state: State, queue: Queue) -> list[Entry]:
    """Each leaf first gives its share of the excess. As in YuniKorn, a pod larger than the excess is left alone."""
    excess = {name: over for name, limit in queue.limit.items() if (over := _usage(queue, name) - limit) > 0}
    wanted = tuple(excess.items())
    apps = [app for app in state.applications.values() if queue in app.queue.lineage]
    shielded = PreemptionPolicy.DISABLED
    pods = (state.pods[uid] for app in apps if app.queue.policy.preemption is not shielded for uid in app.pods)
    candidates = sorted(
        filter(is_evictable, pods), key=lambda entry: (state.importance(entry), -entry.pod.created_ms, -entry.serial)
    )
    shares = _shares({app.queue for app in apps}, excess)
    allowance = Allowance(state.budgets, state.doomed.values())
    victims = []
    for by_share in (True, False):
        for entry in candidates:
            if entry.doom or entry.app is None:
                continue
            leaf = entry.app.queue
            relief = Counter({name: amount for name, amount in entry.shape.requests if excess.get(name, 0) > 0})
            if not relief or any(
                amount > (min(excess[name], shares[leaf][name]) if by_share else excess[name])
                for name, amount in relief.items()
            ):
                continue
            below = leaf.lineage[: leaf.lineage.index(queue) + 1]
            if allowance.permits(entry.pod) and all(can_spare(each, entry.shape.requests, wanted) for each in below):
                allowance.spend(entry.pod, 1)
                set_doom(state, entry, Doom(0))
                victims.append(entry)
                shares[leaf].subtract(relief)
                excess.update({name: excess[name] - amount for name, amount in relief.items()})
    return victims


def _shares(leaves: set[Queue], excess: dict[str, int]) -> dict[Queue, Counter[str]]:
    """The excess, split in proportion to what each leaf uses above its guarantee."""
    shares: dict[Queue, Counter[str]] = {leaf: Counter() for leaf in leaves}
    for name, amount in excess.items():
        surplus = {leaf: max(0, _usage(leaf, name) - dict(leaf.guaranteed).get(name, 0)) for leaf in leaves}
        for leaf, extra in surplus.items():
            shares[leaf][name] = amount * extra // (sum(surplus.values()) or 1)
    return shares


def _usage(queue: Queue, name: str) -> int:
    return queue.used[name] - queue.leaving[name]
