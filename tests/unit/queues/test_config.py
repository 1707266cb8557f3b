"""queues.yaml: what it means, and each way in which it can be wrong."""

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.intake.checks.problems import Level
from moorage.intake.queues.config import MAX_CONFIG_BYTES, read_queue_file
from moorage.model.queues import (
    DEFAULT_QUEUE_CONFIG,
    Acl,
    Limit,
    NodeOrder,
    PreemptionPolicy,
    QueueConfig,
    Quota,
    RuleFilter,
)


def partition(body):
    return "partitions: [{name: default, " + body + "}]"


def queues(body, rest=""):
    return partition(f"queues: [{body}], {rest}")


def limits(body):
    return queues("{name: a, limits: [" + body + "]}")


def nested(outer, inner):
    return queues("{name: a, " + outer + ", queues: [{name: b, " + inner + "}]}")


def rules(body):
    tree = "{name: leaf}, {name: marked, parent: true}, {name: implied, queues: [{name: kid}]}"
    return queues(tree, f"placementrules: [{body}]")


def read(text):
    config, problems = read_queue_file(text)
    assert config is not None, problems
    return config


def first_queue(body):
    return read(queues("{name: a, " + body + "}")).root.children[0]


SUE = "{users: [sue], maxapplications: 2}"
INVALID = [
    ("partitions: [", "did not find expected"),
    ("partitions: []\npartitions: []", "given twice"),
    ("[1, 2]", "expected a map, found a list"),
    ("partitions: default", "expected a list"),
    ("partitions: []", "no partition named default"),
    ("partitions: [{name: gpu, queues: []}]", "no partition named default"),
    (queues("{name: a, maxApplications: 1}"), "maxApplications: unknown key; did you mean maxapplications?"),
    (queues("{name: a, maxapplications: -1}"), "whole number"),
    (queues("{name: a, maxapplications: 99999999999999999999}"), "whole number"),
    (queues("{name: a, parent: maybe}"), "true or false"),
    ("partitions: [{name: default, queues: []}, {name: DEFAULT, queues: []}]", "another partition"),
    (partition("queues: null"), "needs queues"),
    (queues("{name: root, resources: {max: {}}}"), "root is the whole cluster"),
    (queues("{name: root, resources: {guaranteed: {vcore: 1}}}"), "root is the whole cluster"),
    (queues("{name: Root}"), "lower case"),
    (queues(f"{{name: root, limits: [{SUE}]}}", "limits: [{users: [bob], maxapplications: 2}]"), "different ones"),
    (queues("{name: a, submitacl: a b c}"), "more than one space"),
    (queues("{name: a, adminacl: 'a  b'}"), "more than one space"),
    (limits("{maxapplications: 1}"), "needs users or groups"),
    (limits("{users: [1st], maxapplications: 1}"), "user name"),
    (limits("{groups: [a@b], maxapplications: 1}"), "group name"),
    (limits(f"{SUE}, {SUE}"), "already has a limit"),
    (limits("{users: ['*', sue], maxapplications: 1}"), "must be the last"),
    (limits("{groups: [a, '*', b], maxapplications: 1}"), "must be the last"),
    (limits("{groups: ['*'], maxapplications: 1}"), "named group must come before"),
    (limits("{users: [sue], maxresources: {memory: lots}}"), "not a quantity"),
    (limits("{users: [sue], maxresources: {memory: 0}}"), "at least one positive"),
    (limits("{users: [sue]}"), "needs maxresources or"),
    (queues(f"{{name: a, maxapplications: 1, limits: [{SUE}]}}"), "exceeds the maxapplications of root.a"),
    (
        queues("{name: a, resources: {max: {vcore: 1}}, limits: [{users: [sue], maxresources: {vcore: 2}}]}"),
        "exceeds the max of root.a: cpu 2 > 1",
    ),
    (queues("{name: a.b}"), "not a queue name"),
    (queues("{name: " + "a" * 65 + "}"), "not a queue name"),
    (queues("{parent: true}"), "needs a name"),
    (queues("{name: a}, {name: A}"), "another queue"),
    (queues("{name: '@recovery@'}"), "reserved"),
    *(
        (queues("{name: a, resources: {max: {memory: " + amount + "}}}"), cause)
        for amount, cause in {
            "1K": "not a quantity",
            "1mi": "not a quantity",
            "''": "not a quantity",
            "[1]": "single value",
            "-1": "negative",
            "8Ei": "64 bits",
            "1e999999999": "64 bits",
            "500m": "M is a million",
        }.items()
    ),
    (queues("{name: a, parent: true, childtemplate: {resources: {max: {vcore: x}}}}"), "not a quantity"),
    (queues("{name: a, resources: {max: {vcore: 1}, guaranteed: {vcore: 1001m}}}"), "more than its max"),
    (nested("resources: {max: {vcore: 1}}", "queues: [{name: c, resources: {max: {vcore: 2}}}]"), "root.a.b.c exceeds"),
    (
        nested("resources: {guaranteed: {vcore: 1}}", "queues: [{name: c, resources: {guaranteed: {vcore: 2}}}]"),
        "children of root.a are guaranteed more in total than it is",
    ),
    (nested("resources: {max: {vcore: 1}}", "resources: {guaranteed: {vcore: 2}}"), "than its max: cpu 2 > 1"),
    (nested("maxapplications: 2", "maxapplications: 3"), "from 1 to 2"),
    (nested("maxapplications: 2", "parent: false"), "from 1 to 2"),
    *(
        (nested(f"limits: [{{users: [{who}], {above}}}]", f"limits: [{{users: [sue], {below}}}]"), "on root.a")
        for who in ("sue", "'*'")
        for above, below in [
            ("maxresources: {vcore: 1}", "maxresources: {vcore: 2}"),
            ("maxapplications: 1", "maxapplications: 2"),
            ("maxapplications: 1", "maxresources: {vcore: 1}"),
        ]
    ),
    (rules("{name: 'a b'}"), "not a placement rule"),
    (rules("{name: recovery}"), "not a placement rule"),
    (rules("{name: user, parent: {name: group}}"), "parent.name: 'group' is not a placement rule"),
    (rules("{name: tag}"), "needs a value"),
    (rules("{name: fixed}"), "needs a value"),
    (rules("{name: fixed, value: a..b, create: true}"), "not a queue name or path"),
    (rules("{name: fixed, value: root.leaf, parent: {name: user}}"), "cannot have a parent"),
    (rules("{name: user, filter: {type: block}}"), "not allow or deny"),
    (rules("{name: user, filter: {users: ['(a']}}"), "not a regular expression: missing )"),
    (rules("{name: user, filter: {users: ['(?=a)']}}"), "not a regular expression"),
    (rules("{name: user, filter: {groups: ['a b']}}"), "neither a group name"),
    (rules("{name: fixed, value: marked}"), "is a parent queue"),
    (rules("{name: user, parent: {name: fixed, value: leaf}}"), "which is a leaf queue"),
    (rules("{name: fixed, value: x, parent: {name: fixed, value: marked}}"), "root.marked.x, which does not exist"),
    (rules("{name: fixed, value: root.leaf.x, create: true}"), "root.leaf is a leaf queue"),
    (rules("{name: fixed, value: '@recovery@', create: true}"), "takes no submissions"),
    (queues("", "nodesortpolicy: {type: Fair}"), "not one of fair, binpacking"),
    (queues("", "nodesortpolicy: {resourceweights: {vcore: -1}}"), "not a weight"),
    (queues("", "nodesortpolicy: {resourceweights: {vcore: nan}}"), "not a weight"),
    (queues("{name: a, queues: [" * 40 + "]}" * 40), "32 deep at most"),
]


