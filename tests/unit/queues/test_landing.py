"""Where workloads land, and in what order, under a configuration as users write it."""

import json
import re
from pathlib import Path

import pytest

from moorage.model.decisions import Wait
from tests.support import manifests as m

YK = "yunikorn.apache.org/"


def config(queues, rest="", root=""):
    return f"partitions: [{{queues: [{{name: root, submitacl: '*', queues: [{queues}], {root}}}], {rest}}}]"


def job(app, queue, pods=1, cpu=1, **fields):
    return [m.pod(f"{app}-{n}", cpu, labels={"applicationId": app, "queue": queue}, **fields) for n in range(pods)]


def app_of(name):
    return name.rpartition("-")[0]


def test_the_manuals_example(open_site):
    manual = (Path(__file__).parents[3] / "docs/queues.md").read_text()
    site = open_site(re.search(r"queues.yaml: \|\n(.*?)```", manual, re.S)[1], cpu=1000)
    site.apply(*job("paper", "research"), user="sue", groups=("scientists",))
    site.apply(*job("intruder", "research", 60, namespace="shop"), user="bob")
    assert site.running() == {"root.research": 1, "root.shared.shop": 50}


def test_by_default_each_namespace_has_a_queue_sized_live_by_its_annotations(open_site):
    site = open_site("")
    site.apply(m.namespace("shop", annotations={f"{YK}namespace.quota": '{"cpu": "2.5"}'}))
    site.apply(*job("a", "ignored", 4, namespace="shop"), *job("b", "ignored", 4))
    assert site.running() == {"root.shop": 2, "root.default": 4}
    assert site.waits["a-3"] == (
        Wait.QUOTA,
        "would exceed the max of queue root.shop: cpu by 500m (requested 1, used 2 of 2500m)",
    )
    site.apply(m.namespace("shop", annotations={f"{YK}namespace.quota": '{"cpu": "3"}'}))
    assert site.running()["root.shop"] == 3


def test_a_visitor_from_a_plain_namespace_does_not_lift_a_namespaces_quota(open_site):
    site = open_site(config("", "placementrules: [{name: provided, create: true}]"))
    site.apply(m.namespace("shop", annotations={f"{YK}namespace.quota": '{"cpu": "2"}'}))
    site.apply(*job("a", "shop", 4, namespace="shop"))
    site.apply(*job("visitor", "shop"))
    assert site.running() == {"root.shop": 2}


def test_created_queues_take_the_nearest_template_and_go_when_empty(open_site):
    teams = "{name: teams, parent: true, childtemplate: {resources: {max: {pods: 2}}}}"
    site = open_site(
        config(teams, "placementrules: [{name: provided, create: true}]", "childtemplate: {maxapplications: 1}")
    )
    site.apply(*job("a", "root.teams.x.y", 3), *job("b", "root.z", 3), *job("c", "root.z"))
    assert site.running(app_of) == {"a": 2, "b": 3}
    assert site.waits["c-0"] == (Wait.QUOTA, "queue root.z runs 1 applications, and its limit is 1")
    site.delete("a-0", "a-1", "a-2", "b-0", "b-1", "b-2")
    assert site.running(app_of) == {"c": 1}
    site.wait(31)
    assert set(site.engine.state.queues.by_path) == {"root", "root.teams", "root.z"}


def test_a_removed_queue_drains_and_an_application_never_moves(open_site):
    site = open_site(config("{name: old}, {name: new}"))
    site.apply(*job("a", "old"))
    site.configure(config("{name: new}"))
    site.apply(m.pod("a-1", labels={"applicationId": "a", "queue": "new"}), *job("late", "old"))
    assert site.running() == {"root.old": 2}
    assert "root.old is draining" in site.failures["late-0"]


def test_a_bound_pod_is_charged_even_past_the_max_and_never_rejected(open_site):
    site = open_site(config("{name: small, resources: {max: {vcore: 1}}}"))
    site.apply(*job("a", "small", 3, nodeName="node"), *job("b", "gone", nodeName="node"), *job("c", "small"))
    assert site.running() == {"root.small": 3, "root.@recovery@": 1}
    assert not site.failures and "used 3 of 1" in site.waits["c-0"][1]


