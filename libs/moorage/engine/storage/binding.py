"""Where a pod's claims can be served: by the volumes they have, by unclaimed ones, or by provisioning."""

from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.multimap import MultiMap
from moorage.engine.reach import Reach, only_node
from moorage.engine.rules.check import Check, Rule, masked
from moorage.engine.storage.capacity import Capacities
from moorage.engine.storage.catalogue import Catalogue
from moorage.engine.storage.shelf import Shelf
from moorage.model.storage import BindVolume, ClaimedVolume, ProvisionVolume, StorageStep, Volume, VolumeClaim


@dataclass(slots=True)
class _Option:
    """What an unbound claim would get on each node: `volumes[rows[slot]]`, or a new volume past the list's end."""

    claim: VolumeClaim
    volumes: list[Volume]
    rows: Numbers


class Binding:
    def __init__(self, reach: Reach, catalogue: Catalogue) -> None:
        self.capacities = Capacities(reach)
        self._reach = reach
        self._catalogue = catalogue
        self._shelves: dict[str, Shelf] = {}
        self.promised: MultiMap[str, str] = MultiMap()
        """The claims that each volume is promised to."""

    def replace_volume(self, old: Volume | None, new: Volume | None) -> bool:
        """Whether a volume is newly on offer."""
        if old and (shelf := self._shelves.get(old.storage_class)):
            shelf.discard(old.key)
            if not shelf.volumes:
                del self._shelves[old.storage_class]
        if new is None or new.claim or new.terminating or not new.available:
            return False
        if new.storage_class not in self._shelves:
            self._shelves[new.storage_class] = Shelf(self._reach, self.promised)
        self._shelves[new.storage_class].add(new)
        return True

    def promise(self, step: StorageStep, sign: int) -> None:
        catalogue = self._catalogue
        if isinstance(step, ProvisionVolume):
            catalogue.promised_nodes.add(step.claim_uid, (step.selection, step.node), sign)
            return
        catalogue.promised_volumes.add(step.claim_uid, step.volume, sign)
        self.promised.add(step.volume, step.claim, sign)
        volume = catalogue.volumes.get(step.volume)
        if volume and (shelf := self._shelves.get(volume.storage_class)):
            shelf.recheck(step.volume)

    def refusal(self, wanted: list[ClaimedVolume]) -> str:
        """Why no node will do, whichever it is; empty if one might."""
        claims = []
        for volume in wanted:
            claim, name = self._catalogue.claims.get(volume.claim), volume.claim.partition("/")[2]
            if claim is None and volume.owner:
                return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
            if claim is None:
                return f'persistentvolumeclaim "{name}" not found'
            if claim.lost:
                return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
            if claim.terminating:
                return f'persistentvolumeclaim "{name}" is being deleted'
            if volume.owner not in ("", claim.owner):
                return f"PVC {claim.key} was not created for this pod (pod is not owner)"
            claims.append(claim)
        if not all(claim.bound or self._waits_for_pod(claim) for claim in claims):
            return "pod has unbound immediate PersistentVolumeClaims"
        return ""

    def checks(self, claims: list[VolumeClaim]) -> list[Check]:
        present = self._reach.nodes.present
        volumes = [self._catalogue.volumes.get(claim.volume) for claim in claims if claim.bound]
        verdicts: dict[str, Mask] = {}
        if None in volumes:
            verdicts["node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"] = present & False
        if confined := [self._reach.mask(volume.nodes) for volume in volumes if volume and volume.nodes is not None]:
            verdicts["node(s) didn't match PersistentVolume's node affinity"] = np.logical_and.reduce(confined)
        if len(volumes) < len(claims):
            served, roomy = self._provisionable(self._options(claims))
            verdicts["node(s) didn't find available persistent volumes to bind"] = served
            verdicts["node(s) did not have enough free storage"] = roomy
        return [masked(Rule.VOLUME_BINDING, reason, mask) for reason, mask in verdicts.items()]

    def plan(self, claims: list[VolumeClaim], slot: int) -> tuple[StorageStep, ...]:
        steps: list[StorageStep] = []
        for option in self._options(claims):
            claim, row = option.claim, option.rows[slot]
            if row < len(option.volumes):
                steps.append(BindVolume(claim.key, claim.uid, option.volumes[row].key))
            else:
                number, _ = self._catalogue.selection(claim) or (claim.selections + 1, "")
                steps.append(ProvisionVolume(claim.key, claim.uid, self._reach.nodes.names[slot], number))
        return tuple(steps)

    def _waits_for_pod(self, claim: VolumeClaim) -> bool:
        storage_class = self._catalogue.classes.get(claim.storage_class)
        return not claim.volume and storage_class is not None and storage_class.waits_for_pod

    def _options(self, claims: list[VolumeClaim]) -> list[_Option]:
        options = []
        shopping = []
        for claim in sorted((claim for claim in claims if not claim.bound), key=attrgetter("storage_class", "size")):
            selected = self._catalogue.selection(claim) is not None
            if not selected and (kept := self._catalogue.kept_volume(claim)):
                options.append(_Option(claim, [kept], np.where(self._reach.mask(kept.nodes), 0, 1)))
            elif selected or claim.storage_class not in self._shelves:
                options.append(_Option(claim, [], np.zeros(self._reach.nodes.size, np.int64)))
            else:
                shopping.append(claim)
        for storage_class, group in groupby(shopping, attrgetter("storage_class")):
            stock, rivals = self._shelves[storage_class].stock(), list(group)
            choices = zip(rivals, stock.choose(rivals), strict=True)
            options += [_Option(claim, stock.volumes, rows) for claim, rows in choices]
        return options

    def _provisionable(self, options: list[_Option]) -> tuple[Mask, Mask]:
        """Where every claim has or may be given a volume, and where there is room for the new ones."""
        served = roomy = self._reach.nodes.present
        for option in options:
            claim = option.claim
            storage_class = self._catalogue.classes[claim.storage_class]
            existing = option.rows < len(option.volumes)
            allowed = self._reach.mask(storage_class.nodes if storage_class.provisioner else ())
            if selection := self._catalogue.selection(claim):
                allowed = allowed & self._reach.mask(only_node(selection[1]))
            served = served & (existing | allowed)
            roomy = roomy & (existing | ~allowed | self.capacities.room_for(storage_class, claim.size))
        return served, roomy | ~served
