"""What the chart renders, and the manifests for kubectl."""

import re

import pytest
import yaml

from moorage.intake.documents import parse_documents
from moorage.intake.kinds import APIS
from moorage.intake.policies import finding
from moorage.intake.queues.configmaps import CONFIG_MAP_NAMES
from moorage_cli.main import load_command
from tests.deploy.kubectl_manifests import FILES, rendered
from tests.support import manifests as m
from tests.support import policies
from tests.support.chart import CHART, NAMESPACE, ROOT, HelmError, render, rules_of

POOLS = {"default": {"nodeSelector": "pool!=gpu"}, "gpu": {"schedulerNames": ["gpu"], "nodeSelector": "pool=gpu"}}
PEERS = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
EXTERNAL = {"url": "tls://nats.example:4222", "passwordSecret": "passwords", "caSecret": "authority"}
EVERYTHING = {
    "pools": POOLS,
    "takeOver": ["yunikorn", "descheduler"],
    "logSize": 2_000_000,
    "runAsUser": None,
    "options": {"log-level": "debug"},
    "schedulerCore": {"options": {"node-order": "binpacking", "log-hours": 0.5, "budget-override-seconds": 0}},
    "descheduler": {"options": {"dry-run": True}},
    "console": {"allowFrom": PEERS, "hosts": ["moorage.example"]},
    "metrics": {"allowFrom": PEERS},
    "nats": {"replicas": 1, "persistence": {"enabled": True}},
    "policyConfigMaps": ["descheduler", "kube-system/descheduler"],
    "prometheusTokenSecrets": ["kube-system/token"],
    "yunikornDefaults": {"service.disableGangScheduling": True},
    "deschedulerPolicy": {"profiles": [policies.profile(RemoveDuplicates={})]},
}


def names(manifests, kind):
    return {name for each, name in manifests if each == kind}


def variables(deployment):
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    return {each["name"]: each.get("value", each.get("valueFrom")) for each in container["env"]}


@pytest.mark.parametrize("values", [EVERYTHING, {"nats": {"external": EXTERNAL}}], ids=["everything", "own-nats"])
def test_the_api_server_and_the_services_accept_what_is_rendered(cluster, api, values, monkeypatch):
    manifests = render(**values)
    api.apply(m.namespace(NAMESPACE))
    cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "-f-", input=yaml.dump_all(manifests.values()))
    for name in names(manifests, "Deployment"):
        deployment = manifests["Deployment", name]
        command = load_command(deployment["metadata"]["labels"]["app.kubernetes.io/component"])
        with monkeypatch.context() as patch:
            for variable, value in variables(deployment).items():
                if variable not in ("MOORAGE_NATS_CA", "MOORAGE_NATS_PASSWORD"):
                    patch.setenv(variable, value)
            command.make_context(name, [])


def test_each_pool_has_its_services_and_log_and_one_webhook_serves_all():
    manifests = render(**EVERYTHING)
    core = variables(manifests["Deployment", "moorage-scheduler-core-gpu"])
    assert (core["MOORAGE_LOG_NAME"], core["MOORAGE_SCHEDULER_NAME"]) == ("gpu", "gpu")
    assert (core["MOORAGE_LOG_SIZE"], core["MOORAGE_BUDGET_OVERRIDE_SECONDS"]) == ("2000000", "0")
    assert variables(manifests["Deployment", "moorage-watcher-gpu"])["MOORAGE_NODE_SELECTOR"] == "pool=gpu"
    assert variables(manifests["Deployment", "moorage-admission"])["MOORAGE_SCHEDULER_NAME"] == "moorage yunikorn gpu"
    assert "moorage-admission-gpu" not in names(manifests, "Deployment")
    assert "moorage.gpu.log.*.core" in manifests["ConfigMap", "moorage-nats"]["data"]["nats.conf"]
    text = manifests["ConfigMap", "descheduler"]["data"]["policy.yaml"]
    assert [bool(policy.profiles) for policy in finding.policies_in(parse_documents(text, "policy.yaml"))] == [True]


