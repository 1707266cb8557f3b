"""The arguments of upstream's DefaultEvictor."""

from collections.abc import Collection

from moorage.intake.checks.fields import Field
from moorage.intake.policies import values
from moorage.model.policies import DEFAULT_PROTECTIONS, Evictor, Protection

SWITCHES = {
    "evictLocalStoragePods": Protection.LOCAL_STORAGE,
    "evictDaemonSetPods": Protection.DAEMON_SETS,
    "evictSystemCriticalPods": Protection.SYSTEM_CRITICAL,
    "evictFailedBarePods": Protection.FAILED_BARE,
    "ignorePvcPods": Protection.VOLUME_CLAIMS,
    "ignorePodsWithoutPDB": Protection.NO_BUDGET,
}
"""Each turns a default protection off, or another one on."""

_EXTRA = (Protection.VOLUME_CLAIMS, Protection.NO_BUDGET, Protection.DEVICE_CLAIMS)


def switched(fields: dict[str, Field]) -> set[Protection]:
    return {protection for name, protection in SWITCHES.items() if name in fields and fields[name].flag()}


def protections(toggled: set[Protection]) -> tuple[Protection, ...]:
    return tuple(each for each in Protection if (each in DEFAULT_PROTECTIONS) != (each in toggled))


def read_evictor(args: Field) -> Evictor:
    fields = args.fields(
        *SWITCHES,
        *("podProtections", "priorityThreshold", "labelSelector", "namespaceLabelSelector", "nodeFit", "nodeSelector"),
        *("minReplicas", "minPodAge", "noEvictionPolicy"),
    )
    lists = fields["podProtections"].fields("defaultDisabled", "extraEnabled", "config")
    listed = _listed(lists["defaultDisabled"], DEFAULT_PROTECTIONS) | _listed(lists["extraEnabled"], _EXTRA)
    toggled = switched(fields)
    if listed and toggled:
        fields["podProtections"].error(f"cannot be combined with the older switches ({', '.join(SWITCHES)})")
    toggled |= listed
    if values.choice(fields["noEvictionPolicy"], ("Preferred", "Mandatory")) == "Mandatory":
        toggled.add(Protection.RELUCTANT)
    classes = lists["config"].fields("PodsWithPVC")["PodsWithPVC"].fields("protectedStorageClasses")
    storage_classes = tuple(map(_storage_class, classes["protectedStorageClasses"].items()))
    if storage_classes and Protection.VOLUME_CLAIMS not in toggled:
        lists["config"].warn("has no effect unless extraEnabled lists PodsWithPVC")
    threshold = fields["priorityThreshold"].fields("name", "value")
    return Evictor(
        protections(toggled),
        storage_classes,
        *values.priority_threshold(threshold["name"], threshold["value"]),
        labels=values.label_selector(fields["labelSelector"]),
        namespace_labels=values.label_selector(fields["namespaceLabelSelector"]),
        min_replicas=fields["minReplicas"].count(),
        min_age_ms=values.duration(fields["minPodAge"]),
        needs_place=fields["nodeFit"].flag(default=True),
        destinations=values.selector_text(fields["nodeSelector"]),
    )


def _listed(field: Field, allowed: Collection[Protection]) -> set[Protection]:
    names = values.choices(field, allowed)
    if len(set(names)) < len(names):
        field.error("lists a protection twice")
    return set(map(Protection, names))


def _storage_class(item: Field) -> str:
    name = item.fields("name")["name"].text()
    if not name:
        item.error("needs a name")
    return name
