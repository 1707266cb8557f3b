"""The binder's writes for volumes and devices, on the real API server."""

import pytest
from msgspec.structs import replace

from moorage.engine.reach import only_node
from moorage.model.decisions import Prepare
from moorage.model.devices import AllocatedDevice, Allocation, ReserveDevices
from moorage.model.results import Outcome
from moorage.model.storage import BindVolume, ProvisionVolume
from tests.support import devices as d
from tests.support import storage as s
from tests.support.orders import add_pod, add_pods, outcomes

pytestmark = pytest.mark.usefixtures("binder")

GPU = Allocation((AllocatedDevice("gpu", d.DRIVER, "node", "gpu-0"),), only_node("node"))


def identity(claim):
    return f"default/{claim['metadata']['name']}", claim["metadata"]["uid"]


async def carry_out(core, pod, step, undo=False):
    return (await core.order(Prepare(pod, "node", 1, (step,), undo)))[pod.name]


async def test_a_volume_goes_to_one_claim_only(api, core):
    pod, first, second = add_pod(api, "pod"), api.create(s.claim("first")), api.create(s.claim("second"))
    api.create(s.volume("disk"))
    for _ in range(2):
        assert (await carry_out(core, pod, BindVolume(*identity(first), "disk"))).outcome is Outcome.DONE
    late = await carry_out(core, pod, BindVolume(*identity(second), "disk"))
    missing = await carry_out(core, pod, BindVolume(*identity(second), "missing"))

    assert (late.outcome, late.detail) == (Outcome.REFUSED, "volume disk has gone to the claim default/first")
    assert (missing.outcome, missing.detail) == (Outcome.REFUSED, "PersistentVolume missing is gone")
    volume = api.get("PersistentVolume", "disk")
    assert volume["spec"]["claimRef"]["uid"] == first["metadata"]["uid"]
    assert volume["metadata"]["annotations"] == {"pv.kubernetes.io/bound-by-controller": "yes"}


async def test_a_repeated_order_does_not_select_a_node_that_the_provisioner_refused(api, core):
    pod, claim = add_pod(api, "pod"), api.create(s.claim("data"))
    first, second = ProvisionVolume(*identity(claim), "a", 1), ProvisionVolume(*identity(claim), "b", 2)

    def selected():
        return api.get("PersistentVolumeClaim", "data")["metadata"]["annotations"].get(s.SELECTED_NODE)

    await carry_out(core, pod, first)
    assert selected() == "a"
    assert (await carry_out(core, pod, second)).outcome is Outcome.REFUSED
    api.patch("PersistentVolumeClaim", "data", {"metadata": {"annotations": {s.SELECTED_NODE: None}}})
    await carry_out(core, pod, first)
    assert selected() is None
    await carry_out(core, pod, second)
    await carry_out(core, pod, first, undo=True)
    assert selected() == "b"
    await carry_out(core, pod, second, undo=True)
    assert selected() is None


async def test_an_allocation_is_written_with_the_configuration_of_its_class_and_claim(api, core):
    def config(value):
        return {"opaque": {"driver": d.DRIVER, "parameters": {"value": value}}}

    api.create(d.device_class(config=[config("of the class")]))
    request = d.request("gpu", d.ask(count=9), d.ask())
    claim_config = [config("unused") | {"requests": ["gpu/a0"]}, config("of the claim")]
    pod, claim = add_pod(api, "pod"), api.create(d.claim("gpu", request, config=claim_config))
    allocation = replace(GPU, devices=(replace(GPU.devices[0], request="gpu/a1"),))
    step = ReserveDevices(*identity(claim), allocation, (("gpu/a1", "gpu"),))
    for _ in range(2):
        assert (await carry_out(core, pod, step)).outcome is Outcome.DONE

    written = api.get("ResourceClaim", "gpu")
    assert written["metadata"]["finalizers"] == ["resource.kubernetes.io/delete-protection"]
    assert written["status"]["reservedFor"] == [{"resource": "pods", "name": "pod", "uid": pod.uid}]
    assert written["status"]["allocation"] == {
        "devices": {
            "results": [{"request": "gpu/a1", "driver": d.DRIVER, "pool": "node", "device": "gpu-0"}],
            "config": [
                config("of the class") | {"source": "FromClass", "requests": ["gpu/a1"]},
                config("of the claim") | {"source": "FromClaim"},
            ],
        },
        "nodeSelector": {
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node"]}]}]
        },
    }


async def test_pods_reserve_a_shared_claim_at_once_and_the_last_to_leave_clears_it(api, core):
    pods, step = add_pods(api, "pod", 30), ReserveDevices(*identity(api.create(d.claim("gpu"))), GPU)
    results = await core.order(*(Prepare(pod, "node", 1, (step,)) for pod in pods))
    assert set(outcomes(results).values()) == {Outcome.DONE}
    assert len(api.get("ResourceClaim", "gpu")["status"]["reservedFor"]) == 30

    await core.order(*(Prepare(pod, "node", 0, (step,), undo=True) for pod in pods[1:]))
    assert [each["uid"] for each in api.get("ResourceClaim", "gpu")["status"]["reservedFor"]] == [pods[0].uid]
    await carry_out(core, pods[0], step, undo=True)
    assert api.get("ResourceClaim", "gpu")["status"] == {}


async def test_late_orders_change_nothing(api, core):
    pod, step = add_pod(api, "pod"), ReserveDevices(*identity(api.create(d.claim("gpu"))), GPU)
    await carry_out(core, pod, step)
    api.bind("pod", "node")
    before = api.get("ResourceClaim", "gpu")

    other = replace(step, allocation=replace(GPU, devices=(replace(GPU.devices[0], device="gpu-1"),)))
    assert (await carry_out(core, pod, other)).outcome is Outcome.REFUSED
    assert (await carry_out(core, pod, replace(step, claim_uid="an-earlier-claim"))).outcome is Outcome.REFUSED
    assert (await carry_out(core, pod, step, undo=True)).outcome is Outcome.MOOT
    assert api.get("ResourceClaim", "gpu") == before
