"""Follows what another scheduler did, and notes where Moorage would have done otherwise.

The books always show the real cluster. Moorage's own placements and evictions are noted and never folded.
"""

from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.engine import Engine
from moorage.engine.entries import Entry
from moorage.engine.explaining import hindrances
from moorage.engine.explaining.explainer import is_waiting
from moorage.engine.fold.evictions import ask_of
from moorage.engine.fold.pods import put_pod
from moorage.engine.passes import bundles, claims
from moorage.engine.rules.check import Check, Rule
from moorage.model.bookkeeping import Park, Place, Rest, Sent
from moorage.model.decisions import Bind, Decision, Evict, Waiting
from moorage.model.frames import Frame, Led, Observed, Reported
from moorage.model.pods import Pod
from moorage.model.settings import Settings
from moorage.offline.cluster import unplaced
from moorage.offline.log import unopposed

MAX_LISTED = 10_000
"""Of each kind. The rest are only counted."""
_PASS_EVERY_MS = 5000
_PLAN_EVERY_MS = 900_000
_BINDS_PER_PASS = 10_000
_MAX_PASSES_AT_ONCE = 20
_ORDER_MATTERS = (Rule.SPREAD, Rule.POD_AFFINITY)
"""Binds land in another order than they were decided in, so these rules are judged again once patience ends."""


class Difference(StrEnum):
    HELD = "held"
    """It was bound, and a quota, a limit, its gang or its metadata would have held it."""
    MISPLACED = "misplaced"
    """It was bound to a node that a rule refuses."""
    PLACED = "placed"
    PREEMPTED = "preempted"
    MOVED = "moved"


class Finding(Struct, frozen=True):
    time_ms: int
    pod: str
    node: str
    why: str = ""
    to: str = ""


class Report(Struct):
    first_ms: int = 0
    last_ms: int = 0
    binds: int = 0
    """The other scheduler's binds that were judged."""
    counts: dict[Difference, int] = field(default_factory=lambda: dict.fromkeys(Difference, 0))
    differences: dict[Difference, list[Finding]] = field(default_factory=lambda: {kind: [] for kind in Difference})
    notes: list[str] = []


