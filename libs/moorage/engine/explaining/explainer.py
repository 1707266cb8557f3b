"""Explains pods. Like pods share the work, so use one `Explainer` for many, and a new one after any frame."""

from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from moorage.engine.books.nodes import ALL, Mask
from moorage.engine.entries import Entry
from moorage.engine.explaining import hindrances
from moorage.engine.explaining.explanation import Explanation, Hindrance, Remedy, RuleCount, Status
from moorage.engine.explaining.remedies import remedies
from moorage.engine.passes import bundles, claims
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang
from moorage.errors import MoorageError
from moorage.model.checkpoints import Stage
from moorage.model.resources import PODS, format_amount


class _Verdict(NamedTuple):
    feasible: tuple[str, ...]
    rules: tuple[RuleCount, ...]
    remedies: tuple[Remedy, ...]
    why_not: str


def is_waiting(entry: Entry) -> bool:
    return entry.slot < 0 and not (entry.pod.finished or entry.pod.terminating or entry.placeholder)


def find_pods(state: State, name: str) -> list[Entry]:
    """By `namespace/name`, bare name or UID."""
    namespace, _, bare = name.rpartition("/")
    found = [each for each in state.pods.values() if each.pod.name == bare and namespace in ("", each.pod.namespace)]
    return found or ([state.pods[name]] if name in state.pods else [])


def choose_pods(state: State, names: Sequence[str], schedulers: Container[str] | None = None) -> list[Entry]:
    """Those that are named. With no names, all that wait for one of the `schedulers`, or for any."""
    if not names:
        waiting = filter(is_waiting, state.pods.values())
        return [each for each in waiting if schedulers is None or each.pod.scheduler in schedulers]
    chosen = []
    for name in names:
        if not (found := find_pods(state, name) or find_pods(state, name.removeprefix("pod/"))):
            raise MoorageError(f"there is no pod {name!r}")
        chosen += found
    return chosen


