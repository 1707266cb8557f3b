"""Random devices, and the claims of pods."""

from tests.oracle.dice import NODE_LABELS
from tests.support import devices as d
from tests.support import manifests as m
from tests.support.storage import on_nodes

A, C = d.ATTRIBUTES, d.CAPACITY
NIC = "nic.example.com"
ADMIN_NAMESPACE = "red"
GPU_SELECTORS = [
    f'{A}.model == "a100"',
    f'{A}.model in ["t4", "h100"]',
    f'{A}.model.upperAscii().startsWith("H") || {A}.model.matches("^a[0-9]+$")',
    f"{A}.index >= 1",
    f"{A}.index % 2 == 0 && !{A}.shared",
    f'{C}.memory.compareTo(quantity("40Gi")) >= 0',
    f'{C}.memory.isLessThan(quantity("80G").add(1))',
    f'{C}.memory == quantity("16384Mi")',
    f'{A}.firmware.isGreaterThan(semver("1.2.0-rc.1"))',
    f"{A}.firmware.major() == 1",
    f"has({A}.nvlink) && {A}.nvlink",
    f"{A}.?nvlink.orValue(true)",
    f'cel.bind(gpu, {A}, gpu.shared || gpu.model == "t4")',
    '"numa" in device.attributes["topology.example.com"]',
    'size(device.attributes["nobody.example.com"]) == 0',
    f'{A}.exists(name, name == "nvlink")',
]


class RandomDevices:
    def __init__(self, dice, names):
        self.dice = dice
        self.names = names
        self.claims = {}
        self.doomed = []
        self.spare = []
        self.objects = [
            d.device_class("gpu"),
            d.device_class("big", f'device.driver == "{d.DRIVER}"', f'{C}.memory.isGreaterThan(quantity("20Gi"))'),
            d.device_class("nic", f'device.driver == "{NIC}"'),
        ]
        for name in names:
            if dice.chance(0.75):
                self._add_node_pool(name)
        zone = on_nodes(m.ZONE, *dice.some(NODE_LABELS[m.ZONE]))
        for pool, where in (("zonal", {"nodeSelector": zone}), ("global", {"allNodes": True})):
            if dice.chance(0.6):
                nics = [d.device(f"nic-{index}", **self._numa()) for index in range(dice.randint(1, 3))]
                self.objects.append(d.device_slice(pool, nics, driver=NIC, **where))
                self.spare += [(NIC, pool, nic["name"], None) for nic in nics]
        dice.shuffle(self.spare)
        for _ in range(len(self.spare) // 5):
            self.objects.append(self._allocated(d.claim(f"held-{len(self.spare)}")))

    def give_claims(self, pod):
        """Returns the claims that are to be made once the pod has a UID."""
        dice, metadata = self.dice, pod["metadata"]
        namespace = metadata["namespace"]
        known = self.claims.setdefault(namespace, [])
        if dice.chance(0.15):
            name = f"{metadata['name']}-generated"
            pod["spec"]["resourceClaims"] = [{"name": "c", "resourceClaimTemplateName": "template"}]
            status = {"name": "c", **dice.maybe(0.9, resourceClaimName=name)}
            pod["status"] = dice.maybe(0.9, resourceClaimStatuses=[status])
            return [self._claim(name, namespace, True)]
        count = dice.choice([1, 1, 1, 2])
        names = dice.some(known, 1) if dice.chance(0.15) and count == 1 else []
        for index in range(count - len(names)):
            names.append(name := f"{metadata['name']}-{index}")
            known.append(name)
            if dice.chance(0.98):
                claim = self._claim(name, namespace, count == 1)
                if len(self.spare) > 2 and dice.chance(0.06):
                    claim = self._allocated(d.claim(name, namespace=namespace))
                    self.doomed += [claim] * dice.chance(0.15)
                self.objects.append(claim)
        pod["spec"]["resourceClaims"] = d.using(*names)
        return []

    def _add_node_pool(self, node):
        dice = self.dice
        gpus = [self._gpu(index) for index in range(dice.randint(1, 5))]
        parts = [gpus[:2], gpus[2:]] if dice.chance(0.3) else [gpus]
        for number, part in enumerate(parts):
            name = f"{node}-{number}"
            self.objects.append(d.device_slice(name, part, pool=node, generation=2, slices=len(parts), nodeName=node))
        if dice.chance(0.15):
            outdated = [self._gpu(index) for index in range(4, 8)]
            self.objects.append(d.device_slice(f"{node}-old", outdated, pool=node, generation=1, nodeName=node))
        self.spare += [(d.DRIVER, node, gpu["name"], node) for gpu in gpus]

    def _gpu(self, index):
        dice = self.dice
        return d.device(
            f"gpu-{index}",
            dice.choice(["16Gi", "40Gi", "80G"]),
            model=dice.choice(["a100", "h100", "t4"]),
            index=index,
            shared=dice.chance(0.3),
            firmware={"version": dice.choice(["1.2.0", "1.2.0-beta.11", "1.10.0", "2.0.0+build"])},
            **dice.maybe(0.5, nvlink=dice.chance(0.7)),
            **self._numa(),
        )

    def _numa(self):
        return self.dice.maybe(0.85, **{"topology.example.com/numa": self.dice.choice([0, 0, 1, "0"])})

    def _allocated(self, claim):
        driver, pool, device, node = self.spare.pop()
        return d.allocated(claim, pool, device, node=node, driver=driver)

    def _claim(self, name, namespace, alone):
        dice = self.dice
        if alone and namespace == ADMIN_NAMESPACE and dice.chance(0.15):
            return d.claim(name, d.request("r0", self._ask() | {"adminAccess": True}), namespace=namespace)
        requests = [
            d.request(f"r{index}", self._ask(), *dice.several(self._fallback, dice.choice([0, 0, 2]), least=0))
            for index in range(dice.choice([1, 1, 2, 2, 3]))
        ]
        names = [each["name"] for each in requests]
        names += [f"{each['name']}/{sub['name']}" for each in requests for sub in each.get("firstAvailable", [])]
        constraints = [
            {"matchAttribute": attribute, **dice.maybe(0.5, requests=dice.some(names, 3))}
            for attribute in ("topology.example.com/numa", f"{d.DRIVER}/model", f"{d.DRIVER}/firmware")
            # kube-scheduler gives up with an error where all of a node's devices together break a constraint.
            if dice.chance(0.2) and "All" not in str(requests)
        ]
        return d.claim(name, *requests, namespace=namespace, constraints=constraints)

    def _fallback(self):
        """Never for all devices: as a later alternative, kube-scheduler 1.34 meets that with only some of them."""
        return {key: value for key, value in self._ask().items() if key != "allocationMode"}

    def _ask(self):
        dice = self.dice
        if dice.chance(0.12):
            return d.ask(device_class="nic" if dice.chance(0.93) else "gone")
        amount = dice.choice([{}] * 6 + [{"count": 2}, {"count": 2}, {"count": 3}, {"allocationMode": "All"}])
        expressions = dice.some(GPU_SELECTORS, dice.choice([0, 1, 1, 2]), least=0)
        return d.ask(*expressions, device_class=dice.choice(["gpu", "gpu", "big"]), **amount)
