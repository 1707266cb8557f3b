"""Deckhouse's `Descheduler` resource.

The CRD converts nothing, so an object written as v1alpha1 is also served as v1alpha2. Its fields tell which it is.
"""

from collections.abc import Callable

from msgspec.structs import replace

from moorage.intake.checks.fields import Field
from moorage.intake.policies import evictor, plugins, values
from moorage.intake.policies.upstream import LIMITS
from moorage.model import policies
from moorage.model.policies import (
    METRIC_RESOURCE,
    Evictor,
    Gauge,
    Limits,
    Percentages,
    Policy,
    PolicySource,
    Profile,
    Protection,
    Scope,
    Strategy,
)
from moorage.model.resources import CPU, MEMORY, PODS

KIND = "Descheduler"
PLURAL = "deschedulers"
API_VERSION = "deckhouse.io/v1alpha2"
OLD_API_VERSION = "deckhouse.io/v1alpha1"

CPU_QUERY = '1 - avg by (node) (rate(node_cpu_seconds_total{mode="idle"}[15m]))'

_OLD_FIELDS = ("deploymentTemplate", "deschedulerPolicy")
_THRESHOLD, _TARGET = 20.0, 70.0
_RESOURCES = (CPU, MEMORY, PODS)
_LOWS, _HIGHS = (tuple((name, percent) for name in _RESOURCES) for percent in (_THRESHOLD, _TARGET))
_OLD_STRATEGIES: dict[str, Strategy] = {
    "removePodsViolatingNodeAffinity": policies.RemovePodsViolatingNodeAffinity(),
    "removePodsViolatingNodeTaints": policies.RemovePodsViolatingNodeTaints(),
    "removePodsViolatingInterPodAntiAffinity": policies.RemovePodsViolatingInterPodAntiAffinity(),
    "removePodsViolatingTopologySpreadConstraint": policies.RemovePodsViolatingTopologySpreadConstraint(),
    "removePodsHavingTooManyRestarts": policies.RemovePodsHavingTooManyRestarts(init_containers=True),
    "removeFailedPods": policies.RemoveFailedPods(),
    "removeDuplicates": policies.RemoveDuplicates(),
    "lowNodeUtilization": policies.LowNodeUtilization(Scope(), _LOWS, _HIGHS, strictly_below=True),
    "highNodeUtilization": policies.HighNodeUtilization(Scope(), _LOWS, strictly_below=True),
}


def read_deckhouse(root: Field, source: PolicySource, prometheus_url: str = "", served: bool = False) -> Policy:
    """`served` is an object from the API server, whose version says nothing."""
    if not root.is_within(values.MAX_POLICY_BYTES):
        return Policy(source)
    fields = root.fields("apiVersion", "kind", "metadata", "spec", "status")
    version, spec = values.choice(fields["apiVersion"], (API_VERSION, OLD_API_VERSION)), fields["spec"]
    for name in ("apiVersion", "spec"):
        if not fields[name].given:
            fields[name].error("is required")
    if not source.name:
        fields["metadata"].error("needs a name")
    if not isinstance(spec.value, dict):
        spec.entries()
        return Policy(source)
    if "strategies" in spec.value:
        old = version == OLD_API_VERSION and not served
    else:
        old = version == OLD_API_VERSION or any(name in spec.value for name in _OLD_FIELDS)
    policy = _read_old(spec, source) if old else _read_new(spec, source, prometheus_url)
    if not policy.profiles:
        spec.warn("no strategy has `enabled: true`, so this evicts nothing")
    return policy


def _read_new(spec: Field, source: PolicySource, prometheus_url: str) -> Policy:
    fields = spec.fields(
        *("strategies", "nodeLabelSelector", "nodeSelector", "podLabelSelector", "namespaceLabelSelector"),
        *("priorityClassThreshold", "priorityThreshold", "evictLocalStoragePods", "protectedStorageClasses"),
    )
    for one, other in (("nodeLabelSelector", "nodeSelector"), ("priorityClassThreshold", "priorityThreshold")):
        if fields[one].given and fields[other].given:
            fields[other].error(f"cannot be combined with {one}")
    given = fields["priorityThreshold" if fields["priorityThreshold"].given else "priorityClassThreshold"]
    threshold = given.fields("name", "value")
    if given.given and not (threshold["name"].value or threshold["value"].given):
        given.error("needs a name or a value")
    classes = values.texts(fields["protectedStorageClasses"])
    toggled = evictor.switched(fields) | {Protection.FAILED_BARE, Protection.SYSTEM_NAMESPACES}
    rules = Evictor(
        evictor.protections(toggled | {Protection.VOLUME_CLAIMS} if classes else toggled),
        classes,
        *values.priority_threshold(threshold["name"], threshold["value"]),
        labels=values.label_selector(fields["podLabelSelector"]),
        namespace_labels=values.label_selector(fields["namespaceLabelSelector"]),
        destinations=values.label_selector(fields["nodeLabelSelector"]) + values.selector_text(fields["nodeSelector"]),
    )
    strategies = _strategies(fields["strategies"], prometheus_url)
    return Policy(source, (Profile(source.name, strategies, rules),) if strategies else ())


