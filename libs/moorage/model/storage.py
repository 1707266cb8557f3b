"""Volumes: what pods ask for, the cluster's storage objects, and the writes that prepare a volume."""

from moorage.model.record import Record


class PodVolume(Record, frozen=True):
    claim: str


class StorageStep(Record, frozen=True, tag="storage"):
    claim: str
