"""An ask is what takes a turn in the order: a cohort of like pods, or a gang."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from moorage.engine.books.shapes import Mark, Shape
from moorage.engine.entries import Entry
from moorage.engine.queues.applications import Application
from moorage.model.bookkeeping import Rank

if TYPE_CHECKING:
    from moorage.engine.waiting.gangs import Gang


@dataclass(slots=True, eq=False)
class Lot:
    """Asks that are parked for the same reason, and so are woken together."""

    key: Hashable
    blocker: str
    shapes: tuple[Shape, ...]
    topics: list[Mark]
    eager: bool
    """Its asks hold room themselves, so any room that frees may help, even if a whole pod would not fit in it."""
    asks: dict["Ask", None] = field(default_factory=dict)
    hopeful: bool = False


class Ask:
    __slots__ = (
        "app",
        "calm_until_ms",
        "guarded_ms",
        "id",
        "in_order",
        "line_item",
        "lot",
        "pods",
        "rank",
        "touched_at",
    )

    def __init__(self, number: int, app: Application) -> None:
        self.id = number
        self.app = app
        self.pods: dict[str, Entry] = {}
        """Its waiting pods. Between frames they are in order of rank."""
        self.in_order = True
        self.rank: Rank = (0, 0, 0)
        self.lot: Lot | None = None
        self.line_item: tuple[Any, ...] | None = None
        self.touched_at = 0
        """The position of the last change that a pass must have seen for its verdict to stand."""
        self.calm_until_ms = 0
        self.guarded_ms = 0
        """Since when only disruption budgets have kept it from preempting."""

    @property
    def claimant(self) -> str:
        return f"ask/{self.id}"

    @property
    def eager(self) -> bool:
        return False

    def demand(self) -> tuple[tuple[Shape, ...], Hashable]:
        """Its shapes, and whatever else must be equal for two asks to fail alike."""
        raise NotImplementedError

    def add(self, entry: Entry) -> None:
        if self.pods and entry.rank < self.pods[next(reversed(self.pods))].rank:
            self.in_order = False
        self.pods[entry.pod.uid] = entry

    def refresh(self) -> None:
        if not self.in_order:
            self.pods = {entry.pod.uid: entry for entry in sorted(self.pods.values(), key=attrgetter("rank"))}
            self.in_order = True
        if self.pods:
            self.rank = next(iter(self.pods.values())).rank


@dataclass(frozen=True, slots=True)
class Particulars:
    """What sets some pods of a shape apart from the rest."""

    holder: str = ""
    """The pod's own UID, if room is held for it."""
    gang: "Gang | None" = None
    role: str = ""
    placeholder: bool = False
    shunned: tuple[str, ...] = ()


class Cohort(Ask):
    """An application's waiting pods of one shape."""

    __slots__ = ("particulars", "shape")

    def __init__(self, number: int, app: Application, shape: Shape, particulars: Particulars | None) -> None:
        super().__init__(number, app)
        self.shape = shape
        self.particulars = particulars

    @property
    def claimant(self) -> str:
        return (self.particulars and self.particulars.holder) or super().claimant

    @property
    def eager(self) -> bool:
        return self.particulars is not None and self.particulars.gang is not None

    def demand(self) -> tuple[tuple[Shape, ...], Hashable]:
        return (self.shape,), self.particulars