def test_a_parents_max_is_shared_and_a_zero_forbids(open_site):
    site = open_site(config("{name: p, resources: {max: {cpu: 4, memory: 0}}, queues: [{name: a}, {name: b}]}"))
    site.apply(*job("a", "root.p.a", 4), *job("b", "root.p.b", 4), *job("hungry", "root.p.a", cpu=0, memory="1Mi"))
    assert site.running(app_of) == {"a": 2, "b": 2}
    assert "queue root.p: memory by 1Mi" in site.waits["hungry-0"][1]


def test_without_nodes_only_as_many_pods_as_the_quota_allows_call_for_one(open_site):
    site = open_site(config("{name: a, resources: {max: {vcore: 3}}}, {name: b}"), cpu=0)
    site.apply(*job("a", "a", 5), *job("b", "b", 5))
    called = [name for name, (reason, _) in site.waits.items() if reason is Wait.UNSCHEDULABLE]
    assert sorted(map(app_of, called)) == ["a"] * 3 + ["b"] * 5
    assert site.waits["a-4"][0] is Wait.QUOTA


def test_user_limits_are_each_users_own_and_group_limits_are_shared(open_site):
    limits = (
        "{users: [sue], maxresources: {vcore: 4}}, {users: ['*'], maxresources: {vcore: 2}}, "
        "{groups: [dev], maxresources: {vcore: 5}}, {groups: ['*'], maxresources: {vcore: 3}}"
    )
    site = open_site(config(f"{{name: p, limits: [{limits}], queues: [{{name: a}}, {{name: b}}]}}"))
    for user, groups, leaf in [("sue", ("dev",), "a"), ("bob", ("x", "dev"), "b"), ("ann", (), "a"), ("joe", (), "b")]:
        site.apply(*job(user, f"root.p.{leaf}", 5), user=user, groups=groups)
    assert site.running(app_of) == {"sue": 4, "bob": 1, "ann": 2, "joe": 1}
    for name, holder in {"sue": "user sue", "bob": "group dev", "ann": "user ann", "joe": "group *"}.items():
        assert f"{holder} in queue root.p" in site.waits[f"{name}-4"][1]
    site.delete("sue-4", "sue-0")
    assert site.running(app_of)["bob"] == 2


def test_a_users_applications_are_counted_across_the_partition(open_site):
    site = open_site(config("{name: a}, {name: b}", "limits: [{users: ['*'], maxapplications: 1}]"))
    site.apply(*job("first", "a", 2), *job("second", "b"), user="sue")
    site.apply(*job("other", "b"), user="bob")
    assert site.running(app_of) == {"first": 2, "other": 1}
    site.delete("first-0", "first-1")
    assert site.running(app_of) == {"second": 1, "other": 1}


def test_shares_follow_guarantees(open_site):
    site = open_site(
        config("{name: a, resources: {guaranteed: {vcore: 30}}}, {name: b, resources: {guaranteed: {vcore: 10}}}"), 0
    )
    site.apply(*job("a", "a", 50), *job("b", "b", 50))
    site.apply(m.node("node", 20))
    assert site.running(app_of) == {"a": 15, "b": 5}


@pytest.mark.parametrize(("policy", "expected"), [("fifo", {"big": 10}), ("fair", {"big": 5, "lean": 5})])
def test_applications_go_in_turn_or_by_a_share_that_memory_does_not_swamp(open_site, policy, expected):
    site = open_site(config(f"{{name: a, properties: {{application.sort.policy: {policy}}}}}"), cpu=0)
    site.apply(*job("big", "a", 20, memory="1Gi"))
    site.apply(*job("lean", "a", 20, memory="1Mi"))
    site.apply(m.node("node", 10, "100Gi"))
    assert site.running(app_of) == expected


def order_of_leaves(site, priorities, **submitter):
    """Submits a pod to each leaf while there is no node, and gives the order in which they are then bound."""
    for number, (leaf, priority) in enumerate(priorities.items()):
        site.apply(*job(f"app{number}", f"root.{leaf}", priority=priority), **submitter)
    site.apply(m.node("node", 100))
    return [site.queue_of(name).removeprefix("root.") for name in site.bound]


