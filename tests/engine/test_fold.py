"""The rules of the log: fences, relists, staleness, and what frees room."""

import pytest
from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.engine.rules.check import Rule
from moorage.model.cluster import Namespace
from moorage.model.constraints import AffinityTerm, PodAffinity, PodSelector
from moorage.model.decisions import Bind, Wait
from moorage.model.frames import STALE_AFTER_MS, Led, Listing, Observed, Reported
from moorage.model.nodes import HOSTNAME_LABEL
from moorage.model.objects import Kind
from moorage.model.pods import PodRef
from moorage.model.queues import Quota
from moorage.model.resources import MAX_AMOUNT
from moorage.model.results import Action, Outcome, Result
from moorage.model.settings import Settings
from tests.support import records as r


class Log:
    """One node of one CPU, on which `first` is about to be placed and `second` waits."""

    def __init__(self, skip=None):
        self.engine, self.now_ms, self.counters = Engine(), r.START_MS, dict.fromkeys(Kind, 0)
        self.append(Led(self.now_ms, 1, Settings()))
        lists = {Kind.NODES: [r.node("n", 1)], Kind.NAMESPACES: [Namespace("default")]}
        lists[Kind.PODS] = [r.pod("first"), r.pod("second")]
        for kind in Kind:
            self.observe(kind, lists.get(kind, []), listing=Listing.BEGIN if kind is skip else Listing.WHOLE)

    def append(self, frame):
        self.engine.apply(self.engine.position + 1, frame)

    def observe(self, kind, objects=(), gone=(), epoch=1, listing=Listing.NONE):
        self.counters[kind] += 1
        self.append(Observed(self.now_ms, kind, epoch, self.counters[kind], list(objects), list(gone), listing))

    def wait(self, seconds):
        self.now_ms += seconds * 1000
        for kind in Kind:
            self.observe(kind)

    def answer(self, attempt, outcome, delivery=1):
        result = Result(Action.BIND, PodRef("first", "default", "first"), "n", attempt, outcome)
        self.append(Reported(self.now_ms, [result], delivery))

    def binds(self):
        made = []
        while frame := self.engine.decide(self.now_ms, 10):
            self.append(frame)
            made += [(each.name, each.attempt) for each in frame.decisions if isinstance(each, Bind)]
        return made


@pytest.mark.parametrize("kind", [Kind.PODS, Kind.NODES, Kind.CONFIG])
def test_nothing_is_decided_before_a_list_is_whole(kind):
    log = Log(skip=kind)
    assert log.binds() == []
    log.observe(kind, listing=Listing.END)
    assert log.binds() == [("first", 1)]


def test_a_kind_that_a_pod_does_not_need_does_not_hold_it_up():
    assert Log(skip=Kind.VOLCANO_GROUPS).binds() == [("first", 1)]


def test_a_silent_watcher_stops_decisions_until_it_is_heard_again():
    log = Log()
    log.now_ms += STALE_AFTER_MS + 1
    assert log.binds() == []
    log.wait(0)
    assert log.binds() == [("first", 1)]


def test_a_gap_stops_decisions_until_a_relist_which_sweeps_away_what_it_does_not_mention():
    log = Log()
    log.counters[Kind.PODS] += 1
    log.observe(Kind.PODS)
    assert log.binds() == []
    log.observe(Kind.PODS, [r.pod("second")], listing=Listing.WHOLE)
    assert log.binds() == [("second", 1)]


def test_a_deposed_watcher_and_a_deposed_core_are_ignored():
    log = Log()
    log.observe(Kind.NODES, [r.node("n", 1)], epoch=2, listing=Listing.WHOLE)
    log.observe(Kind.NODES, gone=["n"], epoch=1)
    late = log.engine.decide(log.now_ms, 10)
    log.append(Led(log.now_ms, 2, Settings()))
    log.append(late)
    assert log.binds() == [("first", 1)]


def test_deciding_leaves_the_state_unchanged():
    log = Log()
    before, frame = log.engine.checkpoint(), log.engine.decide(log.now_ms, 10)
    assert frame.decisions and log.engine.checkpoint() == before and log.engine.decide(log.now_ms, 10) == frame


