"""Descheduling policies: one model for Deckhouse's `Descheduler` and upstream's `DeschedulerPolicy`."""

from enum import StrEnum

from moorage.model.record import Record
from moorage.model.resources import Resources
from moorage.model.selectors import Selector

SYSTEM_PRIORITY = 2_000_000_000
"""The value of `system-cluster-critical`."""

METRIC_RESOURCE = "MetricResource"
"""The one resource of a Prometheus query."""

Percentages = tuple[tuple[str, float], ...]


class Protection(StrEnum):
    LOCAL_STORAGE = "PodsWithLocalStorage"
    DAEMON_SETS = "DaemonSetPods"
    SYSTEM_CRITICAL = "SystemCriticalPods"
    FAILED_BARE = "FailedBarePods"
    VOLUME_CLAIMS = "PodsWithPVC"
    NO_BUDGET = "PodsWithoutPDB"
    DEVICE_CLAIMS = "PodsWithResourceClaims"
    RELUCTANT = "prefer-no-eviction"
    SYSTEM_NAMESPACES = "system-namespaces"
    """Deckhouse's: `kube-system` and `d8-*`."""


DEFAULT_PROTECTIONS = (
    Protection.LOCAL_STORAGE,
    Protection.DAEMON_SETS,
    Protection.SYSTEM_CRITICAL,
    Protection.FAILED_BARE,
)


class Evictor(Record, frozen=True):
    """Which pods a profile may evict at all, and where they may go."""

    protections: tuple[Protection, ...] = DEFAULT_PROTECTIONS
    storage_classes: tuple[str, ...] = ()
    """Narrows the protection of pods with volume claims."""
    priority_below: int | None = None
    priority_class: str = ""
    priority_class_field: str = ""
    """Where the policy names that class, to report it if it does not exist."""
    labels: Selector = ()
    namespace_labels: Selector = ()
    min_replicas: int = 0
    min_age_ms: int = 0
    needs_place: bool = True
    """False only for an explicit `nodeFit: false`."""
    destinations: Selector = ()


class Names(Record, frozen=True):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def admit(self, name: str) -> bool:
        return name not in self.exclude and (not self.include or name in self.include)


class Scope(Record, frozen=True):
    """The pods that one strategy looks at."""

    namespaces: Names = Names()
    labels: Selector = ()
    owner_kinds: Names = Names()


class Gauge(Record, frozen=True):
    """Where real usage comes from: a Prometheus query, or with no URL the metrics API."""

    url: str = ""
    query: str = ""
    token_secret: tuple[str, str] | None = None
    """Namespace and name."""

    @property
    def key(self) -> str:
        return f"{self.url} {self.query}" if self.url else "metrics.k8s.io"


class _Strategy(Record, frozen=True):
    scope: Scope = Scope()

    @property
    def name(self) -> str:
        return type(self).__name__


class LowNodeUtilization(_Strategy, frozen=True, tag=True):
    thresholds: Percentages = ()
    targets: Percentages = ()
    strictly_below: bool = False
    deviation: bool = False
    more_nodes_than: int = 0
    per_node: int | None = None
    gauge: Gauge | None = None
    """None counts requests."""


class HighNodeUtilization(_Strategy, frozen=True, tag=True):
    thresholds: Percentages = ()
    strictly_below: bool = False
    more_nodes_than: int = 0
    only_listed_resources: bool = False


class RemoveDuplicates(_Strategy, frozen=True, tag=True):
    pass


class RemovePodsViolatingInterPodAntiAffinity(_Strategy, frozen=True, tag=True):
    pass


class RemovePodsViolatingNodeAffinity(_Strategy, frozen=True, tag=True):
    required: bool = True
    preferred: bool = False


class RemovePodsViolatingNodeTaints(_Strategy, frozen=True, tag=True):
    taints: Names = Names()
    """Each is `key` or `key=value`."""
    soft: bool = False


class RemovePodsViolatingTopologySpreadConstraint(_Strategy, frozen=True, tag=True):
    hard: bool = True
    soft: bool = False
    always_needs_place: bool = False


class RemovePodsHavingTooManyRestarts(_Strategy, frozen=True, tag=True):
    restarts: int = 100
    states: tuple[str, ...] = ()
    init_containers: bool = False


class RemoveFailedPods(_Strategy, frozen=True, tag=True):
    min_age_s: int = 3600
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    init_containers: bool = False


class ConditionFilter(Record, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    min_age_s: int | None = None


class PodLifeTime(_Strategy, frozen=True, tag=True):
    max_age_s: int | None = None
    states: tuple[str, ...] = ()
    conditions: tuple[ConditionFilter, ...] = ()
    exit_codes: tuple[int, ...] = ()
    init_containers: bool = False
    ephemeral_containers: bool = False


Strategy = (
    LowNodeUtilization
    | HighNodeUtilization
    | RemoveDuplicates
    | RemovePodsViolatingInterPodAntiAffinity
    | RemovePodsViolatingNodeAffinity
    | RemovePodsViolatingNodeTaints
    | RemovePodsViolatingTopologySpreadConstraint
    | RemovePodsHavingTooManyRestarts
    | RemoveFailedPods
    | PodLifeTime
)


class Profile(Record, frozen=True):
    name: str
    strategies: tuple[Strategy, ...]
    evictor: Evictor = Evictor()
    nodes: Selector = ()
    """The nodes to work on: pods leave only these, and go only to these."""


class Limits(Record, frozen=True):
    """The most evictions in one pass."""

    total: int | None = None
    per_node: int | None = None
    per_namespace: int | None = None


class PolicySource(Record, frozen=True):
    kind: str
    """`Descheduler`, `ConfigMap` or `File`."""
    name: str
    namespace: str = ""
    uid: str = ""
    generation: int = 0

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.lower(), self.namespace, self.name)))


class Policy(Record, frozen=True, tag="policy"):
    source: PolicySource
    profiles: tuple[Profile, ...] = ()
    """None at all if there is an error."""
    limits: Limits = Limits()
    grace_s: int | None = None
    reports_failures: bool = False
    error: str = ""
    warning: str = ""

    @property
    def key(self) -> str:
        return str(self.source)

    @property
    def gauges(self) -> list[Gauge]:
        strategies = (strategy for profile in self.profiles for strategy in profile.strategies)
        return [each.gauge for each in strategies if isinstance(each, LowNodeUtilization) and each.gauge]


class Usage(Record, frozen=True, tag="usage"):
    """One reading of a gauge. Prometheus gives `MetricResource`, in thousandths of a node, and nothing for pods."""

    key: str
    expires_ms: int
    nodes: dict[str, Resources] = {}
    pods: dict[str, tuple[int, int]] = {}
    """CPU and memory, by `namespace/name`."""
    error: str = ""
