"""`moorage validate`"""

import base64
import gzip
import json
import textwrap

import pytest
import yaml
from click.testing import CliRunner

from moorage_cli.main import main
from tests.support import manifests as m

GOOD = "partitions:\n  - name: default\n    queues:\n      - name: a\n"
BAD = GOOD + "        resources: {max: {memory: 1K}}\n"
FIELD = "partitions[0].queues[0].resources.max.memory"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: yunikorn-configs}\n"


def validate(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["validate", *map(str, arguments)], input=stdin, catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture
def check(tmp_path):
    def check(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        code, output = validate("-o", "json", tmp_path / "file")
        report = json.loads(output)
        assert code == (0 if report["valid"] else 1)
        return report["valid"], report["files"][0]["problems"]

    return check


def block(head, depth):
    return lambda text: f"{head}\n{textwrap.indent(text, ' ' * depth)}"


def compressed(text):
    return f"{CONFIG_MAP}binaryData:\n  queues.yaml.gz: {base64.b64encode(gzip.compress(text.encode())).decode()}"


FORMS = {
    "bare": (str, 5, ""),
    "utf-16": (lambda text: text.replace("\n", "\r\n").encode("utf-16"), 5, ""),
    "config map": (block(f"{CONFIG_MAP}data:\n  queues.yaml: |- # ours", 4), 10, "data.queues.yaml."),
    "second document": (block(f"kind: Other\n---\n{CONFIG_MAP}data:\n  queues.yaml: |", 4), 12, "data.queues.yaml."),
    "compressed": (compressed, 5, "binaryData.queues.yaml.gz."),
    "helm": (block("yunikornDefaults:\n  queues.yaml: |", 4), 7, "yunikornDefaults.queues.yaml."),
    "old helm": (block("configuration: |", 2), 6, "configuration."),
    "nested": (block("tasks:\n- data:\n    queues.yaml: |", 6), 8, "tasks[0].data.queues.yaml."),
    "json list": (
        lambda text: json.dumps({"kind": "List", "items": [m.config_map("yunikorn-configs", {"queues.yaml": text})]}),
        1,
        "data.queues.yaml.",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_config_is_found_in_any_form_and_errors_have_the_files_own_line(check, form):
    wrap, line, prefix = FORMS[form]
    assert check(wrap(GOOD))[0]
    valid, problems = check(wrap(BAD))
    (error,) = [problem for problem in problems if problem["level"] == "error"]
    assert (valid, error["line"], error["field"]) == (False, line, prefix + FIELD)


@pytest.mark.parametrize(
    ("content", "valid", "message"),
    [
        ("", True, "is empty"),
        ("partition: []", False, "nothing to check"),
        ("a: b\n c: [", False, "mapping values are not allowed"),
        (b"\xff\xfe\xfd", False, "not UTF-8"),
        (block(f"{CONFIG_MAP}data:\n  queues.yaml:", 4)(GOOD), False, "put | after the key"),
        (yaml.safe_dump(m.config_map("queues", {"queues.yaml": GOOD})), True, "reads only the ConfigMaps"),
        ("yunikornDefaults: {kubernetes.qps: 50}", True, "has no effect"),
        (f"{CONFIG_MAP}binaryData: {{queues.yaml: eA==}}", True, "only keys that end in .gz"),
        ("kind: Pod\nmetadata: {labels: [a]}", False, "expected `object`"),
    ],
)
def test_other_files(check, content, valid, message):
    verdict, (problem,) = check(content)
    assert verdict == valid and message in problem["message"]


def test_text_output_names_each_file_and_one_bad_file_hides_no_other(tmp_path):
    (tmp_path / "bad.yaml").write_text(BAD + '        "\\e[2J": 1\n')
    code, output = validate(tmp_path / "absent.yaml", tmp_path, "-", stdin=GOOD)
    assert code == 1 and "\x1b" not in output
    assert "absent.yaml: error: No such file" in output
    assert f"bad.yaml:5: error: {FIELD}: '1K' is not a quantity" in output
    assert output.endswith("-: valid (1 queue configuration)\n")


def test_a_dump_lists_each_conflicting_workload_once(check):
    def owned(child, kind, name):
        child["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
        return child

    torn = {"queue": "root.a", "yunikorn.apache.org/queue": "root.b"}
    items = [
        *(owned(m.pod(f"web-1-{n}", labels=torn), "ReplicaSet", "web-1") for n in range(3)),
        owned(m.workload("ReplicaSet", m.pod("web-1", labels=torn)), "Deployment", "web"),
        m.workload("Deployment", m.pod("web", labels=torn)),
        *(owned(m.pod(f"ray-{n}", labels=torn), "RayCluster", "ray") for n in range(2)),
        m.pod("driver", labels={"applicationId": "mine", "spark-app-selector": "spark-1"}),
        m.pod("fine", labels={"queue": "root.a"}),
        m.node("n"),
    ]
    valid, problems = check(yaml.safe_dump({"kind": "List", "items": items}))
    assert not valid
    assert [(problem["level"], problem["message"].split(":")[0]) for problem in problems] == [
        ("error", "Deployment default/web"),
        ("error", "Pod default/ray-0 of RayCluster default/ray"),
        ("warning", "Pod default/driver"),
    ]
    assert "root.a" in problems[0]["message"] and "root.b" in problems[0]["message"]


def test_every_config_in_the_corpus_gets_its_verdict(corpus):
    rows = [row.split("|") for row in (corpus / "yunikorn/SOURCES.md").read_text().splitlines()]
    verdicts = {row[1].strip(" `"): "Accepted" in row[6] for row in rows if row[1:] and "`configs/" in row[1]}
    assert len(verdicts) == len(list((corpus / "yunikorn/configs").iterdir()))
    results = {name: validate(corpus / "yunikorn" / name) for name in verdicts}
    assert {name: code == 0 for name, (code, _) in results.items()} == verdicts
    assert all("1 queue configuration" in output for code, output in results.values() if code == 0)
