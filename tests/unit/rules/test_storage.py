"""What kube-scheduler cannot be asked about: choices made, steps under way, and changes over time."""

import itertools

import pytest
from msgspec.structs import replace

from moorage.engine.provisioning import Progress
from moorage.model.objects import Kind
from moorage.model.storage import BindVolume, ProvisionVolume
from tests.support import manifests as m
from tests.support import storage as s
from tests.support.judge import Judge, load

NODES = [m.node("a1", zone="a"), m.node("a2", zone="a"), m.node("b1", zone="b")]


def user(name, *claims, **spec):
    return m.pod(name, volumes=s.mounts(*claims), **spec)


def in_zone(zone):
    return s.on_nodes(m.ZONE, zone)


def volumes_of(placement):
    return {step.claim.removeprefix("default/"): step.volume for step in placement[1]}


def test_each_claim_gets_the_smallest_volume_left_and_none_goes_twice():
    sizes = {"tiny": "1Mi", "small": "1Gi", "medium": "2Gi", "large": "9Gi"}
    volumes = [s.volume(name, size) for name, size in sizes.items()]
    claims = [s.claim(name) for name in ("one", "two", "three", "four")]
    pods = [user("first", "one", "two"), user("second", "three"), user("third", "four")]
    judge = Judge.of(*NODES, s.static_class(), *volumes, *claims, *pods)

    assert volumes_of(judge.place("first")) == {"one": "small", "two": "medium"}
    assert volumes_of(judge.place("second")) == {"three": "large"}
    assert judge.why_not("third").endswith("3 node(s) didn't find available persistent volumes to bind.")
    judge.unplace("first")
    assert volumes_of(judge.place("third")) == {"four": "small"}


def test_claims_with_different_needs_do_not_take_the_same_volume():
    both = s.volume("both", "1Gi", accessModes=["ReadWriteOnce", "ReadWriteMany"])
    claims = [s.claim("many", "1Mi", accessModes=["ReadWriteMany"]), s.claim("once")]
    spare = s.volume("spare", "2Gi", nodes=in_zone("b"))
    judge = Judge.of(*NODES, s.static_class(), both, spare, *claims, user("pod", "many", "once"))

    assert judge.feasible("pod") == {"b1"}
    assert volumes_of(judge.place("pod")) == {"many": "both", "once": "spare"}


def test_pods_that_share_an_unbound_claim_follow_the_first():
    pods = [user(name, claim) for name, claim in (("p1", "new"), ("p2", "new"), ("q1", "old"), ("q2", "old"))]
    volumes = [s.volume(zone, storage_class="static", nodes=in_zone(zone)) for zone in "ab"]
    claims = [s.claim("new"), s.claim("old", storage_class="static")]
    judge = Judge.of(*NODES, s.storage_class(), s.static_class("static"), *volumes, *claims, *pods)

    first, second = judge.place("p1", "a2"), judge.place("q1", "a1")
    assert judge.feasible("p2") == {"a2"}
    assert judge.feasible("q2") == {"a1", "a2"}
    assert (judge.place("p2"), judge.place("q2", "a1")) == (first, second)


def test_a_placed_pod_counts_before_it_is_bound():
    exclusive = s.bound("only-mine", modes=["ReadWriteOncePod"])
    disk = [{"name": "disk", "gcePersistentDisk": {"pdName": "scratch"}}]
    pods = [user("owner", "only-mine"), user("rival", "only-mine"), user("new", "new")]
    pods += [m.pod(name, volumes=disk) for name in ("writer", "another")]
    judge = Judge.of(*NODES, s.storage_class(), s.volume_limit("a1", 1), *exclusive, s.claim("new"), *pods)

    judge.place("owner", "a1")
    judge.place("writer", "b1")
    assert judge.feasible("rival") == set()
    assert judge.feasible("new") == {"a2", "b1"}
    assert judge.feasible("another") == {"a1", "a2"}


