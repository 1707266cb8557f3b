"""The writes that a placed pod's volumes and devices need."""

from moorage.kube.client import KubeClient
from moorage.model.decisions import Prepare
from moorage.model.results import Outcome
from moorage_binder.orders.outcomes import Verdict


async def prepare(kube: KubeClient, order: Prepare) -> Verdict:
    return Outcome.REFUSED, "this binder cannot prepare volumes or devices"
