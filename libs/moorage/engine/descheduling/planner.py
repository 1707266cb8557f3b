"""Plans one pass: every goal in turn, each move on the cluster as the earlier ones will leave it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

from moorage.engine.books.nodes import NOWHERE
from moorage.engine.descheduling.destinations import find_destination
from moorage.engine.descheduling.journal import MAX_OPEN_MOVES
from moorage.engine.descheduling.meters import Meter
from moorage.engine.descheduling.policies import (
    NEEDED_KINDS,
    all_policies,
    digest,
    fault_of,
    in_force,
    pass_digest,
    revision_of,
)
from moorage.engine.descheduling.protections import protection, replacement_refused, too_few_replicas
from moorage.engine.descheduling.scene import Scene
from moorage.engine.descheduling.strategies.catalogue import AnyGoal, goals_of
from moorage.engine.descheduling.strategies.goal import Tier
from moorage.engine.entries import Entry
from moorage.engine.passes.context import Pass
from moorage.engine.preemption.budgets import Allowance
from moorage.engine.state import State
from moorage.model.frames import Proposed
from moorage.model.moves import Proposal
from moorage.model.pods import Phase, PodRef
from moorage.model.policies import HighNodeUtilization
from moorage.model.resources import CPU, MEMORY, PODS

MAX_SEARCHES = 4000
"""For places, in one pass. Earlier goals may use all but a reserve for each later one."""
_RESERVE = 300
MAX_SEARCHES_IN_VAIN = 250
"""For each goal. After so many it tries only one pod of each shape, and after twice as many it stops."""
_BATCHES_PER_FRAME = 250

Utilization = dict[str, dict[str, float]]
"""Percent by node and resource."""


class Spared(NamedTuple):
    pod: PodRef
    node: str
    strategy: str
    why: str


@dataclass(slots=True)
class Plan:
    time_ms: int
    follows: int
    digest: int = 0
    policies: tuple[str, ...] = ()
    batches: list[tuple[Proposal, ...]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spared: list[Spared] = field(default_factory=list)
    before: Utilization = field(default_factory=dict)
    after: Utilization = field(default_factory=dict)

    @property
    def moves(self) -> list[Proposal]:
        return [move for batch in self.batches for move in batch]

    def frames(self) -> list[Proposed]:
        """A pass with no moves is in the log too, so that a restart does not repeat it. Frames are short to fold."""
        frames, follows = [], self.follows
        for at in range(0, len(self.batches) or 1, _BATCHES_PER_FRAME) if self.digest else ():
            stamp, batches = digest((follows, self.time_ms, self.policies)), self.batches[at : at + _BATCHES_PER_FRAME]
            frames.append(Proposed(self.time_ms, self.digest, batches, self.policies, follows, stamp))
            follows = stamp
        return frames


def plan_pass(state: State, now_ms: int, explain: bool = False, only: Collection[str] | None = None) -> Plan:
    """Leaves the state unchanged. `explain` adds the pods left alone, and the nodes' utilisation.

    With `only`, the other policies make no moves but still guard against being undone.
    """
    plan, stale = Plan(now_ms, state.moves.stamp), state.stale_kinds(now_ms)
    plan.notes = [
        f"{each.key} is disabled: {fault}" for each in all_policies(state) if (fault := fault_of(state, each))
    ]
    if missing := [kind for kind in NEEDED_KINDS if kind in stale]:
        plan.notes.append(f"nothing is planned while these are stale: {', '.join(missing)}")
        return plan
    plan.digest = pass_digest(state, now_ms)
    plan.policies = tuple(policy.key for policy in in_force(state) if only is None or policy.key in only)
    if not plan.digest:
        plan.notes.append("no policy enables any strategy")
    if plan.digest or explain:
        with state.holds.in_force():
            _Planner(Scene(state, now_ms), Pass(state, now_ms, 0, stale), plan, explain).run()
    return plan


class _Planner:
    def __init__(self, scene: Scene, run: Pass, plan: Plan, explain: bool) -> None:
        self._scene, self._run, self._plan, self._explain = scene, run, plan, explain
        self._state = state = scene.state
        self._allowance = Allowance(state.budgets, state.doomed.values())
        self._counts: Counter[tuple[str, ...]] = Counter()
        """Evictions by policy, and by policy and node or namespace."""
        self._room = MAX_OPEN_MOVES - len(state.moves.open)
        self._spared: dict[Entry, Spared] = {}
        self._searches = self._searches_in_vain = 0
        self._goals: list[AnyGoal] = []

    def run(self) -> None:
        scene, plan = self._scene, self._plan
        plan.before = self._utilization()
        self._foresee()
        self._goals = [make() for policy in in_force(self._state) for make in goals_of(scene, policy)]
        self._goals.sort(key=attrgetter("tier"))
        ours = [goal for goal in self._goals if goal.policy.key in plan.policies]
        for served, goal in enumerate(ours, 1):
            self._serve(goal, max(MAX_SEARCHES - _RESERVE * (len(ours) - served), self._searches + _RESERVE))
            if goal.note:
                plan.notes.append(f"{goal.settings.name} of {goal.policy.key}: {goal.note}")
        plan.spared = [spared for entry, spared in self._spared.items() if entry not in scene.moved]
        plan.after = self._utilization()

    def _foresee(self) -> None:
        """Lets the pods that are leaving leave, and carries out the moves of earlier passes."""
        scene, state = self._scene, self._state
        for leaving in state.doomed.values():
            if leaving.slot != NOWHERE:
                state.books.charge(leaving.shape, (leaving.slot,), -1, leaving.steps)
                state.books.bill(leaving.app, leaving.shape, -1)
        for move in state.moves.open.values():
            entry = state.pods.get(move.proposal.pod.uid)
            slot = scene.nodes.slots.get(move.proposal.destination, NOWHERE)
            if move.proposal.strategy == HighNodeUtilization.__name__ and move.proposal.source in scene.nodes.slots:
                scene.emptied[scene.nodes.slots[move.proposal.source]] = True
            if not move.started and entry and not (entry.doom or entry.pod.terminating):
                state.holds.drop(move.claimant)
                scene.lift(entry)
                scene.land(entry, slot)
                self._allowance.spend(entry.pod, 1)
            elif slot != NOWHERE:
                scene.received[slot] += 1
                replacement = state.pods.get(move.replacement.uid) if move.replacement else None
                if move.workload and (replacement is None or replacement.slot == NOWHERE):
                    scene.crowd(move.workload)[slot] += 1

    def _serve(self, goal: AnyGoal, most_searches: int) -> None:
        revision, limit = revision_of(self._state, goal.policy), goal.policy.limits.total
        hopeless: set[object] = set()
        self._searches_in_vain = 0
        for batch in self._rotated(goal):
            spent = self._searches >= most_searches or self._searches_in_vain >= 2 * MAX_SEARCHES_IN_VAIN
            if spent or len(batch) > self._room:
                goal.note = "it has more candidates than one pass takes"
                return
            if limit is not None and self._counts[goal.policy.key,] >= limit and not self._explain:
                return
            if self._searches_in_vain >= MAX_SEARCHES_IN_VAIN and batch[0].shape in hopeless:
                continue
            searches = self._searches_in_vain
            if proposals := self._try(goal, revision, batch):
                self._plan.batches.append(proposals)
                self._room -= len(proposals)
            elif self._searches_in_vain > searches:
                hopeless.add(batch[0].shape)

    def _rotated(self, goal: AnyGoal) -> Iterator[Sequence[Entry]]:
        """Once a goal has searched much in vain it skips ahead, by another distance in each pass, so none starves."""
        candidates, skipped = self._in_scope(goal, goal.candidates()), False
        for batch in candidates:
            yield batch
            if self._searches_in_vain >= MAX_SEARCHES_IN_VAIN and not skipped:
                skipped = True
                passed_over = list(islice(candidates, digest(self._plan.time_ms) % len(self._state.pods)))
                yield from chain(candidates, passed_over)

    def _in_scope(self, goal: AnyGoal, batches: Iterable[Sequence[Entry]]) -> Iterator[Sequence[Entry]]:
        scene, area = self._scene, goal.area.data
        for batch in batches:
            entry = batch[0]
            if entry in scene.moved or (len(batch) == 1 and not goal.covers(entry)):
                continue
            slot = scene.nodes.slots.get(goal.node_of(entry), NOWHERE)
            if (slot != NOWHERE and area[slot]) or (entry.pod.finished and not goal.profile.nodes):
                yield batch

    def _try(self, goal: AnyGoal, revision: int, batch: Sequence[Entry]) -> tuple[Proposal, ...]:
        books, proposals = self._state.books, []
        savepoint = books.savepoint()
        culprit, why = next(((entry, why) for entry in batch if (why := self._protection(goal, entry))), (batch[0], ""))
        for culprit in () if why else batch:
            proposal, why = self._move(goal, revision, culprit)
            if proposal is None:
                break
            proposals.append(proposal)
        if len(proposals) == len(batch):
            return tuple(proposals)
        books.roll_back(savepoint)
        for entry in batch if why and self._explain else ():
            because = why if entry is culprit else f"its node cannot be emptied: {culprit.pod.ref} stays"
            self._spared.setdefault(entry, Spared(entry.pod.ref, goal.node_of(entry), goal.settings.name, because))
        return ()

    def _protection(self, goal: AnyGoal, entry: Entry) -> str:
        if entry.pod.uid in self._state.moves.by_pod:
            return "it is part of a move that is under way"
        if not goal.covers(entry):
            return "the strategy's arguments exclude it"
        evictor = goal.profile.evictor
        return protection(self._scene, evictor, entry) or too_few_replicas(self._scene, evictor, entry)

    def _move(self, goal: AnyGoal, revision: int, entry: Entry) -> tuple[Proposal | None, str]:
        """With neither a proposal nor a reason, the pod is no longer a candidate."""
        scene, pod, limits, key = self._scene, entry.pod, goal.policy.limits, goal.policy.key
        tallies = {
            (key,): (limits.total, "in a pass"),
            (key, "node", pod.node): (limits.per_node, "from one node"),
            (key, "namespace", pod.namespace): (limits.per_namespace, "from one namespace"),
        }
        for tally, (limit, unit) in tallies.items():
            if limit is not None and self._counts[tally] >= limit:
                return None, f"the policy's limit of {limit} evictions {unit} is reached"
        if not self._allowance.permits(pod):
            return None, "its PodDisruptionBudget allows no more disruptions"
        scene.lift(entry)
        wish = goal.wish(entry)
        if wish is None:
            return None, ""
        slot, why = NOWHERE, ""
        self._searches += 1
        if not pod.finished:
            if not self._run.can_judge(entry.shape):
                return None, "what is known of volumes and devices is stale"
            if not (why := replacement_refused(self._state, entry)):
                slot, why = find_destination(goal, self._goals, entry, wish, self._explain)
        if why:
            self._searches_in_vain += 1
            if goal.needs_place and not (goal.tier is Tier.RENEWAL and pod.phase is Phase.PENDING):
                return None, why
        scene.land(entry, slot if pod.owner else NOWHERE)
        self._count(entry, list(tallies), 1)
        self._state.books.on_rollback(self._count, entry, list(tallies), -1)
        destination = "" if slot == NOWHERE else scene.nodes.names[slot]
        return Proposal(pod.ref, pod.node, destination, goal.settings.name, wish.reason, key, revision, goal.number), ""

    def _count(self, entry: Entry, tallies: list[tuple[str, ...]], sign: int) -> None:
        self._allowance.spend(entry.pod, sign)
        for tally in tallies:
            self._counts[tally] += sign

    def _utilization(self) -> Utilization:
        if not self._explain:
            return {}
        scene, meter = self._scene, Meter(self._scene)
        listed = (
            getattr(each, "thresholds", ())
            for policy in in_force(self._state)
            for profile in policy.profiles
            for each in profile.strategies
        )
        names = dict.fromkeys([CPU, MEMORY, PODS, *(name for bounds in listed for name, _ in bounds)])
        shares = {name: meter.percent(name).round(1).tolist() for name in names if name in scene.nodes.allocatable}
        return {scene.nodes.names[slot]: {name: each[slot] for name, each in shares.items()} for slot in scene.slots}
