"""The console beside the real services, their metrics, and the dashboard and alerts that read them."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import urllib3
import yaml

from moorage.engine.state import ESSENTIAL_KINDS
from moorage.local.scratch import reserved_port
from tests.support import manifests as m
from tests.support import records as r
from tests.support.scripted import Client, Script, console_on
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "deploy/monitoring/alerts.yaml"
DASHBOARD = ROOT / "deploy/monitoring/dashboard.json"
SERVICES = ("watcher", "scheduler-core", "binder", "descheduler")
POLICY = """
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles: [{name: default, plugins: {balance: {enabled: [RemoveDuplicates]}}, pluginConfig: [{name: RemoveDuplicates}]}]
"""


def promtool(*arguments, text=None):
    program = shutil.which("promtool") or shutil.which("promtool", path=Path(sys.executable).parent)
    assert program, "promtool is missing: `make test` fetches it"
    done = subprocess.run([program, *arguments], input=text, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def alerts():
    return [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def dashboard_queries():
    return [
        target["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"] for target in panel.get("targets", ())
    ]


def scrape(port):
    try:
        return Client(port).request("/metrics").data.decode()
    except urllib3.exceptions.HTTPError:
        return ""


def test_each_alert_fires_on_its_fault_and_none_when_all_is_well():
    tests = Path(__file__).with_name("alert_tests.yaml")
    promtool("test", "rules", tests)
    assert all(f'"{rule["alert"]}"' in tests.read_text() for rule in alerts())


def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [
        {"record": f"query_{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(dashboard_queries())
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yaml")


def test_the_figures_under_both_names(console):
    figures = console.metrics()
    expected = {
        "moorage_pods_running": 4,
        'moorage_pods_waiting{reason="QuotaExceeded"}': 2,
        'moorage_pods_waiting{reason="WaitingForGang"}': 0,
        'moorage_queue_pods_waiting{queue="root.web",reason="Unschedulable"}': 1,
        'moorage_queue_longest_wait_seconds{queue="root.batch"}': 20,
        'moorage_queue_resource{queue="root.batch",resource="cpu",state="used"}': 3,
        'moorage_queue_resource{queue="root.ml",resource="cpu",state="waiting"}': 4,
        'moorage_cluster_resource{resource="cpu",state="requested"}': 4.5,
        'moorage_nodes{condition="cordoned"}': 1,
        'yunikorn_queue_resource{queue="root.batch",resource="vcore",state="allocated"}': 3000,
        'yunikorn_queue_resource{queue="root.batch",resource="vcore",state="pending"}': 2000,
        'yunikorn_queue_app{queue="root.batch",state="running"}': 1,
        'yunikorn_scheduler_application_total{state="accepted"}': 2,
        'yunikorn_scheduler_node{state="draining"}': 1,
        'yunikorn_scheduler_vcore_node_usage_total{range="(90%,100%]"}': 1,
        # What was read to catch up is not counted as happening now.
        'moorage_evictions_total{cause="descheduling",outcome="done"}': 0,
        'moorage_queue_pods_placed_total{queue="root.batch"}': 0,
        'yunikorn_root_batch_queue_container{state="allocated"}': 0,
    }
    assert {name: figures.get(name) for name in expected} == expected
    lines = console.request("/ws/v1/metrics").data.decode().splitlines(keepends=True)
    promtool("check", "metrics", text="".join(line for line in lines if re.match(r"(# \w+ )?moorage_", line)))


def test_counters_events_and_a_fresh_log(nats, tmp_path):
    script = Script([r.node("a", 2)], start_ms=r.START_MS)
    script.publish(nats.url)
    with console_on(nats.url, tmp_path) as console:
        console.wait_for(script.engine.position)
        stream = console.request("/ws/v1/events/stream?count=1", preload_content=False)
        lines = (json.loads(line) for line in iter(stream.readline, b""))
        assert next(lines).keys() == {"InstanceUUID"}
        assert next(lines)["objectID"] == "a"

        script.submit([r.pod("low", 2)]).submit([r.pod("high", 2, priority=1)]).wait(40).publish(nats.url)
        assert next(event for event in lines if event.get("eventChangeDetail") == 501)["referenceID"] == "low"
        console.wait_for(script.engine.position)
        expected = {
            'moorage_evictions_total{cause="preemption",outcome="done"}': 1,
            'moorage_queue_pods_placed_total{queue="root.default"}': 2,
            "moorage_pod_wait_seconds_count": 2,
            'yunikorn_scheduler_container_allocation_attempt_total{state="released"}': 1,
            'yunikorn_scheduler_application_submission_total{result="accepted"}': 1,
            'yunikorn_root_default_queue_container{state="allocated"}': 2,
        }
        assert console.metrics().items() >= expected.items()

        nats.kill()
        shutil.rmtree(nats.store)
        nats.start()
        Script([r.node("b")]).publish(nats.url)
        list(lines)  # The stream ends with its log.
        eventually(lambda: console.get("/api/nodes")["rows"][0]["name"] == "b")


def test_what_is_monitored_and_documented_is_what_the_services_export(api, stack, nats, tmp_path):
    api.create_all([m.namespace("moorage"), m.config_map("descheduler", {"policy.yaml": POLICY})])
    api.create_all([m.node("a"), m.pod("fits"), m.pod("too-big", cpu=100)])
    with ExitStack() as held:
        ports = {name: held.enter_context(reserved_port()) for name in (*SERVICES, "console")}
        for name in SERVICES:
            stack.add(name, f"--metrics-port={ports[name]}")
        options = (f"--{kind}-port={ports['console']}" for kind in ("metrics", "health"))
        console = held.enter_context(console_on(nats.url, tmp_path, *options))
        api.wait_bound(1)
        eventually(lambda: 'moorage_pods_waiting{reason="Unschedulable"} 1.0' in scrape(ports["console"]))
        eventually(lambda: console.get("/ws/v1/scheduler/healthcheck")["Healthy"])
        assert Client(ports["console"]).request("/readyz").status == 200
        assert (
            console.get("/api/pod", name="default/too-big")["explanation"]["rules"][0]["reason"] == "Insufficient cpu"
        )

        queries = [*dashboard_queries(), *(rule["expr"] for rule in alerts())]
        documented = re.findall(
            r"^\| `((?:moorage|yunikorn)_\w+)", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE
        )
        wanted = {name.removesuffix("_bucket") for query in queries for name in re.findall(r"moorage_\w+", query)}

        def all_are_exported():
            text = "".join(map(scrape, ports.values()))
            exported = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
            assert sorted({*wanted, *documented} - exported) == []
            assert "moorage_binder_results_total{" in text
            return text

        text = eventually(all_are_exported)
    for name, selector in re.findall(r"(moorage_\w+)\{(.*?)\}", " ".join(queries)):
        labels = set(re.findall(r"(\w+)[=!]", selector)) - {"job"}
        assert all(re.search(rf"^{name}\{{.*\b{label}=", text, re.MULTILINE) for label in labels), name
    assert {kind.value for kind in ESSENTIAL_KINDS} == set(
        re.search(r'kind=~"(.*?)"', ALERTS.read_text())[1].split("|")
    )
