"""Everything that the fold of the log amounts to."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from moorage.engine.books.ledger import Books
from moorage.engine.books.shapes import Kin, Mark, Shape
from moorage.engine.descheduling.journal import Journal
from moorage.engine.devices.provisioner import Devices
from moorage.engine.entries import Entry, workload_of
from moorage.engine.fences import Fence
from moorage.engine.holds import Holds
from moorage.engine.preemption.budgets import Budgets
from moorage.engine.preemption.roster import FOREIGN, Facts, Roster
from moorage.engine.queues.applications import Application
from moorage.engine.queues.tree import Queue, QueueTree
from moorage.engine.rivals import Rivals
from moorage.engine.rules.rulebook import Rulebook
from moorage.engine.search import Search
from moorage.engine.storage.provisioner import Storage
from moorage.engine.timers import Timers
from moorage.engine.waiting.agenda import Agenda
from moorage.engine.waiting.asks import Lot
from moorage.engine.waiting.gangs import Gang
from moorage.engine.waiting.preparing import Preparing
from moorage.model.checkpoints import LooseEnd, PastApplication, Stage
from moorage.model.cluster import PriorityClass
from moorage.model.decisions import Decision
from moorage.model.gangs import GroupRef
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.model.queues import QueueConfig
from moorage.model.settings import Settings

ESSENTIAL_KINDS = (Kind.PODS, Kind.NODES, Kind.NAMESPACES, Kind.PRIORITY_CLASSES, Kind.CONFIG)
"""Nothing is decided without these. Any other kind holds up only the pods that need it."""

_PAST_APPLICATIONS = 1000


@dataclass(slots=True)
class Stirs:
    """What the frame being folded has changed, to be followed up at its end."""

    slots: dict[int, None] = field(default_factory=dict)
    """Nodes that have more room, or have changed."""
    accounts: dict[str, None] = field(default_factory=dict)
    kins: dict[Kin, None] = field(default_factory=dict)
    topics: dict[Mark, None] = field(default_factory=dict)
    topology: bool = False
    """A node changed, which can change what a pod's own affinity and spread allow on other nodes."""
    namespaces: bool = False
    lots: dict[Lot, None] = field(default_factory=dict)
    """Parked by a pass that had not seen the latest changes."""
    spent: dict[Lot, None] = field(default_factory=dict)
    """Parked by this frame, and not to be woken by what its own asks did to their holds."""
    gangs: dict[Gang, None] = field(default_factory=dict)
    arrivals: dict[str, Entry] = field(default_factory=dict)
    """Pods to be given an application or a place in line."""
    earmark_freed: bool = False


class State:
    def __init__(self) -> None:
        self.position = 0
        self.now_ms = 0
        """The time of the frame being folded."""
        self.epoch = 0
        self.settings = Settings()
        self.rivals = Rivals()
        self.config: QueueConfig | None = None
        """The last good one."""
        self.fences = {kind: Fence() for kind in Kind}
        self.objects: dict[Kind, dict[str, ClusterObject]] = {kind: {} for kind in Kind}
        """Everything watched but pods."""
        self.last_serial = 0
        self.helped_at = 0
        """The position of the last change that might have made room for something."""

        self.books = Books(lambda nodes: (Storage(nodes), Devices(nodes)))
        self.nodes = self.books.nodes
        self.rules = Rulebook(self.books)
        self.search = Search(self.books, self.rules)
        self.budgets = Budgets()
        self.timers = Timers()

        self.pods: dict[str, Entry] = {}
        self.residents: defaultdict[int, dict[str, Entry]] = defaultdict(dict)
        self.priorities: Counter[int] = Counter()
        """Of the residents."""
        self.doomed: dict[str, Entry] = {}
        self.unadmitted: dict[str, Entry] = {}
        """Our pods that wait for a namespace, a queue configuration or the first lists."""

        self.queues = QueueTree()
        self.policed: list[Queue] = []
        """Queues that preempt when they are over their max."""
        self.overdrawn: dict[str, None] = {}
        self.applications: dict[str, Application] = {}
        self.past: deque[PastApplication] = deque(maxlen=_PAST_APPLICATIONS)
        self.gangs: dict[str, Gang] = {}
        self.succeeded: dict[tuple[GroupRef, str], dict[str, Entry]] = {}
        """By PodGroup and controller. They count towards the minimum for that controller's later pods."""
        self.agenda = Agenda(self.rules, self.timers)
        self.holds = Holds(self.books, self.queues, self.applications)
        self.moves = Journal()

        self.preparing = Preparing(self.rules)
        self.loose_ends: dict[str, LooseEnd] = {}
        self.ready: dict[int, dict[str, Entry]] = {}
        """Placed pods whose binds can be ordered, by priority."""
        self.in_flight: dict[str, int] = {}
        """When each unanswered order was given, oldest first."""
        self.outbox: deque[Decision] = deque()
        """Decisions that follow from the log without a pass."""

        self.stirs = Stirs()
        self.roster: Roster | None = None

    def next_serial(self) -> int:
        self.last_serial += 1
        return self.last_serial

    def shape_of(self, pod: Pod) -> Shape:
        return self.books.shapes.intern(pod.namespace, pod.spec, pod.labels, workload_of(pod), pod.terminating)

    def stale_kinds(self, now_ms: int) -> list[Kind]:
        return [kind for kind, fence in self.fences.items() if fence.stale(now_ms)]

    def importance(self, entry: Entry) -> int:
        """Victims are taken from the lowest: those that break no gang, then have not opted out, then by priority."""
        pod = entry.pod
        allowed = pod.allow_preemption
        if allowed is None:
            named = self.objects[Kind.PRIORITY_CLASSES].get(pod.priority_class)
            allowed = not isinstance(named, PriorityClass) or named.allow_preemption
        return ((entry.essential or entry.placeholder) << 34) + ((not allowed) << 33) + pod.spec.priority + 2**31

    def current_roster(self) -> Roster:
        if self.roster is None:
            self.roster = Roster(self.nodes, self._facts, self.pods.values())
        if rebudgeted := self.roster.rebudgeted:
            self.roster.outdated.update((each, None) for each in self.pods.values() if each.pod.namespace in rebudgeted)
            rebudgeted.clear()
        if self.roster.outdated:
            self.roster.update()
        return self.roster

    def note(self, entry: Entry) -> None:
        """Call this on any change to a placed pod."""
        if self.roster is not None:
            self.roster.outdated[entry] = None
            if len(self.roster.outdated) > 2 * len(self.pods) + 1000:
                self.roster = None

    def note_budgets(self, namespace: str) -> None:
        """Call this when the namespace's budgets may cover other pods than before."""
        if self.roster is not None:
            self.roster.rebudgeted.add(namespace)
            if len(self.roster.rebudgeted) > len(self.books.namespaces):
                self.roster = None

    def _facts(self, entry: Entry) -> Facts:
        doom = entry.doom
        covering = self.budgets.covering(entry.pod) if entry.pod.ready else []
        return Facts(
            slot=entry.slot,
            queue=entry.app.queue.number if entry.app else FOREIGN,
            priority=entry.shape.priority,
            importance=self.importance(entry),
            evictable=is_evictable(entry) and not self.rivals.is_theirs(entry.pod),
            leaving=doom is not None,
            finite=doom is not None or not (entry.endless or entry.pod.terminating),
            budget=self.budgets.numbers[covering[0].key] if covering else 0,
            created_ms=entry.pod.created_ms,
            serial=entry.serial,
        )


def is_evictable(entry: Entry) -> bool:
    return entry.stage is Stage.BOUND and not (entry.doom or entry.pod.terminating or entry.belongs_to_node)
