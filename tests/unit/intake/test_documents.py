import io
import json
import re

import pytest
import yaml

from moorage.intake import documents
from moorage.intake.documents import parse_documents, read_documents
from moorage.intake.errors import IntakeError
from moorage.intake.manifests import load_cluster

CLEAN = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  template:
    metadata:
      labels: {version: "1.10", tier: "no", zip: "010", canary: "true", empty: "", city: Zürich}
    spec:
      hostNetwork: true
      containers:
        - resources: {requests: {cpu: "0.5", memory: "1e3"}}
          ports: [{containerPort: 80}]
"""
AS_JSON = yaml.safe_load(CLEAN)
UNQUOTED = CLEAN.replace('"', "").replace("hostNetwork: true", "hostNetwork: yes\n      nodeSelector:")
MERGED = CLEAN.replace("metadata: {name: web}", "x: &x {name: web, namespace: other}\nmetadata: {<<: *x, namespace: ~}")


def read(content):
    return load_cluster(parse_documents(content, "file")).objects


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        f"# note\n---\n---\n\ufeff{CLEAN}...\n---\n# nothing\n",
        UNQUOTED,
        CLEAN.replace("replicas: 2", 'replicas: "2"').replace("80", "'80'").replace(": true", ': "true"'),
        MERGED,
        f"{CLEAN}---\n{CLEAN}",
        json.dumps(AS_JSON, indent="\t").encode("utf-16"),
        json.dumps(AS_JSON).replace('"0.5"', "0.5").replace('"1.10"', "1.10").replace('"true"', "true"),
        json.dumps({"kind": "Secret"}) + "\n" + json.dumps(AS_JSON),
        json.dumps({"kind": "List", "items": [{"kind": "List", "items": None}, AS_JSON]}),
        json.dumps(
            {
                "apiVersion": "apps/v1",
                "kind": "DeploymentList",
                "items": [{"metadata": AS_JSON["metadata"], "spec": AS_JSON["spec"]}],
            }
        ),
        json.dumps([AS_JSON]),
        json.dumps(AS_JSON).replace('"kind"', "kind") + " # a comment",
    ],
    ids=range(15),
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(content):
    assert read(content) == read(CLEAN)
    assert read(CLEAN)["pods"][1].labels["version"] == "1.10"


def laughs():
    return "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def alias_tower():
    return "a0: &a0 []\n" + "".join(f"a{n}: &a{n} {'[' * 100}*a{n - 1}{']' * 100}\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("a: 1\n b: 2", "file:2: mapping values are not allowed"),
        ("a: 1\nb:\n  c: 1\n  c: 2", "file:3: the key 'c' is given twice"),
        ('{"a": 1,\n "b": {"c": 1, "c": 2}}', "file:2: the key 'c' is given twice"),
        ("a: 1\nb: \x00\x00 and more", "file:2: control characters are not allowed"),
        ("a: {{ .Values.x }}", "file:1: a key is a list or a mapping"),
        ("a:\n\tb: 1", "file:2: a tab indents this line"),
        ("```yaml\na: 1\n```", "file:1: a Markdown fence"),
        ("a: *b", "file:1: the alias *b has no anchor"),
        ("a: &a [*a]", "file:1: the alias *a has no anchor"),
        ("<<: 1", "file:1: only mappings can be merged"),
        (b"a: \xff\xfe", "file: not UTF-8 or UTF-16 text"),
        ('{"a": "\\ud800"}', "file:1: found invalid Unicode character escape"),
        ("[" * 1_000_000, "file:1: "),
        ("[" * 300 + "]" * 300, "nested more than 200 deep"),
        ("- " * 1_000_000, "file:1: nested more than 200 deep"),
        (laughs(), "aliases expand to more than"),
        (alias_tower(), "nested more than 200 deep"),
        ("kind: List\nitems: 3", "file:2: List: items: expected a list"),
        (CLEAN.replace("2", "two"), "file:5: Deployment web: spec.replicas: expected `int`, got `str`"),
        (
            "---\n---\n" + CLEAN.replace("0.5", "half"),
            "file:14: Deployment web: spec.template.spec.containers[0].resources.requests.cpu: 'half' is not",
        ),
        (
            "kind: List\nitems:\n- {kind: Node, metadata: {name: a}}\n- kind: Node\n  metadata: []",
            "file:5: Node: metadata: expected `object`, got `array`",
        ),
    ],
    ids=lambda each: repr(each)[:25],
)
def test_bad_input_names_the_file_line_and_cause(content, error):
    with pytest.raises(IntakeError, match=re.escape(error)):
        read(content)


def test_files_folders_and_standard_input(tmp_path, monkeypatch):
    for name in ("b.yaml", "a/z.JSON", "notes.md", ".git/x.yml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"kind": name}))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"kind: piped")))
    found = read_documents([tmp_path, "-", tmp_path / "notes.md", "-"])
    assert [each.kind for each in found] == ["a/z.JSON", "b.yaml", "piped", "notes.md"]


def test_what_cannot_be_read_is_refused(tmp_path):
    with pytest.raises(IntakeError, match="holds no"):
        read_documents([tmp_path])
    with pytest.raises(IntakeError, match=r"gone\.yaml: No such file"):
        read_documents([tmp_path / "gone.yaml"])
    with (tmp_path / "huge.yaml").open("wb") as sparse:
        sparse.truncate(documents.MAX_FILE_BYTES + 1)
    with pytest.raises(IntakeError, match="larger than"):
        read_documents([tmp_path])
