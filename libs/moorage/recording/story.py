"""All that the log says about one pod, or about each that has had its name."""

from collections.abc import Iterator

from msgspec import Struct

from moorage.engine.engine import Engine
from moorage.engine.entries import Entry
from moorage.model.bookkeeping import FreeRoom, GangStanding, KeepRoom, Place
from moorage.model.decisions import Announce, Bind, Decision, Evict, FailPods, Nominate, Prepare, Waiting
from moorage.model.frames import Decided, Frame, Observed, Reported
from moorage.model.pods import Pod, PodRef
from moorage.model.resources import PODS, format_amount


class Happening(Struct, frozen=True):
    position: int
    time_ms: int
    pod: str
    text: str


class _Subject:
    def __init__(self, pod: Pod) -> None:
        self.pod = pod
        self.queue = ""
        self.claimants = {pod.uid}
        self.standing = ""
        self.holds_room = False


class Story:
    def __init__(self, name: str) -> None:
        """`name` is `namespace/name`, a bare name or a UID."""
        self.happenings: list[Happening] = []
        self._name = name
        self._namespace, _, self._bare = name.rpartition("/")
        self._subjects: dict[str, _Subject] = {}

    def begin(self, engine: Engine, time_ms: int) -> None:
        for entry in engine.state.pods.values():
            if self._is_about(entry.pod):
                subject = self._subjects[entry.pod.uid] = _Subject(entry.pod)
                texts = [f"exists when the recording starts: {_described(entry.pod)}", *_changes(subject, entry)]
                texts += [f"waits: {entry.told.message}"] if entry.told and entry.slot < 0 else []
                self.happenings += [Happening(engine.position, time_ms, str(entry.pod.ref), text) for text in texts]

    def listen(self, engine: Engine, frame: Frame) -> None:
        pods = engine.state.pods
        told: list[tuple[PodRef, str]] = []
        for item in frame.objects if isinstance(frame, Observed) else ():
            if isinstance(item, Pod) and item.uid not in self._subjects and self._is_about(item):
                self._subjects[item.uid] = _Subject(item)
                told.append((item.ref, f"appears: {_described(item)}"))
        for uid, subject in list(self._subjects.items()):
            texts = [
                *_in_frame(subject, frame, engine.epoch),
                *(_changes(subject, pods[uid]) if uid in pods else ["is gone"]),
            ]
            told += [(subject.pod.ref, text) for text in texts]
            if uid not in pods:
                del self._subjects[uid]
        self.happenings += [Happening(engine.position, frame.time_ms, str(pod), text) for pod, text in told]

    def _is_about(self, pod: Pod) -> bool:
        return (pod.name == self._bare and self._namespace in ("", pod.namespace)) or pod.uid == self._name


def _described(pod: Pod) -> str:
    requests = [f"{name} {format_amount(name, amount)}" for name, amount in pod.spec.requests if name != PODS]
    facts = [*requests, f"priority {pod.spec.priority}", f"scheduler {pod.scheduler}"]
    return ", ".join(facts + ["gated"] * pod.gated + [f"{pod.phase} on node {pod.node}"] * bool(pod.node))


def _changes(subject: _Subject, entry: Entry) -> Iterator[str]:
    old, new = subject.pod, entry.pod
    subject.pod = new
    if entry.app and entry.app.queue.path != subject.queue:
        subject.queue = entry.app.queue.path
        yield f"joins application {entry.app.id} in queue {subject.queue} ({entry.app.why})"
    if entry.gang and entry.gang.key not in subject.claimants:
        subject.claimants.add(entry.gang.key)
        yield f"is a member of {entry.gang.title}"
    if entry.ask and next(iter(entry.ask.pods)) == new.uid:
        subject.claimants.add(entry.ask.claimant)
    for happened, text in (
        (old.gated and not new.gated, "its gates are removed"),
        (old.spec != new.spec, f"its spec changes: {_described(new)}"),
        (old.labels != new.labels, "its labels change"),
        (old.node != new.node, f"is seen on node {new.node}"),
        (old.phase != new.phase, f"is {new.phase}"),
        (old.terminating != new.terminating, "is being deleted"),
    ):
        if happened:
            yield text


def _in_frame(subject: _Subject, frame: Frame, epoch: int) -> Iterator[str]:
    if isinstance(frame, Reported):
        for result in frame.results:
            if result.pod.uid == subject.pod.uid:
                yield f"the binder reports {result.action}: {result.outcome}" + f" ({result.detail})" * bool(
                    result.detail
                )
    elif isinstance(frame, Decided) and frame.epoch == epoch:
        for decision in frame.decisions:
            yield from filter(None, (_about_pod(subject.pod.ref, decision), _about_room(subject, decision)))


def _about_pod(pod: PodRef, decision: Decision) -> str:
    match decision:
        case Bind() if decision.uid == pod.uid:
            return f"is ordered bound to node {decision.node}"
        case Place() if pod.uid in decision.uids:
            return f"is placed on node {decision.nodes[decision.uids.index(pod.uid)]}"
        case Prepare() if decision.pod == pod:
            return f"its volumes and devices are ordered {'released' if decision.undo else 'prepared'}"
        case Waiting() if pod in decision.pods:
            return f"waits: {decision.message}"
        case Announce() | FailPods() if pod in decision.pods:
            return f"{decision.reason}: {decision.message}"
        case Nominate() if decision.pod == pod and decision.node:
            return f"is nominated for node {decision.node}"
        case Evict() if any(victim.pod == pod for victim in decision.victims):
            return f"is ordered evicted ({decision.cause}): {decision.message}"
    return ""


def _about_room(subject: _Subject, decision: Decision) -> str:
    match decision:
        case Evict() if decision.claimant in subject.claimants and subject.pod.ref not in (
            each.pod for each in decision.victims
        ):
            return "preempts " + ", ".join(f"{victim.pod} on {victim.node}" for victim in decision.victims)
        case KeepRoom() if decision.claimant in subject.claimants and not subject.pod.node:
            subject.holds_room = True
            nodes = list(dict.fromkeys(node for room in decision.rooms for node in room.nodes))
            where = ", ".join(nodes[:5]) + ", ..." * (len(nodes) > 5) if nodes else f"the quota of {decision.account}"
            return f"has room kept ({decision.purpose}) in {where}"
        case FreeRoom() if decision.claimant in subject.claimants and subject.holds_room:
            subject.holds_room = False
            return "has room kept no longer"
        case GangStanding() if decision.gang in subject.claimants and decision.standing != subject.standing:
            subject.standing = decision.standing
            return f"its gang is {decision.standing}"
    return ""
