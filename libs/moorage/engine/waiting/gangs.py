"""One model for a gang, whether task groups or a PodGroup declared it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from msgspec.structs import replace

from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.queues.applications import Application
from moorage.engine.waiting.asks import Ask
from moorage.model.bookkeeping import Standing
from moorage.model.gangs import GangTopology, GroupRef, PodGroup, TaskGroup, TaskGroups
from moorage.model.pods import Phase, Pod
from moorage.model.resources import Resources

_DEFAULT_TIMEOUT_MS = 900_000


def group_key(ref: GroupRef) -> str:
    return f"{ref.api}/{ref.namespace}/{ref.name}"


def task_groups_key(app_id: str) -> str:
    return f"app/{app_id}"


@dataclass(slots=True)
class Quorum:
    """What must be placed together for a gang to reach its minimum."""

    present: list[Entry] = field(default_factory=list)
    missing: list[tuple[TaskGroup, int]] = field(default_factory=list)
    """Members that do not exist yet but whose size is declared."""
    unknown: int = 0
    """Members that must exist before anything can be placed."""


class Gang(Ask):
    """While it is forming, its waiting members are this ask's pods. Otherwise they wait in cohorts."""

    def __init__(self, number: int, app: Application, key: str, owner: Pod, ref: GroupRef | None) -> None:
        super().__init__(number, app)
        self.key = key
        self.owner = owner
        """The first pod seen."""
        self.ref = ref
        self.group: PodGroup | None = None
        declared = owner.gang.task_groups if owner.gang and ref is None else None
        self.declared = declared or TaskGroups()
        self.task_groups = {
            group.name: replace(group, spec=replace(group.spec, priority=owner.spec.priority))
            for group in self.declared.groups
        }
        self.members: dict[str, Entry] = {}
        """Finished ones too."""
        self.placeholders: dict[str, Entry] = {}
        self.counts: Counter[tuple[str, str]] = Counter()
        """Members by role and by `placed`, `essential`, `bound`, or phase."""
        self.staged: dict[str, Entry] = {}
        """Placed members whose binds wait for the rest of the gang to be prepared."""
        self.preparing = 0
        self.shapes: tuple[Shape, ...] = ()
        self.standing: Standing | None = None
        self.settled = False
        """It has been bound whole, or has given up being a gang."""
        self.broken = False
        """It lost a member between being placed and being bound whole."""
        self.flagged: Resources = ()
        self.last_old_node = 0
        """The serial of the last node that came before it began to wait."""
        self.ordered: dict[str, str] = {}
        """The roles of placeholders that are ordered and not seen yet, by name."""
        self.placeholders_made = 0
        self.placeholders_refused = False
        self.reported: tuple[str, int, int, int] | None = None

    @property
    def claimant(self) -> str:
        return self.key

    @property
    def eager(self) -> bool:
        return self.standing is Standing.GATHERING

    @property
    def forming(self) -> bool:
        return self.standing is not Standing.PLACED

    @property
    def topology(self) -> GangTopology | None:
        return (self.group and self.group.topology) or (self.owner.gang.topology if self.owner.gang else None)

    @property
    def timeout_ms(self) -> int:
        if self.ref is None:
            return self.declared.timeout_ms
        return (self.group.timeout_ms if self.group else 0) or _DEFAULT_TIMEOUT_MS

    @property
    def title(self) -> str:
        return f"PodGroup {self.ref.namespace}/{self.ref.name}" if self.ref else f"the gang of {self.app.id}"

    def demand(self) -> tuple[tuple[Shape, ...], Hashable]:
        return self.shapes, self.id

    def count(self, what: str, role: str | None = None) -> int:
        if role is not None:
            return self.counts[role, what]
        return sum(number for (_, counted), number in self.counts.items() if counted == what)

    def minimums(self) -> tuple[dict[str, int], int]:
        """By role, and in all."""
        if self.ref is None:
            by_role = {name: group.min_member for name, group in self.task_groups.items()}
            return by_role, sum(by_role.values())
        return (dict(self.group.min_roles), self.group.min_member) if self.group else ({}, 1 << 62)

    def lack(self, what: str) -> tuple[dict[str, int], int]:
        """How many more members must be `what` for the minimum, by role and in all."""
        by_role, total = self.minimums()
        # The tail of a Job is smaller than its minimum, and a task group's room is held only once for each member.
        enough = (what, Phase.SUCCEEDED) if self.ref else (what, Phase.SUCCEEDED, Phase.FAILED)
        lacking = {
            role: max(0, need - sum(self.count(each, role) for each in enough)) for role, need in by_role.items()
        }
        in_all = sum(lacking.values())
        return lacking, in_all if self.ref is None else max(in_all, total - sum(map(self.count, enough)))

    def needs_as_essential(self, role: str) -> bool:
        by_role, total = self.minimums()
        if self.count("essential", role) < by_role.get(role, 0):
            return True
        return self.group is not None and self.count("essential") < total

    def quorum(self) -> Quorum:
        lacking, in_all = self.lack("placed")
        quorum = Quorum()
        spare = []
        for entry in self.pods.values():
            if lacking.get(entry.role):
                lacking[entry.role] -= 1
                quorum.present.append(entry)
            else:
                spare.append(entry)
        if self.ref is None:
            quorum.missing = [(self.task_groups[role], count) for role, count in lacking.items() if count]
            return quorum
        quorum.present += spare[: in_all - len(quorum.present) - sum(lacking.values())]
        quorum.unknown = in_all - len(quorum.present)
        return quorum
