"""What a strategy gives the planner.

Moves stop because each one improves its own goal and sets back no goal of the same or an earlier tier.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.descheduling.scene import Scene
from moorage.engine.entries import Entry
from moorage.engine.rules.node_affinity import matching
from moorage.model.policies import Policy, Profile, Strategy
from moorage.model.selectors import matches
from moorage.model.symptoms import Trait

Settings = TypeVar("Settings", bound=Strategy, covariant=True)


class Tier(IntEnum):
    """The order in which goals are served. Up to HARD_SPREAD, the pod's node breaks one of its hard rules."""

    NODE_RULES = 0
    POD_RULES = 1
    HARD_SPREAD = 2
    RENEWAL = 3
    """The pod is to be replaced, and needs no better place."""
    PREFERENCES = 4
    DUPLICATES = 5
    RELIEF = 6
    PACKING = 7


@dataclass(slots=True)
class Wish:
    reason: str
    better: Mask | None = None
    """The nodes that would improve matters. None is any that passes the rules."""
    cost: Numbers | None = None
    """Of those, the ones with the lowest are taken."""
    unmet: str = "no node would be better"


class Goal(Generic[Settings]):
    """`wish`, `guard` and `insists` are asked while the pod is lifted off its node."""

    tier: ClassVar[Tier]

    def __init__(self, scene: Scene, policy: Policy, profile: Profile, settings: Settings, number: int) -> None:
        self.scene = scene
        self.policy = policy
        self.profile = profile
        self.settings: Settings = settings
        self.number = number
        self.note = ""
        """Why it could not do its work."""

    def candidates(self) -> Iterator[Sequence[Entry]]:
        """Pods to be moved together or not at all. Each batch is settled before the next is asked for."""
        raise NotImplementedError

    def wish(self, entry: Entry) -> Wish | None:
        """None if the pod is well where it is. It looks at little, since the core asks again."""
        raise NotImplementedError

    def guard(self, entry: Entry) -> Mask | None:
        """The nodes that another goal can move the pod to without setting this one back. None is any."""
        return None

    def insists(self, entry: Entry) -> bool:
        """Whether it would take back a move that its guard refuses."""
        return True

    def receivers(self) -> Mask:
        return self.destinations

    @property
    def needs_place(self) -> bool:
        return self.profile.evictor.needs_place or self.tier > Tier.RENEWAL

    @cached_property
    def area(self) -> Mask:
        """The nodes that it works on."""
        return self.scene.ready & matching(self.scene.nodes, self.profile.nodes)

    @cached_property
    def destinations(self) -> Mask:
        return self.area & matching(self.scene.nodes, self.profile.evictor.destinations)

    def covers(self, entry: Entry) -> bool:
        scope, pod = self.settings.scope, entry.pod
        return (
            scope.namespaces.admit(pod.namespace)
            and scope.owner_kinds.admit(pod.owner.kind if pod.owner else "")
            and matches(scope.labels, pod.labels)
        )

    def reaches(self, entry: Entry) -> bool:
        """Whether the evictor's selectors let it move such a pod too."""
        evictor, pod = self.profile.evictor, entry.pod
        selected = matches(evictor.labels, pod.labels) or bool(pod.traits & Trait.EVICTABLE)
        return selected and self.covers(entry) and matches(evictor.namespace_labels, self.scene.namespace_labels(pod))

    def node_of(self, entry: Entry) -> str:
        return entry.pod.node or self.scene.nodes.names[entry.slot]
