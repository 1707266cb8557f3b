"""The cluster's claims, volumes and classes, with the choices made for them that the watch has yet to show."""

from moorage.engine.multimap import MultiMap
from moorage.model.storage import Attachable, StorageClass, Volume, VolumeClaim


class Catalogue:
    def __init__(self) -> None:
        self.claims: dict[str, VolumeClaim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.claims_naming: MultiMap[str, str] = MultiMap()
        """By volume."""
        self.volumes_naming: MultiMap[str, str] = MultiMap()
        """By claim."""
        self.promised_volumes: MultiMap[str, str] = MultiMap()
        """By the claim's UID."""
        self.promised_nodes: MultiMap[str, tuple[int, str]] = MultiMap()
        """By the claim's UID: the number of the selection, and its node."""

    def set_claim(self, key: str, claim: VolumeClaim | None) -> None:
        for record, sign in ((self.claims.pop(key, None), -1), (claim, 1)):
            if record and record.volume:
                self.claims_naming.add(record.volume, key, sign)
        if claim:
            self.claims[key] = claim

    def set_volume(self, key: str, volume: Volume | None) -> None:
        for record, sign in ((self.volumes.pop(key, None), -1), (volume, 1)):
            if record and record.claim:
                self.volumes_naming.add(record.claim, key, sign)
        if volume:
            self.volumes[key] = volume

    def kept_volume(self, claim: VolumeClaim) -> Volume | None:
        """The volume that is already meant for an unbound claim."""
        named = (self.volumes[name] for name in sorted(self.volumes_naming[claim.key]))
        kept = next((volume for volume in named if volume.is_kept_for(claim) and volume.holds(claim)), None)
        return kept or self.volumes.get(min(self.promised_volumes[claim.uid], default=""))

    def selection(self, claim: VolumeClaim) -> tuple[int, str] | None:
        """The number and node of the selection that stands for an unbound claim."""
        if claim.selected_node is not None:
            return claim.selections, claim.selected_node
        return max((each for each in self.promised_nodes[claim.uid] if each[0] > claim.selections), default=None)

    def attachable(self, key: str) -> Attachable | None:
        """What the claim counts as on a node. Until it has a volume, it is one of its class's driver."""
        claim = self.claims.get(key)
        if claim is None:
            return None
        if volume := self.volumes.get(claim.volume):
            return volume.attachable
        storage_class = self.classes.get(claim.storage_class)
        return Attachable(storage_class.driver, f"\0{key}") if storage_class else None
