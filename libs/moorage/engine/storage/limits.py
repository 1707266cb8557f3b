"""How many volumes of each CSI driver a node takes.

Nodes are held by name here, since a limit or an attachment may name one that has no slot.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from moorage.engine.books.nodes import NodeTable, Numbers
from moorage.engine.multimap import MultiMap
from moorage.engine.rules.check import Check, Rule
from moorage.engine.storage.catalogue import Catalogue
from moorage.model.storage import Attachable, Attachment, VolumeLimits

_UNLIMITED = 2**40


class Limits:
    def __init__(self, nodes: NodeTable, catalogue: Catalogue) -> None:
        self.claim_users: MultiMap[str, str] = MultiMap()
        """The nodes of the pods that use each claim."""
        self._nodes = nodes
        self._catalogue = catalogue
        self._declared: dict[str, VolumeLimits] = {}
        self._limits: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._counted_claims: dict[str, Attachable | None] = {}
        self._attachments: dict[str, tuple[Attachment, Attachable | None]] = {}
        self._attachments_of: MultiMap[str, str] = MultiMap()
        self._mounted: MultiMap[Attachable, str] = MultiMap()
        self._held: MultiMap[Attachable, str] = MultiMap()
        """Mounted by a pod, or attached."""
        self._used: MultiMap[str, str] = MultiMap()
        self._version = -1
        self._headroom: dict[str, Numbers] = {}

    def set_limits(self, node: str, limits: VolumeLimits | None) -> None:
        for driver, _ in self._declared.pop(node, VolumeLimits(node)).limits:
            del self._limits[driver][node]
        if limits:
            self._declared[node] = limits
            for driver, count in limits.limits:
                self._limits[driver][node] = count
        self._headroom.clear()

    def set_attachment(self, key: str, attachment: Attachment | None) -> None:
        if former := self._attachments.pop(key, None):
            self._attachments_of.add(former[0].volume, key, -1)
            self._hold(former[1], former[0].node, -1)
        if attachment:
            volume = self._catalogue.volumes.get(attachment.volume)
            counted = Attachable(attachment.driver, volume.attachable.handle) if volume and volume.attachable else None
            self._attachments[key] = attachment, counted
            self._attachments_of.add(attachment.volume, key, 1)
            self._hold(counted, attachment.node, 1)

    def recount_attachments(self, volume: str) -> bool:
        """Whether the volume has any."""
        for key in list(self._attachments_of[volume]):
            self.set_attachment(key, self._attachments[key][0])
        return volume in self._attachments_of

    def recount_claims(self, claims: Iterable[str]) -> bool:
        """Follows a change to the claims, their volumes or their classes. Returns whether it may have made room."""
        freed = False
        for key in claims:
            if key in self._counted_claims:
                old, new = self._counted_claims[key], self._catalogue.attachable(key)
                if old != new:
                    freed |= old is not None and (new is None or new.driver != old.driver or new in self._held)
                    self._counted_claims[key] = new
                    for node, count in self.claim_users[key].items():
                        self.mount(old, node, -count)
                        self.mount(new, node, count)
        return freed

    def use_claim(self, key: str, node: str, sign: int) -> None:
        if key not in self._counted_claims:
            self._counted_claims[key] = self._catalogue.attachable(key)
        self.mount(self._counted_claims[key], node, sign)
        self.claim_users.add(key, node, sign)
        if key not in self.claim_users:
            del self._counted_claims[key]

    def mount(self, volume: Attachable | None, node: str, count: int) -> None:
        if volume:
            self._mounted.add(volume, node, count)
            self._hold(volume, node, count)

    def checks(self, volumes: Iterable[Attachable | None]) -> list[Check]:
        by_driver: defaultdict[str, set[Attachable]] = defaultdict(set)
        for volume in volumes:
            if volume and self._limits.get(volume.driver):
                by_driver[volume.driver].add(volume)
        checks = []
        for driver, wanted in by_driver.items():
            headroom = self._headroom_for(driver)
            fits = headroom >= len(wanted)
            if not fits.all():
                # A volume that the node's pods have mounted adds nothing.
                for node, present in Counter(node for volume in wanted for node in self._mounted[volume]).items():
                    slot = self._nodes.slots[node]
                    fits[slot] = max(headroom[slot], 0) >= len(wanted) - present
                checks.append(Check(Rule.VOLUME_LIMITS, "node(s) exceed max volume count", fits.__getitem__, True))
        return checks

    def _hold(self, volume: Attachable | None, node: str, count: int) -> None:
        if volume and self._held.add(volume, node, count):
            change = 1 if count > 0 else -1
            self._used.add(volume.driver, node, change)
            headroom, slot = self._headroom.get(volume.driver), self._nodes.slots.get(node)
            if headroom is not None and slot is not None and self._version == self._nodes.version:
                headroom[slot] -= change

    def _headroom_for(self, driver: str) -> Numbers:
        if self._version != self._nodes.version:
            self._version = self._nodes.version
            self._headroom.clear()
        if driver not in self._headroom:
            limits, used = self._limits[driver], self._used[driver]
            left = [limits.get(name, _UNLIMITED) - used.get(name, 0) for name in self._nodes.names]
            self._headroom[driver] = np.array(left, np.int64)
        return self._headroom[driver]
