"""Preempts for a whole bundle or not at all, and holds the room that this frees."""

from collections.abc import Sequence
from dataclasses import dataclass

from moorage.engine.books.nodes import Mask
from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import LEAVING_FOR_MS, set_doom
from moorage.engine.passes import bundles, topology
from moorage.engine.passes.bundles import Part
from moorage.engine.passes.context import Pass
from moorage.engine.passes.earmarks import pretend_freed
from moorage.engine.preemption.rights import NOBODY, Rights, may_ever_preempt, rights_of
from moorage.engine.preemption.victims import Hunt
from moorage.engine.queues.accounts import APPLICATIONS
from moorage.engine.state import State
from moorage.engine.waiting.asks import Ask
from moorage.engine.waiting.gangs import Gang
from moorage.model.bookkeeping import KeepRoom, Purpose
from moorage.model.checkpoints import Doom
from moorage.model.decisions import Evict, EvictionCause, Nominate, Victim
from moorage.model.objects import Kind

_RETRY_MS = 15_000
_DOMAINS_TRIED = 4
_MAX_NOMINATIONS = 1000


@dataclass(slots=True, frozen=True)
class Verdict:
    planned: bool = False
    postponed: bool = False
    """This pass has made all the plans that it may."""
    retry_ms: int = 0
    guarded: bool = False


def preempt(run: Pass, ask: Ask, claimant: str, parts: Sequence[Part], area: Mask | None) -> Verdict:
    state = run.state
    if not may_ever_preempt(state, ask, parts) or ask.app.room_for((), 1)[1].endswith(APPLICATIONS):
        return Verdict()
    if run.now_ms < ask.calm_until_ms:
        return Verdict(retry_ms=ask.calm_until_ms)
    override_ms = ask.guarded_ms + state.settings.budget_override_ms if ask.guarded_ms else 0
    with state.books.trial():
        gang = ask if isinstance(ask, Gang) else None
        stand_ins = [each for each in gang.placeholders.values() if each.slot >= 0 and not each.doom] if gang else []
        bundles.give_back(state, claimant, stand_ins)
        rights = rights_of(state, ask, parts, run.now_ms)
        failure = Verdict(retry_ms=min(filter(None, (rights.later_ms, run.now_ms + _RETRY_MS, override_ms))))
        search = (ask.app.accounts, tuple((part.shape, part.count) for part in parts), rights.later_ms > 0)
        shared = area is None and not (gang or ask.guarded_ms)
        if (
            rights.ceilings.max() == NOBODY
            or Kind.DISRUPTION_BUDGETS in run.stale
            or (shared and search in run.fruitless)
        ):
            return failure
        if not run.plans_left:
            return Verdict(postponed=True)
        run.plans_left -= 1
        state.holds.drop_earmarks()
        areas = _areas(state, gang, parts) if gang else [area]
        bundles.bill(state, parts)
        victims, guarded = _hunt(state, rights, parts, areas, 0 < override_ms <= run.now_ms)
    if victims is None:
        if shared and not guarded:
            run.fruitless.add(search)
        return Verdict(retry_ms=failure.retry_ms, guarded=guarded)
    _carry_out(run, ask, claimant, parts, victims)
    return Verdict(planned=True)


def still_feasible(state: State, claimant: str, parts: Sequence[Part]) -> bool:
    """Whether the held room will do once the pods that are leaving have left."""
    with state.books.trial():
        before = bundles.give_back(state, claimant)
        state.holds.drop_earmarks()
        for slot in dict.fromkeys(slot for _, _, slot in before):
            for entry in state.residents[slot].values():
                if entry.doom:
                    state.books.charge(entry.shape, (slot,), -1, entry.steps)
        bundles.unseat(parts)
        bundles.seat_as_before(state, parts, before, None)
        for part in parts:
            for account in part.app.accounts:
                if account.room_for(part.shape.requests, part.count, account.leaving, -1) < part.count:
                    return False
            state.books.bill(part.app, part.shape, part.count)
        return not any(part.unseated for part in parts)


def evict(
    run: Pass,
    victims: dict[Entry, bool],
    cause: EvictionCause,
    message: str,
    claimant: str = "",
    grace_s: int | None = None,
) -> None:
    state, names = run.state, run.state.nodes.names
    run.evictions += 1
    # Unique in the log, and known without changing the state.
    attempt = -(state.position * 1000 + run.evictions)
    ordered = sorted(victims, key=lambda entry: entry.serial)
    listed = tuple(Victim(entry.pod.ref, entry.pod.node or names[entry.slot], victims[entry]) for entry in ordered)
    run.decisions.append(Evict(attempt, listed, cause, message, claimant, grace_s))
    for entry in ordered:
        if not entry.pod.finished:
            set_doom(state, entry, Doom(run.now_ms, attempt, claimant, cause))


def _areas(state: State, gang: Gang, parts: Sequence[Part]) -> list[Mask | None]:
    if gang.topology is None:
        return [None]
    roster = state.current_roster()
    with pretend_freed(state, parts, (roster.column("evictable") | roster.column("leaving")) > 0):
        areas = topology.domains(state, gang, parts, ())
    return areas[:_DOMAINS_TRIED] + [area for area in areas[_DOMAINS_TRIED:] if area is None]


def _hunt(
    state: State, rights: Rights, parts: Sequence[Part], areas: Sequence[Mask | None], may_override: bool
) -> tuple[dict[Entry, bool] | None, bool]:
    """The victims, if there is a plan, and whether disruption budgets were in the way of one."""
    guarded = False
    for override in (False, True):
        for area in areas if guarded or not override else ():
            with state.books.trial():
                hunt = Hunt(state, rights, parts, override)
                if hunt.make_room(area):
                    return (dict(hunt.victims), False) if may_override or not override else (None, True)
            guarded |= hunt.met_budgets
    return None, False


def _carry_out(run: Pass, ask: Ask, claimant: str, parts: Sequence[Part], victims: dict[Entry, bool]) -> None:
    rooms = tuple(part.room(run.node_names(part.slots)) for part in parts)
    run.free_room(f"ask/{ask.id}")
    run.keep_room(KeepRoom(claimant, Purpose.PREEMPTION, rooms, ask.rank, expires_ms=run.now_ms + LEAVING_FOR_MS))
    if victims:
        who = ask.title if isinstance(ask, Gang) else f"pod {parts[0].entries[0].pod.ref} ({claimant})"
        queue, priority = ask.app.queue, parts[0].shape.priority
        message = f"Preempted by {who} of queue {queue.path}, with priority {priority}"
        if any(queue.guaranteed for queue in queue.lineage) and any(
            v.app and v.app.queue is not queue for v in victims
        ):
            message += ", which is below its guarantee"
        if any(victims.values()):
            message += "; disruption budgets kept it from that for too long and are overridden"
        evict(run, victims, EvictionCause.PREEMPTION, message, claimant)
    nominees = [(entry, slot) for part in parts for entry, slot in zip(part.entries, part.slots, strict=False)]
    run.decisions += [
        Nominate(entry.pod.ref, run.state.nodes.names[slot]) for entry, slot in nominees[:_MAX_NOMINATIONS]
    ]
