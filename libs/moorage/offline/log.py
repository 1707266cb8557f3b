"""A log in memory with an engine folding it, standing in for the watchers, NATS and the leading core."""

from collections.abc import Sequence

from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.model.frames import STALE_AFTER_MS, Frame, Led, Listing, Observed
from moorage.model.objects import ClusterObject, Kind
from moorage.model.settings import Rival, Settings
from moorage.offline.scenario import Scenario
from moorage.recording.replay import Listener

_EPOCH = 1
_OBJECTS_PER_FRAME = 500


class VirtualLog:
    def __init__(self, scenario: Scenario, listeners: Sequence[Listener] = ()) -> None:
        self.engine = Engine()
        self.now_ms = scenario.start_ms
        self._listeners = listeners
        self._unreported: dict[Kind, tuple[dict[str, ClusterObject], list[str]]] = {}
        self.append(Led(self.now_ms, _EPOCH, unopposed(scenario.settings)))
        for kind in sorted(Kind, key=_pods_last):
            self._list(kind, scenario.objects.get(kind, []))

    def append(self, frame: Frame) -> None:
        self.engine.apply(self.engine.position + 1, frame)
        for listener in self._listeners:
            listener(self.engine, frame)

    def put(self, kind: Kind, item: ClusterObject) -> None:
        objects, gone = self._changes(kind)
        objects[item.key] = item
        if kind is not Kind.PODS and item.key in gone:
            gone.remove(item.key)

    def remove(self, kind: Kind, key: str) -> None:
        self._changes(kind)[1].append(key)

    def get(self, kind: Kind, key: str) -> ClusterObject | None:
        """An object other than a pod, as it will be once reported."""
        objects, gone = self._unreported.get(kind, ({}, []))
        return None if key in gone else objects.get(key) or self.engine.state.objects[kind].get(key)

    def report(self) -> None:
        """Appends what was put and removed, and a heartbeat for each kind that would be stale."""
        unreported, self._unreported = self._unreported, {}
        for kind in sorted(unreported, key=_pods_last):
            objects, gone = unreported[kind]
            self._observe(kind, list(objects.values()), gone)
        for kind, fence in self.engine.state.fences.items():
            if self.now_ms - fence.heard_ms > STALE_AFTER_MS:
                self._observe(kind, [], [])

    def _changes(self, kind: Kind) -> tuple[dict[str, ClusterObject], list[str]]:
        return self._unreported.get(kind) or self._unreported.setdefault(kind, ({}, []))

    def _list(self, kind: Kind, objects: list[ClusterObject]) -> None:
        for start in range(0, len(objects) or 1, _OBJECTS_PER_FRAME):
            end = start + _OBJECTS_PER_FRAME
            listing = Listing(Listing.BEGIN * (start == 0) + Listing.END * (end >= len(objects)))
            self._observe(kind, objects[start:end], [], listing)

    def _observe(
        self, kind: Kind, objects: list[ClusterObject], gone: list[str], listing: Listing = Listing.NONE
    ) -> None:
        counter = self.engine.state.fences[kind].counter + 1
        self.append(Observed(self.now_ms, kind, _EPOCH, counter, objects, gone, listing))


def engine_of(scenario: Scenario) -> Engine:
    """The cluster at `start_ms`, with nothing decided."""
    return VirtualLog(scenario).engine


def unopposed(settings: Settings) -> Settings:
    """Offline there is nobody to stand back from, even if a dump holds YuniKorn's own pod."""
    return replace(settings, shadow=False, take_over=tuple(Rival))


def _pods_last(kind: Kind) -> bool:
    return kind is Kind.PODS
