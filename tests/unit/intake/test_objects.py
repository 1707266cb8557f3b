"""Objects as the API server sends them. Placement rules are compared with kube-scheduler's in tests/oracle."""

import json

import msgspec
import pytest

from moorage.intake import gangs
from moorage.intake.errors import IntakeError
from moorage.intake.kinds import APIS
from moorage.intake.submission import APP_ID, LEGACY_USER, QUEUE, SPARK_APP_ID, USER_INFO, submission_of
from moorage.model.gangs import GangTopology, GroupApi, GroupRef
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Owner, Phase, Submission
from moorage.model.queues import Quota
from moorage.model.resources import MAX_AMOUNT
from tests.support import devices as d
from tests.support import manifests as m
from tests.support import storage as s

YK = "yunikorn.apache.org/"
WORKERS = {"name": "workers", "minMember": 2, "minResource": {"cpu": "1"}}


def decode(kind, manifest):
    """Also checks that the result can be stored in the log, under the key that its deletion will have."""
    raw = msgspec.Raw(json.dumps(manifest))
    item = APIS[kind].decode(raw)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(item), type=ClusterObject) == item
    assert APIS[kind].key(raw) == item.key
    return item


def pod(name="pod", status=None, **fields):
    manifest = m.pod(name, **fields)
    manifest["metadata"]["uid"] = f"uid-{name}"
    return decode(Kind.PODS, manifest | {"status": status or {}})


def task_groups(*groups, parameters=""):
    text = groups[0] if isinstance(groups[0], str) else json.dumps(groups)
    return pod(annotations={gangs.TASK_GROUPS: text, gangs.POLICY_PARAMETERS: parameters}).gang.task_groups


def test_a_pods_identity_and_state():
    manifest = m.pod("web", annotations={f"{YK}allow-preemption": "false"}, nodeName="n", preemptionPolicy="Never")
    manifest["metadata"] |= {
        "uid": "u",
        "creationTimestamp": "1970-01-01T00:00:02Z",
        "deletionTimestamp": "1970-01-01T00:00:09Z",
        "ownerReferences": [{"kind": "Pod", "uid": "x"}, {"kind": "Job", "name": "j", "uid": "y", "controller": True}],
    }
    conditions = [{"type": "Ready", "status": "True", "lastProbeTime": None}]
    manifest["status"] = {"phase": "Running", "startTime": "1970-01-01T00:00:03Z", "conditions": conditions}
    found = decode(Kind.PODS, manifest)
    assert (found.created_ms, found.started_ms, found.node, found.phase) == (2000, 3000, "n", Phase.RUNNING)
    assert (found.terminating, found.ready, found.allow_preemption, found.spec.may_preempt) == (
        True,
        True,
        False,
        False,
    )
    assert (found.owner, found.gang) == (Owner("Job", "j", "y"), None)


def test_init_containers_sidecars_and_overhead():
    init = [m.container("a", 3), m.container("s", 1, restartPolicy="Always"), m.container("b", 4)]
    assert pod(cpu=2, initContainers=init, overhead={"cpu": "0.25"}).spec.requests == (("cpu", 5250), ("pods", 1))


def test_the_total_is_rounded_and_not_each_container():
    halves = [m.container(name, memory="500m") for name in "ab"]
    assert pod(containers=halves).spec.requests == (("memory", 1), ("pods", 1))


def test_replicas_share_one_spec_whatever_is_their_own():
    def replica(name):
        token = [{"name": f"kube-api-access-{name}", "projected": {}}]
        return pod(
            name, labels={"index": name}, nodeName=name, hostname=name, volumes=token, tolerations=[{"key": "k"}]
        )

    assert replica("one").spec is replica("two").spec


def test_nothing_secret_enters_the_model():
    container = m.container(env=[{"name": "SECRET", "value": "SECRET"}], command=["SECRET"], args=["SECRET"])
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "SECRET"}
    annotations[gangs.TASK_GROUPS] = json.dumps([WORKERS | {"annotations": {"token": "SECRET"}}])
    config = [{"opaque": {"driver": d.DRIVER, "parameters": {"token": "SECRET"}}}]
    source = {"csi": {"driver": s.DRIVER, "volumeHandle": "h", "volumeAttributes": {"token": "SECRET"}}}
    found = [
        pod(
            containers=[container], annotations=annotations, volumes=[{"name": "v", "secret": {"secretName": "SECRET"}}]
        ),
        decode(Kind.DEVICE_CLASSES, d.device_class(config=config)),
        decode(Kind.DEVICE_CLAIMS, d.claim("c", config=config)),
        decode(Kind.STORAGE_CLASSES, s.storage_class(parameters={"password": "SECRET"})),
        decode(Kind.VOLUMES, s.volume("v", source=source)),
        decode(Kind.NAMESPACES, m.namespace("n", annotations=annotations)),
    ]
    assert "SECRET" not in repr(found)


