"""Devices: what pods ask for, the cluster's DRA objects, and the writes that allocate a claim."""

from moorage.model.record import Record


class PodClaim(Record, frozen=True):
    claim: str


class DeviceStep(Record, frozen=True, tag="device"):
    claim: str
