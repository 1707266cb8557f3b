"""Reading and validating policies."""

import json
import re

import pytest

from moorage.intake.documents import parse_documents
from moorage.intake.policies.finding import policies_in
from moorage.intake.usage import prometheus_usage
from moorage.intake.validation.files import validate_file
from moorage.model import policies as p
from moorage.model.selectors import matches
from tests.support import manifests as m
from tests.support.policies import LOW, profile, resource, upstream


def read(manifest, **options):
    text = manifest if isinstance(manifest, str | bytes) else json.dumps(manifest)
    (policy,) = policies_in(parse_documents(text, "policy.yaml"), **options)
    return policy


def old(strategies, **shared):
    body = {"globalParameters": shared, "strategies": strategies}
    return m.manifest("deckhouse.io/v1alpha1", "Descheduler", "old", spec={"deschedulerPolicy": body})


def with_profile(**fields):
    return upstream() | {"profiles": [profile(RemoveDuplicates={}) | fields]}


def test_every_file_of_the_corpus_gets_its_verdict(corpus):
    folder = corpus / "descheduler"
    rows = re.findall(r"^\| `([^`]+)` .*\| ([^|]+) \|$", (folder / "SOURCES.md").read_text(), re.MULTILINE)
    verdicts = {name: verdict.startswith("yes") for name, verdict in rows}
    assert {file.name: validate_file(str(file)).valid for file in folder.glob("*.yaml")} == verdicts


