"""What the controllers do for pods' volume claims and resource claims."""

from collections import defaultdict
from operator import attrgetter

from msgspec import field
from msgspec.structs import replace

from moorage.intake.devices import ClaimStatus, DeviceClaimSpec, WireDeviceClaim
from moorage.intake.manifests.store import Store, Stored, uid_of
from moorage.intake.pods import WirePod
from moorage.intake.storage import WireVolumeClaim
from moorage.intake.wire import Metadata, OwnerReference, Wire, WireObject
from moorage.model.storage import StorageClass, Volume, VolumeClaim

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


class _ClaimTemplateSpec(Wire):
    spec: DeviceClaimSpec = field(default_factory=DeviceClaimSpec)


class WireClaimTemplate(WireObject):
    spec: _ClaimTemplateSpec = field(default_factory=_ClaimTemplateSpec)


def create_claims(store: Store, stored: Stored[WirePod]) -> None:
    """Makes the claims of a pod's ephemeral volumes and claim templates, where the input lacks them."""
    pod = stored.wire
    owners = (OwnerReference("Pod", pod.metadata.name, pod.metadata.uid, controller=True),)

    def owned(name: str) -> Metadata:
        return Metadata(f"{pod.metadata.name}-{name}", pod.metadata.namespace, owner_references=owners)

    for volume in pod.spec.volumes:
        if volume.ephemeral and not store.get("PersistentVolumeClaim", owned(volume.name).key):
            claim = WireVolumeClaim(owned(volume.name), replace(volume.ephemeral.volume_claim_template.spec))
            store.add("PersistentVolumeClaim", Stored(claim, stored.document))
    generated = {status.name for status in pod.status.resource_claim_statuses}
    for reference in pod.spec.resource_claims:
        key = f"{pod.metadata.namespace}/{reference.resource_claim_template_name}"
        if reference.name not in generated and (template := store.get("ResourceClaimTemplate", key)):
            identity = owned(reference.name)
            if store.get("ResourceClaim", identity.key):
                identity.name = store.free_name("ResourceClaim", identity.namespace, f"{identity.name}-")
            store.add("ResourceClaim", Stored(WireDeviceClaim(identity, template.wire.spec.spec), template.document))
            pod.status.resource_claim_statuses += (ClaimStatus(reference.name, identity.name),)


def is_new(claim: Stored[WireVolumeClaim]) -> bool:
    """False where the input says how the claim stands in a cluster, which is then left as it is."""
    has_own_uid = claim.wire.metadata.uid != uid_of("PersistentVolumeClaim", claim.wire.metadata)
    return not (claim.dumped or has_own_uid) and claim.wire.status.phase in ("", "Bound")


def apply_storage_defaults(store: Store) -> None:
    classes = [each.wire.metadata for each in store.all("StorageClass")]
    default = [each.name for each in classes if each.annotations.get(_DEFAULT_CLASS) == "true"][-1:]
    for claim in store.all("PersistentVolumeClaim"):
        spec = claim.wire.spec
        if default and spec.storage_class_name is None and not spec.volume_name and is_new(claim):
            spec.storage_class_name = default[0]
    for volume in store.all("PersistentVolume"):
        volume.wire.status.phase = volume.wire.status.phase or "Available"


def bind_volumes(
    claims: list[VolumeClaim], volumes: list[Volume], classes: list[StorageClass], new: set[str]
) -> tuple[list[VolumeClaim], list[Volume]]:
    """Binds the `new` claims that name a volume, or that wait for no pod and match one. Nothing is provisioned."""
    waiting = {each.key for each in classes if each.waits_for_pod}
    by_name = {volume.key: volume for volume in volumes}
    by_class = defaultdict(list)
    for volume in sorted(volumes, key=attrgetter("size")):
        by_class[volume.storage_class].append(volume.key)
    result = {claim.key: claim for claim in claims}
    for claim in sorted((each for each in claims if each.key in new), key=lambda each: not each.volume):
        chosen = None
        if claim.volume:
            named = by_name.get(claim.volume)
            chosen = named if named and (not named.claim or named.is_kept_for(claim)) else None
        elif claim.storage_class not in waiting:
            candidates = [by_name[name] for name in by_class[claim.storage_class]]
            kept = (each for each in candidates if each.is_kept_for(claim) and each.holds(claim))
            chosen = next(kept, None) or next((each for each in candidates if each.is_on_offer_to(claim)), None)
            if chosen:
                by_class[claim.storage_class].remove(chosen.key)
        if chosen:
            by_name[chosen.key] = replace(chosen, claim=claim.key, claim_uid=claim.uid, available=False)
            result[claim.key] = replace(claim, volume=chosen.key, bind_completed=True)
    return list(result.values()), list(by_name.values())