def test_absurd_but_legal_pods_are_read():
    resized = [{"name": "main", "resources": {"requests": {"cpu": "-1"}}}]
    found = pod(cpu="1e100", status={"phase": "Odd", "startTime": "0000-01-01T00:00:00Z", "containerStatuses": resized})
    assert (found.spec.requests[0], found.phase, found.started_ms) == (("cpu", MAX_AMOUNT + 1), Phase.UNKNOWN, 0)


def test_a_list_that_go_wrote_as_null_is_empty():
    assert decode(Kind.DEVICE_SLICES, d.device_slice("node", None)).devices == ()
    assert decode(Kind.VOLUME_LIMITS, {"metadata": {"name": "node"}, "spec": {"drivers": None}}).limits == ()


def test_a_bad_object_names_its_field():
    with pytest.raises(IntakeError, match=r"^spec.minMember: expected `int`"):
        decode(Kind.VOLCANO_GROUPS, {"metadata": {"name": "g"}, "spec": {"minMember": 2**40}})


@pytest.mark.parametrize(
    ("labels", "annotations", "expected"),
    [
        ({}, {}, ("", "", False, False)),
        ({APP_ID: "", "applicationId": "old", "queue": "q"}, {}, ("old", "q", False, False)),
        ({APP_ID: "a", "applicationId": "a", QUEUE: "q"}, {APP_ID: "a", QUEUE: "q"}, ("a", "q", False, False)),
        ({SPARK_APP_ID: "spark"}, {}, ("spark", "", False, False)),
        ({SPARK_APP_ID: "spark"}, {APP_ID: "mine"}, ("mine", "", True, False)),
        ({"applicationId": "old", SPARK_APP_ID: "spark"}, {APP_ID: "new"}, ("new", "", True, True)),
        ({"queue": "old"}, {QUEUE: "new"}, ("", "new", True, True)),
    ],
)
def test_application_and_queue(labels, annotations, expected):
    found = submission_of(labels, annotations)
    assert (found.app_id, found.queue, bool(found.conflict), found.conflict_rejects) == expected


def test_a_conflict_names_each_source_and_value_on_one_short_line():
    conflict = submission_of({"queue": "a"}, {QUEUE: "b\n" + "x" * 9000}).conflict
    assert conflict == f'the queue is given as "b\\n{"x" * 98}" by annotation {QUEUE} and "a" by label queue'


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ('{"user": "sue", "groups": ["dev"]}', Submission(user="sue", groups=("dev",))),
        ('{"User": "sue", "Groups": null}', Submission(user="sue")),
        ("", Submission(user="legacy")),
        *((bad, Submission()) for bad in ("sue", '{"groups": ["dev"]}', '{"user": "\\ud800"}', "[" * 100_000)),
    ],
    ids=lambda each: str(each)[:30],
)
def test_user(info, expected):
    assert submission_of({LEGACY_USER: "legacy"}, {USER_INFO: info}) == expected


def test_task_groups_take_their_constraints_from_the_annotation_alone():
    head = {"NAME": "head", "minmember": "0", "MinResource": {"vcore": 0.5, "memory": 1e3}, "tolerations": None}
    workers = WORKERS | {"labels": {"a": "b"}, "nodeSelector": {"disk": "ssd"}, "affinity": m.anti_affinity({"a": "b"})}
    annotations = {gangs.TASK_GROUPS: json.dumps([head, workers]), gangs.TASK_GROUP_NAME: "head"}
    gang = pod(annotations=annotations, nodeSelector={"own": "yes"}, priority=7, namespace="team").gang
    first, second = gang.task_groups.groups
    assert (gang.role, first.min_member, first.spec.priority, first.spec.nodes.selector) == ("head", 0, 7, ())
    assert first.spec.requests == (("cpu", 500), ("memory", 1000), ("pods", 1))
    assert (second.labels, second.spec.nodes.selector[0].key) == ((("a", "b"),), "disk")
    assert second.spec.affinity.forbidden[0].pods.namespaces == ("team",)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("placeholderTimeoutInSeconds=5  gangSchedulingStyle=Hard other", (True, 5000)),
        ("gangSchedulingStyle=hard placeholderTimeoutInSeconds=0", (False, 900_000)),
        ("placeholderTimeoutInSeconds=-1", (False, 900_000)),
        ("placeholderTimeoutInSeconds=" + "9" * 30, (False, 900_000)),
    ],
)
def test_gang_parameters(parameters, expected):
    found = task_groups(WORKERS, parameters=parameters)
    assert (found.hard, found.timeout_ms) == expected


