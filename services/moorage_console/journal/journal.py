"""Takes notes on each frame, after the engine has folded it."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from moorage.engine.state import State
from moorage.model.bookkeeping import Place
from moorage.model.decisions import Bind, Evict, EvictionCause, FailPods, Waiting
from moorage.model.frames import Decided, Frame, Led, Listing, Observed, Reported
from moorage.model.nodes import Node
from moorage.model.objects import Kind
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage_console import capacity
from moorage_console.journal.applications import Stories
from moorage_console.journal.counts import Counts
from moorage_console.journal.events import Change, Detail, Event, Events, Subject
from moorage_console.journal.pods import Tracks

EVICTIONS_KEPT = 10_000


class Sample(NamedTuple):
    time_ms: int
    running: int
    waiting: int
    applications: int
    placed_ever: int
    evicted_ever: int
    fullness: dict[str, float]


class Eviction(Struct):
    time_ms: int
    pod: PodRef
    node: str
    queue: str
    cause: EvictionCause
    message: str
    outcome: Outcome | None = None
    detail: str = ""


class Journal:
    def __init__(self, state: State) -> None:
        self._state = state
        self.events = Events()
        self.stories = Stories(state, self.events, Counts())
        self.tracks = Tracks(state, self.events, self.stories)
        self.evictions: dict[tuple[str, int], Eviction] = {}
        """By UID and attempt, oldest first."""
        self.recent: deque[Sample] = deque(maxlen=720)
        """An hour, every five seconds."""
        self.daily: deque[Sample] = deque(maxlen=1440)
        """A day, every minute."""
        self._evicted_ever = 0
        self._served = state.rivals.served
        self._nodes = {node.name: node for node in state.nodes.records if node}

    @property
    def counts(self) -> Counts:
        return self.stories.counts

    def counts_by_queue(self) -> dict[str, Counter[str]]:
        """Every leaf is there, since a series must stand at zero for its first rise to show in a rate."""
        leaves = (path for path, queue in self._state.queues.by_path.items() if queue.is_leaf)
        return {path: Counter[str]() for path in leaves} | self.counts.queues

    def start_counting(self) -> None:
        """What was read to catch up happened earlier, and must not show as a burst now."""
        self.stories.counts = Counts()

    def note(self, frame: Frame) -> None:
        self.tracks.review(self._note_and_name_pods(frame))
        if isinstance(frame, Led) or self._served != self._state.rivals.served:
            self._served = self._state.rivals.served
            self.tracks.review(self._state.pods)
        self.tracks.review_admitted()
        self.stories.note_endings()
        for samples, step_ms in ((self.recent, 5000), (self.daily, 60_000)):
            if not samples or frame.time_ms // step_ms > samples[-1].time_ms // step_ms:
                samples.append(self.sample(frame.time_ms))
                self.counts.keep_only(self._state.queues.by_path)

    def sample(self, time_ms: int) -> Sample:
        state, tracks = self._state, self.tracks
        fullness = {
            name: round(used / state.nodes.totals[name], 4) for name, used in capacity.requested(state.nodes).items()
        }
        counts = (tracks.running, tracks.waiting, len(state.applications), tracks.placed_ever, self._evicted_ever)
        return Sample(time_ms, *counts, fullness)

    def _note_and_name_pods(self, frame: Frame) -> Iterator[str]:
        """The pods that the frame may have changed."""
        match frame:
            case Observed(kind=Kind.PODS):
                yield from (pod.key for pod in frame.objects)
                yield from frame.gone
                if frame.listing & Listing.END:
                    yield from self.tracks.by_uid.keys() - self._state.pods.keys()
            case Observed(kind=Kind.NODES):
                swept = list(self._nodes) if frame.listing & Listing.END else []
                for name in (*(node.key for node in frame.objects), *frame.gone, *swept):
                    self._review_node(name)
            case Decided():
                yield from self._note_decisions(frame)
            case Reported():
                for result in frame.results:
                    self._note_result(result)
                    if result.outcome is not Outcome.DONE:
                        yield result.pod.uid

    def _note_decisions(self, frame: Decided) -> Iterator[str]:
        for decision in frame.decisions:
            match decision:
                case Bind():
                    yield decision.uid
                case Place():
                    yield from decision.uids
                case Waiting() | FailPods():
                    for pod in decision.pods:
                        about = (Subject.REQUEST, Change.NONE, Detail.NONE, pod.uid)
                        self.events.add(Event(frame.time_ms, *about, self._app_and_queue(pod)[0], (), decision.message))
                        yield pod.uid
                case Evict():
                    self._note_evictions(decision)
                    yield from (victim.pod.uid for victim in decision.victims)

    def _note_evictions(self, plan: Evict) -> None:
        for victim in plan.victims:
            self.evictions[victim.pod.uid, plan.attempt] = Eviction(
                self._state.now_ms,
                victim.pod,
                victim.node,
                self._app_and_queue(victim.pod)[1],
                plan.cause,
                plan.message,
            )
            if len(self.evictions) > EVICTIONS_KEPT:
                del self.evictions[next(iter(self.evictions))]

    def _note_result(self, result: Result) -> None:
        if result.action is Action.BIND and result.outcome is Outcome.REFUSED:
            self.counts.count("bind refused")
        elif result.action is Action.EVICT:
            eviction = self.evictions.get((result.pod.uid, result.attempt))
            if eviction and eviction.outcome in (None, Outcome.UNKNOWN):
                eviction.outcome, eviction.detail = result.outcome, result.detail
                self.counts.evictions[eviction.cause, result.outcome] += 1
                self._evicted_ever += result.outcome is Outcome.DONE

    def _app_and_queue(self, pod: PodRef) -> tuple[str, str]:
        entry = self._state.pods.get(pod.uid)
        return (entry.app.id, entry.app.queue.path) if entry and entry.app else ("", "")

    def _review_node(self, name: str) -> None:
        old, new = self._nodes.pop(name, None), capacity.node_named(self._state.nodes, name)
        if new is None:
            if old:
                self.counts.count("node removed")
                self._node_event(old, Change.REMOVE, Detail.NODE_DECOMMISSION)
            return
        self._nodes[name] = new
        if old is None:
            self._node_event(new, Change.ADD, Detail.NONE)
            return
        if old.cordoned != new.cordoned:
            self._node_event(new, Change.SET, Detail.NODE_SCHEDULABLE, f"schedulable: {str(not new.cordoned).lower()}")
        if old.allocatable != new.allocatable:
            self._node_event(new, Change.SET, Detail.NODE_CAPACITY)

    def _node_event(self, node: Node, change: Change, detail: Detail, message: str = "") -> None:
        self.events.add(
            Event(self._state.now_ms, Subject.NODE, change, detail, node.name, "", node.allocatable, message)
        )
