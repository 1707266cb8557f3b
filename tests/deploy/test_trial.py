"""Shadow mode and the move from YuniKorn, on a real cluster. The test plays YuniKorn's part."""

import json
import subprocess

from moorage_cli.main import MOORAGE
from tests.support import manifests as m
from tests.support import policies
from tests.support.admission import claiming
from tests.support.gangs import PLACEHOLDER, placeholders, task
from tests.support.rights import grant_rights
from tests.support.waiting import eventually

YUNIKORN = m.pod(
    "yunikorn-scheduler",
    scheduler="default-scheduler",
    labels={"app": "yunikorn", "component": "yunikorn-scheduler"},
)
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}, {name: user, create: true}]
    queues:
      - {name: root, submitacl: "*", queues: [{name: small, resources: {max: {vcore: 1}}}]}
"""


def theirs(name, queue=None, **fields):
    labels = {"applicationId": name} | ({"queue": queue} if queue else {})
    return m.pod(name, scheduler="yunikorn", labels=labels, **fields)


def command(nats, *arguments):
    done = subprocess.run([*MOORAGE, *arguments, f"--nats-url={nats.url}"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def explanation(nats, pod):
    return json.loads(command(nats, "explain", pod, "--output=json"))["pods"][f"default/{pod}"]


def test_a_trial_changes_nothing_and_reports_the_differences(cluster, api, nats, stack, tmp_path):
    grant_rights(api, "watcher")
    api.apply(m.node("a"), m.node("b", labels={"disk": "ssd"}), YUNIKORN)
    api.apply(m.config_map("yunikorn-configs", {"queues.yaml": QUEUES}))
    policy = policies.upstream(RemovePodsViolatingNodeAffinity={"nodeAffinityType": [policies.REQUIRED]})
    api.apply(m.config_map("descheduler", {"policy.yaml": json.dumps(policy)}))
    stack.add("run", "--shadow", "--without=console", f"--kubeconfig={cluster.kubeconfig_for('watcher')}")
    eventually(lambda: "Moorage is in shadow mode" in stack["run"].output())
    eventually(lambda: "no watcher" not in command(nats, "shadow"))

    astray = theirs("astray", affinity=policies.node_affinity("disk", "ssd"))
    astray["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
    ]
    api.apply(theirs("forgotten"), theirs("huge", cpu=100), m.pod("ours"))
    for pod in (theirs("first", "root.small", cpu=1), theirs("second", "root.small", cpu=1), astray):
        api.create(pod)
        api.bind(pod["metadata"]["name"], "a")
    api.patch("Pod", "astray", {"status": {"phase": "Running"}}, subresource="status")

    def differences(*arguments):
        report = json.loads(command(nats, "shadow", "--patience=0s", "--output=json", *arguments))
        return {kind: sorted(each["pod"] for each in found) for kind, found in report["differences"].items()}

    expected = {"held": ["second"], "misplaced": ["astray"], "placed": ["forgotten", "ours"], "moved": ["astray"]}
    expected = {"preempted": []} | {kind: [f"default/{pod}" for pod in pods] for kind, pods in expected.items()}

    def reported():
        assert differences() == expected
        return True

    eventually(reported)
    command(nats, "record", f"--to={tmp_path}/trial")
    assert differences(f"{tmp_path}/trial") == expected
    assert "would have held 1 pod" in command(nats, "shadow")
    assert api.placements().keys() == {"first", "second", "astray"}
    assert not api.condition("ours") and not api.list("v1/Event", "default")
    assert "binder" not in stack["run"].output()


def test_a_takeover_keeps_users_and_clears_yunikorns_placeholders(api, nats, kubelet, stack):
    def placeholder(name, app, **spec):
        pod = task(name, app, "all", scheduler="yunikorn", **spec)
        pod["metadata"]["annotations"] |= {PLACEHOLDER: "true", **claiming("system:serviceaccount:yunikorn:admin")}
        return pod

    def member(name, **fields):
        pod = task(name, "gang", "all", scheduler="yunikorn", **fields)
        pod["metadata"]["annotations"] |= claiming("sue", ["science"])
        return pod

    api.apply(m.namespace("moorage"), m.node("a"), m.config_map("yunikorn-configs", {"queues.yaml": QUEUES}), YUNIKORN)
    api.apply(placeholder("orphan", "gone", nodeName="a"), placeholder("seated", "gang", nodeName="a"))
    api.apply(placeholder("unseated", "gang"), member("driver", groups={"all": (2, 1)}), member("worker"))
    api.apply(theirs("running", annotations=claiming("bob"), nodeName="a"), m.pod("ours"))
    stack.start()
    eventually(lambda: api.node_of("ours"))
    eventually(lambda: "standing back from the scheduler name yunikorn" in stack["scheduler-core"].output())
    assert "YuniKorn runs in the cluster" in explanation(nats, "driver")["reason"]
    assert len(placeholders(api)) == 3 and not api.node_of("driver") and not api.condition("driver")

    stack["scheduler-core"].stop()
    stack.add("scheduler-core", "--take-over=yunikorn")
    eventually(lambda: api.node_of("driver") and api.node_of("worker") and not placeholders(api))
    found = [explanation(nats, pod) for pod in ("driver", "running")]
    assert [(each["user"], each["queue"]) for each in found] == [("sue", "root.sue"), ("bob", "root.bob")]
