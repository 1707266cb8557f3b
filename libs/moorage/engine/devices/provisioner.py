"""The device rules, as the engine asks for them."""

from collections.abc import Hashable, Iterable

import numpy as np

from moorage.engine.books.nodes import NodeTable
from moorage.engine.books.shapes import Mark
from moorage.engine.devices.allocator import MAX_REQUESTS, Allocator
from moorage.engine.devices.inventory import Inventory
from moorage.engine.multimap import MultiMap
from moorage.engine.provisioning import Progress
from moorage.engine.reach import Reach
from moorage.engine.rules.check import Check, Preference, Rule, masked, refuse_pod
from moorage.engine.rules.node_affinity import wanted
from moorage.model.bookkeeping import Step
from moorage.model.devices import (
    MAX_CLAIM_USERS,
    Allocation,
    DeviceClaim,
    DeviceClass,
    DeviceSlice,
    PodClaim,
    ReserveDevices,
)
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.model.specs import PodSpec

_ANY_DEVICE: Mark = ("devices",)
_MAX_ALLOCATORS = 64


class Devices:
    kinds = (Kind.DEVICE_CLASSES, Kind.DEVICE_SLICES, Kind.DEVICE_CLAIMS)

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._reach = Reach(nodes)
        self._inventory = Inventory(self._reach)
        self._classes: dict[str, DeviceClass] = {}
        self._claims: dict[str, DeviceClaim] = {}
        self._promised: MultiMap[str, ReserveDevices] = MultiMap()
        """By the claim's UID, the steps of the pods that are placed and not yet bound."""
        self._allocators: dict[Hashable, Allocator] = {}

    def put(self, kind: Kind, item: ClusterObject) -> Iterable[Mark]:
        return self._set(kind, item.key, item)

    def remove(self, kind: Kind, key: str) -> Iterable[Mark]:
        return self._set(kind, key, None)

    def topics(self, namespace: str, spec: PodSpec) -> Iterable[Mark]:
        return [_ANY_DEVICE, *(_claim_topic(each.claim) for each in spec.claims)] if spec.claims else ()

    def checks(self, namespace: str, spec: PodSpec) -> list[Check]:
        if not spec.claims:
            return []
        if reason := next(filter(None, map(self._refusal, spec.claims)), ""):
            return [refuse_pod(Rule.DEVICES, reason, self._nodes.present)]
        allocations = self._allocations(spec)
        checks = []
        if confined := [self._reach.mask(each.nodes) for _, each in allocations if each and each.nodes is not None]:
            available = np.logical_and.reduce(confined)
            checks.append(masked(Rule.DEVICES, "resourceclaim not available on the node", available))
        if unallocated := [claim for claim, allocation in allocations if allocation is None]:
            reason = self._excess_of(unallocated)
            if not reason and (allocator := self._allocator(unallocated)).may_fail:
                reason = allocator.failure(wanted(self._nodes, spec.nodes))
            if reason:
                return [refuse_pod(Rule.DEVICES, reason, self._nodes.present)]
            checks.append(Check(Rule.DEVICES, "cannot allocate all claims", allocator.possible))
        return checks

    def weights(self, spec: PodSpec) -> dict[str, int]:
        claims = (self._claims.get(each.claim) for each in spec.claims)
        return self._inventory.weights(_selectors_of(claim for claim in claims if claim and not claim.allocation))

    def preferences(self, namespace: str, spec: PodSpec) -> list[Preference]:
        return []

    def plan(self, namespace: str, spec: PodSpec, slot: int) -> tuple[Step, ...]:
        allocations = self._allocations(spec)
        unallocated = [claim for claim, allocation in allocations if allocation is None]
        made = iter(self._allocator(unallocated).allocate(slot, self._nodes.names[slot]) if unallocated else ())
        return tuple(self._step(claim, allocation or next(made)) for claim, allocation in allocations)

    def charge(self, namespace: str, spec: PodSpec, slot: int, steps: tuple[Step, ...], sign: int) -> None:
        for step in steps:
            if isinstance(step, ReserveDevices):
                self._promised.add(step.claim_uid, step, sign)
                self._inventory.hold(step.claim_uid, step.allocation, sign)

    def progress(self, pod: Pod, slot: int, steps: tuple[Step, ...]) -> Progress:
        return Progress.least(self._progress(pod, slot, step) for step in steps if isinstance(step, ReserveDevices))

    def relief(self, pod: Pod) -> tuple[Step, ...]:
        steps = []
        for claim in filter(None, (self._claims.get(each.claim) for each in pod.spec.claims)):
            allocation = claim.allocation
            if allocation and set(claim.reserved_for) <= {pod.uid} and claim.uid not in self._promised:
                excluded = wanted(self._nodes, pod.spec.nodes) & ~self._reach.mask(allocation.nodes)
                if excluded.any() or self._inventory.is_contested(allocation):
                    steps.append(ReserveDevices(claim.key, claim.uid, allocation))
        return tuple(steps)

    def _set(self, kind: Kind, key: str, item: object) -> list[Mark]:
        if kind is Kind.DEVICE_CLAIMS:
            return self._set_claim(key, item if isinstance(item, DeviceClaim) else None)
        if kind is Kind.DEVICE_SLICES:
            self._inventory.set_slice(key, item if isinstance(item, DeviceSlice) else None)
        elif isinstance(item, DeviceClass):
            self._classes[key] = item
        else:
            self._classes.pop(key, None)
        self._allocators.clear()
        return [_ANY_DEVICE]

    def _set_claim(self, key: str, new: DeviceClaim | None) -> list[Mark]:
        old = self._claims.pop(key, None)
        if new:
            self._claims[key] = new
            if new.allocation:
                self._inventory.hold(new.uid, new.allocation, 1)
        freed = old and old.allocation and self._inventory.hold(old.uid, old.allocation, -1)
        return [_claim_topic(key), _ANY_DEVICE] if freed else [_claim_topic(key)]

    def _refusal(self, asked: PodClaim) -> str:
        """Why no node will do for this claim, whichever it is; empty if one might."""
        claim, name = self._claims.get(asked.claim), asked.claim.partition("/")[2]
        if not asked.claim:
            return "waiting for the resourceclaim controller to create a claim from its template"
        if claim is None:
            return f'resourceclaim "{name}" not found'
        if claim.terminating:
            return f'resourceclaim "{name}" is being deleted'
        if asked.owner not in ("", claim.owner):
            return f"ResourceClaim {claim.key} was not created for this pod (pod is not owner)"
        if len(claim.reserved_for) + sum(self._promised[claim.uid].values()) >= MAX_CLAIM_USERS:
            return "resourceclaim in use"
        if claim.allocation:
            contested = self._inventory.is_contested(claim.allocation)
            return f'a device of resourceclaim "{name}" is also allocated to another claim' if contested else ""
        if claim.unsupported:
            return f'resourceclaim "{name}" has {claim.unsupported}, which Moorage does not support'
        missing = (each for options in claim.requests for each in options if each.device_class not in self._classes)
        return next((f"request {each.name}: device class {each.device_class} does not exist" for each in missing), "")

    def _excess_of(self, claims: list[DeviceClaim]) -> str:
        requests = [alternatives for claim in claims for alternatives in claim.requests]
        if sum(map(len, requests)) + sum(len(claim.constraints) for claim in claims) > MAX_REQUESTS:
            return f"its claims have more than {MAX_REQUESTS} requests, alternatives and constraints"
        expressions = _selectors_of(claims)
        return self._inventory.excess_of(expressions) if expressions else ""

    def _allocations(self, spec: PodSpec) -> list[tuple[DeviceClaim, Allocation | None]]:
        """Each claim, with the allocation that it has or has been promised."""
        allocations = []
        for claim in (self._claims[key] for key in dict.fromkeys(each.claim for each in spec.claims)):
            promised = min((step.allocation for step in self._promised[claim.uid]), key=repr, default=None)
            allocations.append((claim, claim.allocation or promised))
        return allocations

    def _allocator(self, claims: list[DeviceClaim]) -> Allocator:
        demand = tuple((claim.requests, claim.constraints) for claim in claims)
        allocator = self._allocators.get(demand)
        if allocator is None or allocator.layout is not self._inventory.layout():
            if len(self._allocators) >= _MAX_ALLOCATORS or allocator:
                self._allocators.clear()
            allocator = self._allocators[demand] = Allocator(self._inventory, self._classes, claims)
        return allocator

    def _step(self, claim: DeviceClaim, allocation: Allocation) -> ReserveDevices:
        served = {device.request for device in allocation.devices}
        configured = tuple(
            (request.name, request.device_class)
            for alternatives in claim.requests
            for request in alternatives
            if request.name in served and self._classes.get(request.device_class, DeviceClass("")).configured
        )
        return ReserveDevices(claim.key, claim.uid, allocation, configured)

    def _progress(self, pod: Pod, slot: int, step: ReserveDevices) -> Progress:
        """Ready only once the watch shows the allocation, since binding the pod ends the promise that holds it."""
        claim = self._claims.get(step.claim)
        if claim is None or claim.uid != step.claim_uid:
            return Progress.FAILED
        if claim.allocation is None or pod.uid not in claim.reserved_for:
            return Progress.UNDER_WAY
        if not self._reach.mask(claim.allocation.nodes)[slot] or self._inventory.is_contested(claim.allocation):
            return Progress.FAILED
        return Progress.READY


def _selectors_of(claims: Iterable[DeviceClaim]) -> set[str]:
    requests = (request for claim in claims for alternatives in claim.requests for request in alternatives)
    return {each for request in requests for each in request.selectors}


def _claim_topic(key: str) -> Mark:
    return ("device claim", key)
