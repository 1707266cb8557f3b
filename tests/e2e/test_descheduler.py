"""The descheduler with real controllers recreating the pods, and with no more rights than it needs."""

import json
import re
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from moorage_cli.main import MOORAGE
from moorage_descheduler.service import SETTLE_MS
from tests.support import manifests as m
from tests.support.policies import CRD, HIGH, LOW, PREFERRED, REQUIRED, node_affinity, profile, resource, upstream
from tests.support.rights import grant_rights
from tests.support.waiting import eventually

IDLE = {"podLabelSelector": {"matchLabels": {"app": "none"}}}
TAINT = {"spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}}


def start(stack, cluster, *watcher_options):
    cluster.kubectl("apply", "-f", str(CRD))
    cluster.kubectl("wait", "--for=condition=Established", "crd/deschedulers.deckhouse.io")
    for service, options in (("watcher", watcher_options), ("binder", ())):
        grant_rights(cluster.api, service)
        stack.add(service, *options, env={"MOORAGE_KUBECONFIG": str(cluster.kubeconfig_for(service))})
    stack.add("scheduler-core")
    stack.add("descheduler")


def apply(cluster, tmp_path, manifest):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    cluster.kubectl("apply", "-f", str(tmp_path / "manifest.json"))


def dry_run(*arguments):
    argv = [*MOORAGE, "deschedule", "--dry-run", "-o", "json", *map(str, arguments)]
    return json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)


def pods_of(api, app):
    pods = api.list("Pod", "default", labelSelector=f"app={app}")
    return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def ready_on(api, app):
    """The last letters of the nodes that run the app's Ready pods."""
    ready = [
        pod
        for pod in pods_of(api, app)
        if any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ()))
    ]
    return "".join(sorted(pod["spec"]["nodeName"][-1] for pod in ready))


def evictions(api):
    return [event for event in api.list("Event", "default") if event["reason"] == "Descheduled"]


class Pool:
    """Three nodes and one workload, which starts on node a because the others are cordoned."""

    def __init__(self, api, name, count, cpu="100m", kind="Deployment", **spec):
        self.api, self.name, self.count = api, name, count
        for letter in "abc":
            labels = {"pool": name, "disk": "hdd"}
            api.create(m.node(f"{name}-{letter}", labels=labels, zone=f"{name}-{letter}", unschedulable=letter != "a"))
        template = m.pod(name, cpu, nodeSelector={"pool": name}, annotations=spec.pop("annotations", None), **spec)
        api.create(m.workload(kind, template, **{"parallelism" if kind == "Job" else "replicas": count}))

    def open(self):
        eventually(lambda: ready_on(self.api, self.name) == "a" * self.count)
        for letter in "bc":
            self.patch(letter, {"spec": {"unschedulable": False}})

    def patch(self, letter, patch):
        self.api.patch("Node", f"{self.name}-{letter}", patch)

    def label(self, letter, **labels):
        self.patch(letter, {"metadata": {"labels": labels}})

    def add(self, name, letter, cpu="100m", **labels):
        self.api.create(m.pod(name, cpu, labels=labels, nodeName=f"{self.name}-{letter}"))

    def set_status(self, status):
        (pod,) = pods_of(self.api, self.name)
        self.api.patch("Pod", pod["metadata"]["name"], {"status": status}, subresource="status")

    def profile(self, **plugins):
        evictor = {"labelSelector": {"matchLabels": {"app": self.name}}, "nodeSelector": f"pool={self.name}"}
        return profile(self.name, evictor, **plugins)