@pytest.mark.parametrize(("text", "cause"), INVALID)
def test_invalid(text, cause):
    config, problems = read_queue_file(text)
    errors = [str(problem) for problem in problems if problem.level is Level.ERROR]
    assert config is None
    assert any(cause in error for error in errors), errors


WARNED = [
    ("# nothing yet\n", "default queues apply"),
    (queues("") + "\n---\nmore: 1", "only the first document"),
    ("partitions: [{queues: []}, {name: gpu, queues: []}]", "'gpu' has no effect"),
    (queues("", "usergroupresolver: {type: ldap}"), "has no effect"),
    (queues("{name: a, resources: {max: {cpu: 2}}}"), "counts as vcore"),
    (queues("{name: a, resources: {max: {cpu: 2, vcore: 4}}}"), "vcore is given too"),
    (queues("{name: a, resources: {max: {vcore: 1.5}}}"), "is 1500m here; YuniKorn refuses"),
    (queues("{name: a, resources: {max: {memory: 4000}}}"), "in bytes"),
    (queues("{name: a, resources: {max: {nvidia.com/gpu: 0}}}"), "limits nothing"),
    (queues("{name: a, submitacl: ' system:authenticated'}"), "YuniKorn drops"),
    (queues("{name: a, submitacl: 'sue, bob'}"), "read as groups"),
    (queues("{name: a, submitacl: 'sue,*'}"), "is ignored"),
    (queues("{name: a, properties: {priority.ofset: 1}}"), "did you mean priority.offset?"),
    (queues("{name: a, properties: {preemption.delay: 10}}"), "so the default applies"),
    (queues("{name: a, properties: {application.unschedasks.backoff: 1}}"), "has no effect"),
    (queues("{name: a, childtemplate: {maxapplications: 1}}"), "no effect on a leaf"),
    (rules("{name: user, filter: {type: Deny, users: [sue]}}"), "Deny denies here"),
    (rules("{name: user, filter: {users: [sue, 'b.*']}}"), "exactly this name"),
    (rules("{name: tag, value: team}"), "pod labels are not tags"),
    (rules("{name: fixed, value: implied}"), "never matches"),
    (rules("{name: fixed, value: rootless, create: true}"), "ordinary queue name"),
    (rules("{name: user, parent: {name: fixed, value: implied}}"), "also wants parent: true"),
]