def _strategies(field: Field, prometheus_url: str) -> tuple[Strategy, ...]:
    readers: dict[str, tuple[tuple[str, ...], Callable[..., Strategy]]] = {
        "removePodsViolatingNodeAffinity": (("nodeAffinityType",), lambda types: plugins.node_affinity(types, Scope())),
        "removePodsViolatingInterPodAntiAffinity": ((), policies.RemovePodsViolatingInterPodAntiAffinity),
        "removePodsHavingTooManyRestarts": (("podRestartThreshold",), _restarts),
        "highNodeUtilization": (("thresholds",), _high),
        "lowNodeUtilization": (
            ("thresholds", "targetThresholds", "useDeviationThresholds", "evictionLimits", "metricsSource"),
            lambda *args: _low(prometheus_url, *args),
        ),
        "removeDuplicates": ((), policies.RemoveDuplicates),
        "removePodsViolatingTopologySpreadConstraint": (
            ("constraints", "topologyBalanceNodeFit"),
            lambda constraints, fit: plugins.topology_spread(constraints, fit, Scope()),
        ),
    }
    if not field.value:
        field.error("is required, and must name at least one strategy")
    strategies = []
    for name, entry in field.fields(*readers).items():
        keys, read = readers[name]
        enabled, *arguments = entry.fields("enabled", *keys).values()
        strategy = read(*arguments)
        if enabled.flag():
            strategies.append(strategy)
        elif entry.given and not enabled.given:
            entry.warn("does nothing without `enabled: true`")
    return tuple(strategies)


def _restarts(threshold: Field) -> Strategy:
    return policies.RemovePodsHavingTooManyRestarts(restarts=values.at_least_one(threshold) or 100)


def _high(thresholds: Field) -> Strategy:
    return policies.HighNodeUtilization(Scope(), values.percentages(thresholds) or _LOWS, strictly_below=True)


def _low(url: str, thresholds: Field, targets: Field, deviation: Field, limits: Field, source: Field) -> Strategy:
    lows, highs = values.percentages(thresholds), values.percentages(targets)
    lows = lows or tuple((name, _THRESHOLD) for name, _ in highs or _HIGHS)
    highs = highs or tuple((name, _TARGET) for name, _ in lows)
    by_deviation = deviation.flag()
    values.check_bounds(lows, highs, targets, by_deviation)
    gauge = None
    match values.choice(source, ("Default", plugins.PROMETHEUS, plugins.METRICS_API)):
        case plugins.METRICS_API:
            gauge = Gauge()
            if any(name not in _RESOURCES for name, _ in lows):
                thresholds.error(f"with this source of metrics it can name only {', '.join(_RESOURCES)}")
        case plugins.PROMETHEUS if CPU not in dict(lows):
            thresholds.error("needs cpu with the source Prometheus")
        case plugins.PROMETHEUS if url:
            gauge, lows, highs = Gauge(url, CPU_QUERY), _cpu_only(lows), _cpu_only(highs)
        case plugins.PROMETHEUS:
            source.warn("requests are counted unless the watcher has --prometheus-url")
    per_node = values.at_least_one(limits.fields("node")["node"])
    return policies.LowNodeUtilization(Scope(), lows, highs, True, by_deviation, per_node=per_node, gauge=gauge)


def _cpu_only(bounds: Percentages) -> Percentages:
    return tuple((METRIC_RESOURCE, percent) for name, percent in bounds if name == CPU)


def _read_old(spec: Field, source: PolicySource) -> Policy:
    template, body = spec.fields(*_OLD_FIELDS).values()
    if any(each.given for each in template.fields("nodeSelector", "tolerations").values()):
        template.warn("has no effect: one descheduler serves every resource")
    parameters, strategies = body.fields("globalParameters", "strategies").values()
    switches = ("evictFailedBarePods", "evictLocalStoragePods", "evictSystemCriticalPods", "ignorePvcPods")
    shared = parameters.fields(*switches, *LIMITS[1:], "nodeSelector")
    protections = evictor.protections(evictor.switched(shared) | {Protection.SYSTEM_NAMESPACES})
    nodes = values.selector_text(shared["nodeSelector"])
    profiles = []
    for name, entry in strategies.fields(*_OLD_STRATEGIES).items():
        fields = entry.fields("enabled", "nodeFit", "nodeFilter", "priorityFilter", "namespaceFilter")
        if entry.given and not fields["enabled"].given:
            fields["enabled"].error("is required")
        priority = fields["priorityFilter"].fields("thresholdPriorityClassName", "thresholdPriority").values()
        rules = Evictor(
            protections, (), *values.priority_threshold(*priority), needs_place=fields["nodeFit"].flag(True)
        )
        scope = Scope(values.names(fields["namespaceFilter"].fields("namespaces")["namespaces"]))
        labels = fields["nodeFilter"].fields("labelSelector")["labelSelector"]
        own = values.selector_text(labels) if isinstance(labels.value, str) else values.label_selector(labels)
        if fields["enabled"].flag():
            profiles.append(Profile(name, (replace(_OLD_STRATEGIES[name], scope=scope),), rules, nodes + own))
    return Policy(source, tuple(profiles), Limits(None, *(values.optional_count(shared[name]) for name in LIMITS[1:])))
