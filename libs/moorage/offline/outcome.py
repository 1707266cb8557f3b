"""Where a simulation left things. As JSON, this is the output of `moorage simulate`."""

from msgspec import Struct

from moorage.engine.explaining.explainer import Explainer, is_waiting
from moorage.model.resources import format_amount
from moorage.offline.simulation import Simulation


class Usage(Struct, frozen=True):
    allocated: str
    idle: str
    share: float


class Outcome(Struct, frozen=True):
    placements: dict[str, str]
    """Pods that the simulation placed and did not evict."""
    pending: dict[str, str]
    """Pods that it did not place, failed ones too."""
    evictions: list[str]
    eviction_reasons: dict[str, str]
    finished: list[str]
    failed: list[str]
    """Rejected, or in a Hard gang that timed out."""
    seconds: float
    """Virtual time until the last change."""
    resources: dict[str, Usage]


def outcome_of(simulation: Simulation, start_ms: int) -> Outcome:
    state, fates = simulation.log.engine.state, simulation.cluster.fates
    explainer, nodes = Explainer(state), state.nodes
    waiting = {str(entry.pod.ref): explainer.reason(entry) for entry in state.pods.values() if is_waiting(entry)}
    resources = {}
    for name, total in sorted(nodes.totals.items()):
        if total:
            idle = int(nodes.free[name][nodes.present].sum())
            amounts = (format_amount(name, total - idle), format_amount(name, idle))
            resources[name] = Usage(*amounts, round(1 - idle / total, 4))
    return Outcome(
        placements=fates.placements,
        pending=waiting | fates.failed,
        evictions=[pod for pod, _ in fates.evictions],
        eviction_reasons=dict(fates.evictions),
        finished=fates.finished,
        failed=list(fates.failed),
        seconds=(simulation.changed_ms - start_ms) / 1000,
        resources=resources,
    )
