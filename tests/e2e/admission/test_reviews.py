"""What the webhooks do to requests, as called by a real API server. These tests share one cluster and one replica."""

import base64
import gzip

import pytest

from moorage.local.processes import Process
from moorage.local.scratch import reserved_port
from moorage_sandbox.control_plane import control_plane
from tests.support import manifests as m
from tests.support.admission import (
    USER_INFO,
    USER_LABEL,
    claiming,
    denial,
    dry_run,
    identity_of,
    prepare,
    replica,
    wait_until_called,
)
from tests.support.api import Api
from tests.support.waiting import eventually

APP_ID = "yunikorn.apache.org/app-id"
QUEUE = "yunikorn.apache.org/queue"
SUE = ("sue", ["dev", "system:authenticated"])
KINDS = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"]


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane() as plane, reserved_port() as port:
        api = Api(plane)
        with replica(prepare(plane, api), port, tmp_path_factory.mktemp("admission") / "log"):
            wait_until_called(api)
            api.create(m.pod("standing"))
            yield plane


@pytest.fixture(scope="module")
def admin(plane):
    return Api(plane)


@pytest.fixture(scope="module")
def sue(admin):
    return admin.as_user("sue", ["dev"])


@pytest.fixture
def configure(admin):
    """Sets admission keys for one test."""

    def configure(**keys):
        data = {f"admissionController.{key.replace('_', '.')}": value for key, value in keys.items()}
        admin.apply(m.config_map("yunikorn-configs", data))

    yield configure
    admin.apply(m.config_map("yunikorn-configs", {"admissionController.filtering.generateUniqueAppId": "true"}))
    eventually(lambda: dry_run(admin, plain())["metadata"]["labels"][APP_ID].endswith("uniqueautogen"))
    admin.delete("ConfigMap", "yunikorn-configs", "moorage")
    eventually(lambda: dry_run(admin, plain())["metadata"]["labels"][APP_ID] == "yunikorn-default-autogen")
    eventually(lambda: denial(forge_through_status, admin))


def forge_through_status(api):
    """Only the fail-closed check sees this request, so it shows whether that is registered."""
    return api.patch(
        "Pod", "standing", {"metadata": {"annotations": claiming("bob")}}, subresource="status", dryRun="All"
    )


def plain(name="p", **fields):
    return m.pod(name, scheduler="default-scheduler", **fields)


def scheduler_of(api, pod):
    return dry_run(api, pod)["spec"]["schedulerName"]


def workload(kind, name, **fields):
    if kind == "CronJob":
        job = {"spec": m.workload("Job", plain(name, **fields))["spec"]}
        return m.manifest("batch/v1", kind, name, "default", spec={"schedule": "0 0 1 1 *", "jobTemplate": job})
    built = m.workload(kind, plain(name, **fields))
    if kind == "ReplicationController":
        built["apiVersion"], built["spec"]["selector"] = "v1", {"app": name}
    return built


def template_of(built):
    return built["spec"].get("jobTemplate", built)["spec"]["template"]


def test_a_plain_pod_is_sent_to_moorage_with_an_app_id_and_its_user(sue):
    pod = dry_run(sue, plain(labels={"team": "a"}, annotations={"note": "kept"}))
    generated = "yunikorn-default-autogen"
    assert pod["spec"]["schedulerName"] == "moorage"
    assert pod["metadata"]["labels"] == {"team": "a", APP_ID: generated, "applicationId": generated}
    assert pod["metadata"]["annotations"]["note"] == "kept"
    assert identity_of(pod) == SUE


def test_a_served_scheduler_name_and_given_ids_are_kept(sue):
    pod = dry_run(sue, m.pod("p", scheduler="yunikorn", labels={"spark-app-selector": "spark-1", QUEUE: "root.a"}))
    assert pod["spec"]["schedulerName"] == "yunikorn"
    assert pod["metadata"]["labels"] == {"spark-app-selector": "spark-1", QUEUE: "root.a", "queue": "root.a"}


@pytest.mark.parametrize("length", [53, 63])
def test_the_longest_namespaces_get_a_valid_app_id(admin, sue, length):
    admin.create(m.namespace("n" * length))
    assert dry_run(sue, plain(namespace="n" * length))["metadata"]["labels"][APP_ID].startswith("yunikorn-nnn")


@pytest.mark.parametrize(
    "fields",
    [
        {"namespace": "kube-system"},
        {"namespace": "moorage"},
        {"labels": {"app.kubernetes.io/name": "moorage"}},
        {"labels": {"app": "yunikorn"}},
    ],
)
def test_system_pods_and_moorages_own_are_left_alone(sue, fields):
    pod = dry_run(sue, plain(**fields))
    assert pod["spec"]["schedulerName"] == "default-scheduler"
    assert "annotations" not in pod["metadata"]