@pytest.mark.parametrize(("text", "warning"), WARNED)
def test_valid_with_one_warning(text, warning):
    config, (problem,) = read_queue_file(text)
    assert config is not None and problem.level is Level.WARNING and warning in problem.message


@pytest.mark.parametrize(
    "text",
    [
        "checksum: ABC\npartitions: [{queues: []}]",
        queues(f"{{name: root, limits: [{SUE}]}}", f"limits: [{SUE}]"),
        limits("{limit: null, users: [sue, '*'], groups: ['system:masters', '*'], maxapplications: 1}"),
        nested("resources: {max: {vcore: 1}}", "resources: {max: {vcore: 1000m, memory: 9Gi}}"),
        nested("limits: [{users: [bob], maxapplications: 1}]", f"limits: [{SUE}]"),
        rules("{name: Fixed, value: Root.Implied.Kid}, {name: TAG, value: Namespace, parent: {name: user}}"),
    ],
)
def test_valid_at_the_edge(text):
    assert read_queue_file(text).problems == ()


def test_every_problem_is_reported_with_its_line_and_field():
    text = """\
partitions:
  - name: default
    placementrules:
      - name: nonsense
    queues:
      - name: a.b
        resources:
          max: {memory: 1K}
      - name: c
        colour: red
"""
    assert [(problem.line, problem.field) for problem in read_queue_file(text).problems] == [
        (4, "partitions[0].placementrules[0].name"),
        (6, "partitions[0].queues[0].name"),
        (8, "partitions[0].queues[0].resources.max.memory"),
        (10, "partitions[0].queues[1].colour"),
    ]


def test_no_text_gives_the_default():
    assert read("") == read(" \n") == DEFAULT_QUEUE_CONFIG


def test_a_root_without_access_is_put_above_other_queues_and_takes_the_partitions_limits():
    root = read(queues("{name: No}, {name: 010}", f"limits: [{SUE}]")).root
    assert (root.name, root.parent, root.access) == ("root", True, Acl())
    assert [child.name for child in root.children] == ["no", "010"]
    assert root.limits == (Limit(users=("sue",), max_applications=2),)


def test_quantities():
    queue = first_queue("resources: {max: {vcore: 1.5, memory: 0.5Gi, x: '2 k', gpu: 0}, guaranteed: {cpu: 500m}}")
    assert queue.quota == Quota((("cpu", 1500), ("gpu", 0), ("memory", 2**29), ("x", 2000)), (("cpu", 500),))
    assert first_queue("resources: {max: {gpu: 0}}").quota == Quota()
    assert first_queue("resources: {max: {cpu: 1, vcore: 2}}").quota.max == (("cpu", 2000),)


@pytest.mark.parametrize(
    ("text", "access"),
    [
        ("*", Acl(("*",))),
        ("sue *", Acl(("*",))),
        (" ", Acl()),
        ("sue,bob", Acl(("bob", "sue"))),
        ("sue,*", Acl(("sue",))),
        (" dev,system:masters", Acl((), ("dev", "system:masters"))),
        ("sue dev", Acl(("sue",), ("dev",))),
    ],
)
def test_acls(text, access):
    assert first_queue(f"submitacl: '{text}'").access == first_queue(f"adminacl: '{text}'").access == access


