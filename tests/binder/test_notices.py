import msgspec
import pytest

from moorage.bus import lanes
from moorage.bus.lanes import Lane
from moorage.intake.queues.configmaps import SAVED_MAP, ConfigMap, config_update_of
from moorage.model.decisions import (
    Announce,
    FailPods,
    Nominate,
    RefuseConfig,
    SaveConfig,
    SetGroupPhase,
    Severity,
    Wait,
    Waiting,
)
from moorage.model.gangs import GroupApi, GroupRef
from moorage.model.queues import ConfigSource
from moorage_binder.notices import events
from tests.support import manifests as m
from tests.support.orders import add_pod, add_pods, bind, core_on, events_written, metric
from tests.support.pod_groups import PLUGINS, VOLCANO, install_pod_groups, pod_group
from tests.support.proxy import proxied_kubeconfig
from tests.support.waiting import eventually_async
from tests.support.webhooks import BROKEN, webhook

NO_ROOM = "0/1 nodes are available: 1 Insufficient cpu."


def waiting(*pods, reason=Wait.UNSCHEDULABLE, message=NO_ROOM, first=True):
    return Waiting(pods, reason, message, first)


def typed_events(api, name):
    found = api.list("Event", "default", fieldSelector=f"involvedObject.name={name}")
    return {event["reason"]: event["type"] for event in found}


async def test_each_way_of_waiting_has_its_condition_and_events(api, core, binder):
    pods = {reason: add_pod(api, reason.lower()) for reason in Wait}
    await core.order(*(waiting(pod, reason=reason, first=reason is Wait.UNSCHEDULABLE) for reason, pod in pods.items()))
    await events_written()
    for reason, pod in pods.items():
        condition = api.condition(pod.name)
        assert (condition["status"], condition["reason"], condition["message"]) == ("False", reason, NO_ROOM)
        assert NO_ROOM in api.events(pod.name).values()
    assert typed_events(api, "unschedulable") == {
        "Scheduling": "Normal",
        "FailedScheduling": "Warning",
        "PodUnschedulable": "Normal",
    }
    assert typed_events(api, "quotaexceeded") == {"QuotaExceeded": "Normal"}
    assert typed_events(api, "conflictingmetadata") == {"ConflictingMetadata": "Warning"}


async def test_a_condition_changes_no_more_than_it_must(api, core, binder):
    pod = add_pod(api, "web")
    api.patch("Pod", "web", {"status": {"conditions": [{"type": "Other", "status": "True"}]}}, subresource="status")
    await core.order(waiting(pod), age_ms=60_000)
    first, version = api.condition("web"), api.get("Pod", "web")["metadata"]["resourceVersion"]
    await core.order(waiting(pod))
    assert api.get("Pod", "web")["metadata"]["resourceVersion"] == version
    await core.order(waiting(pod, reason=Wait.QUOTA, message="é" * 50_000))
    await events_written()
    assert api.condition("web")["lastTransitionTime"] == first["lastTransitionTime"]
    assert api.condition("web", type="Other")
    assert api.events("web")["QuotaExceeded"] == "é" * 510 + " ..."


async def test_late_notices_leave_bound_pods_and_namesakes_alone(api, core, binder):
    pods = add_pod(api, "bound"), add_pod(api, "replaced")
    api.bind("bound", "node")
    api.delete("Pod", "replaced")
    add_pod(api, "replaced")
    before = api.list("Pod")
    await core.order(waiting(*pods), FailPods(pods, "Rejected", "why"), *(Nominate(pod, "other") for pod in pods))
    await events_written()
    assert (api.list("Pod"), api.list("Event", "default")) == (before, [])


async def test_a_condition_that_is_in_flight_during_the_bind_does_not_land(cluster, api, core, binder):
    pod = add_pod(api, "hooked")
    with webhook(cluster, "pods/status") as hook:
        hook.verdict = hook.hold
        await core.say(waiting(pod))
        await eventually_async(lambda: hook.seen)
        api.bind("hooked", "node")
        hook.released.set()
        await core.until_acknowledged()
    assert api.condition("hooked")["status"] == "True"


async def test_the_newest_notice_wins_over_one_that_is_being_retried(cluster, api, core, binder):
    pod, other = add_pod(api, "hooked"), add_pod(api, "other")
    with webhook(cluster, "pods/status") as hook:
        hook.verdict = lambda name: BROKEN
        await core.say(waiting(pod, message="old"))
        await eventually_async(lambda: len(hook.seen) > 1)
        await core.say(waiting(pod, other, message="new"))
        await eventually_async(lambda: api.condition("other"))
        hook.verdict = lambda name: None
        await core.until_acknowledged()
    assert api.condition("hooked")["message"] == "new"


