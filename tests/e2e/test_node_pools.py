from tests.support import manifests as m
from tests.support.stack import SCHEDULING_SERVICES
from tests.support.waiting import eventually


def test_two_pools_on_one_nats_each_fill_only_their_own_nodes(stack, api):
    for pool in ("cpu", "gpu"):
        settings = {"LOG_NAME": pool, "SCHEDULER_NAME": f"moorage-{pool}", "NODE_SELECTOR": f"pool={pool}"}
        for service in SCHEDULING_SERVICES:
            stack.add(service, env={f"MOORAGE_{name}": value for name, value in settings.items()})
        api.create(m.node(pool, cpu=2, labels={"pool": pool}))
        api.create_all(m.pod(f"{pool}-{number}", 1, scheduler=f"moorage-{pool}") for number in range(3))
    api.create(m.node("spare", cpu=2))
    assert all(name.startswith(node) for name, node in api.wait_bound(4).items())

    api.patch("Node", "spare", {"metadata": {"labels": {"pool": "gpu"}}})
    on_spare = eventually(lambda: [name for name, node in api.placements().items() if node == "spare"])
    assert [name.partition("-")[0] for name in on_spare] == ["gpu"]