def test_each_strategy_moves_pods_to_where_it_planned(api, sandbox, stack, nats, tmp_path):
    start(stack, sandbox)
    spread = [m.spread({"app": "spread"}, "rack")]
    pools = {
        "low": Pool(api, "low", 3, 1),
        "high": Pool(api, "high", 2),
        "duplicates": Pool(api, "duplicates", 3, kind="StatefulSet"),
        "jobs": Pool(api, "jobs", 2, kind="Job", annotations={"sandbox.moorage.io/run-seconds": "9999"}),
        "apart": Pool(api, "apart", 1, affinity=m.anti_affinity({"foe": "yes"})),
        "required": Pool(api, "required", 1, affinity=node_affinity("disk", "hdd")),
        "preferred": Pool(api, "preferred", 1, affinity=node_affinity("disk", "ssd", PREFERRED)),
        "taints": Pool(api, "taints", 1),
        "spread": Pool(api, "spread", 3, topologySpreadConstraints=spread),
        "restarts": Pool(api, "restarts", 1),
        "failed": Pool(api, "failed", 1),
        "lifetime": Pool(api, "lifetime", 1, 4),
    }
    pools["spread"].label("a", rack="a")
    for pool in pools.values():
        pool.open()
    pools["high"].add("anchor", "c", 2)
    pools["apart"].add("foe", "a", foe="yes")
    pools["required"].label("a", disk="ssd")
    pools["required"].label("b", disk="ssd")
    pools["preferred"].label("c", disk="ssd")
    pools["taints"].patch("a", TAINT)
    for letter in "bc":
        pools["spread"].label(letter, rack=letter)
        pools["lifetime"].patch(letter, TAINT)
    container = {"name": "main", "restartCount": 7, "image": m.IMAGE, "imageID": "", "ready": True}
    pools["restarts"].set_status({"containerStatuses": [container]})
    pools["failed"].set_status({"phase": "Failed", "reason": "Evicted"})
    affinities = {"nodeAffinityType": [REQUIRED, PREFERRED]}
    profiles = [
        pools["low"].profile(LowNodeUtilization=LOW),
        pools["duplicates"].profile(RemoveDuplicates={}),
        pools["jobs"].profile(RemoveDuplicates={}),
        pools["high"].profile(HighNodeUtilization=HIGH),
        pools["apart"].profile(RemovePodsViolatingInterPodAntiAffinity={}),
        pools["required"].profile(RemovePodsViolatingNodeAffinity=affinities),
        pools["preferred"].profile(RemovePodsViolatingNodeAffinity=affinities),
        pools["taints"].profile(RemovePodsViolatingNodeTaints={}),
        pools["spread"].profile(RemovePodsViolatingTopologySpreadConstraint={}),
        pools["restarts"].profile(RemovePodsHavingTooManyRestarts={"podRestartThreshold": 5}),
        pools["failed"].profile(RemoveFailedPods={"minPodLifetimeSeconds": 0}),
        pools["lifetime"].profile(PodLifeTime={"maxPodLifeTimeSeconds": 0}),
    ]
    # LowNodeUtilization works on its own pool alone, or its target would forbid the packing of another.
    policies = {
        "descheduler": upstream() | {"profiles": profiles[1:]},
        "descheduler-policy": upstream(top={"nodeSelector": "pool=low"}) | {"profiles": profiles[:1]},
    }
    maps = [m.config_map(name, {"policy.yaml": json.dumps(policy)}) for name, policy in policies.items()]
    (trial := tmp_path / "trial.json").write_text(json.dumps({"kind": "List", "items": maps}))

    def whole_plan():
        planned = dry_run("--nats-url", nats.url, "--policy", trial)["moves"]
        return {move["from"][:-2] for move in planned} == set(pools) and len(planned) == 15 and planned

    planned = eventually(whole_plan)
    assert dry_run("--kubeconfig", sandbox.kubeconfig, "--policy", trial)["moves"]
    assert evictions(api) == []
    eventually(lambda: len(pods_of(api, "failed")) == 2 and ready_on(api, "failed"))
    # Each change of policy starts a pass, and PodLifeTime must get only one.
    api.create(maps[1])
    eventually(lambda: evictions(api))
    api.create(maps[0])

    eventually(lambda: len(evictions(api)) >= len(planned))
    for name, pool in pools.items():
        landed = [move["to"][-1] for move in planned if move["from"] == f"{name}-a" and move["to"]]
        expected = "".join(sorted(landed + ["a"] * (pool.count - len(landed))))
        if name != "failed":
            eventually(lambda name=name, expected=expected: ready_on(api, name) == expected)
    settled = {name: ready_on(api, name) for name in ("high", "duplicates", "required", "preferred", "spread")}
    assert settled == {"high": "cc", "duplicates": "abc", "required": "c", "preferred": "c", "spread": "abc"}
    assert [pod["status"]["phase"] for pod in pods_of(api, "failed")] == ["Running"]
    assert len({event["message"].split()[0] for event in evictions(api)}) == 10
    assert len(evictions(api)) == len(planned)


