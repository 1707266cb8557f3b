"""Which policies are in force. One that has a fault disables only itself."""

import zlib
from collections.abc import Mapping

import msgspec

from moorage.engine.state import ESSENTIAL_KINDS, State
from moorage.model.cluster import PriorityClass
from moorage.model.decisions import ReportPolicy
from moorage.model.moves import LastPass
from moorage.model.objects import Kind
from moorage.model.policies import SYSTEM_PRIORITY, Evictor, Gauge, Policy, Usage

NEEDED_KINDS = (*ESSENTIAL_KINDS, Kind.DISRUPTION_BUDGETS, Kind.VOLUME_CLAIMS, Kind.POLICIES)
"""Nothing is evicted while one of these is stale."""


def all_policies(state: State) -> list[Policy]:
    known = state.objects[Kind.POLICIES]
    return [policy for key in sorted(known) if isinstance(policy := known[key], Policy)]


def in_force(state: State) -> list[Policy]:
    return [policy for policy in all_policies(state) if policy.profiles and not fault_of(state, policy)]


def revision_of(state: State, policy: Policy) -> int:
    return state.moves.revisions.get(policy.key, 0)


def fault_of(state: State, policy: Policy) -> str:
    for profile in policy.profiles:
        evictor = profile.evictor
        threshold = priority_threshold(state, evictor)
        if evictor.priority_class and threshold is None:
            return f"{evictor.priority_class_field}: there is no PriorityClass {evictor.priority_class!r}"
        if threshold is not None and threshold > SYSTEM_PRIORITY:
            return f"{evictor.priority_class_field}: {evictor.priority_class!r} is above system-cluster-critical"
    return policy.error


def priority_threshold(state: State, evictor: Evictor) -> int | None:
    if not evictor.priority_class:
        return evictor.priority_below
    named = state.objects[Kind.PRIORITY_CLASSES].get(evictor.priority_class)
    return named.value if isinstance(named, PriorityClass) else None


def reading_of(state: State, gauge: Gauge, now_ms: int) -> Usage | None:
    usage = state.objects[Kind.USAGE].get(gauge.key)
    return usage if isinstance(usage, Usage) and now_ms < usage.expires_ms else None


def digest(value: object) -> int:
    return zlib.crc32(msgspec.msgpack.encode(value))


def pass_digest(state: State, now_ms: int) -> int:
    """Changes when a pass is called for ahead of its time; 0 if there is nothing to plan with."""
    policies = in_force(state)
    readings = [reading_of(state, gauge, now_ms) for policy in policies for gauge in policy.gauges]
    return digest((policies, [bool(each and each.nodes) for each in readings])) if policies else 0


def due_policies(state: State, passes: Mapping[str, LastPass], now_ms: int, interval_ms: int) -> list[str]:
    """Those in force whose last pass is an interval old, or was planned with other policies."""
    current = pass_digest(state, now_ms)
    rested = {key for key, last in passes.items() if last.digest == current and now_ms < last.time_ms + interval_ms}
    return [policy.key for policy in in_force(state) if policy.key not in rested]


def report_changes(state: State) -> None:
    """Tells each policy's object whether it is in force, once for each answer."""
    if (
        not (state.fences[Kind.PRIORITY_CLASSES].listed and state.fences[Kind.PODS].listed)
        or state.rivals.descheduling_barred
    ):
        return
    before, state.moves.reported = state.moves.reported, {}
    for policy in all_policies(state):
        report = ReportPolicy(policy.source, fault_of(state, policy), policy.warning)
        state.moves.reported[policy.key] = (revision_of(state, policy), bool(report.error))
        if state.moves.reported[policy.key] != before.get(policy.key):
            state.outbox.append(report)