def test_offsets_shift_priorities_and_a_fence_hides_them(open_site):
    fenced = "{name: f, properties: {priority.policy: fence, priority.offset: 7}, queues: [{name: x}, {name: y}]}"
    site = open_site(config(f"{fenced}, {{name: up, properties: {{priority.offset: 5}}}}, {{name: flat}}"), cpu=0)
    assert order_of_leaves(site, {"f.x": 100, "f.y": 200, "flat": 6, "up": 3}) == ["up", "f.y", "f.x", "flat"]


def test_priority_can_come_second(open_site):
    site = open_site(config("{name: a, properties: {application.sort.priority: disabled}}"), cpu=0)
    site.apply(*job("early", "a"))
    site.apply(*job("urgent", "a", priority=9))
    site.apply(m.node("node", 1))
    assert site.bound == ["early-0"]


@pytest.mark.parametrize(
    ("rule", "queues", "rejected"),
    [
        ("provided", {"root.developer.my_special_queue": 1}, []),
        ("username", {"root.finance_dot_test": 1}, ["task1"]),
        ("fixed", {"root.last_resort": 1}, []),
    ],
)
def test_corpus_placement_examples(open_site, corpus, rule, queues, rejected):
    site = open_site(corpus / f"yunikorn/configs/placement-{rule}.yaml")
    site.apply(corpus / f"yunikorn/workloads/placement-{rule}.yaml")
    assert (site.running(), list(site.failures)) == (queues, rejected)


@pytest.mark.parametrize("group", ["group-a", "group-b", "admin"])
def test_corpus_acls_admit_each_group_to_its_own_queue_only(open_site, corpus, group):
    site = open_site(corpus / "yunikorn/configs/acl-configmap.yaml")
    site.apply(corpus / "yunikorn/workloads/acl-nginx-1.yaml", user="sue", groups=(group,))
    assert site.running() == ({} if group == "admin" else {f"root.tenants.{group}": 1})
    assert len(site.failures) == 2 - len(site.bound)
    assert all("may not submit" in why for why in site.failures.values())


def test_corpus_rules_with_filters(open_site, corpus):
    site = open_site(corpus / "yunikorn/configs/placement-rules-configmap.yaml")
    for user, group in {"admin": "admin", "sue": "group-a", "kim": "group-b", "anon": "other"}.items():
        identity = {f"{YK}user.info": json.dumps({"user": user, "groups": [group]})}
        site.apply(*job(user, "urgent", namespace="dev", annotations=identity))
    assert set(site.running()) == {"root.system.urgent", "root.tenants.group-a.sue", "root.tenants.group-b.dev"}
    assert list(site.failures) == ["anon-0"]


def test_corpus_priorities(open_site, corpus):
    site = open_site(corpus / "yunikorn/configs/priority-configmap.yaml", cpu=0)
    priorities = {"system.low-priority": 0, "tenants.group-b": 5000, "tenants.group-a": 5000, "system.high-priority": 0}
    order = order_of_leaves(site, priorities, user="sue", groups=("admin", "group-a", "group-b"))
    assert order == ["system.high-priority", "tenants.group-a", "tenants.group-b", "system.low-priority"]


def test_corpus_offsets_give_a_scarce_quota_to_the_highest(open_site, corpus):
    site = open_site(corpus / "yunikorn/configs/preemption-configmap.yaml")
    site.apply(
        *(corpus / f"yunikorn/workloads/preemption/{name}-priority-job.yaml" for name in ("low", "normal", "high"))
    )
    assert site.running() == {"root.sandbox.tenants.tenant-high": 10}
    assert all(reason is Wait.QUOTA and "root.sandbox:" in why for reason, why in site.waits.values()) and site.waits


def test_corpus_limits(open_site, corpus):
    site = open_site((corpus / "yunikorn/configs/core-queues.yaml").read_text())
    for user in ("user1", "user2"):
        site.apply(*(job(f"{user}-{n}", "sandbox", cpu="100m")[0] for n in range(6)), user=user, groups=("sandbox",))
    assert site.running() == {"root.sandbox.user1": 6, "root.sandbox.user2": 4}
    assert "group sandbox in queue root runs 10 applications" in site.waits["user2-5-0"][1]