@pytest.mark.parametrize(
    ("groups", "error"),
    [
        (["[{"], "not valid JSON"),
        (["[" * 100_000], "nested more than"),
        (["{}"], "expected `array`"),
        ([{"name": "a", "minMember": 1}], "missing required field `minResource`"),
        ([WORKERS, WORKERS], "[1].name: each task group needs a name of its own"),
        ([WORKERS | {"minMember": -1}], "[0].minMember: -1 is negative"),
        ([WORKERS | {"minMember": 60_000}, WORKERS | {"name": "b", "minMember": 60_000}], "120000 members"),
        ([WORKERS | {"minResource": {"cpu": "lots"}}], "[0].minResource.cpu: 'lots' is not a quantity"),
        ([WORKERS | {"minResource": {"pods": 1}}], "`pods`"),
        ([WORKERS | {"minResource": {"cpu": 1, "vcore": 1}}], "the same resource"),
        ([WORKERS | {"topologySpreadConstraints": [m.spread({}, max_skew=10**30)]}], "maxSkew"),
    ],
)
def test_invalid_task_groups_say_why(groups, error):
    found = task_groups(*groups)
    assert error in found.error
    assert found.groups == ()


def test_pod_groups_and_their_members():
    spec = {"minMember": 3, "minTaskMember": {"b": 2, "a": 1}, "minResources": {"cpu": 2}, "queue": "q"}
    manifest = m.manifest("", "", "g", "default", None, {gangs.TOPOLOGY_PREFERRED: "rack"}, spec=spec, status=None)
    group = decode(Kind.VOLCANO_GROUPS, manifest)
    assert group.min_roles == (("a", 1), ("b", 2))
    assert group.topology == GangTopology("rack", required=False)
    assert decode(Kind.VOLCANO_GROUPS, manifest | {"spec": spec | {"minMember": 2}}).min_roles == ()
    assert decode(Kind.PLUGIN_GROUPS, manifest | {"spec": {"scheduleTimeoutSeconds": 9}}).timeout_ms == 9000

    member = pod(
        annotations={gangs.VOLCANO_GROUP: "g", gangs.TOPOLOGY_REQUIRED: "zone"}, labels={gangs.VOLCANO_ROLE: "a"}
    )
    assert (member.gang.pod_group, member.gang.role) == (group.ref, "a")
    assert member.gang.topology == GangTopology("zone", required=True)
    placeholder = pod(labels={gangs.PLUGIN_GROUP: "g"}, annotations={gangs.PLACEHOLDER: "true"}).gang
    assert (placeholder.pod_group, placeholder.placeholder) == (
        GroupRef(GroupApi.SCHEDULER_PLUGINS, "default", "g"),
        True,
    )


@pytest.mark.parametrize(
    ("annotations", "quota"),
    [
        ({"quota": '{"cpu": "1.5", "gpu": "0"}', "max.cpu": "9"}, Quota(max=(("cpu", 1500), ("gpu", 0)))),
        ({"max.memory": "1Ki", "maxApps": "3"}, Quota(max=(("memory", 1024),), max_applications=3)),
        ({"guaranteed": '{"cpu": "1"}', "quota": "{", "maxApps": "-1"}, Quota(guaranteed=(("cpu", 1000),))),
        ({"quota": '{"cpu": "0"}', "guaranteed": '{"cpu": "-1"}', "maxApps": "9" * 30}, Quota()),
    ],
)
def test_namespace_quotas(annotations, quota):
    given = {f"{YK}namespace.{key}": value for key, value in annotations.items()}
    assert decode(Kind.NAMESPACES, m.namespace("team", annotations=given)).quota == quota


def test_a_budget_allows_nothing_while_its_status_lags():
    status = {"observedGeneration": 1, "disruptionsAllowed": 2, "currentHealthy": 3, "desiredHealthy": 1}

    def budget(generation):
        metadata = {"name": "b", "namespace": "n", "generation": generation}
        return decode(Kind.DISRUPTION_BUDGETS, {"metadata": metadata, "spec": {"selector": {}}, "status": status})

    assert (budget(1).disruptions_allowed, budget(1).selector, budget(1).frees_unready_pods) == (2, (), True)
    assert budget(2).disruptions_allowed == 0
