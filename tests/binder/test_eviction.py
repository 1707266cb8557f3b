from moorage.kube.client import KubeClient
from moorage.kube.responses import Unreachable
from moorage.model.decisions import Evict, EvictionCause, Victim
from moorage.model.results import Outcome
from moorage_binder.orders import lane
from tests.support import manifests as m
from tests.support.orders import add_pod, bind, events_written, outcomes
from tests.support.waiting import eventually_async
from tests.support.webhooks import webhook

WHY = "Preempted by default/urgent"


def running_pod(api, name, app="free"):
    pod = add_pod(api, name, labels={"app": app}, nodeName="node")
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    api.patch("Pod", name, {"status": ready}, subresource="status")
    return pod


def add_budget(api, app, allowed, name=None):
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    status = {
        "observedGeneration": 1,
        "disruptionsAllowed": allowed,
        "currentHealthy": 1 + allowed,
        "desiredHealthy": 1,
        "expectedPods": 1 + allowed,
    }
    api.create(m.manifest("policy/v1", "PodDisruptionBudget", name or app, spec=spec, status=status))


def evict(*pods, force=(), cause=EvictionCause.PREEMPTION):
    return Evict(1, tuple(Victim(pod, "node", pod in force) for pod in pods), cause, WHY)


def terminating(api):
    return {pod["metadata"]["name"] for pod in api.list("Pod") if "deletionTimestamp" in pod["metadata"]}


async def test_victims_go_gracefully_and_are_told_why_once(api, core, binder):
    order = evict(running_pod(api, "a"), running_pod(api, "b"))
    for _ in range(2):
        assert outcomes(await core.order(order)) == {"a": Outcome.DONE, "b": Outcome.DONE}
    assert terminating(api) == {"a", "b"}
    assert api.condition("a", type="DisruptionTarget")["status"] == "True"
    await core.order(evict(running_pod(api, "c"), cause=EvictionCause.DESCHEDULING))
    await events_written()
    assert [api.events(name) for name in "abc"] == [{"Preempted": WHY}, {"Preempted": WHY}, {"Descheduled": WHY}]
    assert len(api.list("Event", "default")) == 3


async def test_one_refused_dry_run_spares_everyone(api, core, binder):
    add_budget(api, "guarded", 0)
    add_budget(api, "twice", 5, "first")
    add_budget(api, "twice", 5, "second")
    free = running_pod(api, "free")
    for app, cause in (("guarded", "needs 1 healthy pods"), ("twice", "more than one PodDisruptionBudget")):
        results = await core.order(evict(free, running_pod(api, app, app), force=[free]))
        assert outcomes(results) == {"free": Outcome.REFUSED, app: Outcome.REFUSED}
        assert cause in results[app].detail
    assert terminating(api) == set()


async def test_evictions_stop_when_the_budget_runs_out(api, core, binder):
    add_budget(api, "guarded", 1)
    forced, last = running_pod(api, "forced"), running_pod(api, "last")
    order = evict(forced, running_pod(api, "a", "guarded"), running_pod(api, "b", "guarded"), last, force=[forced])
    assert outcomes(await core.order(order)) == {
        "a": Outcome.DONE,
        **dict.fromkeys(("b", "last", "forced"), Outcome.REFUSED),
    }
    assert terminating(api) == {"a"}


async def test_force_overrides_a_budget_and_says_so(api, core, binder):
    add_budget(api, "guarded", 0)
    pod = running_pod(api, "borrower", "guarded")
    assert outcomes(await core.order(evict(pod, force=[pod]))) == {"borrower": Outcome.DONE}
    assert terminating(api) == {"borrower"}
    condition = api.condition("borrower", type="DisruptionTarget")
    assert (condition["status"], condition["reason"], condition["message"]) == ("True", "PreemptionByScheduler", WHY)
    await events_written()
    assert set(api.events("borrower")) == {"Preempted", "DisruptionBudgetOverridden"}


async def test_a_new_pod_of_a_victims_name_is_left_alone(api, core, binder):
    add_budget(api, "guarded", 0)
    add_budget(api, "spare", 1)
    apps = {"plain": "free", "forced": "guarded", "unforced": "guarded", "budgeted": "spare", "gone": "free"}
    old = {name: running_pod(api, name, app) for name, app in apps.items()}
    for name, app in apps.items():
        api.delete("Pod", name)
        if name != "gone":
            running_pod(api, name, app)
    results = await core.order(evict(*old.values(), running_pod(api, "real"), force=[old["forced"]]))
    assert outcomes(results) == {**dict.fromkeys(apps, Outcome.MOOT), "real": Outcome.DONE}
    assert terminating(api) == {"real"}
    assert not api.condition("forced", type="DisruptionTarget")
    assert api.get("PodDisruptionBudget", "spare")["status"]["disruptionsAllowed"] == 1


async def test_plans_take_turns_and_binds_do_not_wait_for_them(cluster, api, core, start_binder, monkeypatch):
    monkeypatch.setattr(lane, "MAX_PLANS_AT_ONCE", 2)
    plans = [evict(running_pod(api, f"hooked-{index}")) for index in range(20)]
    with webhook(cluster, "pods/eviction") as hook:
        hook.verdict = hook.hold
        await start_binder(concurrency=4)
        await core.say(*plans)
        await core.say(bind(add_pod(api, "web")))
        await eventually_async(lambda: api.node_of("web"))
        assert set(hook.seen) <= {"hooked-0", "hooked-1"}
        hook.released.set()
        await core.until_acknowledged()
    assert len(terminating(api)) == 20


async def test_an_eviction_lost_on_the_way_is_repeated(api, core, binder, monkeypatch):
    post, losses = KubeClient.post, [Unreachable("connection reset")]

    async def lossy(kube, path, body, *rest):
        if path.endswith("/eviction") and not body["deleteOptions"]["dryRun"] and losses:
            raise losses.pop()
        return await post(kube, path, body, *rest)

    monkeypatch.setattr(KubeClient, "post", lossy)
    assert outcomes(await core.order(evict(running_pod(api, "a")))) == {"a": Outcome.DONE}
    assert (losses, terminating(api)) == ([], {"a"})


async def test_an_old_plan_is_not_carried_out(api, core, binder):
    assert outcomes(await core.order(evict(running_pod(api, "a")), age_ms=3_600_000)) == {"a": Outcome.REFUSED}
    assert terminating(api) == set()
