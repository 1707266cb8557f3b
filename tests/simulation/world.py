"""A cluster, its watchers, a binder and a leading core around the real engine, in virtual time and from one seed."""

import heapq
import random
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count

import msgspec
from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.model import decisions as d
from moorage.model.checkpoints import Part
from moorage.model.cluster import DisruptionBudget, Namespace
from moorage.model.frames import Frame, Led, Listing, Observed, Reported
from moorage.model.gangs import GangMembership, GroupApi, PodGroup
from moorage.model.nodes import Node
from moorage.model.objects import Kind
from moorage.model.pods import Phase, Pod, Submission
from moorage.model.policies import Policy, Usage
from moorage.model.queues import ConfigUpdate
from moorage.model.results import Action, Outcome, Result
from moorage.model.selectors import matches
from moorage.model.settings import Settings
from tests.simulation import checker
from tests.support.records import START_MS

_KINDS = {Pod: Kind.PODS, Node: Kind.NODES, Namespace: Kind.NAMESPACES, ConfigUpdate: Kind.CONFIG}
_KINDS |= {DisruptionBudget: Kind.DISRUPTION_BUDGETS, Policy: Kind.POLICIES, Usage: Kind.USAGE}
_GROUP_KINDS = {GroupApi.SCHEDULER_PLUGINS: Kind.PLUGIN_GROUPS, GroupApi.VOLCANO: Kind.VOLCANO_GROUPS}
_HEARTBEAT_MS = 40_000
_MAX_PASSES_AT_ONCE = 500


@dataclass
class Faults:
    """Each is a probability, except the lag."""

    lag_ms: int = 0
    refused_bind: float = 0
    lost_result: float = 0
    redelivery: float = 0
    relist: float = 0
    failover: float = 0


