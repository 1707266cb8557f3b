"""Queues on a real cluster: reloads, bad configurations, quotas and restarts."""

import shutil

import pytest

from moorage.local.scratch import reserved_port
from tests.support import manifests as m
from tests.support.admission import prepare, replica, wait_until_called
from tests.support.waiting import eventually

CONFIGS = "yunikorn-configs"
SAVED = "moorage-last-good-config"
BROKEN = "partitions: [{name: default, queues: [{name: a.b}]}]"


def with_max(cpus):
    queue = f"{{name: team, submitacl: '*', resources: {{max: {{vcore: {cpus}}}}}}}"
    return f"partitions: [{{name: default, queues: [{queue}]}}]"


def configure(api, text):
    api.apply(m.config_map(CONFIGS, {"queues.yaml": text}))


def submit(api, *names, queue="root.team"):
    for name in names:
        api.create(m.pod(name, cpu=1, labels={"applicationId": name, "queue": queue}))


def waits(api, name, reason):
    """The message, once the pod is said to wait for this reason."""
    return eventually(lambda: (condition := api.condition(name)).get("reason") == reason and condition["message"])


def refusal(api):
    return eventually(lambda: " ".join(api.events(CONFIGS, "moorage").values()))


@pytest.fixture(autouse=True)
def room(api):
    api.apply(m.namespace("moorage"), m.node("big", cpu=64))


def test_a_quota_holds_pods_until_it_is_raised_and_a_bad_config_changes_nothing(api, stack):
    configure(api, with_max(2))
    stack.start()
    submit(api, "a", "b")
    api.wait_bound(2)
    submit(api, "c")
    message = waits(api, "c", "QuotaExceeded")
    assert "root.team" in message and "cpu" in message
    assert not {"PodUnschedulable", "FailedScheduling"} & api.events("c").keys()

    configure(api, with_max(3))
    api.wait_bound(3)

    configure(api, BROKEN)
    assert "'a.b' is not a queue name" in refusal(api)
    submit(api, "d")
    waits(api, "d", "QuotaExceeded")
    api.delete("Pod", "a")
    eventually(lambda: api.node_of("d"))

    submit(api, "lost", queue="root.nowhere")
    status = eventually(lambda: (status := api.get("Pod", "lost")["status"])["phase"] == "Failed" and status)
    assert status["reason"] == "ApplicationRejected" and "root.nowhere does not exist" in status["message"]


def test_pods_wait_while_there_has_never_been_a_good_config(api, stack):
    configure(api, BROKEN)
    submit(api, "a")
    stack.start()
    waits(api, "a", "NoValidQueueConfig")
    assert "'a.b' is not a queue name" in refusal(api)
    assert api.placements() == {}
    configure(api, with_max(1))
    api.wait_bound(1)


def test_the_last_good_config_and_usage_outlive_the_log_and_every_service(api, stack, nats):
    configure(api, with_max(3))
    stack.start()
    submit(api, "a", "b", "c")
    api.wait_bound(3)
    eventually(lambda: api.get("ConfigMap", SAVED, "moorage")["data"]["queues.yaml"] == with_max(3))

    for process in (*stack.processes.values(), nats):
        process.kill()
    shutil.rmtree(nats.store)
    configure(api, BROKEN)
    api.delete("Pod", "a")
    submit(api, "d", "e")
    for process in (nats, *stack.processes.values()):
        process.start()

    assert "'a.b' is not a queue name" in refusal(api)
    (held,) = {"d", "e"} - api.wait_bound(3).keys()
    waits(api, held, "QuotaExceeded")
    assert len(api.placements()) == 3


def test_with_admission_a_plain_deployment_is_held_to_its_authors_access_and_limit(sandbox, api, stack, tmp_path):
    limit = "{users: [sue], maxresources: {vcore: 2}}"
    configure(api, f"partitions: [{{queues: [{{name: team, submitacl: ' dev', limits: [{limit}]}}]}}]")
    stack.start()
    with reserved_port() as port, replica(prepare(sandbox.plane, api), port, tmp_path / "admission.log"):
        wait_until_called(api)
        template = m.pod("web", cpu=1, scheduler=None, labels={"applicationId": "web", "queue": "root.team"})
        api.as_user("sue", ["dev"]).create(m.workload("Deployment", template, replicas=3))
        submit(api.as_user("bob", ["sales"]), "outsider")

        bound = api.wait_bound(2)
        names = eventually(lambda: {pod["metadata"]["name"] for pod in api.list("Pod")} - {"outsider", *bound})
        assert "user sue in queue root.team" in waits(api, names.pop(), "QuotaExceeded")
        eventually(lambda: "'bob' may not submit" in api.get("Pod", "outsider")["status"].get("message", ""))