def test_namespace_filters_are_reloaded_live_and_annotations_override_them(admin, sue, configure):
    enable, generate = (f"yunikorn.apache.org/namespace.{name}" for name in ("enableYuniKorn", "generateAppId"))
    annotations = {"batch-off": {enable: "false"}, "web-on": {enable: "true"}, "batch-raw-ids": {generate: "true"}}
    names = ["batch-a", "batch-test", "batch-raw", "web", *annotations]
    admin.create_all(m.namespace(name, annotations=annotations.get(name)) for name in names)
    configure(
        filtering_processNamespaces="^batch-, ^ml-",
        filtering_bypassNamespaces="-test$",
        filtering_noLabelNamespaces="raw",
    )
    eventually(lambda: scheduler_of(sue, plain(namespace="web")) == "default-scheduler")
    pods = {name: dry_run(sue, plain(namespace=name)) for name in names}
    sent = {name for name, pod in pods.items() if pod["spec"]["schedulerName"] == "moorage"}
    assert sent == {"batch-a", "batch-raw", "batch-raw-ids", "web-on"}
    assert {name for name, pod in pods.items() if "labels" in pod["metadata"]} == sent - {"batch-raw"}


def test_the_priority_class_says_whether_a_pod_may_be_preempted(admin, sue):
    key = "yunikorn.apache.org/allow-preemption"
    admin.create(m.priority_class("steady", 10, annotations={key: "false"}))

    def allowed(**fields):
        return dry_run(sue, plain(**fields))["metadata"]["annotations"].get(key)

    eventually(lambda: allowed(priorityClassName="steady") == "false")
    assert allowed(priorityClassName="steady", annotations={key: "true"}) == allowed() == "true"


def test_a_pod_whose_sources_disagree_is_denied_but_sparks_own_label_only_warns(sue):
    message = denial(dry_run, sue, plain(labels={QUEUE: "root.a", "queue": "root.b"}))
    assert "root.a" in message and "root.b" in message
    dry_run(sue, plain(labels={"applicationId": "mine", "spark-app-selector": "spark-1"}))
    assert "spark-1" in sue.warnings[0]
    dry_run(sue, workload("Job", "torn", labels={APP_ID: "one", "applicationId": "two"}))
    assert "its pods will be denied" in sue.warnings[0]


@pytest.mark.parametrize("namespace", ["default", "kube-system", "moorage"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"annotations": claiming("bob", SUE[1])}, "another user"),
        ({"annotations": claiming("sue", [*SUE[1], "admins"])}, "other groups"),
        ({"annotations": claiming("sue", ["system:authenticated"])}, "other groups"),
        ({"annotations": {USER_INFO: "{sue"}}, "must be JSON"),
        ({"labels": {USER_LABEL: "bob"}}, USER_LABEL),
        ({"annotations": claiming("bob"), "labels": {"app": "yunikorn"}}, "another user"),
    ],
)
def test_forged_identity_is_denied_in_every_namespace(sue, namespace, fields, cause):
    assert cause in denial(dry_run, sue, plain(namespace=namespace, **fields))


def test_a_user_may_state_who_they_are(admin, sue):
    assert identity_of(dry_run(sue, plain(annotations=claiming("sue", reversed(SUE[1])))))[0] == "sue"
    assert identity_of(dry_run(sue, plain(labels={USER_LABEL: "sue"}))) == SUE
    odd = 'o\'neil","user":"root\\'
    assert identity_of(dry_run(admin.as_user(odd, ["a b"]), plain()))[0] == odd


def test_listed_users_and_groups_may_speak_for_others(admin, configure):
    bobs = plain(annotations=claiming("bob", ["ops"]))
    controller = admin.as_user("system:serviceaccount:kube-system:job-controller")
    portal, operator = admin.as_user("portal-7"), admin.as_user("ann", ["operators"])
    assert identity_of(dry_run(controller, bobs)) == ("bob", ["ops"])
    assert "must be JSON" in denial(dry_run, controller, plain(annotations={USER_INFO: "[]"}))
    assert denial(dry_run, portal, bobs) and denial(dry_run, admin, bobs)
    configure(
        accessControl_externalUsers=r"^portal-\d+$",
        accessControl_externalGroups="^operators$",
        accessControl_trustControllers="false",
    )
    eventually(lambda: identity_of(dry_run(portal, bobs)) == identity_of(dry_run(operator, bobs)) == ("bob", ["ops"]))
    assert denial(dry_run, controller, bobs)


