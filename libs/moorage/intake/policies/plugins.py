"""The arguments of upstream's strategy plugins."""

from collections.abc import Callable, Mapping

from moorage.intake.checks.fields import Field
from moorage.intake.policies import values
from moorage.model import policies
from moorage.model.policies import METRIC_RESOURCE, ConditionFilter, Gauge, Names, Percentages, Scope, Strategy
from moorage.model.resources import CPU, MEMORY, PODS

METRICS_API, PROMETHEUS = "KubernetesMetrics", "Prometheus"

Providers = Mapping[str, Gauge]
"""By source."""

_REQUIRED, _PREFERRED = (f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred"))
_HARD, _SOFT = "DoNotSchedule", "ScheduleAnyway"
_SCOPE = ("namespaces", "labelSelector")
_STATES = (
    *("Running", "Pending", "Succeeded", "Failed", "Unknown"),
    *("NodeAffinity", "NodeLost", "Shutdown", "UnexpectedAdmissionError", "PodInitializing", "ContainerCreating"),
    *("ImagePullBackOff", "CrashLoopBackOff", "CreateContainerConfigError", "ErrImagePull", "CreateContainerError"),
    *("InvalidImageName", "OOMKilled", "Error", "Completed", "DeadlineExceeded", "Evicted", "ContainerCannotRun"),
    "StartError",
)


def node_affinity(types: Field, scope: Scope) -> Strategy:
    listed = values.choices(types, (_REQUIRED, _PREFERRED))
    if types.value == []:
        types.error("must not be empty")
    return policies.RemovePodsViolatingNodeAffinity(scope, _REQUIRED in listed or not listed, _PREFERRED in listed)


def topology_spread(constraints: Field, node_fit: Field, scope: Scope) -> Strategy:
    listed = values.choices(constraints, (_HARD, _SOFT)) or (_HARD,)
    return policies.RemovePodsViolatingTopologySpreadConstraint(
        scope, _HARD in listed, _SOFT in listed, node_fit.flag()
    )


def _scope(fields: dict[str, Field]) -> Scope:
    owner_kinds = Names()
    if "excludeOwnerKinds" in fields:
        owner_kinds = Names(exclude=values.texts(fields["excludeOwnerKinds"]))
    elif "ownerKinds" in fields:
        owner_kinds = values.names(fields["ownerKinds"])
    labels = values.label_selector(fields["labelSelector"]) if "labelSelector" in fields else ()
    return Scope(values.names(fields["namespaces"]), labels, owner_kinds)


def _evictable(field: Field) -> Scope:
    namespaces = values.names(field)
    if namespaces.include:
        field.error("only exclude can be set here")
    return Scope(namespaces)


def _thresholds(field: Field) -> Percentages:
    if not field.value:
        field.error("is required, and must name at least one resource")
    return values.percentages(field)


def _low(args: Field, providers: Providers) -> Strategy:
    fields = args.fields(
        *("thresholds", "targetThresholds", "useDeviationThresholds", "numberOfNodes"),
        *("evictableNamespaces", "evictionLimits", "metricsUtilization"),
    )
    lows, highs = _thresholds(fields["thresholds"]), _thresholds(fields["targetThresholds"])
    deviation = fields["useDeviationThresholds"].flag()
    if lows and highs:
        values.check_bounds(lows, highs, fields["targetThresholds"], deviation)
    gauge = _gauge(fields["metricsUtilization"], providers)
    if gauge:
        measurable = (METRIC_RESOURCE,) if gauge.url else (CPU, MEMORY, PODS)
        if any(name not in measurable for name, _ in lows):
            fields["thresholds"].error(f"with this source of metrics it can name only {', '.join(measurable)}")
    return policies.LowNodeUtilization(
        _evictable(fields["evictableNamespaces"]),
        lows,
        highs,
        deviation=deviation,
        more_nodes_than=fields["numberOfNodes"].count(),
        per_node=values.optional_count(fields["evictionLimits"].fields("node")["node"]),
        gauge=gauge,
    )


def _gauge(field: Field, providers: Providers) -> Gauge | None:
    fields = field.fields("source", "metricsServer", "prometheus")
    source = values.choice(fields["source"], (METRICS_API, PROMETHEUS))
    query = fields["prometheus"].fields("query")["query"]
    if fields["metricsServer"].flag():
        if source:
            field.error("only one of source and metricsServer can be set")
        source = METRICS_API
    if bool(query.text()) != (source == PROMETHEUS):
        query.error("is required with the source Prometheus, and allowed only with it")
    if source and source not in providers:
        field.error(f"needs an entry in metricsProviders with the source {source}")
    provider = providers.get(source)
    return provider and Gauge(provider.url, query.text() if provider.url else "", provider.token_secret)


def _high(args: Field, _: Providers) -> Strategy:
    fields = args.fields("thresholds", "numberOfNodes", "evictableNamespaces", "evictionModes")
    return policies.HighNodeUtilization(
        _evictable(fields["evictableNamespaces"]),
        _thresholds(fields["thresholds"]),
        more_nodes_than=fields["numberOfNodes"].count(),
        only_listed_resources=bool(values.choices(fields["evictionModes"], ("OnlyThresholdingResources",))),
    )


def _duplicates(args: Field, _: Providers) -> Strategy:
    return policies.RemoveDuplicates(_scope(args.fields("namespaces", "excludeOwnerKinds")))


def _pod_affinity(args: Field, _: Providers) -> Strategy:
    return policies.RemovePodsViolatingInterPodAntiAffinity(_scope(args.fields(*_SCOPE)))


def _node_affinity(args: Field, _: Providers) -> Strategy:
    fields = args.fields("nodeAffinityType", *_SCOPE)
    if not fields["nodeAffinityType"].given:
        fields["nodeAffinityType"].error("is required")
    return node_affinity(fields["nodeAffinityType"], _scope(fields))


def _taints(args: Field, _: Providers) -> Strategy:
    fields = args.fields("includePreferNoSchedule", "excludedTaints", "includedTaints", *_SCOPE)
    taints = Names(values.texts(fields["includedTaints"]), values.texts(fields["excludedTaints"]))
    if taints.include and taints.exclude:
        args.error("only one of includedTaints and excludedTaints can be set")
    if fields["includedTaints"].value == []:
        fields["includedTaints"].warn("an empty list matches no taint; leave it out to match all")
        taints = Names(include=("",))
    return policies.RemovePodsViolatingNodeTaints(_scope(fields), taints, fields["includePreferNoSchedule"].flag())


def _spread(args: Field, _: Providers) -> Strategy:
    fields = args.fields("constraints", "topologyBalanceNodeFit", *_SCOPE)
    return topology_spread(fields["constraints"], fields["topologyBalanceNodeFit"], _scope(fields))


def _restarts(args: Field, _: Providers) -> Strategy:
    fields = args.fields("podRestartThreshold", "includingInitContainers", "states", *_SCOPE)
    if not fields["podRestartThreshold"].given:
        fields["podRestartThreshold"].error("is required")
    return policies.RemovePodsHavingTooManyRestarts(
        _scope(fields),
        values.at_least_one(fields["podRestartThreshold"]) or 1,
        values.choices(fields["states"], ("Running", "CrashLoopBackOff")),
        fields["includingInitContainers"].flag(),
    )


def _failed(args: Field, _: Providers) -> Strategy:
    fields = args.fields(
        "minPodLifetimeSeconds", "reasons", "exitCodes", "excludeOwnerKinds", "includingInitContainers", *_SCOPE
    )
    min_age = fields["minPodLifetimeSeconds"]
    return policies.RemoveFailedPods(
        _scope(fields),
        min_age.count() if min_age.given else policies.RemoveFailedPods().min_age_s,
        values.texts(fields["reasons"]),
        tuple(map(values.int32, fields["exitCodes"].items())),
        fields["includingInitContainers"].flag(),
    )


def _lifetime(args: Field, _: Providers) -> Strategy:
    criteria = ("maxPodLifeTimeSeconds", "states", "conditions", "exitCodes")
    fields = args.fields(*criteria, "ownerKinds", "includingInitContainers", "includingEphemeralContainers", *_SCOPE)
    lifetime = policies.PodLifeTime(
        _scope(fields),
        values.optional_count(fields["maxPodLifeTimeSeconds"]),
        values.choices(fields["states"], _STATES),
        tuple(map(_condition, fields["conditions"].items())),
        tuple(map(values.int32, fields["exitCodes"].items())),
        fields["includingInitContainers"].flag(),
        fields["includingEphemeralContainers"].flag(),
    )
    if lifetime.max_age_s is None and not (lifetime.states or lifetime.conditions or lifetime.exit_codes):
        args.error(f"needs at least one of {', '.join(criteria)}")
    return lifetime


def _condition(item: Field) -> ConditionFilter:
    fields = item.fields("type", "status", "reason", "minTimeSinceLastTransitionSeconds")
    status = fields["status"].text()
    wanted = ConditionFilter(
        fields["type"].text(),
        status.capitalize() if status in ("true", "false") else status,  # YAML reads a bare True as a boolean.
        fields["reason"].text(),
        values.optional_count(fields["minTimeSinceLastTransitionSeconds"]),
    )
    if wanted == ConditionFilter():
        item.error("must not be empty")
    return wanted


READERS: dict[str, dict[str, Callable[[Field, Providers], Strategy]]] = {
    "deschedule": {
        "RemovePodsViolatingInterPodAntiAffinity": _pod_affinity,
        "RemovePodsViolatingNodeAffinity": _node_affinity,
        "RemovePodsViolatingNodeTaints": _taints,
        "RemovePodsHavingTooManyRestarts": _restarts,
        "PodLifeTime": _lifetime,
        "RemoveFailedPods": _failed,
    },
    "balance": {
        "RemoveDuplicates": _duplicates,
        "LowNodeUtilization": _low,
        "HighNodeUtilization": _high,
        "RemovePodsViolatingTopologySpreadConstraint": _spread,
    },
}
"""By extension point and name."""
