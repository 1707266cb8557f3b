import json

import msgspec
import pytest

from moorage.intake.gangs import TASK_GROUPS
from moorage.intake.kinds import APIS
from moorage.model.decisions import CreatePlaceholders, RemovePlaceholders
from moorage.model.gangs import GroupApi, GroupRef
from moorage.model.objects import Kind
from moorage.model.results import Action, Outcome
from tests.support import manifests as m
from tests.support.orders import IMAGE, add_pod, ref_of
from tests.support.waiting import eventually

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
NODE_TERM = {
    "matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}, {"key": "ssd", "operator": "Exists"}],
    "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["old"]}],
}
PLAIN = {"name": "workers", "minMember": 2, "minResource": {"cpu": "1500m", "memory": "1G"}}
ELABORATE = {
    **PLAIN,
    "minResource": {"vcore": 2, "memory": "1.5Gi", "nvidia.com/gpu": 1, "hugepages-2Mi": "4Mi"},
    "labels": {"role": "worker", "queue": "short-name"},
    "nodeSelector": {"pool": "batch"},
    "tolerations": [{"key": "gpu", "value": "a", "effect": "NoSchedule"}, {"operator": "Exists"}],
    "affinity": {
        "nodeAffinity": {
            REQUIRED: {"nodeSelectorTerms": [NODE_TERM]},
            PREFERRED: [{"weight": 3, "preference": NODE_TERM}],
        },
        "podAffinity": {REQUIRED: [{**m.pod_term({"role": "driver"}, m.ZONE), "namespaceSelector": {}}]},
        "podAntiAffinity": {
            REQUIRED: [m.pod_term({"role": "worker"})],
            PREFERRED: [{"weight": 5, "podAffinityTerm": {**m.pod_term({"a": "b"}), "namespaces": ["other"]}}],
        },
    },
    "topologySpreadConstraints": [
        {**m.spread({}), "matchLabelKeys": ["role"], "minDomains": 2, "nodeTaintsPolicy": "Honor"},
        m.spread({"role": "worker"}, m.HOSTNAME, 2, "ScheduleAnyway"),
    ],
}


def model_of(pod):
    return APIS[Kind.PODS].decode(msgspec.json.encode(pod))


def gang_order(api, group=PLAIN, app_id="spark-1", pod_group=None, priority_class=""):
    annotations = {TASK_GROUPS: json.dumps([group])}
    secrets = [{"name": "registry"}]
    driver = api.create(
        m.pod("driver", annotations=annotations, imagePullSecrets=secrets, priorityClassName=priority_class)
    )
    (declared,) = model_of(driver).gang.task_groups.groups
    names = ("tg-0", "tg-1")
    return CreatePlaceholders(ref_of(driver), "yunikorn", app_id, "root.a", priority_class, declared, names, pod_group)


@pytest.mark.parametrize(
    ("group", "app_id", "pod_group"),
    [
        (PLAIN, "spark-1", None),
        (ELABORATE, "no label/value", GroupRef(GroupApi.VOLCANO, "default", "gang")),
        (PLAIN, "spark-1", GroupRef(GroupApi.SCHEDULER_PLUGINS, "default", "gang")),
    ],
)
async def test_a_placeholder_reads_back_as_a_member_of_its_group(api, core, binder, group, app_id, pod_group):
    api.create(m.priority_class("high", 100))
    eventually(lambda: api.create(m.pod("probe", priorityClassName="high"), dryRun="All"))
    order = gang_order(api, group, app_id, pod_group, "high")
    api.patch("Namespace", "default", {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    for _ in range(2):
        assert await core.order(order) == {}
    assert len(api.list("Pod")) == 3
    manifest = api.get("Pod", "tg-1")
    pod = model_of(manifest)
    # The API server adds two tolerations to every pod that lacks them.
    tolerations = tuple(each for each in pod.spec.nodes.tolerations if not each.key.startswith("node.kubernetes.io"))
    nodes = msgspec.structs.replace(pod.spec.nodes, tolerations=tolerations)
    assert msgspec.structs.replace(pod.spec, nodes=nodes) == order.group.spec
    assert (pod.gang.placeholder, pod.gang.role, pod.gang.pod_group) == (True, "workers", pod_group)
    assert (pod.submission.app_id, pod.submission.queue, pod.submission.conflict) == (app_id, "root.a", "")
    assert (pod.scheduler, pod.owner) == ("yunikorn", None)
    assert manifest["metadata"]["ownerReferences"][0]["uid"] == order.owner.uid
    assert manifest["spec"]["containers"][0]["image"] == IMAGE
    assert manifest["spec"]["imagePullSecrets"] == [{"name": "registry"}]


async def test_a_refusal_is_reported_on_the_owner(api, core, binder):
    order = msgspec.structs.replace(gang_order(api), priority_class="missing")
    result = (await core.order(order))["driver"]
    assert (result.action, result.outcome) == (Action.PLACEHOLDER, Outcome.REFUSED)
    assert "no PriorityClass with name missing" in result.detail


async def test_none_is_created_for_an_owner_that_is_gone(api, core, binder):
    order = gang_order(api)
    api.delete("Pod", "driver")
    add_pod(api, "driver")
    assert await core.order(order) == {}
    assert len(api.list("Pod")) == 1


async def test_removal_is_immediate_and_spares_namesakes(api, core, binder):
    pods = [add_pod(api, name, nodeName="node") for name in ("bound", "gone", "replaced")]
    api.delete("Pod", "gone")
    api.delete("Pod", "replaced")
    new = add_pod(api, "replaced")
    assert await core.order(RemovePlaceholders(tuple(pods))) == {}
    assert [ref_of(pod) for pod in api.list("Pod")] == [new]