def test_with_its_own_nats_no_server_is_installed():
    manifests = render(nats={"external": EXTERNAL})
    assert not [key for key in manifests if key[1] == "moorage-nats"]
    binder = variables(manifests["Deployment", "moorage-binder"])
    assert binder["MOORAGE_NATS_URL"] == EXTERNAL["url"]
    assert binder["MOORAGE_NATS_PASSWORD"] == {"secretKeyRef": {"name": "passwords", "key": "binder"}}


def test_shadow_mode_can_write_nothing_but_its_own_credentials():
    manifests = render(shadow=True)
    assert names(manifests, "Deployment") == {"moorage-watcher", "moorage-scheduler-core", "moorage-console"}
    assert not [kind for kind, _ in manifests if "Webhook" in kind or kind == "PriorityClass"]
    rules = [rule for manifest in manifests.values() for rule in manifest.get("rules", ())]
    assert [rule["resourceNames"] for rule in rules if set(rule["verbs"]) - {"list", "watch"}] == [["moorage-nats"]]


def test_only_the_services_can_reach_nats_and_nobody_the_console():
    manifests = render()
    clients, servers = manifests["NetworkPolicy", "moorage-nats"]["spec"]["ingress"]
    for rule, port in ((clients, 4222), (servers, 6222)):
        assert rule["ports"] == [{"port": port}] and [list(peer) for peer in rule["from"]] == [["podSelector"]]
    assert "ingress" not in manifests["NetworkPolicy", "moorage-console"]["spec"]
    assert "MOORAGE_CONSOLE_ADDRESS" not in variables(manifests["Deployment", "moorage-console"])


def test_the_watcher_may_read_every_kind_and_config_map_that_it_watches():
    rules = rules_of("watcher")
    granted = {(group, each) for rule in rules[None] for group in rule["apiGroups"] for each in rule["resources"]}
    assert {(api.api_version.rpartition("/")[0], api.path.split("/")[-1]) for api in APIS.values()} <= granted
    maps = {name for rule in rules[NAMESPACE] for name in rule["resourceNames"]}
    assert maps == {*CONFIG_MAP_NAMES, *finding.CONFIG_MAP_NAMES}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"binder": {"replica": 3}}, "replica"),
        ({"nats": {"replicas": 2}}, "replicas"),
        ({"takeOver": ["volcano"]}, "takeOver"),
        ({"configNamespace": "yunikorn"}, "admission reads the ConfigMaps in its own namespace"),
        ({"pools": {"gpu": POOLS["gpu"]}}, "pools.default.nodeSelector"),
        ({"pools": POOLS | {"gpu": POOLS["gpu"] | {"schedulerNames": ["yunikorn"]}}}, "yunikorn is also served"),
        ({"shadow": True, "options": {"shadow": False}}, "options.shadow"),
        ({"console": {"allowFrom": PEERS}, "networkPolicy": {"enabled": False}}, "console.allowFrom"),
        ({"metrics": {"podMonitor": {"enabled": True}}}, "metrics.allowFrom"),
    ],
)
def test_bad_values_are_refused_by_name(values, complaint):
    with pytest.raises(HelmError, match=complaint):
        render(**values)


def test_the_chart_has_the_packages_version():
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.MULTILINE)[1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


def test_kubectl_alone_installs_a_trial_then_moorage_and_removes_it(cluster, api):
    for path, values in FILES.items():
        assert path.read_text() == rendered(values), "run `make manifests`"
    moorage, shadow = FILES
    cluster.kubectl("create", "namespace", NAMESPACE)
    cluster.kubectl("create", f"--filename={CHART}/crds")
    cluster.kubectl("apply", f"--filename={shadow}")
    api.patch("Secret", "moorage-nats", {"stringData": {"binder": "generated"}}, NAMESPACE)
    cluster.kubectl("apply", f"--filename={moorage}")
    assert api.get("Secret", "moorage-nats", NAMESPACE)["data"]
    assert variables(api.get("Deployment", "moorage-scheduler-core", NAMESPACE))["MOORAGE_SHADOW"] == "false"
    assert api.list("MutatingWebhookConfiguration")

    cluster.kubectl("delete", "--wait=false", f"--filename={moorage}")
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "Deployment", "Secret"):
        assert api.list(kind) == []
