"""What any installation must be able to do. Each scenario brings its own nodes and keeps to them."""

from tests.support import manifests as m
from tests.support import policies
from tests.support.waiting import eventually


def nodes_of(api, app):
    pods = api.list("Pod", labelSelector=f"app={app}")
    return [pod["spec"].get("nodeName") for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def schedule_and_deschedule(api):
    """The pods name no scheduler, so they come through the webhook."""
    api.apply(m.node("old", labels={"tier": "web"}), m.node("new"))
    pod = m.pod("web", scheduler=None, affinity=policies.node_affinity("tier", "web"))
    eventually(lambda: api.create(pod, dryRun="All")["spec"]["schedulerName"] == "moorage")
    api.apply(m.workload("Deployment", pod, replicas=3))
    eventually(lambda: nodes_of(api, "web") == ["old"] * 3)
    assert {each["spec"]["schedulerName"] for each in api.list("Pod", labelSelector="app=web")} == {"moorage"}

    api.patch("Node", "new", {"metadata": {"labels": {"tier": "web"}}})
    api.patch("Node", "old", {"metadata": {"labels": {"tier": None}}})
    # A pass starts when a policy changes. Until one has seen both labels, it is given another reason.
    strategy = {"nodeAffinityType": [policies.REQUIRED]}
    for attempt in range(20):
        api.apply(policies.resource(f"try-{attempt}", removePodsViolatingNodeAffinity=strategy))
        try:
            eventually(lambda: nodes_of(api, "web") != ["old"] * 3, timeout=5)
            break
        except AssertionError:
            continue
    eventually(lambda: nodes_of(api, "web") == ["new"] * 3)
    eventually(lambda: api.get("Descheduler", "try-0").get("status"))