class Shadow:
    def __init__(self, engine: Engine, settings: Settings, patience_ms: int) -> None:
        """The other scheduler has `patience_ms` to do what Moorage would have done at once."""
        self._engine, self._state = engine, engine.state
        self._settings, self._patience_ms = unopposed(settings), patience_ms
        self._report = Report()
        self._passed_ms = self._planned_ms = 0
        self._wishes: dict[tuple[Difference, str], tuple[Finding, str]] = {}
        """What Moorage would do to a pod, and for which claimant, while patience lasts."""
        self._noted: set[tuple[Difference, str]] = set()
        self._gang_verdicts: dict[int, str] = {}

    def add(self, frame: Frame) -> None:
        if not isinstance(frame, Observed):
            return
        report = self._report
        if not report.first_ms:
            report.first_ms = frame.time_ms
            self._apply(Led(frame.time_ms, self._engine.epoch + 1, self._settings))
        if frame.time_ms >= self._passed_ms + _PASS_EVERY_MS:
            self._look(frame.time_ms)
        report.last_ms = max(report.last_ms, frame.time_ms)
        self._observe(frame)

    def finish(self) -> Report:
        self._planned_ms = 0
        self._look(self._report.last_ms)
        if stale := self._state.stale_kinds(self._report.last_ms):
            self._report.notes.append(f"at the end, no watcher reported {', '.join(stale)}")
        elif self._state.config is None:
            self._report.notes.append("the queue configuration is invalid, so Moorage would place nothing")
        return self._report

    def _apply(self, frame: Frame) -> None:
        self._engine.apply(self._engine.position + 1, frame)

    def _observe(self, frame: Observed) -> None:
        """Folds the frame without its binds, and then judges and folds those one by one."""
        fence = self._state.fences[frame.kind]
        in_step = (
            fence.intact and not frame.listing and (frame.epoch, frame.counter - 1) == (fence.epoch, fence.counter)
        )
        bound = {each.uid: each for each in frame.objects if in_step and isinstance(each, Pod) and self._is_bind(each)}
        objects = [unplaced(bound[each.key]) if each.key in bound else each for each in frame.objects]
        self._apply(replace(frame, objects=objects))
        for pod in bound.values():
            if entry := self._state.pods.get(pod.uid):
                self._judge(entry, pod.node, frame.time_ms)
                put_pod(self._state, pod)
                self._apply(Reported(frame.time_ms, []))  # An empty frame draws the consequences.

    def _is_bind(self, pod: Pod) -> bool:
        entry = self._state.pods.get(pod.uid)
        judged = pod.scheduler in self._state.rivals.served and not (pod.gang and pod.gang.placeholder)
        return judged and bool(pod.node) and not pod.finished and (entry is None or not entry.pod.node)

    def _judge(self, entry: Entry, node: str, time_ms: int) -> None:
        self._report.binds += 1
        with self._state.holds.in_force():
            if entry.gang:
                bundles.give_back(self._state, entry.gang.key, claims.placed_placeholders(entry.gang))
            held = self._why_held(entry)
            refusals = [] if held else self._refusals(entry, node)
        why = held or ", ".join(dict.fromkeys(check.reason for check in refusals))
        finding = Finding(time_ms, str(entry.pod.ref), node, why)
        if refusals and all(check.rule in _ORDER_MATTERS for check in refusals):
            self._wishes[Difference.MISPLACED, entry.pod.uid] = (finding, "")
        elif why:
            self._note(Difference.HELD if held else Difference.MISPLACED, entry.pod.uid, finding)

    def _why_held(self, entry: Entry) -> str:
        state, gang = self._state, entry.gang
        if left_out := hindrances.why_left_out(state, entry):
            return left_out.message
        if gang and gang.forming and entry.ask:
            # Its members are bound one by one, and the gang is judged at the first.
            if gang.id not in self._gang_verdicts:
                self._gang_verdicts[gang.id] = "; ".join(e.message for e in hindrances.gang_hindrances(state, gang))
            return self._gang_verdicts[gang.id]
        found = hindrances.quota_hindrances(entry.app, entry.shape.requests) if entry.app else ()
        return "; ".join(each.message for each in found)

    def _refusals(self, entry: Entry, node: str) -> list[Check]:
        """The log may tell of a bind before it tells of the node, or of what was done for volumes and devices."""
        slot = self._state.nodes.slots.get(node)
        if slot is None or not self._state.nodes.present[slot] or entry.shape.provisioned:
            return []
        return [check for check in self._state.rules.criteria(entry.shape).checks if not check.passes(slot)]

    def _look(self, now_ms: int) -> None:
        state, self._passed_ms = self._state, now_ms
        self._confirm_wishes(now_ms)
        for _ in range(_MAX_PASSES_AT_ONCE):
            if not self._pass(now_ms):
                break
        if now_ms >= self._planned_ms + _PLAN_EVERY_MS and not state.stale_kinds(now_ms):
            self._planned_ms = now_ms
            for move in plan_pass(state, now_ms).moves:
                finding = Finding(
                    now_ms, str(move.pod), move.source, f"{move.strategy}: {move.reason}", move.destination
                )
                self._note(Difference.MOVED, move.pod.uid, finding)
            self._noted = {each for each in self._noted if each[1] in state.pods}
            self._gang_verdicts = {
                gang.id: self._gang_verdicts[gang.id] for gang in state.gangs.values() if gang.id in self._gang_verdicts
            }

    def _pass(self, now_ms: int) -> bool:
        """Folds only what sets hopeless pods aside, so that the next pass gets further. Returns whether any were."""
        decided = self._engine.decide(now_ms, _BINDS_PER_PASS)
        if decided is None:
            return False
        decisions = decided.decisions
        queued = 1 + decisions[0].count if decisions and isinstance(decisions[0], Sent) else 0
        for decision in decisions[queued:]:
            self._wish(decision, now_ms)
        kept = decisions[:queued] + [each for each in decisions[queued:] if isinstance(each, Park | Rest | Waiting)]
        self._apply(replace(decided, decisions=kept))
        return bool(kept)

    def _wish(self, decision: Decision, now_ms: int) -> None:
        match decision:
            case Bind():
                wishes = [(Difference.PLACED, decision.uid, decision.node)]
            case Place():
                wishes = [(Difference.PLACED, *pair) for pair in zip(decision.uids, decision.nodes, strict=True)]
            case Evict():
                wishes = [(Difference.PREEMPTED, victim.pod.uid, victim.node) for victim in decision.victims]
            case _:
                return
        why, claimant = (decision.message, decision.claimant) if isinstance(decision, Evict) else ("", "")
        for kind, uid, node in wishes:
            entry = self._state.pods[uid]
            if (kind, uid) not in self._noted and not entry.placeholder:
                self._wishes.setdefault((kind, uid), (Finding(now_ms, str(entry.pod.ref), node, why), claimant))

    def _confirm_wishes(self, now_ms: int) -> None:
        for (kind, uid), (finding, claimant) in list(self._wishes.items()):
            if now_ms < finding.time_ms + self._patience_ms:
                return
            del self._wishes[kind, uid]
            entry = self._state.pods.get(uid)
            if entry is None or entry.pod.terminating or entry.pod.finished:
                continue
            if self._still_holds(kind, entry, claimant):
                self._note(kind, uid, finding)

    def _still_holds(self, kind: Difference, entry: Entry, claimant: str) -> bool:
        if kind is Difference.PLACED:
            return is_waiting(entry)
        if kind is Difference.MISPLACED:
            with self._state.books.trial():
                self._state.books.charge(entry.shape, (entry.slot,), -1)
                return any(check.rule in _ORDER_MATTERS for check in self._refusals(entry, entry.pod.node))
        return not claimant or bool(ask_of(self._state, claimant))

    def _note(self, kind: Difference, uid: str, finding: Finding) -> None:
        if (kind, uid) not in self._noted:
            self._noted.add((kind, uid))
            self._report.counts[kind] += 1
            if self._report.counts[kind] <= MAX_LISTED:
                self._report.differences[kind].append(finding)