class Explainer:
    def __init__(self, state: State) -> None:
        self._state = state
        self._verdicts: dict[Hashable, _Verdict] = {}
        self._gangs: dict[Gang, list[Hindrance]] = {}
        self._victims: dict[str, list[Entry]] = {}
        for entry in state.doomed.values():
            self._victims.setdefault(entry.doom.claimant if entry.doom else "", []).append(entry)

    def explain(self, entry: Entry) -> Explanation:
        state, pod, app = self._state, entry.pod, entry.app
        verdict, found = self._judge(entry) if is_waiting(entry) else (_Verdict((), (), (), ""), [])
        status, reason = self._standing(entry, verdict, found)
        return Explanation(
            pod=f"{pod.namespace}/{pod.name}",
            status=status,
            reason=reason,
            node=state.nodes.names[entry.slot] if entry.slot >= 0 else pod.node,
            application=app.id if app else "",
            application_why=_why_application(entry),
            queue=app.queue.path if app else "",
            queue_why=app.why if app else "",
            user=(app or pod).submission.user,
            priority=entry.shape.priority,
            requests={name: format_amount(name, amount) for name, amount in entry.shape.requests if name != PODS},
            gang=hindrances.gang_account(state, entry.gang) if entry.gang else None,
            hindrances=tuple(found),
            nodes=state.nodes.count,
            feasible=() if pod.gated else verdict.feasible,
            rules=verdict.rules,
            remedies=verdict.remedies,
        )

    def reason(self, entry: Entry) -> str:
        """For a waiting pod, and quicker than the whole explanation."""
        return self._standing(entry, *self._judge(entry))[1]

    def _judge(self, entry: Entry) -> tuple[_Verdict, list[Hindrance]]:
        state, gang = self._state, entry.gang
        found = list(filter(None, [hindrances.why_left_out(state, entry)]))
        with self._as_seen_by(entry) as view:
            if gang and gang.forming and entry.ask:
                if gang not in self._gangs:
                    self._gangs[gang] = hindrances.gang_hindrances(state, gang)
                found += self._gangs[gang]
            elif entry.app:
                found += hindrances.quota_hindrances(entry.app, entry.shape.requests)
            if (entry.shape, view) not in self._verdicts:
                self._verdicts[entry.shape, view] = self._judge_nodes(entry)
        own = self._victims.get(entry.pod.uid, [])
        if victims := own + self._victims.get(gang.key, []) if gang else own:
            names = ", ".join(str(each.pod.ref) for each in victims[:5]) + ", ..." * (len(victims) > 5)
            found.insert(0, Hindrance("victims", f"room is held for it, and it waits for {names} to leave"))
        return self._verdicts[entry.shape, view], found

    @contextmanager
    def _as_seen_by(self, entry: Entry) -> Iterator[Hashable]:
        """A trial in which the pod has its own room back, and the earmarks that it outranks have yielded."""
        state, holds, gang = self._state, self._state.holds, entry.gang
        own = (entry.pod.uid, entry.ask.claimant if entry.ask else "", gang.key if gang else "")
        held = tuple(claimant for claimant in own if claimant in holds.by_claimant)
        with holds.in_force():
            for claimant in held:
                holds.drop(claimant)
            if gang:
                bundles.give_back(state, gang.key, claims.placed_placeholders(gang))
            holds.drop_earmarks(entry.rank)
            yield held, gang, len(holds.earmarks)

    def _judge_nodes(self, entry: Entry) -> _Verdict:
        state, nodes = self._state, self._state.nodes
        criteria = state.rules.criteria(entry.shape)
        feasible = sorted(nodes.names[slot] for slot in np.flatnonzero(criteria.feasible() & nodes.present).tolist())
        first = criteria.refusals(nodes.present)
        refused: dict[tuple[str, str], Mask] = {}
        for check in sorted(criteria.checks, key=lambda check: check.rule):
            key = (check.rule.name.lower().replace("_", " "), check.reason)
            refused[key] = refused.get(key, False) | (nodes.present & ~check.passes(ALL))
        rules = tuple(
            RuleCount(rule, reason, first.get(reason, 0), int(np.count_nonzero(mask)))
            for (rule, reason), mask in refused.items()
            if np.any(mask)
        )
        if feasible:
            return _Verdict(tuple(feasible), rules, (), "")
        return _Verdict((), rules, remedies(nodes, entry.shape, criteria.checks), state.rules.why_not(entry.shape))

    def _standing(self, entry: Entry, verdict: _Verdict, found: list[Hindrance]) -> tuple[Status, str]:
        pod, nodes = entry.pod, self._state.nodes
        if is_waiting(entry):
            if found and (found[0].kind in ("gang", "victims") or not verdict.why_not):
                return Status.WAITING, "; ".join(each.message for each in found)
            fits = f"{len(verdict.feasible)}/{nodes.count} nodes are available, and nothing holds it but its turn"
            return Status.WAITING, "; ".join([*(each.message for each in found), verdict.why_not or fits])
        if entry.slot < 0:
            ending = f"it has ended: {pod.phase}" if pod.finished else "it is being deleted"
            return (Status.ENDED, ending) if pod.finished or pod.terminating else (Status.WAITING, _PLACEHOLDER)
        node = nodes.names[entry.slot]
        if entry.stage is Stage.BOUND:
            return Status.BOUND, f"it is bound to node {node}" + ", and is leaving" * bool(entry.doom)
        return Status.PLACED, f"it is placed on node {node}, and {_UNDER_WAY[entry.stage]}"


_PLACEHOLDER = "it is a placeholder, which shows its gang's demand to autoscalers"
_UNDER_WAY = {
    Stage.PREPARING: "its volumes or devices are being prepared",
    Stage.PLACED: "waits for its turn to be bound, or for the rest of its gang",
    Stage.BINDING: "is being bound",
}


def _why_application(entry: Entry) -> str:
    if entry.app is None:
        return ""
    app_id = entry.pod.submission.app_id
    if not app_id:
        return "generated, since the pod names none"
    label = next((key for key, value in sorted(entry.pod.labels.items()) if value == app_id and key in _LABELS), "")
    return f"from the label {label}" if label else "from the pod's annotation"


_LABELS = ("yunikorn.apache.org/app-id", "applicationId", "spark-app-selector")
