"""Follows a log, recorded or simulated, and notes when each of our pods waited and ran."""

from dataclasses import dataclass

from moorage.engine.engine import Engine
from moorage.engine.entries import Entry
from moorage.engine.state import State
from moorage.model.decisions import Evict
from moorage.model.frames import Decided, Frame, Listing, Observed, Reported
from moorage.model.objects import Kind
from moorage.model.resources import Resources
from moorage.model.results import Action, Outcome

NO_QUEUE = "(no queue)"


@dataclass(slots=True)
class Stay:
    queue: str
    requests: Resources
    arrived_ms: int | None
    """None for a pod that came bound."""
    bound_ms: int | None = None
    ended_ms: int | None = None
    evicted: bool = False


class Meter:
    def __init__(self) -> None:
        self.stays: list[Stay] = []
        self.capacities: list[tuple[int, dict[str, int]]] = []
        """What the nodes offer, from each time on."""
        self.last_ms = 0
        """When a pod last came, started or ended."""
        self._open: dict[str, tuple[Entry, Stay]] = {}

    def begin(self, state: State, now_ms: int) -> None:
        self.capacities.append((now_ms, dict(state.nodes.totals)))
        for entry in state.pods.values():
            self._note(state, entry, now_ms)

    def listen(self, engine: Engine, frame: Frame) -> None:
        state = engine.state
        if not isinstance(frame, Observed):
            self._note_evictions(frame)
            return
        if frame.kind is Kind.NODES and (frame.objects or frame.gone or frame.listing):
            self.capacities.append((frame.time_ms, dict(state.nodes.totals)))
        elif frame.kind is Kind.PODS:
            for item in frame.objects:
                if entry := state.pods.get(item.key):
                    self._note(state, entry, frame.time_ms)
            for uid in list(self._open) if frame.listing & Listing.END else frame.gone:
                if uid in self._open and uid not in state.pods:
                    self._open.pop(uid)[1].ended_ms = self.last_ms = frame.time_ms

    def close(self) -> None:
        for entry, stay in self._open.values():
            if entry.app:
                stay.queue = entry.app.queue.path

    def _note_evictions(self, frame: Frame) -> None:
        news = []
        if isinstance(frame, Decided):
            orders = (order for order in frame.decisions if isinstance(order, Evict))
            news = [(victim.pod.uid, True) for order in orders for victim in order.victims]
        elif isinstance(frame, Reported):
            results = (result for result in frame.results if result.action is Action.EVICT)
            news = [(result.pod.uid, False) for result in results if result.outcome is Outcome.REFUSED]
        for uid, evicted in news:
            if uid in self._open:
                self._open[uid][1].evicted = evicted

    def _note(self, state: State, entry: Entry, now_ms: int) -> None:
        pod = entry.pod
        if pod.uid not in self._open:
            if pod.scheduler not in state.settings.scheduler_names or entry.placeholder or pod.finished:
                return
            self.stays.append(Stay(NO_QUEUE, pod.spec.requests, None if pod.node else now_ms))
            self._open[pod.uid], self.last_ms = (entry, self.stays[-1]), now_ms
        stay = self._open[pod.uid][1]
        if entry.app:
            stay.queue = entry.app.queue.path
        if pod.node and stay.bound_ms is None:
            stay.bound_ms = self.last_ms = now_ms
        if pod.finished:
            stay.ended_ms = self.last_ms = now_ms
            del self._open[pod.uid]