def test_an_overdue_bind_is_ordered_again_and_its_room_is_kept_until_every_attempt_is_refused():
    log = Log()
    log.binds()
    log.wait(31)
    assert log.binds() == [("first", 2)]
    log.answer(2, Outcome.REFUSED)
    log.wait(2)
    assert log.binds() == [("first", 3)]
    log.answer(1, Outcome.REFUSED)
    assert log.binds() == []
    log.answer(3, Outcome.REFUSED)
    assert log.binds() == [("second", 1)]


@pytest.mark.parametrize("delivery", [1, 2])
def test_an_unknown_outcome_keeps_the_room_even_past_a_later_refusal(delivery):
    log = Log()
    log.binds()
    log.answer(1, Outcome.UNKNOWN, delivery)
    log.wait(2)
    assert log.binds() == [("first", 2)]
    log.answer(2, Outcome.REFUSED)
    assert log.binds() == []


def test_the_watch_wins_over_a_result():
    log = Log()
    log.binds()
    log.observe(Kind.PODS, [r.pod("first", node="n")])
    log.answer(1, Outcome.REFUSED)
    assert log.binds() == []
    log.observe(Kind.PODS, [r.pod("first", node="elsewhere")])
    assert log.binds() == [("second", 1)]


def test_a_pod_deleted_between_the_pass_and_its_frame_takes_no_room():
    log = Log()
    frame = log.engine.decide(log.now_ms, 10)
    log.observe(Kind.PODS, gone=["first"])
    log.append(frame)
    assert log.binds() == [("second", 1)]


def test_pods_count_on_a_node_that_comes_after_them_and_through_a_resize():
    log = Log()
    log.binds()
    foreign = r.pod("foreign", 4, node="late", scheduler="other", more={"gpu": 1})
    log.observe(Kind.PODS, [foreign, r.pod("gpu", 0, more={"gpu": 1})])
    log.observe(Kind.NODES, [r.node("late", 4, more={"gpu": 1})])
    assert log.binds() == []
    log.observe(Kind.PODS, [replace(foreign, spec=r.spec(3, more={"gpu": 1}))])
    assert log.binds() == [("second", 1)]


def test_absurd_requests_hurt_only_their_pods():
    log = Log()
    absurd = {f"example.com/{n}": MAX_AMOUNT + 1 for n in range(200)} | {"ephemeral-storage": MAX_AMOUNT + 1}
    log.observe(Kind.PODS, [r.pod(f"absurd-{n}", more=absurd, node="other" * (n % 2), priority=1) for n in range(50)])
    log.wait(5)
    assert log.binds() == [("first", 1)]


def test_a_bound_pod_with_many_terms_costs_others_one_check():
    terms = PodAffinity(
        forbidden=tuple(AffinityTerm(PodSelector((), ("default", f"other-{n}")), HOSTNAME_LABEL) for n in range(100))
    )
    log = Log()
    log.observe(Kind.PODS, [r.pod("bound", 0, affinity=terms, node="n")])
    assert log.binds() == []
    state = log.engine.state
    assert sum(check.rule is Rule.POD_AFFINITY for check in state.rules.criteria(state.pods["first"].shape).checks) == 1


def test_a_waiting_pod_that_grows_past_a_limit_is_not_placed_without_its_rules():
    log = Log()
    first = log.engine.state.pods["first"].pod
    log.observe(Kind.PODS, [replace(first, spec=replace(first.spec, excess="it has too many"))])
    assert log.binds() == [("second", 1)]
    assert log.engine.state.pods["first"].told.reason is Wait.TOO_MANY_RULES


def test_a_queue_keeps_its_quota_through_a_checkpoint_after_the_namespace_that_set_it_is_gone():
    log = Log()
    log.observe(Kind.NAMESPACES, [Namespace("default", quota=Quota(r.amounts(0.5)))])
    log.observe(Kind.NAMESPACES, gone=["default"])
    log.engine = Engine.restore(log.engine.checkpoint())
    assert log.binds() == []