@pytest.mark.parametrize("preemption", PreemptionPolicy)
def test_which_properties_are_inherited(preemption):
    written = (
        "application.sort.policy: fair, application.sort.priority: Disabled, priority.policy: fence, "
        f"priority.offset: -5, preemption.policy: {preemption}, preemption.delay: 1m30s, "
        "preemption.quota.delay: 2s, preemption.priority: enabled"
    )
    parent = read(nested(f"properties: {{{written}}}", "properties: {preemption.delay: 0s}")).root.children[0]
    assert msgspec.structs.astuple(parent.policy)[:8] == (True, False, True, -5, preemption, 90_000, 2000, True)
    inherited = preemption if preemption is PreemptionPolicy.DISABLED else PreemptionPolicy.DEFAULT
    assert msgspec.structs.astuple(parent.children[0].policy)[:8] == (
        True,
        False,
        False,
        0,
        inherited,
        30_000,
        2000,
        True,
    )


def test_a_template_has_only_its_own_properties_but_priority_preemption_reaches_dynamic_queues():
    outer = "properties: {application.sort.policy: fair}, childtemplate: {maxapplications: 3}"
    parent = read(nested(outer, "parent: true, properties: {preemption.priority: enabled}")).root.children[0]
    assert (parent.template.policy.fair_applications, parent.template.policy.preempt_by_priority) == (False, False)
    below = parent.children[0].template
    assert (below.quota.max_applications, below.policy.preempt_by_priority) == (3, True)
    assert read(nested(outer, "parent: true")).root.children[0].children[0].template is None


def test_partition_settings():
    rest = (
        "preemption: {enabled: no, quotapreemptionenabled: 'true'}, "
        "nodesortpolicy: {type: binpacking, resourceweights: {vcore: 4.0, memory: 0.0001, gpu: 0}}, "
        "placementrules: [{name: user, filter: {type: deny, users: ['^adm'], groups: [a.b]}}]"
    )
    config = read(queues("", rest))
    assert (config.preemption, config.quota_preemption, config.node_order) == (False, True, NodeOrder.BINPACKING)
    assert config.node_weights == (("cpu", 4000), ("gpu", 0), ("memory", 1))
    assert config.rules[0].filter == RuleFilter(deny=True, groups=("a.b",), user_pattern="^adm")
    assert read(queues("")).node_order is None


def test_anchors_merges_and_windows_files_read_like_plain_ones():
    plain = read(queues("{name: a, maxapplications: 2}, {name: b, maxapplications: 2}"))
    rows = [
        "\ufeff# ours",
        "partitions:",
        "- queues:",
        "  - &a {name: a, maxapplications: '2'}",
        "  - {<<: *a, name: b}",
    ]
    assert read("\r\n".join(rows)).root == plain.root


def test_huge_files_are_refused():
    bomb = "partitions: [{queues: [&q0 {name: a, submitacl: " + "a" * 100 + "}"
    bomb += "".join(f", &q{n} {{name: b{n}, queues: [{f'*q{n - 1},' * 9}]}}" for n in range(1, 6)) + "]}]"
    for text in (bomb, "#" * (MAX_CONFIG_BYTES + 1)):
        config, (problem,) = read_queue_file(text)
        assert config is None and "larger than 4 MiB" in problem.message


FULL = yaml.safe_load(
    queues(
        "{name: a, maxapplications: 5, submitacl: sue, properties: {priority.offset: 1}, "
        f"resources: {{max: {{vcore: 4}}}}, childtemplate: {{resources: {{max: {{vcore: 1}}}}}}, limits: [{SUE}], "
        "queues: [{name: b, maxapplications: 1, resources: {guaranteed: {vcore: 1}}}]}",
        "nodesortpolicy: {type: fair, resourceweights: {vcore: 1}}, preemption: {enabled: true}, "
        "placementrules: [{name: user, filter: {users: [sue]}, parent: {name: fixed, value: a}}]",
    )
)
ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "max", "x"]), inner),
    max_leaves=3,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), ANY_VALUE)
def test_any_value_anywhere_gives_a_storable_config_or_an_error(random, value):
    def changed(node):
        if not isinstance(node, dict | list) or random.random() < 0.08:
            return value
        step = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        copy = node.copy()
        copy[step] = changed(node[step])
        return copy

    config, problems = read_queue_file(yaml.safe_dump(changed(FULL)))
    assert (config is None) == any(problem.level is Level.ERROR for problem in problems)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(config), type=QueueConfig | None) == config
