"""Volumes that cannot be shared: ReadWriteOncePod claims anywhere, and inline disks on one node."""

from collections.abc import Container

from moorage.engine.books.nodes import NodeTable
from moorage.engine.multimap import MultiMap
from moorage.engine.rules.check import Check, Rule
from moorage.model.storage import READ_WRITE_ONCE_POD, InlineDisk, VolumeClaim

_CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


class Restrictions:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._disk_users: MultiMap[tuple[str, bool], int] = MultiMap()
        """The slots that use each disk, by its identity and whether they only read."""

    def charge(self, disk: InlineDisk, slot: int, sign: int) -> None:
        for identity in disk.identities:
            self._disk_users.add((identity, disk.read_only), slot, sign)

    def checks(self, disks: list[InlineDisk], claims: list[VolumeClaim], claims_in_use: Container[str]) -> list[Check]:
        checks = []
        if disks:
            free = self._nodes.present.copy()
            for disk in disks:
                for identity in disk.identities:
                    readers = {} if disk.read_only else self._disk_users[identity, True]
                    free[[*readers, *self._disk_users[identity, False]]] = False
            checks.append(Check(Rule.VOLUME_RESTRICTIONS, "node(s) had no available disk", free.__getitem__, True))
        if any(READ_WRITE_ONCE_POD in claim.access_modes and claim.key in claims_in_use for claim in claims):
            nowhere = self._nodes.present & False
            checks.append(Check(Rule.VOLUME_RESTRICTIONS, _CLAIM_IN_USE, nowhere.__getitem__, resolvable=True))
        return checks
