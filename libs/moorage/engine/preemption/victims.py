"""Makes room for a bundle with the least important victims, and none that could be spared. Use it inside a trial."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import set_doom
from moorage.engine.passes import bundles
from moorage.engine.passes.bundles import Part
from moorage.engine.preemption.budgets import Allowance
from moorage.engine.preemption.rights import Rights
from moorage.engine.queues.accounts import Account
from moorage.engine.state import State
from moorage.model.checkpoints import Doom

_NODES_COMPARED = 4
_MAX_FAILED_NODES = 256
_MAX_LEVELS = 8
_MAX_RECHECKS = 10_000


class Hunt:
    def __init__(self, state: State, rights: Rights, parts: Sequence[Part], override_budgets: bool) -> None:
        self._state = state
        self._rights = rights
        self._parts = parts
        self._override_budgets = override_budgets
        self._allowance = Allowance(state.budgets, state.doomed.values())
        affinities = (part.shape.spec.affinity for part in parts)
        self._attractions = [term for affinity in affinities if affinity for term in affinity.required]
        self._cleared: dict[int, None] = {}
        self.victims: dict[Entry, bool] = {}
        """Each with whether its disruption budget has to be overridden."""
        self.met_budgets = False

    def make_room(self, within: Mask | None) -> bool:
        """The bundle must have been billed already."""
        bundles.unseat(self._parts)
        if self._attractions:
            # No plan may rest on being near a pod that is leaving, wherever that is.
            for slot in {entry.slot for entry in self._state.doomed.values() if entry.slot >= 0}:
                self._discount_leavers(slot)
        for part in sorted(self._parts, key=lambda each: bundles.capacity(self._state, each, within) / each.count):
            if not (bundles.seat_anywhere(self._state, [part], within) or self._seat(part, within)):
                return False
        for_room = len(self.victims)
        if not self._relieve_quotas():
            return False
        # The victims for a single seat are minimal already.
        if len(self.victims) > for_room or sum(part.count for part in self._parts) > 1:
            for entry in sorted(self.victims, key=self._order, reverse=True):
                self._try_to_spare(entry)
        return True

    def _seat(self, part: Part, within: Mask | None) -> bool:
        failures = 0
        for level, slots in self._candidates(part, within):
            if part.count == 1:
                slots = self._cheapest(part, slots, level)
            for slot in slots:
                seated = len(part.slots)
                while part.unseated and self._seat_on(part, slot, level):
                    pass
                if not part.unseated:
                    return True
                failures += seated == len(part.slots)
                if failures > _MAX_FAILED_NODES:
                    return False
        return False

    def _candidates(self, part: Part, within: Mask | None) -> Iterator[tuple[int, list[int]]]:
        """For rising levels of importance, the nodes where evicting up to that level frees enough resources."""
        state, roster = self._state, self._state.current_roster()
        nodes, requests = state.nodes, part.shape.requests
        curable = state.rules.criteria(part.shape).curable()
        curable = curable if within is None else curable & within
        if not curable.any():
            return
        eligible, importance = self._eligible(), roster.column("importance")
        names = [name for name, _ in requests]
        leaving = roster.per_node(roster.column("leaving") > 0, names)
        room = {name: nodes.free[name] + leaving[name] for name in names}
        freed = {name: np.zeros(nodes.size, np.int64) for name in names}
        levels, done = sorted(roster.importances), -1
        levels = [-1, *levels[: -1 : -(-len(levels) // _MAX_LEVELS) or 1], *levels[-1:]]
        for level in levels:
            if level >= 0:
                rows = eligible & (importance > done) & (importance <= level)
                done = level
                if not rows.any():
                    continue
                for name, amounts in roster.per_node(rows, names).items():
                    freed[name] += amounts
            fits = curable & (freed["pods"] + leaving["pods"] > 0)
            for name, amount in requests:
                fits &= room[name] + freed[name] >= amount
            slots = np.flatnonzero(fits)
            # The number of victims, if they were all of the node's average size.
            shares = [(amount - room[name][slots]) / np.maximum(freed[name][slots], 1) for name, amount in requests]
            estimate = np.ceil(np.maximum.reduce(shares).clip(0) * freed["pods"][slots])
            yield level, slots[np.lexsort((-nodes.merit[slots], estimate))][: part.count + _MAX_FAILED_NODES].tolist()

    def _eligible(self) -> Mask:
        state, roster, rights = self._state, self._state.current_roster(), self._rights
        queues, priorities = roster.column("queue"), roster.column("priority")
        ceilings = rights.ceilings[0] if (rights.ceilings == rights.ceilings[0]).all() else rights.ceilings[queues]
        eligible: Mask = (roster.column("evictable") > 0) & (priorities <= ceilings)
        if state.budgets.numbers:
            spent = np.zeros(state.budgets.highest_number + 1, np.bool_)
            for budgets in state.budgets.by_namespace.values():
                for budget in budgets.values():
                    spent[state.budgets.numbers[budget.key]] = self._allowance.left(budget) <= 0
            guarded = eligible & spent[roster.column("budget")]
            borrowers = guarded & (priorities <= rights.borrowed[queues])
            self.met_budgets |= bool(borrowers.any())
            eligible &= ~guarded | (borrowers & self._override_budgets)
        return eligible

    def _cheapest(self, part: Part, slots: list[int], level: int) -> list[int]:
        options = (option for slot in slots if (option := self._cost(part, slot, level)))
        best = next(options, None)
        if best is not None and best[0][2] > 1:
            best = min([best, *islice(options, _NODES_COMPARED - 1)], key=lambda option: option[0])
        return [] if best is None else [best[1]]

    def _cost(self, part: Part, slot: int, level: int) -> tuple[tuple[int, ...], int] | None:
        known = len(self.victims)
        with self._state.books.trial():
            if not self._clear(part, slot, level):
                return None
            chosen = list(self.victims.items())[known:]
            importances = [self._state.importance(entry) for entry, _ in chosen]
            return (
                sum(forced for _, forced in chosen),
                max(importances, default=0),
                len(chosen),
                sum(importances),
            ), slot

    def _seat_on(self, part: Part, slot: int, level: int) -> bool:
        savepoint = self._state.books.savepoint()
        if self._clear(part, slot, level) and bundles.seat_on(self._state, part, slot):
            return True
        self._state.books.roll_back(savepoint)
        return False

    def _clear(self, part: Part, slot: int, level: int) -> bool:
        """Evicts from the node until one pod of the part fits, then takes back the victims that it fits beside."""
        state, chosen = self._state, []
        residents = state.residents[slot].values()
        self._discount_leavers(slot)
        candidates = iter(sorted((each for each in residents if state.importance(each) <= level), key=self._order))
        while not state.search.fits(part.shape, slot):
            victim = next((entry for entry in candidates if self._evict(entry)), None)
            if victim is None:
                return False
            chosen.append(victim)
        for victim in reversed(chosen[:-1]):
            savepoint = state.books.savepoint()
            self._reprieve(victim)
            if not state.search.fits(part.shape, slot):
                state.books.roll_back(savepoint)
        return True

    def _discount_leavers(self, slot: int) -> None:
        books = self._state.books
        if slot not in self._cleared:
            self._cleared[slot] = None
            books.on_rollback(self._cleared.pop, slot)
            for entry in self._state.residents[slot].values():
                if entry.doom and entry not in self.victims:
                    books.charge(entry.shape, (slot,), -1, entry.steps)

    def _relieve_quotas(self) -> bool:
        while short := self._short_quota():
            account, name = short
            roster = self._state.current_roster()
            rows = np.flatnonzero(self._eligible() & (roster.requests(name) > 0))
            keys = (
                -roster.column("serial")[rows],
                -roster.column("created_ms")[rows],
                roster.column("importance")[rows],
            )
            entries = (roster.entries[row] for row in rows[np.lexsort(keys)].tolist())
            for entry in entries:
                counts = entry and entry.app and account in entry.app.accounts
                if entry and counts and self._evict(entry) and self._short_quota() != short:
                    break
            else:
                return False
        return True

    def _short_quota(self) -> tuple[Account, str] | None:
        for part in self._parts:
            for account in part.app.accounts:
                for name, _ in part.shape.requests if account.limit else ():
                    if account.used[name] - account.leaving[name] > account.limit.get(name, 1 << 64):
                        return account, name
        return None

    def _try_to_spare(self, victim: Entry) -> None:
        state = self._state
        entangled = victim.shape.spec.affinity or any(
            part.shape.spec.affinity or part.shape.spec.spread for part in self._parts
        )
        if entangled and len(self.victims) * sum(part.count for part in self._parts) > _MAX_RECHECKS:
            return
        savepoint = state.books.savepoint()
        self._reprieve(victim)
        seats = self._seats_on(None if entangled else victim.slot)
        if self._short_quota() or not all(self._still_fits(part, index) for part, index in seats):
            state.books.roll_back(savepoint)

    def _seats_on(self, slot: int | None) -> Iterator[tuple[Part, int]]:
        for part in self._parts:
            if slot is None:
                yield from ((part, index) for index in range(part.count))
            elif slot in part.slots:
                yield part, part.slots.index(slot)

    def _still_fits(self, part: Part, index: int) -> bool:
        with self._state.books.trial():
            self._state.books.charge(part.shape, (part.slots[index],), -1, part.steps[index])
            return self._state.search.fits(part.shape, part.slots[index])

    def _evict(self, entry: Entry) -> bool:
        own_gang = entry.gang is not None and any(
            part.entries and part.entries[0].gang is entry.gang for part in self._parts
        )
        # Its replacement would draw the asker away from the room that was made for it.
        attracts = any(self._state.books.census.selects(term.pods, entry.shape.kin) for term in self._attractions)
        if own_gang or attracts or self._state.rivals.is_theirs(entry.pod) or not self._rights.permit(entry):
            return False
        forced = not self._allowance.permits(entry.pod)
        if forced:
            borrower = self._rights.is_borrower(entry)
            self.met_budgets |= borrower
            if not (borrower and self._override_budgets):
                return False
        self._mark(entry, 1, forced)
        self._state.books.charge(entry.shape, (entry.slot,), -1, entry.steps)
        set_doom(self._state, entry, Doom(0))
        return True

    def _reprieve(self, entry: Entry) -> None:
        self._mark(entry, -1, self.victims[entry])
        self._state.books.charge(entry.shape, (entry.slot,), 1, entry.steps)
        set_doom(self._state, entry, None)

    def _mark(self, entry: Entry, sign: int, forced: bool, undoing: bool = False) -> None:
        self._allowance.spend(entry.pod, sign)
        if sign > 0:
            self.victims[entry] = forced
        else:
            del self.victims[entry]
        if not undoing:
            self._state.books.on_rollback(self._mark, entry, -sign, forced, True)

    def _order(self, entry: Entry) -> tuple[int, ...]:
        originator = entry.app is not None and entry.app.originator == entry.pod.uid
        return (self._state.importance(entry), originator, -entry.pod.created_ms, -entry.serial)
