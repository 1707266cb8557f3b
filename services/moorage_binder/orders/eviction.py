"""Evicts the victims of one plan, and as few as possible if the plan cannot be completed."""

import asyncio

from moorage.kube.client import STRATEGIC_PATCH
from moorage.kube.responses import KubeError, Response
from moorage.model.decisions import Evict, Victim
from moorage.model.results import Action, Outcome, Result
from moorage.runtime.clock import now_ms
from moorage_binder.objects import Live, Manifest, pod_path, timestamp
from moorage_binder.orders.context import FAN_OUT, Context, fan_out
from moorage_binder.orders.outcomes import Verdict

MAX_AGE_MS = 60_000
"""An older plan may no longer be feasible or wanted. The core orders it again if it is."""
REPEAT_AFTER_S = 1


class _BudgetRefusal(KubeError):
    pass


async def evict(context: Context, order: Evict) -> None:
    await _Plan(context, order).carry_out()


class _Plan:
    def __init__(self, context: Context, order: Evict) -> None:
        self._context = context
        self._order = order
        self._cleared: list[Victim] = []
        self._stopped = ""  # Why no further victim is evicted.

    async def carry_out(self) -> None:
        victims = self._order.victims
        await fan_out(victims, self._rehearse, min(len(victims), FAN_OUT))
        if not self._stopped and self._is_too_old():
            self._stopped = "the plan is too old"
        cleared = set(self._cleared)
        # Dry runs spend no budget, so several can pass where only one eviction will. Those at risk go first, singly.
        for victim in victims:
            if victim in cleared and not victim.force:
                await self._evict(victim)
        forced = [victim for victim in victims if victim in cleared and victim.force]
        await fan_out(forced, self._evict, min(len(forced), FAN_OUT))

    def _is_too_old(self) -> bool:
        return now_ms() - self._context.decided_ms > MAX_AGE_MS

    async def _rehearse(self, victim: Victim) -> None:
        outcome, detail = await self._attempt(victim, dry_run=True)
        if outcome is Outcome.DONE:
            self._cleared.append(victim)
        else:
            self._report(victim, outcome if outcome is Outcome.MOOT else Outcome.REFUSED, detail)

    async def _evict(self, victim: Victim) -> None:
        outcome, detail = await self._attempt(victim, dry_run=False)
        # Left in doubt, the core would wait minutes for the victim. The UID makes a repeat harmless.
        while outcome is Outcome.UNKNOWN and not self._stopped and not self._is_too_old():
            await asyncio.sleep(REPEAT_AFTER_S)
            again = await self._attempt(victim, dry_run=False)
            if again[0] is Outcome.REFUSED:
                break  # That says nothing of the first try.
            outcome, detail = again
        self._report(victim, outcome, detail)
        if outcome is Outcome.DONE:
            self._context.events.evicted(victim.pod, self._order.cause, self._order.message, overridden=detail)

    def _report(self, victim: Victim, outcome: Outcome, detail: str) -> None:
        self._context.results.append(
            Result(Action.EVICT, victim.pod, victim.node, self._order.attempt, outcome, detail)
        )
        if outcome in (Outcome.REFUSED, Outcome.UNKNOWN) and not self._stopped:
            self._stopped = f"the plan stopped at {victim.pod}: {detail}"

    async def _attempt(self, victim: Victim, dry_run: bool) -> Verdict:
        """The detail of a success is the refusal that was overridden, if there was one."""
        if self._stopped:
            return Outcome.REFUSED, self._stopped
        try:
            return Outcome.DONE, await self._context.send(lambda: self._remove(victim, dry_run))
        except KubeError as error:
            outcome, detail = await self._context.explain(error, victim.pod, _judge)
            refused = isinstance(error, _BudgetRefusal) and outcome is not Outcome.MOOT
            return Outcome.REFUSED if refused else outcome, detail

    async def _remove(self, victim: Victim, dry_run: bool) -> str:
        kube, pod = self._context.kube, victim.pod
        options: Manifest = {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if dry_run else []}
        if self._order.grace_s is not None:
            options["gracePeriodSeconds"] = self._order.grace_s
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": options,
        }
        response = await kube.post(pod_path(pod, "eviction"), eviction)
        refusal = _budget_refusal(response)
        if not refusal:
            response.check()
            return ""
        if not victim.force:
            raise _BudgetRefusal(refusal)
        if not dry_run:
            (await kube.patch(pod_path(pod, "status"), self._disruption_mark(victim), STRATEGIC_PATCH)).check()
        (await kube.delete(pod_path(pod), options)).check()
        return refusal

    def _disruption_mark(self, victim: Victim) -> Manifest:
        """Lets a Job's failure policy tell this from a failure. A UID cannot change, so naming it is a precondition."""
        condition = {
            "type": "DisruptionTarget",
            "status": "True",
            "reason": "PreemptionByScheduler",
            "message": self._order.message,
            "lastTransitionTime": timestamp(now_ms()),
        }
        return {"metadata": {"uid": victim.pod.uid}, "status": {"conditions": [condition]}}


def _budget_refusal(response: Response) -> str:
    if response.ok:
        return ""
    cause = response.cause("DisruptionBudget")
    if cause is None and "more than one PodDisruptionBudget" not in response.message:
        return ""
    return cause or response.message


def _judge(live: Live) -> Verdict | None:
    return (Outcome.MOOT, "the pod is already being deleted") if live.terminating else None