@pytest.mark.parametrize(
    ("manifest", "error"),
    [
        (resource(spec={"removeDuplicates": {}}, removeDuplicates={}), "spec.removeDuplicates: unknown key"),
        (resource(removeDuplicate={}), "did you mean removeDuplicates?"),
        (resource(), "spec.strategies: is required"),
        (resource(spec={"nodeSelector": "a", "nodeLabelSelector": {}}), "nodeSelector: cannot be combined"),
        (resource(spec={"priorityThreshold": {"name": "a", "value": 1}}), "priorityThreshold.name: only one"),
        (resource(spec={"priorityClassThreshold": {"value": 2000000001}}), "must not be above"),
        (resource(spec={"podLabelSelector": {"matchLabels": {"a b": "c"}}}), "not a label key"),
        (resource(spec={"podLabelSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}), "needs values"),
        (resource(lowNodeUtilization={"thresholds": {"cpu": 101}}), "thresholds.cpu: expected a percentage"),
        (resource(lowNodeUtilization={"thresholds": {"cpu": "nan"}}), "expected a percentage"),
        (resource(lowNodeUtilization={"thresholds": {"cpu": 80}}), "below its threshold"),
        (resource(removePodsViolatingNodeAffinity={"nodeAffinityType": []}), "must not be empty"),
        (resource(removePodsHavingTooManyRestarts={"podRestartThreshold": 0}), "at least 1"),
        (resource(removeDuplicates={}) | {"strategies": {}}, "strategies: unknown key"),
        (resource(removeDuplicates={}) | {"apiVersion": "deckhouse.io/v1alpha1"}, "spec.strategies: unknown key"),
        (old({"removeDuplicates": {"nodeFit": True}}), "removeDuplicates.enabled: is required"),
        (upstream(top={"evictLocalStoragePods": True}), "evictLocalStoragePods: unknown key"),
        (upstream(top={"nodeSelector": "a=b=c"}), "nodeSelector: "),
        (upstream(top={"nodeSelector": "a in (b"}), "is not a selector"),
        (upstream(top={"maxNoOfPodsToEvictTotal": -1}), "expected a whole number"),
        (
            upstream(top={"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "https://u:p@h"}}]}),
            "no user",
        ),
        (upstream(LowNodeUtilization=LOW | {"metricsUtilization": {"metricsServer": True}}), "needs an entry"),
        (upstream(LowNodeUtilization={"thresholds": {"cpu": 1}}), "targetThresholds: is required"),
        (
            upstream(HighNodeUtilization={"thresholds": {"cpu": 1}, "evictableNamespaces": {"include": ["a"]}}),
            "only exclude",
        ),
        (upstream(PodLifeTime={}), "needs at least one"),
        (upstream(PodLifeTime={"states": ["Runing"]}), "states[0]: 'Runing' is unknown; did you mean Running?"),
        (upstream(PodLifeTime={"conditions": [{}]}), "must not be empty"),
        (upstream(RemoveDuplicates={"namespaces": {"include": ["a"], "exclude": ["b"]}}), "only one of"),
        (upstream({"minPodAge": "soon"}), "minPodAge: 'soon' is not a duration"),
        (upstream({"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithPVC"]}}), "cannot be combined"),
        (upstream({"podProtections": {"extraEnabled": ["DaemonSetPods"]}}), "is unknown"),
        (
            with_profile(pluginConfig=[{"name": "RemoveDuplicates", "namespaces": {}}]),
            "pluginConfig[0].namespaces: unknown",
        ),
        (with_profile(pluginConfig=[]), "no entry in pluginConfig"),
        (with_profile(plugins={"deschedule": {"enabled": ["RemoveDuplicates"]}}), "belongs under balance"),
        (m.config_map("descheduler", {"policy.yaml": "a: [b"}), "line "),
    ],
)
def test_a_fault_is_named_by_its_path_and_disables_the_policy(manifest, error):
    policy = read(manifest)
    assert error in policy.error
    assert policy.profiles == ()


def paths_in(value, path=()):
    yield path
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in steps:
        yield from paths_in(inner, (*path, step))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


SELECTOR = {"matchLabels": {"a": "b"}, "matchExpressions": [{"key": "c", "operator": "In", "values": ["d"]}]}


@pytest.mark.parametrize(
    "manifest",
    [
        resource(spec={"podLabelSelector": SELECTOR, "priorityThreshold": {"value": 1}}, lowNodeUtilization=LOW),
        old({"removeDuplicates": {"enabled": True, "nodeFilter": {"labelSelector": SELECTOR}}}, nodeSelector="a"),
        upstream(
            {"minPodAge": "1h", "podProtections": {"extraEnabled": ["PodsWithPVC"]}},
            {"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "http://h"}}]},
            LowNodeUtilization=LOW,
            PodLifeTime={"conditions": [{"type": "Ready"}], "exitCodes": [1]},
        ),
    ],
)
def test_a_value_of_the_wrong_shape_anywhere_is_an_error_and_never_a_crash(manifest):
    assert read(manifest).error == ""
    for path in paths_in(manifest):
        if path and path[0] not in ("kind", "apiVersion", "metadata"):
            assert read(replaced(manifest, path, {"?": [[]]})).error, path
            for stray in (None, "", "²", [], [[1]], True):
                read(replaced(manifest, path, stray))


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("a=1", "100"),
        ("a == 1, b", "100"),
        ("a!=1", "011"),
        ("a in (1, 2),!b", "010"),
        ("a notin (2)", "101"),
        ("a>1", "010"),
    ],
)
def test_selectors_as_text(text, verdicts):
    selector = read(upstream(top={"nodeSelector": text}, RemoveDuplicates={})).profiles[0].nodes
    assert "".join(str(int(matches(selector, labels))) for labels in ({"a": "1", "b": ""}, {"a": "2"}, {})) == verdicts


def test_a_partial_map_leaves_the_other_resources_out():
    (low,) = read(resource(lowNodeUtilization={"thresholds": {"memory": 30}})).profiles[0].strategies
    assert (low.thresholds, low.targets) == ((("memory", 30),), (("memory", 70),))


def test_a_resource_uses_prometheus_only_if_there_is_one():
    manifest = resource(lowNodeUtilization={"metricsSource": "Prometheus"})
    assert (read(manifest).gauges, "--prometheus-url" in read(manifest).warning) == ([], True)
    (low,) = read(manifest, prometheus_url="http://h").profiles[0].strategies
    assert (low.gauge.url, low.targets) == ("http://h", (("MetricResource", 70),))


def test_all_nine_old_strategies_and_their_filters_are_honoured():
    names = [each.__name__ for each in p.Strategy.__args__ if each is not p.PodLifeTime]
    filters = {
        "nodeFit": False,
        "priorityFilter": {"thresholdPriority": 7},
        "namespaceFilter": {"namespaces": {"include": ["x"]}},
        "nodeFilter": {"labelSelector": "b"},
    }
    strategies = {name[0].lower() + name[1:]: {"enabled": True, **filters} for name in names}
    policy = read(old(strategies, ignorePvcPods=True, maxNoOfPodsToEvictPerNamespace=3, nodeSelector="a"))
    assert sorted(each.strategies[0].name for each in policy.profiles) == sorted(names)
    assert policy.limits == p.Limits(per_namespace=3)
    for each in policy.profiles:
        assert (each.evictor.priority_below, each.evictor.needs_place) == (7, False)
        assert p.Protection.VOLUME_CLAIMS in each.evictor.protections
        assert ([need.key for need in each.nodes], each.strategies[0].scope.namespaces.include) == (["a", "b"], ("x",))


POLICY = """\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
- name: main  # the only one
  pluginConfig:
  - name: PodLifeTime
    args: {maxPodLifeTimeSeconds: 60, conditions: [{status: "True"}]}
  plugins: {deschedule: {enabled: [PodLifeTime]}}
"""


def test_a_policy_reads_the_same_however_it_is_saved():
    indented = "".join(f"  {line}\n" for line in POLICY.splitlines()[2:])
    variants = [
        "\ufeff" + POLICY.replace("\n", "\r\n"),
        POLICY.encode("utf-16"),
        "---\n" + POLICY.replace("60", '"60"').replace('"True"', "True") + "---\n",
        f"replicas: 1\ndeschedulerPolicy:\n{indented}",
        m.config_map("any", {"policy.yaml": POLICY}),
    ]
    assert read(POLICY).profiles
    assert [read(each).profiles for each in variants] == [read(POLICY).profiles] * len(variants)


def test_validate_gives_the_line_inside_a_config_map(tmp_path):
    block = "".join(f"    {line}\n" for line in POLICY.replace("args", "arg").splitlines())
    (file := tmp_path / "map.yaml").write_text(
        f"kind: ConfigMap\nmetadata: {{name: x}}\ndata:\n  policy.yaml: |\n{block}"
    )
    problem = next(each for each in validate_file(str(file)).problems if "unknown key" in each.message)
    assert (problem.line, problem.field.endswith("profiles[0].pluginConfig[0].arg")) == (11, True)


@pytest.mark.parametrize("value", ["1.5", "NaN", "-0.1"])
def test_a_query_must_give_shares(value):
    answer = {"data": {"result": [{"metric": {"instance": "a"}, "value": [1, value]}]}}
    with pytest.raises(ValueError, match="from 0 to 1"):
        prometheus_usage("key", json.dumps(answer).encode())
