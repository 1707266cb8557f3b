"""Upstream's `DeschedulerPolicy`."""

import re

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.intake.policies import values
from moorage.intake.policies.evictor import read_evictor
from moorage.intake.policies.plugins import METRICS_API, PROMETHEUS, READERS, Providers
from moorage.model.policies import Evictor, Gauge, Limits, Policy, PolicySource, Profile, Strategy
from moorage.model.selectors import Selector

KIND = "DeschedulerPolicy"
API_VERSION = "descheduler/v1alpha2"
LIMITS = ("maxNoOfPodsToEvictTotal", "maxNoOfPodsToEvictPerNode", "maxNoOfPodsToEvictPerNamespace")

_EVICTOR = "DefaultEvictor"
_PLUGINS = {name: reader for readers in READERS.values() for name, reader in readers.items()}
_FILTERS = ("filter", "preevictionfilter", "preEvictionFilter")
_SORTS = ("presort", "sort")
_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?")
_MAX_PROFILES = 64


def read_upstream(root: Field, source: PolicySource, in_chart: bool = False) -> Policy:
    """The chart supplies the version and the kind itself."""
    if not root.is_within(values.MAX_POLICY_BYTES):
        return Policy(source)
    head = {name: Field(None, root.problems, (*root.path, name)) for name in ("apiVersion", "kind")} | root.entries()
    version = head["apiVersion"].text()
    if version == "descheduler/v1alpha1" or (in_chart and "strategies" in head):
        root.error(f"descheduler/v1alpha1 is retired; write {API_VERSION}, with `profiles` in place of `strategies`")
        return Policy(source)
    for name, expected in (("apiVersion", API_VERSION), ("kind", KIND)):
        if head[name].value != expected and (head[name].given or not in_chart):
            head[name].error(f"must be {expected}")
    fields = root.fields(
        *("apiVersion", "kind", "metadata", "profiles", "nodeSelector", *LIMITS, "gracePeriodSeconds"),
        *("evictionFailureEventNotification", "metricsProviders", "metricsCollector", "tracing"),
    )
    if fields["tracing"].given:
        fields["tracing"].warn("has no effect: Moorage exports no traces")
    providers = _providers(fields["metricsProviders"], fields["metricsCollector"])
    nodes = values.selector_text(fields["nodeSelector"])
    items = fields["profiles"].items()
    if len(items) > _MAX_PROFILES:
        fields["profiles"].error(f"has more than {_MAX_PROFILES} entries")
    profiles = [_profile(item, providers, nodes) for item in items[:_MAX_PROFILES]]
    return Policy(
        source,
        tuple(profile for profile in profiles if profile.strategies),
        Limits(*(values.optional_count(fields[name]) for name in LIMITS)),
        values.optional_count(fields["gracePeriodSeconds"]),
        fields["evictionFailureEventNotification"].flag(),
    )


def _providers(listed: Field, collector: Field) -> Providers:
    providers: dict[str, Gauge] = {}
    for item in listed.items():
        fields = item.fields("source", "prometheus")
        source = values.choice(fields["source"], (METRICS_API, PROMETHEUS))
        if source in providers or not fields["source"].given:
            item.error("needs a source, and each source can be listed once")
        providers[source] = _prometheus(fields["prometheus"]) if source == PROMETHEUS else Gauge()
        if source == METRICS_API and fields["prometheus"].given:
            fields["prometheus"].error("belongs to the source Prometheus")
    if collector.fields("enabled")["enabled"].flag():
        if METRICS_API in providers:
            collector.error(f"cannot be combined with a provider of {METRICS_API}")
        providers[METRICS_API] = Gauge()
    providers.pop("", None)
    return providers


def _prometheus(field: Field) -> Gauge:
    fields = field.fields("url", "authToken")
    url, secret = fields["url"].text(), None
    if not _URL.fullmatch(url):
        # The URL goes into the log, so a password in it would end up in recordings.
        fields["url"].error("must be an http or https URL with no user, password or query")
    if fields["authToken"].given:
        reference = fields["authToken"].fields("secretReference")["secretReference"]
        parts = reference.fields("namespace", "name")
        secret = (parts["namespace"].text(), parts["name"].text())
        if not all(secret):
            reference.error("needs a namespace and a name")
    return Gauge(url or "?", token_secret=secret)


def _profile(item: Field, providers: Providers, nodes: Selector) -> Profile:
    fields = item.fields("name", "pluginConfig", "plugins")
    evictor, configured = Evictor(), dict[str, tuple[Field, Strategy | None]]()
    for entry in fields["pluginConfig"].items():
        parts = entry.fields("name", "args")
        name = values.choice(parts["name"], (_EVICTOR, *_PLUGINS))
        if not parts["name"].given:
            entry.error("needs a name")
        elif name in configured:
            entry.warn(f"has no effect: only the first entry for {name} counts")
        elif name == _EVICTOR:
            evictor, configured[name] = read_evictor(parts["args"]), (entry, None)
        elif name:
            configured[name] = (entry, _PLUGINS[name](parts["args"], providers))
    enabled = _enabled(fields["plugins"])
    for name, place in enabled.items():
        if name not in configured:
            place.error(f"{name} is enabled but has no entry in pluginConfig")
    for name, (entry, strategy) in configured.items():
        if strategy and name not in enabled:
            entry.warn(f"{name} is configured but not enabled, so it does nothing")
    strategies = (configured[name][1] for name in enabled if name in configured)
    return Profile(fields["name"].text(), tuple(filter(None, strategies)), evictor, nodes)


def _enabled(plugins: Field) -> dict[str, Field]:
    enabled: dict[str, Field] = {}
    for point, field in plugins.fields(*READERS, *_FILTERS, *_SORTS).items():
        lists = field.fields("enabled", "disabled")
        disabled = values.texts(lists["disabled"])
        if _EVICTOR in disabled:
            lists["disabled"].warn(f"{_EVICTOR} cannot be disabled")
        for item in lists["enabled"].items():
            name = values.choice(item, (_EVICTOR, *_PLUGINS))
            home = next((each for each, readers in READERS.items() if name in readers), "filter")
            if name and point in _SORTS:
                item.warn(f"has no effect under {point}")
            elif name and home != ("filter" if point in _FILTERS else point):
                item.error(f"{name} belongs under {home}")
            elif name in _PLUGINS and name in disabled:
                item.warn(f"{quoted(name)} is also listed as disabled, so it does not run")
            elif name in _PLUGINS:
                enabled[name] = item
    return enabled
