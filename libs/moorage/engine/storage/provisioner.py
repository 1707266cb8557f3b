"""The storage rules, as the engine asks for them."""

from collections.abc import Iterable
from typing import cast

from moorage.engine.books.nodes import NodeTable
from moorage.engine.books.shapes import Mark
from moorage.engine.provisioning import Progress
from moorage.engine.reach import Reach
from moorage.engine.rules.check import Check, Preference, Rule, refuse_pod
from moorage.engine.storage import retries, zones
from moorage.engine.storage.binding import Binding
from moorage.engine.storage.catalogue import Catalogue
from moorage.engine.storage.limits import Limits
from moorage.engine.storage.restrictions import Restrictions
from moorage.model.bookkeeping import Step
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.model.specs import PodSpec
from moorage.model.storage import (
    Attachment,
    BindVolume,
    ClaimedVolume,
    InlineDisk,
    ProvisionVolume,
    StorageCapacity,
    StorageClass,
    StorageDriver,
    StorageStep,
    Volume,
    VolumeClaim,
    VolumeLimits,
)

_ANY_STORAGE: Mark = ("storage",)


class Storage:
    kinds = (
        Kind.VOLUME_CLAIMS,
        Kind.VOLUMES,
        Kind.STORAGE_CLASSES,
        Kind.VOLUME_LIMITS,
        Kind.STORAGE_DRIVERS,
        Kind.STORAGE_CAPACITIES,
        Kind.ATTACHMENTS,
    )

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._reach = Reach(nodes)
        self._catalogue = Catalogue()
        self._binding = Binding(self._reach, self._catalogue)
        self._limits = Limits(nodes, self._catalogue)
        self._restrictions = Restrictions(nodes)

    def put(self, kind: Kind, item: ClusterObject) -> Iterable[Mark]:
        return self._set(kind, item.key, item)

    def remove(self, kind: Kind, key: str) -> Iterable[Mark]:
        return self._set(kind, key, None)

    def topics(self, namespace: str, spec: PodSpec) -> Iterable[Mark]:
        return [_ANY_STORAGE, *(_claim_topic(each.claim) for each in _claimed(spec))] if spec.volumes else ()

    def checks(self, namespace: str, spec: PodSpec) -> list[Check]:
        if not spec.volumes:
            return []
        catalogue, wanted = self._catalogue, _claimed(spec)
        if reason := self._binding.refusal(wanted):
            return [refuse_pod(Rule.VOLUME_BINDING, reason, self._nodes.present)]
        claims = self._claims(spec)
        disks = [volume for volume in spec.volumes if isinstance(volume, InlineDisk)]
        named = [catalogue.claims[each.claim] for each in wanted if not each.owner]
        attachables = [catalogue.attachable(claim.key) for claim in claims] + [disk.attachable for disk in disks]
        return [
            *self._restrictions.checks(disks, named, self._limits.claim_users),
            *self._limits.checks(attachables),
            *self._binding.checks(claims),
            *zones.checks(self._reach, filter(None, (catalogue.volumes.get(claim.volume) for claim in named))),
        ]

    def weights(self, spec: PodSpec) -> dict[str, int]:
        return {}

    def preferences(self, namespace: str, spec: PodSpec) -> list[Preference]:
        return retries.preferences(self._nodes, self._claims(spec))

    def plan(self, namespace: str, spec: PodSpec, slot: int) -> tuple[Step, ...]:
        return self._binding.plan(self._claims(spec), slot)

    def charge(self, namespace: str, spec: PodSpec, slot: int, steps: tuple[Step, ...], sign: int) -> None:
        node = self._nodes.names[slot]
        for volume in spec.volumes:
            if isinstance(volume, ClaimedVolume):
                self._limits.use_claim(volume.claim, node, sign)
            else:
                self._limits.mount(volume.attachable, node, sign)
                self._restrictions.charge(volume, slot, sign)
        for step in steps:
            if isinstance(step, StorageStep):
                self._binding.promise(step, sign)

    def progress(self, pod: Pod, slot: int, steps: tuple[Step, ...]) -> Progress:
        return Progress.least(self._progress(step, slot) for step in steps if isinstance(step, StorageStep))

    def relief(self, pod: Pod) -> tuple[Step, ...]:
        """A claim whose selected node is gone would otherwise wait for it for ever."""
        return tuple(
            ProvisionVolume(claim.key, claim.uid, claim.selected_node, claim.selections)
            for claim in self._claims(pod.spec)
            if claim.selected_node is not None and not claim.volume and not self._exists(claim.selected_node)
        )

    def _exists(self, node: str) -> bool:
        return node in self._nodes.slots and bool(self._nodes.present[self._nodes.slots[node]])

    def _claims(self, spec: PodSpec) -> list[VolumeClaim]:
        claims = self._catalogue.claims
        return [claims[key] for key in dict.fromkeys(each.claim for each in _claimed(spec)) if key in claims]

    def _progress(self, step: StorageStep, slot: int) -> Progress:
        claim = self._catalogue.claims.get(step.claim)
        if claim is None or claim.uid != step.claim_uid or claim.terminating:
            return Progress.FAILED
        if claim.bound:
            if (volume := self._catalogue.volumes.get(claim.volume)) is None or not volume.claim:
                return Progress.UNDER_WAY
            return Progress.READY if self._reach.mask(volume.nodes)[slot] else Progress.FAILED
        if isinstance(step, BindVolume):
            volume = self._catalogue.volumes.get(step.volume)
            failed = volume is None or (volume.claim != "" and not volume.is_kept_for(claim))
        else:
            # A provisioner refuses the node by removing the annotation.
            failed = claim.selections >= step.selection and claim.selected_node != step.node and not claim.volume
        return Progress.FAILED if failed else Progress.UNDER_WAY

    def _set(self, kind: Kind, key: str, item: object) -> list[Mark]:
        match kind:
            case Kind.VOLUME_CLAIMS:
                self._catalogue.set_claim(key, cast("VolumeClaim | None", item))
                return _topics([key], self._limits.recount_claims([key]))
            case Kind.VOLUMES:
                return self._set_volume(key, cast("Volume | None", item))
            case Kind.STORAGE_CLASSES:
                self._catalogue.classes.pop(key, None)
                if isinstance(item, StorageClass):
                    self._catalogue.classes[key] = item
                self._limits.recount_claims(self._limits.claim_users.all_keys())
            case Kind.VOLUME_LIMITS:
                self._limits.set_limits(key, cast("VolumeLimits | None", item))
            case Kind.STORAGE_DRIVERS:
                self._binding.capacities.reporting_drivers.discard(key)
                if isinstance(item, StorageDriver) and item.reports_capacity:
                    self._binding.capacities.reporting_drivers.add(key)
            case Kind.STORAGE_CAPACITIES:
                self._binding.capacities.set(key, cast("StorageCapacity | None", item))
            case _:
                self._limits.set_attachment(key, cast("Attachment | None", item))
                return _topics([], item is None)
        return [_ANY_STORAGE]

    def _set_volume(self, key: str, new: Volume | None) -> list[Mark]:
        old = self._catalogue.volumes.get(key)
        self._catalogue.set_volume(key, new)
        claims = list(self._catalogue.claims_naming[key])
        general = self._binding.replace_volume(old, new)
        general |= self._limits.recount_claims(claims)
        general |= self._limits.recount_attachments(key)
        claims += self._binding.promised[key]
        return _topics(claims + [volume.claim for volume in (old, new) if volume and volume.claim], general)


def _claimed(spec: PodSpec) -> list[ClaimedVolume]:
    return [volume for volume in spec.volumes if isinstance(volume, ClaimedVolume)]


def _claim_topic(key: str) -> Mark:
    return ("volume claim", key)


def _topics(claims: list[str], general: bool) -> list[Mark]:
    return [*map(_claim_topic, dict.fromkeys(claims)), *([_ANY_STORAGE] if general else [])]