class World:
    def __init__(self, *objects, seed=0, faults=None, settings=None, max_binds=50):
        self.random = random.Random(seed)
        self.faults = faults or Faults()
        self.settings = settings or Settings()
        self.max_binds = max_binds
        self.now_ms = START_MS
        self.engine, self.standby = Engine(), Engine()
        self.objects = {kind: {} for kind in Kind}
        self.pods = self.objects[Kind.PODS]
        self.nodes = self.objects[Kind.NODES]
        self.run_ms = {}
        """How long each pod runs, by name. Others run for ever."""
        self.grace_ms = defaultdict(lambda: 1000)
        self.refusing = set()
        """Pods whose binds are always refused."""
        self.on_eviction = lambda pod: None
        self.on_bind = lambda pod: None
        self.bound_ms, self.evicted, self.told, self.nominated, self.decisions = {}, [], {}, {}, []
        self.once_whole = set()
        self._agenda, self._ticket = [], count()
        self._epochs, self._counters, self._unsent = Counter(), Counter(), defaultdict(list)
        self._frame_in_flight = False
        self.put(Namespace("default"), *objects)
        self._lead()
        for kind in Kind:
            self._relist(kind)
        self._heartbeat()

    def put(self, *objects):
        for item in objects:
            kind = _GROUP_KINDS[item.ref.api] if isinstance(item, PodGroup) else _KINDS[type(item)]
            if isinstance(item, Pod) and item.uid not in self.pods and item.created_ms == START_MS:
                item = replace(item, created_ms=self.now_ms)
            self.objects[kind][item.key] = item
            self._watch(kind, item)

    def remove(self, kind, key):
        if self.objects[kind].pop(key, None) is not None:
            self._watch(kind, key)

    def remove_node(self, name):
        self.remove(Kind.NODES, name)
        self.later(2000, lambda: [self.remove(Kind.PODS, pod.uid) for pod in self.pods_on(name)])

    def delete(self, uid):
        pod = self.pods.get(uid)
        if pod and pod.node and not pod.finished and not pod.terminating:
            self.put(replace(pod, terminating=True))
            self.later(self.grace_ms[uid], lambda: self.remove(Kind.PODS, uid))
        elif pod and not pod.terminating:
            self.remove(Kind.PODS, uid)

    def finish(self, uid):
        if (pod := self.pods.get(uid)) and not pod.finished:
            self.put(replace(pod, phase=Phase.SUCCEEDED, ready=False))

    def later(self, delay_ms, action):
        heapq.heappush(self._agenda, (self.now_ms + delay_ms, next(self._ticket), action))

    def run(self, seconds=0.5):
        end_ms, passes = self.now_ms + round(seconds * 1000), 0
        while True:
            while self._agenda and self._agenda[0][0] <= self.now_ms:
                heapq.heappop(self._agenda)[2]()
            if not self._frame_in_flight and self._decide():
                passes += 1
                assert passes < _MAX_PASSES_AT_ONCE, f"the engine keeps deciding: {self.decisions[-6:]}"
                continue
            deadline_ms = None if self._frame_in_flight else self.engine.next_deadline_ms()
            next_ms = min(when for when in (self._agenda[0][0], deadline_ms) if when and when > self.now_ms)
            if next_ms > end_ms:
                self.now_ms = end_ms
                return self
            self.now_ms, passes = next_ms, 0

    def pods_on(self, node):
        return [pod for pod in self.pods.values() if pod.node == node and not pod.finished]

    def placements(self, prefix=""):
        live = (pod for pod in self.pods.values() if pod.node and not pod.finished and not pod.terminating)
        return {pod.name: pod.node for pod in live if pod.name.startswith(prefix)}

    def placeholders(self):
        return [pod for pod in self.pods.values() if pod.gang and pod.gang.placeholder]

    def made(self, kind):
        return [decision for decision in self.decisions if isinstance(decision, kind)]

    def append(self, frame):
        wire = msgspec.msgpack.encode(frame)
        for engine in (self.engine, self.standby):
            engine.apply(engine.position + 1, msgspec.msgpack.decode(wire, type=Frame))

    def fail_over(self):
        """The standby leads, and a new standby starts from a checkpoint."""
        saved = msgspec.msgpack.encode(self.engine.checkpoint())
        assert saved == msgspec.msgpack.encode(self.standby.checkpoint()), "leader and standby have drifted apart"
        self.engine, self.standby = self.standby, Engine.restore(msgspec.msgpack.decode(saved, type=list[Part]))
        self._lead()

    def _lead(self):
        self.append(Led(self.now_ms, self.engine.epoch + 1, self.settings))

    def _lag(self):
        return self.random.choice((0, 0, self.random.randint(0, self.faults.lag_ms)))

    def _happens(self, probability):
        return self.random.random() < probability

    def _watch(self, kind, change):
        if not self._unsent[kind]:
            self.later(self._lag(), lambda: self._report(kind))
        self._unsent[kind].append(change)

    def _report(self, kind):
        changes = {getattr(change, "key", change): change for change in self._unsent.pop(kind, [])}
        if self._happens(self.faults.relist):
            self._relist(kind)
        else:
            gone = [change for change in changes.values() if isinstance(change, str)]
            self._observe(kind, [change for change in changes.values() if not isinstance(change, str)], gone)

    def _observe(self, kind, objects, gone=(), listing=Listing.NONE):
        self._counters[kind] += 1
        self.append(Observed(self.now_ms, kind, self._epochs[kind], self._counters[kind], objects, list(gone), listing))

    def _relist(self, kind):
        self._unsent.pop(kind, None)
        self._epochs[kind] += 1
        self._counters[kind] = 0
        objects = list(self.objects[kind].values())
        self._observe(kind, objects[: len(objects) // 2], listing=Listing.BEGIN)
        self._observe(kind, objects[len(objects) // 2 :], listing=Listing.END)

    def _heartbeat(self):
        for kind in Kind:
            self._observe(kind, [])
        self.later(_HEARTBEAT_MS, self._heartbeat)

    def _decide(self):
        frame = self.engine.decide(self.now_ms, self.max_binds)
        if frame is None:
            return False
        assert frame == self.standby.decide(self.now_ms, self.max_binds), "the standby decides otherwise"
        checker.check_decisions(self.engine.state, frame)
        self._frame_in_flight = True
        self.later(self._lag() // 4, lambda: self._land(frame))
        return True

    def _land(self, frame):
        self._frame_in_flight = False
        if self._happens(self.faults.failover):
            self.fail_over()
        self.append(frame)
        if frame.epoch == self.engine.epoch:
            self.decisions += frame.decisions
            self.later(self._lag(), lambda: self._deliver(frame, 1))
            if self._happens(self.faults.redelivery):
                self.later(self.random.randint(0, 50_000), lambda: self._deliver(frame, 2))

    def _deliver(self, frame, delivery):
        results = []
        for decision in frame.decisions:
            match decision:
                case d.Bind():
                    results.append(self._bind(decision, delivery))
                case d.Evict():
                    results += self._evict(decision)
                case _:
                    self._write(decision)
        if results and self._happens(self.faults.lost_result):
            results = [replace(result, outcome=Outcome.UNKNOWN) for result in results]
        if results:
            self.later(self._lag(), lambda: self.append(Reported(self.now_ms, results, delivery)))

    def _bind(self, bind, delivery):
        pod = self.pods.get(bind.uid)
        if delivery > 1:
            outcome = Outcome.UNKNOWN
        elif pod is None or pod.terminating or pod.finished or pod.node:
            outcome = Outcome.DONE if pod and pod.node == bind.node else Outcome.MOOT
        elif bind.uid in self.refusing or self._happens(self.faults.refused_bind):
            outcome = Outcome.REFUSED
        else:
            outcome = Outcome.DONE
            self._start(replace(pod, node=bind.node, phase=Phase.RUNNING, ready=True, started_ms=self.now_ms))
        return Result(
            Action.BIND, d.PodRef(bind.uid, bind.namespace, bind.name), bind.node, bind.attempt, outcome, "no"
        )

    def _start(self, pod):
        self.put(pod)
        self.bound_ms[pod.name] = self.now_ms
        if pod.node in self.nodes:
            checker.check_node(self.nodes[pod.node], self.pods_on(pod.node))
        else:
            self.later(2000, lambda: self.remove(Kind.PODS, pod.uid))
        if pod.name in self.run_ms:
            self.later(self.run_ms[pod.name], lambda: self.finish(pod.uid))
        if ref := pod.gang and pod.gang.pod_group:
            bound = sum(bool(each.node and each.gang and each.gang.pod_group == ref) for each in self.pods.values())
            group = self.objects[_GROUP_KINDS[ref.api]].get(f"{ref.namespace}/{ref.name}")
            if group and bound >= group.min_member:
                self.once_whole.add(ref)
        self.on_bind(pod)

    def _evict(self, order):
        present = [v for v in order.victims if (pod := self.pods.get(v.pod.uid)) and not pod.terminating]
        refused = any(not victim.force and self._budget_refuses(self.pods[victim.pod.uid]) for victim in present)
        for victim in [] if refused else present:
            pod = self.pods[victim.pod.uid]
            self.evicted.append(pod.name)
            self.delete(pod.uid)
            self.on_eviction(pod)
        outcome = Outcome.REFUSED if refused else Outcome.DONE
        return [Result(Action.EVICT, victim.pod, victim.node, order.attempt, outcome) for victim in order.victims]

    def _budget_refuses(self, pod):
        budgets = self.objects[Kind.DISRUPTION_BUDGETS].values()
        return any(matches(budget.selector, pod.labels) and not budget.disruptions_allowed for budget in budgets)

    def _write(self, decision):
        match decision:
            case d.Waiting():
                self.told.update({pod.name: (decision.reason, decision.message) for pod in decision.pods})
            case d.Nominate():
                self.nominated[decision.pod.name] = decision.node
            case d.FailPods():
                unbound = [pod for ref in decision.pods if (pod := self.pods.get(ref.uid)) and not pod.node]
                self.put(*(replace(pod, phase=Phase.FAILED) for pod in unbound))
            case d.RemovePlaceholders():
                for pod in decision.pods:
                    self.remove(Kind.PODS, pod.uid)
            case d.CreatePlaceholders():
                self.put(*(self._placeholder(decision, name) for name in decision.names if name not in self.pods))

    def _placeholder(self, order, name):
        group, submission = order.group, Submission(order.app_id, order.queue)
        gang = GangMembership(group.name, placeholder=True)
        return Pod(
            name, "default", name, self.now_ms, order.scheduler, group.spec, dict(group.labels), submission, gang=gang
        )