def test_both_versions_of_the_resource_work_and_a_bad_one_disables_only_itself(api, sandbox, stack, tmp_path):
    start(stack, sandbox)
    pool = Pool(api, "web", 3)
    pool.open()
    body = {
        "globalParameters": {"maxNoOfPodsToEvictPerNode": 1},
        "strategies": {"removeDuplicates": {"enabled": True, "namespaceFilter": {"namespaces": {"exclude": ["x"]}}}},
    }
    old = m.manifest("deckhouse.io/v1alpha1", "Descheduler", "old", spec={"deschedulerPolicy": body})
    bad = resource("bad", {"minReplicas": 2}, removeDuplicates={})

    def served(name, version="v1alpha2"):
        return api.request("GET", f"/apis/deckhouse.io/{version}/deschedulers/{name}")

    apply(sandbox, tmp_path, bad)
    status = eventually(lambda: served("bad").get("status"))
    assert not status["ready"]
    assert status["message"].startswith("spec.minReplicas: unknown key")
    (event,) = [each for each in api.list("Event", "default") if each["involvedObject"]["kind"] == "Descheduler"]
    assert (event["reason"], event["message"]) == ("InvalidDeschedulerPolicy", status["message"])

    apply(sandbox, tmp_path, old)
    eventually(lambda: ready_on(api, "web") in ("aab", "aac"))
    assert eventually(lambda: served("old").get("status"))["ready"]
    for manifest in (old, bad):
        name = manifest["metadata"]["name"]
        assert served(name)["spec"] == served(name, "v1alpha1")["spec"] == manifest["spec"]

    sandbox.kubectl("delete", "descheduler", "old")
    stack["descheduler"].restart()
    apply(sandbox, tmp_path, resource("bad", removeDuplicates={}))
    eventually(lambda: ready_on(api, "web") == "abc" and served("bad")["status"]["ready"])
    eventually(lambda: len(evictions(api)) == 2)


def policies_held_by(replica):
    events = Counter(re.findall(r'event="(took a lease|let a lease go)".* lease=descheduler/(\S+)', replica.output()))
    return {name for (_, name) in events if events["took a lease", name] > events["let a lease go", name]}


def test_replicas_share_the_policies_and_one_that_changes_hands_gets_no_extra_pass(api, sandbox, stack):
    start(stack, sandbox)
    first, second = stack["descheduler"], stack.add("descheduler")
    pools = [Pool(api, name, 3) for name in ("web", "api")]

    def limited_to_one_eviction(pool):
        limited = {"maxNoOfPodsToEvictTotal": 1, "profiles": [pool.profile(RemoveDuplicates={})]}
        return {"policy.yaml": json.dumps(upstream(top=limited))}

    def spread():
        return [len(set(ready)) for pool in pools if len(ready := ready_on(api, pool.name)) == 3]

    for name in ("idle.1", "idle.2", "idle.3", "idle.4"):
        api.request("POST", "/apis/deckhouse.io/v1alpha2/deschedulers", resource(name, IDLE, removeDuplicates={}))
    eventually(lambda: len(policies_held_by(first)) == len(policies_held_by(second)) == 2)
    assert not policies_held_by(first) & policies_held_by(second)
    for pool in pools:
        pool.open()
    names = ("descheduler", "descheduler-policy")
    api.apply(*(m.config_map(name, limited_to_one_eviction(pool)) for name, pool in zip(names, pools, strict=True)))
    eventually(lambda: spread() == [2, 2])
    assert all("moves=1" in replica.output() for replica in (first, second))

    first.kill()
    eventually(lambda: len(policies_held_by(second)) == 4 and second.output().count("lease=configmap/") == 2)
    passes = second.output().count("planned a pass")
    time.sleep(2 * SETTLE_MS / 1000)  # A pass that the handover had made due would have run by now.
    assert (second.output().count("planned a pass"), len(evictions(api))) == (passes, 2)
    api.request("DELETE", "/apis/deckhouse.io/v1alpha2/deschedulers/idle.1")
    eventually(lambda: spread() == [3, 3])
    eventually(lambda: len(evictions(api)) == 4)


