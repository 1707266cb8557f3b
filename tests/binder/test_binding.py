import pytest

from moorage.bus.lanes import Lane
from moorage.kube.responses import ApiError, Response
from moorage.model.decisions import Nominate
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage_binder import throttle
from moorage_binder.orders.outcomes import verdict_of
from tests.support import manifests as m
from tests.support.orders import add_pod, add_pods, bind, events_written, metric, outcomes
from tests.support.proxy import proxied_kubeconfig
from tests.support.waiting import eventually, eventually_async
from tests.support.webhooks import BROKEN, webhook

FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


async def test_a_bind_is_reported_and_has_its_events_once(api, core, binder):
    pod = add_pod(api, "web")
    for attempt in (7, 8):
        results = await core.order(bind(pod, attempt=attempt))
        assert results == {"web": Result(Action.BIND, pod, "node", attempt, Outcome.DONE)}
    await events_written()
    assert api.node_of("web") == "node"
    events = sorted(api.list("Event", "default"), key=lambda event: event["eventTime"])
    assert {event["involvedObject"]["uid"] for event in events} == {pod.uid}
    assert [(event["type"], event["reason"], event["message"], event.get("series")) for event in events] == [
        ("Normal", "Scheduling", "default/web is queued and waiting for allocation", None),
        ("Normal", "Scheduled", "Successfully assigned default/web to node node", None),
        ("Normal", "PodBindSuccessful", "Pod default/web is successfully bound to node node", None),
    ]


async def test_pods_that_cannot_be_bound(api, core, binder):
    pods = [add_pod(api, name) for name in ("gone", "replaced", "elsewhere", "terminating", "x" * 253)]
    pods.append(add_pod(api, "gated", schedulingGates=[{"name": "example.com/gate"}]))
    api.patch("Pod", "terminating", {"metadata": {"finalizers": ["example.com/keep"]}})
    for name in ("gone", "replaced", "terminating"):
        api.delete("Pod", name)
    add_pod(api, "replaced")
    api.bind("elsewhere", "other")
    assert outcomes(await core.order(*map(bind, pods))) == {
        **dict.fromkeys(("gone", "replaced", "elsewhere", "terminating"), Outcome.MOOT),
        "gated": Outcome.REFUSED,
        "x" * 253: Outcome.DONE,
    }
    assert api.placements() == {"elsewhere": "other", "x" * 253: "node"}
    await events_written()
    assert [event["involvedObject"]["name"] for event in api.list("Event", fieldSelector="reason=Scheduled")] == [
        "x" * 253
    ]


async def test_a_decision_that_makes_no_sense_hurts_only_itself(api, core, binder):
    absurd = PodRef("uid", "default", "../../secrets")
    results = await core.order(bind(absurd), Nominate(absurd, "node"), bind(add_pod(api, "web")))
    assert outcomes(results) == {"web": Outcome.DONE}


async def test_a_webhooks_refusal_is_definite_whatever_its_code(cluster, api, core, binder):
    verdicts = {f"hooked-{verdict}": verdict for verdict in (400, 403, 404, 409, 500, BROKEN)}
    with webhook(cluster, "pods/binding") as hook:
        hook.verdict = verdicts.get
        results = await core.order(*(bind(add_pod(api, name)) for name in verdicts))
    assert outcomes(results) == dict.fromkeys(verdicts, Outcome.REFUSED)
    assert "not today" in results["hooked-403"].detail
    await events_written()
    assert "not today" in api.events("hooked-403")["PodBindFailure"]


async def test_a_binder_without_rights_is_refused(cluster, api, core, start_binder):
    await start_binder(cluster.kubeconfig_for("nobody"))
    result = (await core.order(bind(add_pod(api, "web"))))["web"]
    assert result.outcome is Outcome.REFUSED
    assert "forbidden" in result.detail


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, b'{"message": "etcdserver: request timed out"}'), (502, b"Bad Gateway"), (503, b""), (504, b"{}")],
)
def test_other_server_errors_leave_the_outcome_open(status, body):
    assert verdict_of(ApiError(Response(status, body)))[0] is Outcome.UNKNOWN


