"""Placement rules, filters and ACLs, from the text of a configuration to the queue."""

from types import SimpleNamespace

import pytest

from moorage.engine.queues.placement import place_application
from moorage.intake.queues.config import read_queue_file
from moorage.model.pods import Submission

TREE = """
- {name: open, submitacl: '*'}
- {name: old, submitacl: '*'}
- {name: closed}
- {name: teams, parent: true, adminacl: 'boss system:masters', queues: [{name: dev, submitacl: ' dev'}]}
- {name: users, parent: true, submitacl: '*'}
- {name: gone, parent: true, submitacl: '*'}
"""
UNDER_USERS = "create: true, parent: {name: fixed, value: users}"
THEN_OPEN = ", {name: fixed, value: open}"


def place(rules, *, bound=False, extra="", tags=None, **submission):
    config, problems = read_queue_file(
        f"partitions:\n- placementrules: [{rules}]\n  queues:{TREE}{extra}".replace("\n- {", "\n  - {")
    )
    assert config, problems
    queues = {}

    def add(spec, parent):
        path = f"{parent.path}.{spec.name}" if parent else spec.name
        draining = spec.name in ("old", "gone")
        queues[path] = SimpleNamespace(
            path=path, is_leaf=not spec.parent, draining=draining, access=spec.access, parent=parent
        )
        for child in spec.children:
            add(child, queues[path])

    add(config.root, None)
    return place_application(config.rules, queues.get, Submission(**submission), tags or {"namespace": "shop"}, bound)


@pytest.mark.parametrize(
    ("rules", "submission", "path"),
    [
        ("", {"queue": "Root.Open"}, "root.open"),
        ("", {"queue": "open"}, "root.open"),
        ("", {"queue": "root.teams.dev", "groups": ("dev",)}, "root.teams.dev"),
        ("", {"queue": "root.teams.dev", "user": "dev"}, "root.teams.dev"),
        ("", {"queue": "root.teams.dev", "user": "boss"}, "root.teams.dev"),
        ("", {"queue": "root.teams.dev", "groups": ("system:masters",)}, "root.teams.dev"),
        (f"{{name: provided, {UNDER_USERS}}}", {"queue": "a.b"}, "root.users.a_dot_b"),
        (f"{{name: provided, {UNDER_USERS}}}", {"queue": "root.open"}, "root.open"),
        (f"{{name: provided, {UNDER_USERS}}}", {"queue": "root.users.a.b"}, "root.users.a.b"),
        (f"{{name: user, {UNDER_USERS}}}", {"user": "root.Open"}, "root.users.root_dot_open"),
        (f"{{name: tag, value: NameSpace, {UNDER_USERS}}}", {}, "root.users.shop"),
        (f"{{name: fixed, value: a.b, {UNDER_USERS}}}", {}, "root.users.a.b"),
        (
            f"{{name: tag, value: namespace, create: true, parent: {{name: user, {UNDER_USERS}}}}}",
            {},
            "root.users.nobody.shop",
        ),
        (
            "{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentqueue}}",
            {"tags": {"namespace": "shop", "namespace.parentqueue": "root.users"}},
            "root.users.shop",
        ),
    ],
)
def test_placed(rules, submission, path):
    assert place(rules, **submission).path == path


@pytest.mark.parametrize(
    ("rule", "submission", "why"),
    [
        ("{name: provided}", {}, "names no queue"),
        ("{name: provided}", {"queue": "new"}, "root.new does not exist"),
        ("{name: provided}", {"queue": "closed"}, "'nobody' may not submit to root.closed"),
        ("{name: provided}", {"queue": "root.teams.dev", "user": "dev", "groups": ("x",)}, "may not submit"),
        ("{name: provided}", {"queue": "users"}, "is a parent queue"),
        ("{name: provided}", {"queue": "old"}, "is draining"),
        ("{name: provided, create: true}", {"queue": "new"}, "may not submit to root.new"),
        ("{name: provided, create: true}", {"queue": "root.@recovery@"}, "takes no submissions"),
        ("{name: tag, value: namespace.parentqueue}", {}, "has no tag"),
        ("{name: provided, create: true, parent: {name: user}}", {"queue": "a"}, "root.nobody does not exist"),
    ],
)
def test_no_match_goes_on_to_the_next_rule_then_the_default_queue_then_rejects(rule, submission, why):
    assert place(rule + THEN_OPEN, **submission).path == "root.open"
    assert place(rule, extra="- {name: default, submitacl: '*'}", **submission).path == "root.default"
    for rejected in (place(rule, **submission), place(rule, extra="- {name: default}", **submission)):
        assert rejected.path == ""
        assert rejected.why.startswith("application rejected: no placement rule matched") and why in rejected.why
    assert place(rule, extra="- {name: default, submitacl: '*'}", bound=True, **submission).path == "root.@recovery@"


@pytest.mark.parametrize(
    ("rule", "queue", "why"),
    [
        ("{name: provided}", "no spaces", "not a valid queue name"),
        ("{name: provided}", "root.", "not a valid queue name"),
        ("{name: provided}", "x" * 100_000, "not a valid queue name"),
        ("{name: provided, create: true}", "root.users" + ".a" * 31, "more than 32 queues deep"),
        ("{name: provided, create: true}", "root.open.a", "root.open is a leaf queue"),
        ("{name: provided, create: true}", "root.gone.a", "root.gone is draining"),
        ("{name: user, create: true, parent: {name: provided}}", "open", "root.open, which is a leaf queue"),
    ],
    ids=range(7),
)
def test_some_faults_reject_at_once_unless_the_application_runs(rule, queue, why):
    rejected = place(rule + THEN_OPEN, queue=queue)
    assert rejected.path == "" and why in rejected.why and len(rejected.why) < 400
    assert place(rule + THEN_OPEN, queue=queue, bound=True).path == "root.@recovery@"


@pytest.mark.parametrize(
    ("lists", "hit"),
    [
        ("users: [sue]", True),
        ("users: [Sue]", False),
        ("users: [s.e]", False),
        ("users: ['u+']", True),
        ("users: ['^[[:alpha:]]{3}$']", True),
        ("users: ['u+', bob]", False),
        ("users: [bob], groups: [ops, dev]", True),
        ("groups: ['^de']", True),
        ("groups: [sue]", False),
        ("users: []", True),
    ],
)
def test_allow_passes_hits_and_deny_passes_misses(lists, hit):
    for kind, passes in (("allow", hit), ("deny", not hit), ("Deny", not hit)):
        rule = f"{{name: fixed, value: open, filter: {{type: {kind}, {lists}}}}}"
        assert bool(place(rule, user="sue", groups=("dev",)).path) == passes
