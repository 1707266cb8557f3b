"""A recording to a scenario: when pods came and how long they ran, but not where or when they were placed."""

from collections import defaultdict
from dataclasses import dataclass

from moorage.engine.engine import Engine
from moorage.engine.entries import Entry
from moorage.engine.state import ESSENTIAL_KINDS, State
from moorage.model.decisions import Evict
from moorage.model.devices import DeviceClaim
from moorage.model.frames import Decided, Frame, Listing, Observed, Reported
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Phase, Pod
from moorage.model.queues import ConfigUpdate
from moorage.model.results import Action, Outcome
from moorage.model.storage import Volume, VolumeClaim
from moorage.offline.cluster import unplaced
from moorage.offline.scenario import Change, Course, Scenario

_NEVER_DELETED = (
    Kind.NAMESPACES,
    Kind.PLUGIN_GROUPS,
    Kind.VOLCANO_GROUPS,
    Kind.VOLUME_CLAIMS,
    Kind.VOLUMES,
    Kind.DEVICE_CLAIMS,
)
"""A pod that starts later than it did must still find these."""


@dataclass(slots=True)
class _Life:
    uid: str
    """Of the pod that arrives. Those that replaced it after evictions go on with the same life."""
    pod: Pod
    by_the_clock: bool
    """It ends when it is deleted, and not when its work is done."""
    bound_ms: int = 0
    evicted: bool = False


class DemandReader:
    def __init__(self) -> None:
        self.scenario: Scenario | None = None
        """None until the recording has listed the cluster."""
        self._lives: dict[str, _Life] = {}
        self._awaiting_heirs: defaultdict[str, list[_Life]] = defaultdict(list)
        self._known: defaultdict[Kind, dict[str, ClusterObject]] = defaultdict(dict)
        self._now_ms = 0

    def begin(self, state: State, now_ms: int) -> None:
        if not state.epoch or not all(state.fences[kind].listed for kind in ESSENTIAL_KINDS):
            return
        self._now_ms = now_ms
        self._known.update({kind: dict(objects) for kind, objects in state.objects.items()})
        objects = {kind: list(objects.values()) for kind, objects in state.objects.items()}
        objects[Kind.NODES].sort(key=lambda node: state.nodes.serials[state.nodes.slots[node.key]])
        if state.config:
            objects[Kind.CONFIG] = [ConfigUpdate(state.config, saved=state.config)]
        objects[Kind.PODS] = [each.pod for each in state.pods.values() if self._is_born(state, each)]
        self.scenario = Scenario(now_ms, state.settings, objects)

    def listen(self, engine: Engine, frame: Frame) -> None:
        state, scenario = engine.state, self.scenario
        if scenario is None:
            self.begin(state, frame.time_ms)
            return
        self._now_ms = max(self._now_ms, frame.time_ms)
        match frame:
            case Observed(kind=Kind.PODS):
                self._note_pods(scenario, state, frame)
            case Observed():
                self._note_objects(scenario, state, frame)
            case Decided():
                for order in frame.decisions:
                    for victim in order.victims if isinstance(order, Evict) else ():
                        self._note_eviction(victim.pod.uid, True)
            case Reported():
                for result in frame.results:
                    if result.action is Action.EVICT and result.outcome is Outcome.REFUSED:
                        self._note_eviction(result.pod.uid, False)

    def _is_born(self, state: State, entry: Entry) -> bool:
        pod = entry.pod
        ours = pod.scheduler in state.settings.scheduler_names
        if entry.placeholder or pod.finished or not (pod.node or (ours and not pod.terminating)):
            return False
        self._lives[pod.uid] = life = _Life(pod.uid, pod, entry.endless or not ours)
        if pod.node:
            life.bound_ms = pod.started_ms or self._now_ms
        return True

    def _note_pods(self, scenario: Scenario, state: State, frame: Observed) -> None:
        arrivals: list[ClusterObject] = []
        updates: list[ClusterObject] = []
        for entry in (state.pods[each.key] for each in frame.objects if each.key in state.pods):
            pod, life = entry.pod, self._lives.get(entry.pod.uid)
            if life is None:
                if not (pod.terminating or self._is_heir(pod)) and self._is_born(state, entry):
                    arrivals.append(pod)
            elif pod.finished and life.bound_ms:
                self._end(scenario, pod.uid, pod.phase)
            elif pod.node:
                life.bound_ms = life.bound_ms or self._now_ms
                scenario.traits[life.uid] = pod.traits
            elif not pod.finished and life.uid == pod.uid and (waiting := unplaced(pod)) != life.pod:
                life.pod = waiting
                updates.append(waiting)
        # One that comes and goes in a frame is no longer in the state.
        ended = {each.uid: each.phase for each in frame.objects if isinstance(each, Pod)} if frame.gone else {}
        for uid in list(self._lives) if frame.listing & Listing.END else frame.gone:
            if uid in self._lives and uid not in state.pods:
                self._end(scenario, uid, ended.get(uid, Phase.UNKNOWN))
        for pods, amends in ((arrivals, False), (updates, True)):
            if pods:
                scenario.changes.append(Change(self._now_ms, Kind.PODS, pods, amends=amends))

    def _is_heir(self, pod: Pod) -> bool:
        """The simulation replaces its own victims, so a recorded replacement is no new demand."""
        lives = self._awaiting_heirs.get(pod.owner.uid, []) if pod.owner else []
        life = next((each for each in lives if each.pod.spec.requests == pod.spec.requests), None)
        if life is not None:
            lives.remove(life)
            self._lives[pod.uid] = _Life(life.uid, pod, life.by_the_clock)
        return life is not None

    def _note_eviction(self, uid: str, ordered: bool) -> None:
        life = self._lives.get(uid)
        if life is not None and life.evicted != ordered:
            life.evicted = ordered
            awaiting = self._awaiting_heirs[life.pod.owner.uid] if life.pod.owner else []
            if ordered:
                awaiting.append(life)
            elif life in awaiting:
                awaiting.remove(life)

    def _end(self, scenario: Scenario, uid: str, phase: Phase) -> None:
        life = self._lives.pop(uid)
        if life.evicted:
            return  # How long it would have run is not known, unless an heir shows it.
        if life.by_the_clock or not life.bound_ms:
            scenario.courses[life.uid] = Course(deleted_ms=self._now_ms)
        else:
            scenario.courses[life.uid] = Course(max(self._now_ms - life.bound_ms, 0), phase is Phase.FAILED)

    def _note_objects(self, scenario: Scenario, state: State, frame: Observed) -> None:
        kind, known, now = frame.kind, self._known[frame.kind], state.objects[frame.kind]
        changed = []
        for item in (now[each.key] for each in frame.objects if each.key in now):
            if not _follows_from_placement(item, known.get(item.key)) and known.get(item.key) != item:
                changed.append(item)
            known[item.key] = item
        listed = list(known) if frame.listing & Listing.END else frame.gone
        missing = [key for key in listed if key in known and key not in now]
        for key in missing:
            del known[key]
        gone = [] if kind in _NEVER_DELETED else missing
        if changed or gone:
            scenario.changes.append(Change(self._now_ms, kind, changed, gone))


def _follows_from_placement(item: ClusterObject, before: ClusterObject | None) -> bool:
    """The simulation binds and allocates claims by itself."""
    if isinstance(item, VolumeClaim | DeviceClaim):
        return isinstance(before, VolumeClaim | DeviceClaim) and before.uid == item.uid
    return isinstance(item, Volume) and bool(item.claim) and before is not None