@contextmanager
def prometheus(shares):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((urlsplit(self.path).path, parse_qs(urlsplit(self.path).query), self.headers["Authorization"]))
            result = [{"metric": {"instance": node}, "value": [1.5, str(share)]} for node, share in shares.items()]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"status": "success", "data": {"result": result}}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def metrics_crd(kind, plural, scope):
    """Serves the metrics API's paths, as metrics-server would."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "metrics.k8s.io",
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    approval = {"api-approved.kubernetes.io": "unapproved, for a test"}
    name = f"{plural}.metrics.k8s.io"
    return m.manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, annotations=approval, spec=spec)


@pytest.mark.usefixtures("sandbox")
def test_real_usage_comes_from_prometheus_and_the_metrics_api_for_a_policy_in_a_file(api, cluster, stack, tmp_path):
    (file := tmp_path / "policy.yaml").write_text(json.dumps(upstream()))
    api.create_all([metrics_crd("NodeMetrics", "nodes", "Cluster"), metrics_crd("PodMetrics", "pods", "Namespaced")])
    api.apply(m.namespace("moorage"))
    api.create(m.manifest("v1", "Secret", "token", "moorage", stringData={"prometheusAuthToken": "made-up"}))
    stack.start(policy_config_file=file).add("descheduler")
    queried, measured = Pool(api, "queried", 3), Pool(api, "measured", 2)
    queried.open()
    measured.open()

    def publish(path, kind, name, **fields):
        base = "metrics.k8s.io/v1beta1"
        api.request("POST", f"/apis/{base}/{path}", m.manifest(base, kind, name, **fields))

    for letter, cpu in zip("abc", ("3", "1", "10m"), strict=True):
        publish("nodes", "NodeMetrics", f"measured-{letter}", usage={"cpu": cpu, "memory": "1Gi"})
    for pod in pods_of(api, "measured"):
        publish(
            "namespaces/default/pods", "PodMetrics", pod["metadata"]["name"], containers=[{"usage": {"cpu": "1.4"}}]
        )
    by_query = {
        "thresholds": {"MetricResource": 20},
        "targetThresholds": {"MetricResource": 50},
        "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "busy"}},
    }
    by_metrics = LOW | {"metricsUtilization": {"source": "KubernetesMetrics"}}
    with prometheus({"queried-a": 0.9, "queried-b": 0.4, "queried-c": 0.1}) as (url, asked):
        token = {"secretReference": {"namespace": "moorage", "name": "token"}}
        providers = [
            {"source": "Prometheus", "prometheus": {"url": url, "authToken": token}},
            {"source": "KubernetesMetrics"},
        ]
        profiles = [queried.profile(LowNodeUtilization=by_query), measured.profile(LowNodeUtilization=by_metrics)]
        (draft := tmp_path / "draft").write_text(
            json.dumps(upstream(top={"metricsProviders": providers, "profiles": profiles}))
        )
        draft.replace(file)
        eventually(lambda: (ready_on(api, "queried"), ready_on(api, "measured")) == ("aac", "ac"))
    assert asked[0] == ("/api/v1/query", {"query": ["busy"]}, "Bearer made-up")
