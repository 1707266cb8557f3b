"""The objects of the input by kind and key, standing in for the API server's storage."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2s
from itertools import count
from typing import Any, Generic, TypeVar

from moorage.intake.documents import Document
from moorage.intake.errors import FieldError
from moorage.intake.kinds import Api
from moorage.intake.spelling import check_fields
from moorage.intake.wire import Metadata, WireObject
from moorage.model.objects import ClusterObject

DEFAULT_NAMESPACE = "default"

W = TypeVar("W", bound=WireObject)


@dataclass(slots=True)
class Stored(Generic[W]):
    wire: W
    document: Document
    """Where it, or the object that it was made from, is written."""

    @property
    def dumped(self) -> bool:
        """The object comes from a cluster, whose API server and controllers have done their part."""
        return bool(self.wire.metadata.resource_version)

    def to_model(self, api: Api) -> ClusterObject:
        try:
            return api.to_model(self.wire)
        except FieldError as error:
            raise self.document.error(error.cause, error.path) from None


class Store:
    def __init__(self) -> None:
        self._objects: defaultdict[str, dict[str, Stored[Any]]] = defaultdict(dict)
        self._counters: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(count)

    def all(self, kind: str) -> list[Stored[Any]]:
        return list(self._objects[kind].values())

    def get(self, kind: str, key: str) -> Stored[Any] | None:
        return self._objects[kind].get(key)

    def read(self, kind: str, document: Document, wire_type: type[WireObject], namespaced: bool) -> Stored[Any]:
        stored = Stored(document.convert(wire_type), document)
        try:
            if not stored.dumped:
                check_fields(document.data, wire_type)
        except FieldError as error:
            raise document.error(error.cause, error.path) from None
        metadata = stored.wire.metadata
        metadata.namespace = (metadata.namespace or DEFAULT_NAMESPACE) if namespaced else ""
        if not metadata.name:
            prefix = (document.data.get("metadata") or {}).get("generateName")
            if not prefix or not isinstance(prefix, str):
                raise document.error("the object has no name", ("metadata", "name"))
            metadata.name = self.free_name(kind, metadata.namespace, prefix)
        earlier = self.get(kind, metadata.key)
        # A manifest may update what a dump holds, but two that differ are a slip.
        if earlier and not earlier.dumped and earlier.document.data != document.data:
            place = f"{earlier.document.source}:{earlier.document.line()}"
            raise document.error(f"another {document.kind} of this name is at {place}", ("metadata", "name"))
        if earlier:
            metadata.uid = metadata.uid or earlier.wire.metadata.uid
        self.add(kind, stored)
        return stored

    def add(self, kind: str, stored: Stored[Any]) -> None:
        metadata = stored.wire.metadata
        metadata.uid = metadata.uid or uid_of(kind, metadata)
        self._objects[kind][metadata.key] = stored

    def free_name(self, kind: str, namespace: str, prefix: str) -> str:
        """What `generateName` gives, with a number in place of random letters."""
        names = (f"{prefix}{number}" for number in self._counters[kind, f"{namespace}/{prefix}"])
        return next(name for name in names if Metadata(name, namespace).key not in self._objects[kind])


def uid_of(kind: str, metadata: Metadata) -> str:
    """The same on every run, so that the output is too."""
    return blake2s(f"{kind} {metadata.key}".encode(), digest_size=16).hexdigest()