async def test_conditions_wait_an_outage_out(cluster, api, core, start_binder):
    pod = add_pod(api, "web")
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig):
        await start_binder(kubeconfig)
        await core.order(Nominate(pod, "node"))
        proxy.cut()
        await core.say(waiting(pod))
        await eventually_async(lambda: metric("backlog"))
        proxy.heal()
        await core.until_acknowledged()
        await events_written()
    assert api.condition("web")["reason"] == "Unschedulable"


async def test_conditions_survive_a_kill_and_stay_in_order(cluster, api, nats, stack, monkeypatch):
    monkeypatch.setitem(lanes.ACK_WAIT_S, Lane.NOTICES, 6)
    stuck, quick = add_pod(api, "hooked"), add_pod(api, "quick")
    async with core_on(nats.url) as core:
        with webhook(cluster, "pods/status") as hook:
            hook.verdict = lambda name: 403
            process = stack.add("binder")
            await core.say(waiting(stuck, quick, message="old"))
            await core.say(waiting(quick, message="new"))
            await eventually_async(lambda: hook.seen and api.condition("quick").get("message") == "new")
            process.kill()
            hook.verdict = lambda name: None
            process.start()
            await core.until_acknowledged()
    assert (api.condition("hooked")["message"], api.condition("quick")["message"]) == ("old", "new")


async def test_nominations_are_set_and_withdrawn(api, core, binder):
    pod = add_pod(api, "web")
    for node in ("node", ""):
        await core.order(Nominate(pod, node))
        assert api.get("Pod", "web")["status"].get("nominatedNodeName", "") == node


async def test_failed_pods_say_why(api, core, binder):
    await core.order(FailPods((add_pod(api, "web"),), "ResourceReservationTimeout", "too slow"))
    await events_written()
    status = api.get("Pod", "web")["status"]
    assert (status["phase"], status["reason"]) == ("Failed", "ResourceReservationTimeout")
    assert api.events("web") == {"ApplicationFailed": "too slow"}


async def test_a_repeated_event_is_counted_and_a_redelivered_one_is_not(api, core, binder):
    notice = Announce((add_pod(api, "web"),), Severity.WARNING, "Odd", "again")
    for age_ms in (120_000, 60_000, 3_600_000):
        await core.order(notice, age_ms=age_ms)
        await events_written()
    await core.order(notice, notice)
    await events_written()
    assert [event["series"]["count"] for event in api.list("Event", "default")] == [4]


@pytest.mark.parametrize(("api_version", "subresource"), [(PLUGINS, True), (VOLCANO, False)])
async def test_a_groups_phase_is_written(api, core, binder, api_version, subresource):
    install_pod_groups(api, api_version, subresource)
    uid = api.create(pod_group(api_version, "gang", 2))["metadata"]["uid"]
    group = GroupRef(GroupApi(api_version.split("/")[0]), "default", "gang")
    await core.order(SetGroupPhase(group, uid, "Inqueue", "too big", running=1))
    await core.order(SetGroupPhase(group, "a-namesake", "Failed"))
    await events_written()
    status = api.get(f"{api_version}/PodGroup", "gang")["status"]
    assert (status["phase"], status["running"]) == ("Inqueue", 1)
    assert api.events("gang") == {"GangTooBig": "too big"}


async def test_configs_are_saved_and_refused(api, core, binder):
    def read(manifest):
        return config_update_of([msgspec.convert(manifest, ConfigMap)])

    for leaf in ("first", "second"):
        text = f"partitions: [{{name: default, queues: [{{name: root, queues: [{{name: {leaf}}}]}}]}}]"
        config = read(m.config_map("yunikorn-configs", {"queues.yaml": text})).config
        await core.order(SaveConfig(config))
        assert read(api.get("ConfigMap", SAVED_MAP, "moorage")).saved == config
    await core.order(RefuseConfig(ConfigSource("moorage", "yunikorn-configs", "uid"), "line 3: bad"))
    assert api.events("yunikorn-configs", "moorage") == {"InvalidQueueConfig": "line 3: bad"}


async def test_in_a_burst_every_pod_gets_scheduled_and_the_rest_are_counted(api, core, binder, monkeypatch):
    monkeypatch.setattr(events, "BEHIND_ABOVE", 0)
    pods, left_out = add_pods(api, "burst", 150), metric("events_total", outcome="left_out")
    await core.order(*map(bind, pods))
    await events_written()
    written = [(event["involvedObject"]["name"], event["reason"]) for event in api.list("Event", "default")]
    assert sorted(written) == sorted((pod.name, "Scheduled") for pod in pods)
    assert metric("events_total", outcome="left_out") - left_out == 300
