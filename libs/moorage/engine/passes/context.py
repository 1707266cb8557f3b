"""What the steps of one pass share: the decisions so far, and how much work is left."""

from collections.abc import Sequence

from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.queues.applications import Application
from moorage.engine.search import Steps
from moorage.engine.state import State
from moorage.model.bookkeeping import FreeRoom, KeepRoom, Place
from moorage.model.decisions import Bind, Decision
from moorage.model.objects import Kind
from moorage.model.resources import Resources

MAX_TURNS_IN_VAIN = 2000
MAX_PODS_TOLD = 2000
MAX_PREEMPTION_PLANS = 32


class Pass:
    def __init__(self, state: State, now_ms: int, max_binds: int, stale: Sequence[Kind]) -> None:
        self.state = state
        self.now_ms = now_ms
        self.stale = frozenset(stale)
        self.decisions: list[Decision] = []
        self.binds_left = max_binds
        self.turns_left = MAX_TURNS_IN_VAIN + max_binds
        self.tellings_left = MAX_PODS_TOLD
        self.plans_left = MAX_PREEMPTION_PLANS
        self.evictions = 0
        self.unfit: set[tuple[Shape, int]] = set()
        """Shapes that found no node, with the number of earmarks that had yielded."""
        self.fruitless: set[object] = set()
        """Other searches that need not be repeated in this pass."""
        self._weighed: set[object] = set()
        self._reasons: dict[Shape, str] = {}
        self._provisioning_stale = any(self.stale.intersection(each.kinds) for each in state.books.provisioners)

    def can_judge(self, shape: Shape) -> bool:
        return not (shape.provisioned and self._provisioning_stale)

    def weigh(self, shape: Shape) -> None:
        """Costly rules use up turns, once each, so that a tenant with many cannot make a pass long."""
        weights: dict[object, int] = {shape: shape.spec.weight}
        for provisioner in self.state.books.provisioners_of(shape):
            weights.update(provisioner.weights(shape.spec).items())
        self.turns_left -= sum(weight for key, weight in weights.items() if key not in self._weighed)
        self._weighed.update(weights)

    def why_not(self, shape: Shape) -> str:
        if shape not in self._reasons:
            self._reasons[shape] = self.state.rules.why_not(shape)
        return self._reasons[shape]

    def bind(self, entries: Sequence[Entry], slots: Sequence[int], steps: Sequence[Steps] = ()) -> None:
        """Orders binds for the first of the entries, one for each slot, or places them if they need preparing."""
        if steps and any(steps):
            self.place(entries, slots, steps)
            return
        names, decisions = self.state.nodes.names, self.decisions
        for index, slot in enumerate(slots):
            entry = entries[index]
            pod = entry.pod
            decisions.append(Bind(pod.uid, pod.namespace, pod.name, names[slot], entry.attempt + 1, entry.told is None))
        self.binds_left -= len(slots)

    def place(self, entries: Sequence[Entry], slots: Sequence[int], steps: Sequence[Steps]) -> None:
        uids = tuple(entry.pod.uid for entry in entries[: len(slots)])
        self.decisions.append(Place(uids, self.node_names(slots), tuple(steps) if any(steps) else ()))
        self.binds_left -= len(slots)

    def keep_room(self, terms: KeepRoom) -> None:
        self.state.holds.keep(terms)
        self.decisions.append(terms)

    def free_room(self, claimant: str) -> None:
        if self.state.holds.drop(claimant):
            self.decisions.append(FreeRoom(claimant))

    def flag(self, app: Application, requests: Resources, count: int) -> None:
        """Counts, for the rest of the pass, demand that autoscalers are shown."""
        app.count_flagged(requests, count)
        self.state.books.on_rollback(app.count_flagged, requests, -count)

    def node_names(self, slots: Sequence[int]) -> tuple[str, ...]:
        names = self.state.nodes.names
        return tuple(names[slot] for slot in slots)
