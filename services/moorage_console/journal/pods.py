"""When each of our pods asked for room, got it and gave it back."""

from collections.abc import Iterable

from msgspec import Struct

from moorage.engine.entries import Entry
from moorage.engine.queues.applications import Application
from moorage.engine.state import State
from moorage.model.decisions import EvictionCause
from moorage_console.capacity import node_named
from moorage_console.journal.applications import Stories
from moorage_console.journal.events import Change, Detail, Event, Events, Subject
from moorage_console.survey import waits_for_us

INSTANCE_TYPE = "node.kubernetes.io/instance-type"


class Track(Struct):
    """A pod as the journal last saw it."""

    entry: Entry
    app: Application | None = None
    node: str = ""
    placed_ms: int = 0
    preempted: bool = False


class Tracks:
    def __init__(self, state: State, events: Events, stories: Stories) -> None:
        self._state = state
        self._events = events
        self._stories = stories
        self.by_uid: dict[str, Track] = {}
        self.running = 0
        self.placed_ever = 0
        self._unadmitted: set[str] = set(state.unadmitted)
        for uid, entry in state.pods.items():
            if self._is_ours(entry):
                node = self._node_of(entry)
                self.by_uid[uid] = Track(entry, entry.app, node, entry.pod.started_ms or entry.pod.created_ms)
                self.running += bool(node)

    @property
    def waiting(self) -> int:
        return len(self.by_uid) - self.running

    def placed_ms(self, entry: Entry) -> int:
        """For a pod that was placed before the console looked, when it started."""
        track = self.by_uid.get(entry.pod.uid)
        return track.placed_ms if track and track.node else entry.pod.started_ms or entry.pod.created_ms

    def review(self, uids: Iterable[str]) -> None:
        """Compares the pods with what they were."""
        apps: dict[Application, None] = {}
        for uid in uids:
            entry, track = self._state.pods.get(uid), self.by_uid.get(uid)
            if entry is not None and self._is_ours(entry):
                track = track or self.by_uid.setdefault(uid, Track(entry))
                self._follow(track, entry)
            elif track:
                self._end(track)
            if track and track.app:
                apps[track.app] = None
        for app in apps:
            self._stories.review(app)

    def review_admitted(self) -> None:
        """Pods that no frame names get their applications when what they lacked arrives."""
        if len(self._unadmitted) != len(self._state.unadmitted):
            admitted = self._unadmitted - self._state.unadmitted.keys()
            self._unadmitted = set(self._state.unadmitted)
            self.review(sorted(admitted))

    def _follow(self, track: Track, entry: Entry) -> None:
        track.entry, node = entry, self._node_of(entry)
        if track.node and track.node != node:
            self._release(track)
        if entry.app is not track.app:
            track.app = entry.app
            if entry.app:
                self._stories.review(entry.app)
                self._event(track, Change.ADD, Detail.APP_ALLOC if track.node else Detail.APP_REQUEST)
        if node and not track.node:
            self._allocate(track, node)
        if entry.doom and entry.doom.cause in (EvictionCause.PREEMPTION, EvictionCause.QUOTA):
            track.preempted = True

    def _allocate(self, track: Track, node: str) -> None:
        pod, counts = track.entry.pod, self._stories.counts
        track.node, track.placed_ms = node, (pod.started_ms or pod.created_ms) if pod.node else self._state.now_ms
        self.running += 1
        if not pod.node:
            self.placed_ever += 1
            counts.count("allocated", track.app.queue.path if track.app else "")
            counts.count_wait(max(track.placed_ms - pod.created_ms, 0) / 1000)
        self._event(track, Change.ADD, Detail.APP_ALLOC)
        self._node_event(track, Change.ADD)

    def _release(self, track: Track) -> None:
        entry, nodes = track.entry, self._state.nodes
        self._stories.counts.count("released", track.app.queue.path if track.app else "")
        self._event(track, Change.REMOVE, Detail.ALLOC_PREEMPT if track.preempted else Detail.ALLOC_CANCEL)
        self._node_event(track, Change.REMOVE)
        if track.app:
            node = node_named(nodes, track.node)
            use = "placeholder" if entry.placeholder else "preempted" if track.preempted else "used"
            spent = self._stories.of(track.app.serial).spent[use, node.labels.get(INSTANCE_TYPE, "") if node else ""]
            seconds = max(self._state.now_ms - track.placed_ms, 0) // 1000
            for name, amount in entry.shape.requests:
                spent[name] += amount * seconds
        track.node, track.preempted = "", False
        self.running -= 1

    def _end(self, track: Track) -> None:
        if track.node:
            self._release(track)
        else:
            self._event(track, Change.REMOVE, Detail.REQUEST_CANCEL)
        del self.by_uid[track.entry.pod.uid]

    def _is_ours(self, entry: Entry) -> bool:
        if entry.slot < 0:
            return waits_for_us(self._state, entry)
        return entry.app is not None or entry.pod.scheduler in self._state.rivals.served

    def _node_of(self, entry: Entry) -> str:
        return self._state.nodes.names[entry.slot] if entry.slot >= 0 else ""

    def _event(self, track: Track, change: Change, detail: Detail) -> None:
        if track.app:
            about = (track.app.id, track.entry.pod.uid, track.entry.shape.requests)
            self._events.add(Event(self._state.now_ms, Subject.APPLICATION, change, detail, *about))

    def _node_event(self, track: Track, change: Change) -> None:
        about = (track.node, track.entry.pod.uid, track.entry.shape.requests)
        self._events.add(Event(self._state.now_ms, Subject.NODE, change, Detail.NODE_ALLOC, *about))
