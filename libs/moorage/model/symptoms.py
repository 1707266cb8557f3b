"""What the descheduler needs to know of a pod besides its placement."""

from moorage.model.record import Record


class Trait:
    """The bits of `Pod.traits`. They are plain integers, because every pod of a pass is tested for them."""

    LOCAL_STORAGE = 1
    STATIC = 2
    EVICTABLE = 4
    """Has the descheduler's `evict` annotation."""
    RELUCTANT = 8
    """Has `prefer-no-eviction`."""
    UNDISRUPTABLE = 16
    """Has Karpenter's or the cluster autoscaler's mark."""
    SAFE_TO_EVICT = 32
    GUARANTEED = 64


USUAL_CONDITIONS = {
    name: 128 << index
    for index, name in enumerate(
        ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")
    )
}
"""Every healthy pod has these, true and with no reason, so each then takes only a bit of `Pod.traits`."""


class PodCondition(Record, frozen=True):
    type: str
    status: str
    reason: str
    since_ms: int


class Containers(Record, frozen=True):
    """What one class of a pod's containers reports."""

    restarts: int = 0
    reasons: tuple[str, ...] = ()
    """Why they wait or have ended."""
    exit_codes: tuple[int, ...] = ()


class Symptoms(Record, frozen=True):
    reason: str = ""
    conditions: tuple[PodCondition, ...] = ()
    main: Containers = Containers()
    init: Containers = Containers()
    ephemeral: Containers = Containers()