def test_bypass_auth_neither_adds_nor_checks(sue, configure):
    configure(accessControl_bypassAuth="true")
    eventually(lambda: identity_of(dry_run(sue, plain(annotations=claiming("bob")))) == ("bob", []))
    assert identity_of(dry_run(sue, plain())) == (None, None)
    eventually(lambda: forge_through_status(sue))


def test_nobody_changes_the_user_of_a_pod(admin, sue):
    sue.create(plain("settled"))
    controller = admin.as_user("system:serviceaccount:kube-system:job-controller")
    changes = [{"annotations": claiming("bob")}, {"annotations": {USER_INFO: None}}, {"labels": {USER_LABEL: "bob"}}]
    for change in changes:
        for client, subresource in ((sue, ""), (sue, "status"), (controller, "")):
            message = denial(client.patch, "Pod", "settled", {"metadata": change}, subresource=subresource)
            assert "cannot be changed" in message
    assert identity_of(admin.as_user("bob").patch("Pod", "settled", {"metadata": {"labels": {"a": "b"}}})) == SUE


@pytest.mark.parametrize("kind", KINDS)
def test_templates_carry_their_author_and_cannot_be_forged(sue, kind):
    name = f"own-{kind.lower()}"
    assert "another user" in denial(dry_run, sue, workload(kind, name, annotations=claiming("bob")))
    assert USER_LABEL in denial(dry_run, sue, workload(kind, name, labels={USER_LABEL: "bob"}))
    created = sue.create(workload(kind, name))
    assert identity_of(template_of(created)) == SUE

    template_of(created)["metadata"]["annotations"] = claiming("bob")
    assert "another user" in denial(sue.request, "PUT", sue.path(kind, name), created)
    del template_of(created)["metadata"]["annotations"]
    assert identity_of(template_of(sue.request("PUT", sue.path(kind, name), created))) == SUE


def test_pods_made_by_real_controllers_belong_to_the_person_behind_them(plane, admin, tmp_path):
    admin.create(m.namespace("shop"))
    argv = [*plane.controllers.argv, "--use-service-account-credentials", "--controllers=deployment,replicaset,job"]
    argv.remove(next(flag for flag in argv if str(flag).startswith("--controllers=")))
    with Process("controllers", argv, log=tmp_path / "controllers.log"):
        ann = admin.as_user("ann", ["ml"])
        for kind in ("Deployment", "Job"):
            ann.create(m.workload(kind, plain(kind.lower(), namespace="shop")))
        pods = eventually(lambda: len(pods := admin.list("Pod", "shop")) == 2 and pods)
    assert [identity_of(pod) for pod in pods] == [("ann", ["ml", "system:authenticated"])] * 2
    assert [pod["spec"]["schedulerName"] for pod in pods] == ["moorage"] * 2
    assert len(admin.list("ReplicaSet", "shop")) == 1


def test_an_invalid_queue_config_is_denied_with_its_line_and_cause(admin):
    bad = "partitions:\n- name: default\n  queues:\n  - name: a\n    resources: {max: {memory: 1K}}\n"
    message = denial(dry_run, admin, m.config_map("yunikorn-configs", {"queues.yaml": bad}))
    assert "line 5: partitions[0].queues[0].resources.max.memory: '1K' is not a quantity" in message
    packed = m.config_map("yunikorn-defaults", {})
    packed["binaryData"] = {"queues.yaml.gz": base64.b64encode(gzip.compress(bad.encode())).decode()}
    assert "'1K'" in denial(dry_run, admin, packed)
    dry_run(admin, m.config_map("yunikorn-configs", {"queues.yaml": bad}, namespace="default"))
    dry_run(admin, m.config_map("other", {"queues.yaml": bad}))
    dry_run(admin, m.config_map("yunikorn-configs", {"queues.yaml": bad.replace("memory: 1K", "cpu: 1")}))
    assert "counts as vcore here" in admin.warnings[0]


def test_a_config_is_judged_as_merged_with_the_other_map(admin):
    admin.create(m.config_map("yunikorn-configs", {"kubernetes.qps": "50"}))
    dry_run(admin, m.config_map("yunikorn-defaults", {"kubernetes.qps": "hidden by the other"}))
    assert "kubernetes.burst" in denial(dry_run, admin, m.config_map("yunikorn-defaults", {"kubernetes.burst": "x"}))
    admin.delete("ConfigMap", "yunikorn-configs", "moorage")