class TestProvisioning:
    CLAIM = (Kind.VOLUME_CLAIMS, "default/data")

    @pytest.fixture
    def judge(self):
        judge = Judge.of(*NODES, s.storage_class(), s.claim("data"), user("pod", "data"))
        (step,) = judge.place("pod", "a1")[1]
        assert (type(step), step.node, step.selection) == (ProvisionVolume, "a1", 1)
        return judge

    def provide(self, judge, zone):
        (volume,) = load(s.bound("data", nodes=in_zone(zone))[0])[Kind.VOLUMES]
        assert judge.change(*self.CLAIM, volume="data", bind_completed=True) & judge.topics("pod")
        assert judge.progress("pod") is Progress.UNDER_WAY
        assert judge.put(Kind.VOLUMES, volume) & judge.topics("pod")

    def test_it_is_done_once_the_claim_and_its_volume_are_both_seen(self, judge):
        assert judge.progress("pod") is Progress.UNDER_WAY
        judge.change(*self.CLAIM, selected_node="a1", selections=1)
        assert judge.progress("pod") is Progress.UNDER_WAY
        self.provide(judge, "a")
        assert judge.progress("pod") is Progress.READY

    def test_a_volume_out_of_the_nodes_reach_fails_it(self, judge):
        self.provide(judge, "b")
        assert judge.progress("pod") is Progress.FAILED

    def test_a_refusal_is_noticed_even_if_the_selection_was_never_seen(self, judge):
        judge.change(*self.CLAIM, selections=1, tried_nodes=("a1",))
        assert judge.progress("pod") is Progress.FAILED

    def test_a_claim_made_again_under_its_name_fails_it(self, judge):
        judge.change(*self.CLAIM, uid="another")
        assert judge.progress("pod") is Progress.FAILED

    def test_retries_go_to_another_zone_then_another_node_then_round_again(self, judge):
        tried = ["a1"]
        for _ in range(4):
            judge.unplace("pod")
            judge.change(*self.CLAIM, selections=len(tried), tried_nodes=tuple(tried))
            tried.append(judge.place("pod")[0])
        assert tried == ["a1", "b1", "a2", "a1", "b1"]

    def test_a_selected_node_that_is_gone_is_withdrawn(self, judge):
        judge.unplace("pod")
        judge.change(*self.CLAIM, selected_node="a1", selections=1)
        assert judge.relief("pod") == []
        judge.remove(Kind.NODES, "a1")
        assert [(step.node, step.selection) for step in judge.relief("pod")] == [("a1", 1)]


def test_a_volume_that_another_claim_takes_first_fails_the_step():
    judge = Judge.of(*NODES, s.static_class(), s.volume("disk"), s.claim("data"), user("pod", "data"))
    assert type(judge.place("pod")[1][0]) is BindVolume
    assert judge.change(Kind.VOLUMES, "disk", claim="default/other", available=False) & judge.topics("pod")
    assert judge.progress("pod") is Progress.FAILED


def test_a_nodes_count_of_volumes_is_the_same_in_whatever_order_the_objects_come():
    volume, claim = s.bound("old")
    objects = load(volume, claim, s.attachment("old", "a1"), s.volume_limit("a1", 2))
    kinds = (Kind.VOLUMES, Kind.VOLUME_CLAIMS, Kind.ATTACHMENTS, Kind.VOLUME_LIMITS)
    pods = [user("running", "old", nodeName="a1"), user("one", "x"), user("two", "x", "y")]
    for order in itertools.permutations(kinds):
        judge = Judge.of(NODES[0], s.storage_class(), s.claim("x"), s.claim("y"), *pods)
        for kind in order:
            judge.feasible("two")
            judge.put(kind, objects[kind][0])
        assert (judge.feasible("one"), judge.feasible("two")) == ({"a1"}, set())
        judge.unplace("running")
        assert judge.feasible("two") == set(), "the volume is still attached"
        assert judge.remove(Kind.ATTACHMENTS, "old-a1") & judge.topics("two")
        assert judge.feasible("two") == {"a1"}


def test_other_claims_being_served_wakes_nobody():
    judge = Judge.of(*NODES, s.static_class(), s.volume("disk", "1Mi"), s.claim("mine"), user("pod", "mine"))
    theirs = replace(judge.objects[Kind.VOLUME_CLAIMS]["default/mine"], key="default/theirs", volume="disk")
    stirred = judge.change(Kind.VOLUMES, "disk", claim=theirs.key) | judge.put(Kind.VOLUME_CLAIMS, theirs)
    assert not stirred & judge.topics("pod")
