"""A validated `queues.yaml`. YuniKorn's `vcore` is `cpu` here."""

from enum import StrEnum

from moorage.model.record import Record
from moorage.model.resources import Resources

ANYONE = "*"


class NodeOrder(StrEnum):
    FAIR = "fair"
    BINPACKING = "binpacking"
    GPU = "gpu"


class Quota(Record, frozen=True):
    max: Resources = ()
    """A resource that is not named is unlimited; an explicit 0 forbids it."""
    guaranteed: Resources = ()
    max_applications: int = 0
    """0 is no limit."""


class Acl(Record, frozen=True):
    """`*` among the users grants everyone."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class Limit(Record, frozen=True):
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    max_resources: Resources = ()
    max_applications: int = 0


class PreemptionPolicy(StrEnum):
    DEFAULT = "default"
    FENCE = "fence"
    DISABLED = "disabled"


class QueuePolicy(Record, frozen=True):
    """A queue's properties, parsed, with inheritance already applied."""

    fair_applications: bool = False
    sort_by_priority: bool = True
    priority_fence: bool = False
    priority_offset: int = 0
    preemption: PreemptionPolicy = PreemptionPolicy.DEFAULT
    preemption_delay_ms: int = 30_000
    quota_preemption_delay_ms: int = 0
    """0 is off."""
    preempt_by_priority: bool = False
    """The property `preemption.priority: enabled`."""
    properties: tuple[tuple[str, str], ...] = ()
    """As written or inherited, for display."""


class ChildTemplate(Record, frozen=True):
    quota: Quota = Quota()
    policy: QueuePolicy = QueuePolicy()


class QueueSpec(Record, frozen=True):
    name: str
    parent: bool = False
    """True also where the file only implies it by listing children."""
    quota: Quota = Quota()
    policy: QueuePolicy = QueuePolicy()
    access: Acl = Acl()
    """Who may submit: `submitacl` and `adminacl` together."""
    limits: tuple[Limit, ...] = ()
    template: ChildTemplate | None = None
    children: "tuple[QueueSpec, ...]" = ()


class RuleKind(StrEnum):
    PROVIDED = "provided"
    USER = "user"
    FIXED = "fixed"
    TAG = "tag"


class RuleFilter(Record, frozen=True):
    deny: bool = False
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    user_pattern: str = ""
    group_pattern: str = ""


class PlacementRule(Record, frozen=True):
    kind: RuleKind
    create: bool = False
    value: str = ""
    filter: RuleFilter | None = None
    parent: "PlacementRule | None" = None


class QueueConfig(Record, frozen=True):
    root: QueueSpec
    rules: tuple[PlacementRule, ...]
    node_order: NodeOrder | None = None
    """None leaves the choice to the scheduler's own setting."""
    node_weights: Resources = ()
    """In thousandths. Empty means CPU and memory alike."""
    preemption: bool = True
    quota_preemption: bool = False
    unique_app_ids: bool = False
    gangs_disabled: bool = False
    volume_bind_timeout_ms: int = 600_000
    text: str = ""
    """The `queues.yaml` itself; empty for the built-in default."""


DEFAULT_QUEUE_CONFIG = QueueConfig(
    root=QueueSpec("root", parent=True, access=Acl(users=(ANYONE,))),
    rules=(PlacementRule(RuleKind.TAG, create=True, value="namespace"),),
)


class ConfigSource(Record, frozen=True):
    """The ConfigMap that an Event about the configuration is attached to."""

    namespace: str
    name: str
    uid: str


class ConfigUpdate(Record, frozen=True, tag="config"):
    """What YuniKorn's two ConfigMaps say now."""

    config: QueueConfig | None
    """None if they are invalid."""
    error: str = ""
    source: ConfigSource | None = None
    saved: QueueConfig | None = None
    """The last good configuration, as kept in Kubernetes."""

    @property
    def key(self) -> str:
        return "queues"
