"""Keeps a gang's placeholder pods equal to what it needs of them, which in the end is always none."""

from collections import Counter
from hashlib import blake2s
from operator import attrgetter

from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import set_doom
from moorage.engine.fold.queueing import dequeue
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang
from moorage.model.bookkeeping import Standing
from moorage.model.checkpoints import Alarm, Doom, Stage
from moorage.model.decisions import Announce, CreatePlaceholders, RemovePlaceholders, Severity
from moorage.model.gangs import TaskGroup
from moorage.model.results import Outcome, Result

MAX_PLACEHOLDERS = 5000
"""For one gang. Autoscalers add fewer nodes than that at once."""

_WITH_PLACEHOLDERS = (Standing.SHORT, Standing.GATHERING, Standing.PLACED)
_REMOVAL_MS = 60_000
_PER_ORDER = 100


def reconcile(state: State, gang: Gang) -> None:
    if not (gang.placeholders or _shows_demand(state, gang)):
        return
    lacking, _ = gang.lack("placed")
    if gang.forming:
        waiting = Counter(entry.role for entry in gang.pods.values())
        lacking = {role: max(0, count - waiting[role]) for role, count in lacking.items()}
    all_lacking, ordered = sum(lacking.values()), Counter(gang.ordered.values())
    alive: dict[str, list[Entry]] = {role: [] for role in gang.task_groups}
    for entry in sorted(gang.placeholders.values(), key=lambda each: (each.slot < 0, each.serial)):
        if not (entry.doom or entry.pod.terminating):
            alive.setdefault(entry.role, []).append(entry)
    for role, entries in sorted(alive.items()):
        wanted = lacking.get(role, 0) if gang.standing in _WITH_PLACEHOLDERS and not gang.settled else 0
        if gang.standing is Standing.SHORT:
            # Only the gang at the head of the order may sit on nodes, or two could deadlock.
            remove_placeholders(state, [entry for entry in entries if entry.slot >= 0])
            entries = [entry for entry in entries if entry.slot < 0]
        remove_placeholders(state, entries[wanted:])
        if wanted and _shows_demand(state, gang):
            share = -(-wanted * MAX_PLACEHOLDERS // max(all_lacking, MAX_PLACEHOLDERS))
            _create(state, gang, gang.task_groups[role], share - len(entries) - ordered[role])


def remove_placeholders(state: State, entries: list[Entry]) -> None:
    entries = sorted((entry for entry in entries if not entry.pod.terminating), key=attrgetter("serial"))
    note_removal(state, entries)
    for start in range(0, len(entries), _PER_ORDER):
        state.outbox.append(RemovePlaceholders(tuple(entry.pod.ref for entry in entries[start : start + _PER_ORDER])))


def note_removal(state: State, entries: list[Entry]) -> None:
    for entry in entries:
        if entry.slot < 0:
            dequeue(state, (entry,))
            entry.stage = Stage.ASIDE
        if entry.gang:
            state.stirs.gangs[entry.gang] = None
        set_doom(state, entry, Doom(state.now_ms))
        state.timers.set(Alarm.DOOM, entry.pod.uid, state.now_ms + _REMOVAL_MS)


def fold_placeholder_result(state: State, result: Result) -> None:
    gang = next((each for each in state.gangs.values() if each.owner.uid == result.pod.uid), None)
    if gang is None:
        return
    gang.ordered.clear()
    state.stirs.gangs[gang] = None
    if result.outcome is Outcome.REFUSED and not gang.placeholders_refused:
        gang.placeholders_refused = True
        message = f"placeholders could not be created, so autoscalers see only the members that exist: {result.detail}"
        state.outbox.append(Announce((result.pod,), Severity.WARNING, "GangScheduling", message))


def _shows_demand(state: State, gang: Gang) -> bool:
    if gang.settled or gang.placeholders_refused or not gang.task_groups:
        return False
    return gang.standing in (Standing.SHORT, Standing.GATHERING) or state.settings.always_placeholders


def _create(state: State, gang: Gang, group: TaskGroup, count: int) -> None:
    owner, app = gang.owner, gang.app
    names = []
    for _ in range(count):
        gang.placeholders_made += 1
        suffix = blake2s(f"{owner.uid}/{gang.id}/{gang.placeholders_made}".encode(), digest_size=5).hexdigest()
        names.append(f"tg-{_name_part(app.id, 28)}-{_name_part(group.name, 20)}-{suffix}")
    gang.ordered.update(dict.fromkeys(names, group.name))
    for start in range(0, len(names), _PER_ORDER):
        batch = tuple(names[start : start + _PER_ORDER])
        order = CreatePlaceholders(
            owner.ref, owner.scheduler, app.id, app.queue.path, owner.priority_class, group, batch
        )
        state.outbox.append(order)


def _name_part(text: str, length: int) -> str:
    return "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in text[:length]).lower()
