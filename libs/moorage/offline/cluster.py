"""Stands in for the binders, kubelets and workload controllers. Every write succeeds and takes no time."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from moorage.model.decisions import Bind, CreatePlaceholders, Evict, FailPods, Prepare, RemovePlaceholders
from moorage.model.frames import Decided, Reported
from moorage.model.gangs import GangMembership
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Phase, Pod, Submission
from moorage.model.results import Action, Outcome, Result
from moorage.model.storage import VolumeClaim
from moorage.model.symptoms import USUAL_CONDITIONS
from moorage.offline import provisioning
from moorage.offline.budgets import BudgetKeeper
from moorage.offline.log import VirtualLog
from moorage.offline.scenario import Change, Course, Scenario

_ENDLESS = Course()
_HEALTHY = sum(USUAL_CONDITIONS.values())
_HEIR = "-heir-"


@dataclass(slots=True)
class Fates:
    """What has become of pods, by `namespace/name`."""

    placements: dict[str, str] = field(default_factory=dict)
    evictions: list[tuple[str, str]] = field(default_factory=list)
    """With the message that each victim was given."""
    failed: dict[str, str] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)


class VirtualCluster:
    def __init__(self, log: VirtualLog, scenario: Scenario) -> None:
        self.fates = Fates()
        self.changes = 0
        """Rises whenever something happens to a pod that is no placeholder, or to another object."""
        self._log = log
        self._traits = scenario.traits
        self._courses = dict(scenario.courses)
        self._pods = {uid: entry.pod for uid, entry in log.engine.state.pods.items()}
        self._budgets = BudgetKeeper(log, scenario.budget_floors)
        self._events: list[tuple[int, int, Callable[[Pod], None], str]] = []
        self._numbers = count()
        self._heirs: Counter[str] = Counter()
        self._first_names: dict[str, str] = {}
        for pod in self._pods.values():
            self._plan_life(pod)
        for kind in (Kind.DISRUPTION_BUDGETS, Kind.VOLUME_CLAIMS):
            self._take_over(scenario.objects.get(kind, ()))

    def next_event_ms(self) -> int | None:
        while self._events and self._events[0][3] not in self._pods:
            heapq.heappop(self._events)
        return self._events[0][0] if self._events else None

    def catch_up(self) -> None:
        while self._events and self._events[0][0] <= self._log.now_ms:
            _, _, happen, uid = heapq.heappop(self._events)
            if pod := self._pods.get(uid):
                happen(pod)

    def apply(self, change: Change) -> None:
        self.changes += 1
        for item in change.objects:
            if isinstance(item, Pod):
                (self._amend if change.amends else self._add)(item)
            else:
                self._log.put(change.kind, item)
        self._take_over(change.objects)
        for key in change.gone:
            if change.kind is not Kind.PODS:
                self._log.remove(change.kind, key)
            if change.kind is Kind.DISRUPTION_BUDGETS:
                self._budgets.remove(key)
        if change.gone and change.kind is Kind.NODES:
            lost = set(change.gone)
            for pod in [pod for pod in self._pods.values() if pod.node in lost]:
                self._replace(pod)

    def carry_out(self, frame: Decided) -> None:
        results = []
        for order in frame.decisions:
            match order:
                case Bind() if order.uid in self._pods:
                    self._bind(self._pods[order.uid], order.node)
                case Prepare():
                    provisioning.prepare(self._log, order)
                    results.append(Result(Action.PREPARE, order.pod, order.node, order.attempt, Outcome.DONE))
                case Evict():
                    self._evict(order)
                case FailPods():
                    self._fail(order)
                case CreatePlaceholders():
                    self._create_placeholders(order)
                case RemovePlaceholders():
                    for pod in filter(None, (self._pods.get(each.uid) for each in order.pods)):
                        self._delete(pod)
        if results:
            self._log.append(Reported(frame.time_ms, results))

    def _take_over(self, items: Sequence[ClusterObject]) -> None:
        self._budgets.put(items, self._pods.values())
        for item in items:
            if isinstance(item, VolumeClaim):
                provisioning.provision_at_once(self._log, item)

    def _add(self, pod: Pod) -> None:
        self._put(pod)
        self._plan_life(pod)

    def _amend(self, pod: Pod) -> None:
        if (known := self._pods.get(pod.uid)) and not (known.node or known.finished):
            self._put(pod)

    def _plan_life(self, pod: Pod) -> None:
        course = self._courses.get(pod.uid, _ENDLESS)
        if course.deleted_ms is not None:
            self._schedule(course.deleted_ms, self._delete, pod)
        elif pod.terminating:
            self._schedule(self._log.now_ms + course.stop_ms, self._delete, pod)
        if pod.node and course.run_ms is not None and not pod.finished:
            self._schedule((pod.started_ms or self._log.now_ms) + course.run_ms, self._finish, pod)

    def _schedule(self, time_ms: int, happen: Callable[[Pod], None], pod: Pod) -> None:
        heapq.heappush(self._events, (time_ms, next(self._numbers), happen, pod.uid))

    def _put(self, pod: Pod) -> None:
        self.changes += not _is_placeholder(pod)
        self._budgets.count(self._pods.get(pod.uid), pod)
        self._pods[pod.uid] = pod
        self._log.put(Kind.PODS, pod)

    def _delete(self, pod: Pod) -> None:
        self.changes += not _is_placeholder(pod)
        self._budgets.count(self._pods.pop(pod.uid), None)
        self._courses.pop(pod.uid, None)
        self._log.remove(Kind.PODS, pod.uid)
        provisioning.release_claims(self._log, pod)

    def _bind(self, pod: Pod, node: str) -> None:
        now_ms, traits = self._log.now_ms, self._traits.get(pod.uid, pod.traits) | _HEALTHY
        self._put(
            replace(pod, node=node, phase=Phase.RUNNING, ready=True, started_ms=now_ms, steady_ms=now_ms, traits=traits)
        )
        if not _is_placeholder(pod):
            self.fates.placements[_name(pod)] = node
        if (run_ms := self._courses.get(pod.uid, _ENDLESS).run_ms) is not None:
            self._schedule(now_ms + run_ms, self._finish, pod)

    def _finish(self, pod: Pod) -> None:
        if pod.terminating:
            return
        course = self._courses[pod.uid]
        ended = replace(pod, phase=Phase.FAILED if course.fails else Phase.SUCCEEDED, ready=False)
        self._put(ended)
        self.fates.finished.append(_name(pod))
        if pod.gang:  # A gang counts its finished members.
            provisioning.release_claims(self._log, pod)
        else:
            self._delete(ended)
        if course.followers and not course.fails:
            self._create_heir(pod, replace(course, followers=course.followers - 1))

    def _fail(self, order: FailPods) -> None:
        for pod in filter(None, (self._pods.get(each.uid) for each in order.pods)):
            self._put(replace(pod, phase=Phase.FAILED))
            self.fates.failed[_name(pod)] = order.message

    def _evict(self, order: Evict) -> None:
        for victim in order.victims:
            if (pod := self._pods.get(victim.pod.uid)) is None or pod.terminating:
                continue
            self._put(replace(pod, terminating=True))
            self._schedule(self._log.now_ms + self._courses.get(pod.uid, _ENDLESS).stop_ms, self._replace, pod)
            if not _is_placeholder(pod):
                self.fates.placements.pop(_name(pod), None)
                self.fates.evictions.append((_name(pod), order.message))

    def _replace(self, pod: Pod) -> None:
        course = self._courses.get(pod.uid)
        self._delete(pod)
        if pod.owner and pod.owner.kind not in ("Node", "DaemonSet") and not pod.finished:
            self._create_heir(pod, course)

    def _create_heir(self, pod: Pod, course: Course | None) -> None:
        """The next pod of the same controller: `web-0` is followed by `web-0-2`, except in a StatefulSet."""
        first = self._first_names.pop(pod.uid, pod.name)
        self._heirs[key := f"{pod.namespace}/{first}"] += 1
        heir = replace(
            unplaced(pod),
            uid=f"{pod.uid.partition(_HEIR)[0]}{_HEIR}{next(self._numbers)}",
            name=first if pod.owner and pod.owner.kind == "StatefulSet" else f"{first}-{self._heirs[key] + 1}",
            created_ms=self._log.now_ms,
        )
        self._first_names[heir.uid] = first
        if course:
            self._courses[heir.uid] = course
        self._add(provisioning.with_own_claims(self._log, heir))

    def _create_placeholders(self, order: CreatePlaceholders) -> None:
        group, namespace = order.group, order.owner.namespace
        membership = GangMembership(group.name, pod_group=order.pod_group, placeholder=True)
        submission = Submission(order.app_id, order.queue)
        for name in order.names:
            traits = (self._log.now_ms, order.scheduler, group.spec, dict(group.labels), submission)
            self._put(Pod(name, namespace, name, *traits, priority_class=order.priority_class, gang=membership))


def unplaced(pod: Pod) -> Pod:
    return replace(
        pod,
        node="",
        phase=Phase.PENDING,
        terminating=False,
        ready=False,
        started_ms=0,
        nominated_node="",
        symptoms=None,
    )


def _is_placeholder(pod: Pod) -> bool:
    return pod.gang is not None and pod.gang.placeholder


def _name(pod: Pod) -> str:
    return f"{pod.namespace}/{pod.name}"
