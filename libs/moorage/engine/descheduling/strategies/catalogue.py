"""The goals that a policy's strategies stand for."""

from collections.abc import Callable
from functools import partial
from typing import Any

from moorage.engine.descheduling.scene import Scene
from moorage.engine.descheduling.strategies.duplicates import Duplicates
from moorage.engine.descheduling.strategies.failures import Failures
from moorage.engine.descheduling.strategies.goal import Goal
from moorage.engine.descheduling.strategies.high_utilization import Packing
from moorage.engine.descheduling.strategies.lifetime import Lifetime
from moorage.engine.descheduling.strategies.low_utilization import Relief
from moorage.engine.descheduling.strategies.node_affinity import PreferredNodeAffinity, RequiredNodeAffinity
from moorage.engine.descheduling.strategies.pod_affinity import InterPodAffinity
from moorage.engine.descheduling.strategies.restarts import Restarts
from moorage.engine.descheduling.strategies.spread import HardSpread, SoftSpread
from moorage.engine.descheduling.strategies.taints import HardTaints, SoftTaints
from moorage.model import policies
from moorage.model.policies import Policy, Strategy

AnyGoal = Goal[Strategy]

_ONE_GOAL: dict[type[Strategy], type[Goal[Any]]] = {
    policies.LowNodeUtilization: Relief,
    policies.HighNodeUtilization: Packing,
    policies.RemoveDuplicates: Duplicates,
    policies.RemovePodsViolatingInterPodAntiAffinity: InterPodAffinity,
    policies.RemovePodsHavingTooManyRestarts: Restarts,
    policies.RemoveFailedPods: Failures,
    policies.PodLifeTime: Lifetime,
}


def goals_of(scene: Scene, policy: Policy) -> list[Callable[[], AnyGoal]]:
    """A goal takes its bearings when it is made, so make it while no pod is lifted."""
    found = [
        (kind, profile, strategy)
        for profile in policy.profiles
        for strategy in profile.strategies
        for kind in _kinds(strategy)
    ]
    return [partial(kind, scene, policy, *rest, number) for number, (kind, *rest) in enumerate(found)]


def _kinds(strategy: Strategy) -> list[Any]:
    match strategy:
        case policies.RemovePodsViolatingNodeAffinity():
            return [RequiredNodeAffinity] * strategy.required + [PreferredNodeAffinity] * strategy.preferred
        case policies.RemovePodsViolatingNodeTaints():
            return [HardTaints, SoftTaints] if strategy.soft else [HardTaints]
        case policies.RemovePodsViolatingTopologySpreadConstraint():
            return [HardSpread, SoftSpread][not strategy.hard : 1 + strategy.soft]
    return [_ONE_GOAL[type(strategy)]]