async def test_a_lost_answer_is_unknown_and_the_pod_still_gets_its_event(cluster, api, core, start_binder):
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig), webhook(cluster, "pods/binding") as hook:

        def bind_but_lose_the_answer(name):
            proxy.passes_answers = False

        hook.verdict = bind_but_lose_the_answer
        await start_binder(kubeconfig)
        await core.say(bind(add_pod(api, "hooked")))
        await eventually_async(lambda: api.node_of("hooked"))
        proxy.heal()
        assert [result.outcome for result in await eventually_async(core.results)] == [Outcome.UNKNOWN]
        await eventually_async(lambda: "Scheduled" in api.events("hooked"))
        await events_written()


async def test_slow_binds_hold_up_no_others_and_are_not_acknowledged_early(cluster, api, core, start_binder):
    with webhook(cluster, "pods/binding") as hook:
        hook.verdict = hook.hold
        await start_binder(concurrency=4)
        await core.say(*map(bind, add_pods(api, "hooked", 6)), bind(add_pod(api, "same-frame")))
        await core.say(bind(add_pod(api, "next-frame")))
        assert [result.pod.name for result in await eventually_async(core.results)] == ["next-frame"]
        await eventually_async(lambda: set(api.placements()) == {"same-frame", "next-frame"})
        hook.released.set()
        await core.until_acknowledged(Lane.ORDERS)
    assert [result.outcome for result in await core.results()] == [Outcome.DONE] * 8


async def test_throttling_slows_the_binder_down_and_loses_nothing(cluster, api, core, binder, monkeypatch):
    monkeypatch.setattr(throttle, "MAX_RETRY_AFTER_S", 0.3)
    monkeypatch.setattr(throttle, "THROTTLED_TRIES", 1000)
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    level = {"type": "Limited", "limited": limited}
    binds = {"verbs": ["*"], "apiGroups": [""], "resources": ["pods/binding"], "namespaces": ["*"]}
    flow = {
        "priorityLevelConfiguration": {"name": "narrow"},
        "matchingPrecedence": 10,
        "rules": [{"subjects": [{"kind": "User", "user": {"name": "binder"}}], "resourceRules": [binds]}],
    }
    api.create(m.manifest(FLOW_CONTROL, "PriorityLevelConfiguration", "narrow", spec=level))
    api.create(m.manifest(FLOW_CONTROL, "FlowSchema", "narrow", spec=flow))
    eventually(lambda: "narrow" in api.request("GET", "/debug/api_priority_and_fairness/dump_priority_levels"))
    eventually(
        lambda: "Found" in {each["reason"] for each in api.get("FlowSchema", "narrow")["status"].get("conditions", [])}
    )
    throttled = metric("throttled_total", lane="orders")
    with webhook(cluster, "pods/binding") as hook:
        hook.verdict = hook.hold
        await core.say(*map(bind, add_pods(api, "hooked", 12)))
        await eventually_async(lambda: metric("throttled_total", lane="orders") > throttled)
        assert metric("concurrency_limit", lane="orders") <= 32
        hook.released.set()
        await core.until_acknowledged()
    assert [result.outcome for result in await core.results()] == [Outcome.DONE] * 12


async def test_binds_in_hand_at_a_kill_go_back_to_the_core(cluster, api, core, stack):
    with webhook(cluster, "pods/binding") as hook:
        hook.verdict = lambda name: hook.hold(name) or 403
        process = stack.add("binder")
        await core.say(bind(add_pod(api, "hooked")), bind(add_pod(api, "quick")))
        await eventually_async(lambda: hook.seen and api.node_of("quick"))
        process.kill()
        assert await core.results() == []
        process.start()
        await core.until_acknowledged(Lane.ORDERS)
    assert [result.outcome for result in await core.results()] == [Outcome.UNKNOWN] * 2
    await eventually_async(lambda: "Scheduled" in api.events("quick"))
    assert (api.node_of("hooked"), hook.seen) == (None, ["hooked"])
