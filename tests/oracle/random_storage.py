"""Random storage: classes, volumes, limits and capacity, and the claims and disks of pods."""

from itertools import count

from tests.oracle.dice import NODE_LABELS
from tests.support import manifests as m
from tests.support import storage as s

SIZES = ["1Gi", "2Gi", "5G", "8Gi"]
ZONES = NODE_LABELS[m.ZONE]
EBS = "ebs.csi.aws.com"
WAITING_CLASSES = ["static", "static", "mixed", "zonal", "counted", "in-tree"]


class RandomStorage:
    def __init__(self, dice, names):
        self.dice = dice
        self.names = names
        self.claims = {}
        self._serials = count()
        self.doomed = []
        """Objects to delete, which their finalizers then keep."""
        topologies = [{"matchLabelExpressions": [{"key": m.ZONE, "values": dice.some(ZONES)}]}]
        topologies += [{"matchLabelExpressions": [{"key": "disk", "values": ["ssd"]}]}] * dice.chance(0.5)
        self.objects = [
            s.static_class("static"),
            s.storage_class("mixed", allowedTopologies=topologies[:1]),
            s.storage_class("zonal", allowedTopologies=topologies),
            s.storage_class("counted", "counted.example.com"),
            s.storage_class("in-tree", "kubernetes.io/aws-ebs"),
            s.storage_class("immediate", mode="Immediate"),
            s.reporting_driver("counted.example.com", dice.chance(0.9)),
            *(self._capacity(index) for index in range(dice.randint(2, 8))),
            *(self._limits(name) for name in names if dice.chance(0.6)),
            *(self._free_volume(f"free-{index}") for index in range(dice.randint(10, 40))),
        ]

    def give_volumes(self, pod):
        """Returns the claims that are to be made once the pod has a UID."""
        dice, metadata = self.dice, pod["metadata"]
        volumes, later = [], []
        for index in range(dice.choice([1, 1, 2, 2, 3])):
            roll, name = dice.random(), f"v{index}"
            if roll < 0.15:
                source = self._inline_disk()
            elif roll < 0.25:
                spec = s.claim_spec(dice.choice(SIZES), dice.choice(WAITING_CLASSES))
                source = {"ephemeral": {"volumeClaimTemplate": {"spec": spec}}}
                later.append(self._claim(f"{metadata['name']}-{name}", metadata["namespace"]))
            else:
                source = {"persistentVolumeClaim": {"claimName": self._named_claim(metadata["namespace"], volumes)}}
            volumes.append({"name": name, **source})
        pod["spec"]["volumes"] = volumes
        return later

    def _named_claim(self, namespace, volumes):
        dice, known = self.dice, self.claims.setdefault(namespace, [])
        mounted = [volume.get("persistentVolumeClaim", {}).get("claimName") for volume in volumes]
        if (others := [name for name in known if name not in mounted]) and dice.chance(0.35):
            return dice.choice(others)
        known.append(name := f"{namespace}-{len(known)}")
        if dice.chance(0.98):
            self.objects.append(claim := self._claim(name, namespace))
            self.doomed += [claim] * dice.chance(0.02)
        return name

    def _claim(self, name, namespace):
        dice = self.dice
        if dice.chance(0.5):
            return self._bound_claim(name, namespace)
        storage_class = dice.choice(WAITING_CLASSES) if dice.chance(0.95) else dice.choice(["immediate", "", "gone"])
        selected = dice.maybe(0.08, **{s.SELECTED_NODE: dice.choice(self.names)})
        spec = self._traits() | dice.maybe(0.15, selector={"matchLabels": {"speed": dice.choice(["fast", "slow"])}})
        if dice.chance(0.12):
            reference = {"namespace": namespace, "name": name, **dice.maybe(0.2, uid="an-earlier-claim")}
            kept = self._free_volume(f"kept-{name}", claimRef=reference)
            kept["spec"]["storageClassName"] = storage_class
            self.objects.append(kept)
        size = dice.choice([*SIZES, "1Gi", "1Gi"])
        return s.claim(name, size, storage_class, namespace=namespace, annotations=selected, **spec)

    def _bound_claim(self, name, namespace):
        dice = self.dice
        labels = dice.maybe(
            0.12,
            **{
                m.ZONE: "__".join(dice.some(ZONES)),
                "failure-domain.beta.kubernetes.io/zone": "__".join(dice.some(ZONES)),
                "topology.kubernetes.io/region": "north",
            },
        )
        source = dice.maybe(0.2, awsElasticBlockStore={"volumeID": f"vol-{dice.randint(0, 9)}"})
        source = source or dice.maybe(0.15, nfs={"server": "files", "path": "/"})
        modes = ["ReadWriteOncePod" if dice.chance(0.25) else "ReadWriteOnce"]
        volume, claim = s.bound(
            name, namespace=namespace, modes=modes, labels=labels, source=source, nodes=self._reach(0.5)
        )
        self.objects += [volume] * dice.chance(0.98)
        if not source and dice.chance(0.3):
            self.objects.append(s.attachment(name, dice.choice(self.names)))
        if dice.chance(0.02):
            claim["metadata"]["annotations"] = {}
            volume["spec"]["claimRef"]["uid"] = "an-earlier-claim"
        return claim | dice.maybe(0.02, status={"phase": "Lost"})

    def _traits(self):
        dice = self.dice
        modes = dice.maybe(0.2, accessModes=dice.some(["ReadWriteOnce", "ReadWriteMany"]))
        return modes | dice.maybe(0.07, volumeMode="Block", volumeAttributesClassName="gold")

    def _free_volume(self, name, **spec):
        dice = self.dice
        volume = s.volume(
            name,
            # No two are equal, since kube-scheduler's choice would then depend on the order of a Go map.
            str(dice.choice([2**30, 2**31, 5 * 10**9, 2**33]) + next(self._serials)),
            dice.choice(["static", "static", "static", "mixed"]),
            nodes=self._reach(0.95),
            labels=dice.labels({"speed": ["fast", "slow"]}, 0.7),
            phase=dice.choice(["Available"] * 9 + ["Released"]),
            **self._traits(),
            **spec,
        )
        self.doomed += [volume] * dice.chance(0.03)
        return volume

    def _reach(self, probability):
        dice = self.dice
        if not dice.chance(probability):
            return None
        hosts, zones = s.on_nodes(m.HOSTNAME, *dice.some(self.names)), s.on_nodes(m.ZONE, *dice.some(ZONES))
        return dice.choice([hosts, hosts, zones, zones, dice.node_selector(self.names)])

    def _inline_disk(self):
        dice = self.dice
        name, shared = dice.choice(["one", "two"]), {"readOnly": dice.chance(0.5)}
        return dice.choice(
            [
                {"awsElasticBlockStore": {"volumeID": f"vol-{dice.randint(0, 2)}", **shared}},
                {"gcePersistentDisk": {"pdName": name, **shared}},
                {"iscsi": {"targetPortal": "san:3260", "iqn": f"iqn.2001-04.com.example:{name}", "lun": 0, **shared}},
                {"rbd": {"monitors": dice.some(["m1", "m2", "m3"]), "image": name, **shared}},
                {"csi": {"driver": s.DRIVER}},
            ]
        )

    def _capacity(self, index):
        dice = self.dice
        labels = dice.choice([{m.ZONE: dice.choice(ZONES)}] * 4 + [{m.HOSTNAME: dice.choice(self.names)}, {}, None])
        sizes = dice.maybe(0.85, capacity=dice.choice(SIZES)) | dice.maybe(0.3, maximumVolumeSize=dice.choice(SIZES))
        return s.capacity(f"capacity-{index}", labels, dice.choice(["counted"] * 5 + ["zonal"]), **sizes)

    def _limits(self, node):
        dice = self.dice
        limits = s.volume_limit(node, dice.randint(0, 3))
        for driver in dice.some([EBS, "counted.example.com", "pd.csi.storage.gke.io"], 3, least=0):
            limit = dice.maybe(0.8, allocatable={"count": dice.randint(0, 2)})
            limits["spec"]["drivers"].append({"name": driver, "nodeID": node, **limit})
        return limits
