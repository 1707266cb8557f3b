"""Stands in for the binder's preparations, and for the controllers and drivers behind volumes and devices."""

from typing import cast

from msgspec.structs import replace

from moorage.model.bookkeeping import Step
from moorage.model.decisions import Prepare
from moorage.model.devices import DeviceClaim, ReserveDevices
from moorage.model.nodes import ZONE_LABEL, Node
from moorage.model.objects import Kind
from moorage.model.pods import Pod
from moorage.model.selectors import NodeSelector, selector_of
from moorage.model.storage import (
    Attachable,
    BindVolume,
    ClaimedVolume,
    ProvisionVolume,
    StorageClass,
    Volume,
    VolumeClaim,
)
from moorage.offline.log import VirtualLog


def prepare(log: VirtualLog, order: Prepare) -> None:
    for step in order.steps:
        if order.undo:
            _undo(log, step, order.pod.uid)
        else:
            _carry_out(log, step, order.pod.uid)


def provision_at_once(log: VirtualLog, claim: VolumeClaim) -> None:
    """For a class that waits for no pod."""
    storage_class = log.get(Kind.STORAGE_CLASSES, claim.storage_class)
    if claim.volume or not isinstance(storage_class, StorageClass):
        return
    if storage_class.provisioner and not storage_class.waits_for_pod:
        _provision(log, claim, storage_class.nodes)


def release_claims(log: VirtualLog, pod: Pod) -> None:
    for wanted in pod.spec.claims:
        _release(log, wanted.claim, pod.uid)


def with_own_claims(log: VirtualLog, heir: Pod) -> Pod:
    """Gives a copy of a pod that has ended fresh claims in place of those that the pod owned."""
    spec = heir.spec
    if not (spec.volumes or spec.claims):
        return heir
    volumes = list(spec.volumes)
    for index, volume in enumerate(volumes):
        if isinstance(volume, ClaimedVolume) and volume.owner:
            volumes[index] = replace(volume, owner=heir.uid)
            if isinstance(old := log.get(Kind.VOLUME_CLAIMS, volume.claim), VolumeClaim):
                uid = f"{heir.uid}-{index}"
                fresh = replace(old, uid=uid, owner=heir.uid, volume="", bind_completed=False, selected_node=None)
                log.put(Kind.VOLUME_CLAIMS, fresh)
                provision_at_once(log, fresh)
    claims = tuple(replace(each, owner=heir.uid) if each.owner else each for each in spec.claims)
    for each in claims:
        if each.owner and isinstance(claim := log.get(Kind.DEVICE_CLAIMS, each.claim), DeviceClaim):
            log.put(Kind.DEVICE_CLAIMS, replace(claim, owner=heir.uid))
    return replace(heir, spec=replace(spec, volumes=tuple(volumes), claims=claims))


def _carry_out(log: VirtualLog, step: Step, uid: str) -> None:
    claim = log.get(Kind.DEVICE_CLAIMS if isinstance(step, ReserveDevices) else Kind.VOLUME_CLAIMS, step.claim)
    match step, claim:
        case ReserveDevices() as step, DeviceClaim() as claim:
            users = tuple(dict.fromkeys((*claim.reserved_for, uid)))
            allocation = claim.allocation or step.allocation
            log.put(Kind.DEVICE_CLAIMS, replace(claim, allocation=allocation, reserved_for=users))
        case BindVolume() as step, VolumeClaim(volume="") as claim:
            _bind(log, claim, cast("Volume", log.get(Kind.VOLUMES, step.volume)))
        case ProvisionVolume() as step, VolumeClaim(volume="") as claim:
            zone = cast("Node", log.get(Kind.NODES, step.node)).labels.get(ZONE_LABEL)
            selected = replace(claim, selected_node=step.node, selections=step.selection)
            _provision(log, selected, (selector_of({ZONE_LABEL: zone}),) if zone else None)


def _undo(log: VirtualLog, step: Step, uid: str) -> None:
    if isinstance(step, ReserveDevices):
        _release(log, step.claim, uid)
    elif isinstance(claim := log.get(Kind.VOLUME_CLAIMS, step.claim), VolumeClaim) and not claim.volume:
        log.put(Kind.VOLUME_CLAIMS, replace(claim, selected_node=None))


def _release(log: VirtualLog, key: str, uid: str) -> None:
    if isinstance(claim := log.get(Kind.DEVICE_CLAIMS, key), DeviceClaim):
        users = tuple(user for user in claim.reserved_for if user != uid)
        log.put(Kind.DEVICE_CLAIMS, replace(claim, reserved_for=users, allocation=claim.allocation if users else None))


def _provision(log: VirtualLog, claim: VolumeClaim, nodes: NodeSelector | None) -> None:
    name = f"pvc-{claim.uid}"
    driver = cast("StorageClass", log.get(Kind.STORAGE_CLASSES, claim.storage_class)).driver
    traits = (claim.storage_class, claim.size, claim.access_modes, claim.block, claim.attributes_class)
    _bind(log, claim, Volume(name, *traits, nodes=nodes, attachable=Attachable(driver, name) if driver else None))


def _bind(log: VirtualLog, claim: VolumeClaim, volume: Volume) -> None:
    log.put(Kind.VOLUMES, replace(volume, claim=claim.key, claim_uid=claim.uid, available=False))
    log.put(Kind.VOLUME_CLAIMS, replace(claim, volume=volume.key, bind_completed=True))
