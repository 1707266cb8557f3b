"""How the engine asks for volumes and devices, which need writes of their own before a pod can bind."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Protocol

from moorage.engine.books.shapes import Mark
from moorage.engine.rules.check import Check, Preference
from moorage.model.bookkeeping import Step
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.model.specs import PodSpec


class Progress(Enum):
    READY = auto()
    UNDER_WAY = auto()
    FAILED = auto()

    @staticmethod
    def least(parts: Iterable["Progress"]) -> "Progress":
        return max(parts, key=lambda part: part.value, default=Progress.READY)


def names_a_claim(topic: Mark) -> bool:
    """The other topics stand for any change to storage, or to devices."""
    return len(topic) > 1


class Provisioner(Protocol):
    """Its answers follow from the objects put and the charges standing, whatever order they came in."""

    @property
    def kinds(self) -> tuple[Kind, ...]: ...

    def put(self, kind: Kind, item: ClusterObject) -> Iterable[Mark]:
        """Takes in an object, and returns the topics that it may have changed."""

    def remove(self, kind: Kind, key: str) -> Iterable[Mark]:
        """Forgets an object, and returns the topics that this may have changed."""

    def topics(self, namespace: str, spec: PodSpec) -> Iterable[Mark]:
        """What such a pod may be waiting for, from the arguments alone. A pod that leaves a node stirs its topics."""

    def checks(self, namespace: str, spec: PodSpec) -> list[Check]:
        """The checks for one pod. They are asked for again after any change or charge."""

    def weights(self, spec: PodSpec) -> Mapping[str, int]:
        """Costly work that the checks may need, by name, in the unit of `PodSpec.weight`. Caches must not lower it."""

    def preferences(self, namespace: str, spec: PodSpec) -> list[Preference]: ...

    def plan(self, namespace: str, spec: PodSpec, slot: int) -> tuple[Step, ...]:
        """The writes that a pod needs on a node that passed the checks."""

    def charge(self, namespace: str, spec: PodSpec, slot: int, steps: tuple[Step, ...], sign: int) -> None:
        """Counts a pod on a node (+1) or takes it off (-1), with all provisioners' steps; none once it is bound."""

    def progress(self, pod: Pod, slot: int, steps: tuple[Step, ...]) -> Progress:
        """How far the steps have got, asked once their writes are made and whenever one of the pod's claims stirs."""

    def relief(self, pod: Pod) -> tuple[Step, ...]:
        """Writes to take back because the pod fits nowhere, such as an allocation that only ties it down."""
