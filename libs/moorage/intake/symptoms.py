"""A bound pod's traits and symptoms, for the descheduler."""

from typing import TYPE_CHECKING

from moorage.intake.requests import ContainerStatus
from moorage.intake.times import timestamp_ms
from moorage.model.symptoms import USUAL_CONDITIONS, Containers, PodCondition, Symptoms, Trait

if TYPE_CHECKING:
    from moorage.intake.pods import WirePod

_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_PRESENT = {
    "descheduler.alpha.kubernetes.io/evict": Trait.EVICTABLE,
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": Trait.RELUCTANT,
    "kubernetes.io/config.mirror": Trait.STATIC,
}
_MAX_CONDITIONS = 32
_MAX_TEXT = 320
_QUIET = Containers()


def traits_and_symptoms(pod: "WirePod") -> tuple[int, int, Symptoms | None]:
    """With the time since which all of its usual conditions have been true."""
    status, annotations = pod.status, pod.metadata.annotations
    traits = _annotated(annotations) if annotations else 0
    if status.qos_class == "Guaranteed":
        traits |= Trait.GUARANTEED
    for volume in pod.spec.volumes:
        if volume.empty_dir is not None or volume.host_path is not None:
            traits |= Trait.LOCAL_STORAGE
    steady_ms, conditions = 0, []
    for each in status.conditions[:_MAX_CONDITIONS]:
        since_ms = timestamp_ms(each.last_transition_time)
        if each.status == "True" and not each.reason and each.type in USUAL_CONDITIONS:
            traits |= USUAL_CONDITIONS[each.type]
            steady_ms = max(steady_ms, since_ms)
        else:
            conditions.append(PodCondition(each.type[:_MAX_TEXT], each.status[:16], each.reason[:_MAX_TEXT], since_ms))
    main = _containers(status.container_statuses)
    init = _containers(status.init_container_statuses)
    ephemeral = _containers(status.ephemeral_container_statuses)
    if main is init is ephemeral is _QUIET and not (conditions or status.reason):
        return traits, steady_ms, None
    return traits, steady_ms, Symptoms(status.reason[:_MAX_TEXT], tuple(conditions), main, init, ephemeral)


def _annotated(annotations: dict[str, str]) -> int:
    traits = 0
    for name, trait in _PRESENT.items():
        if name in annotations:
            traits |= trait
    if annotations.get("kubernetes.io/config.source", "api") != "api":
        traits |= Trait.STATIC
    safe = annotations.get(_SAFE_TO_EVICT, "").lower()
    if safe == "false" or annotations.get("karpenter.sh/do-not-disrupt", "false").lower() != "false":
        traits |= Trait.UNDISRUPTABLE
    return traits | Trait.SAFE_TO_EVICT if safe == "true" else traits


def _containers(statuses: tuple[ContainerStatus, ...]) -> Containers:
    restarts, reasons, exit_codes = 0, [], []
    for status in statuses:
        restarts += status.restart_count
        if state := status.state:
            if (stop := state.waiting or state.terminated) and stop.reason:
                reasons.append(stop.reason[:_MAX_TEXT])
            if state.terminated:
                exit_codes.append(state.terminated.exit_code)
    if not (restarts or reasons or exit_codes):
        return _QUIET
    return Containers(restarts, tuple(sorted(set(reasons))), tuple(sorted(set(exit_codes))))
