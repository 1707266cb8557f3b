"""The base of the structs that mirror Kubernetes' JSON, and how to fill them from what people write.

They declare only the fields that scheduling needs. Everything else, secrets included, is never decoded.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, inspect

from moorage.intake.errors import FieldError, FieldPath

T = TypeVar("T")

Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

_BOOLEANS = {"yes": True, "y": True, "on": True, "no": False, "n": False, "off": False}


class Wire(Struct, rename="camel", gc=False):
    """Kubernetes' field names are the camel case of ours."""


class OwnerReference(Wire):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def controller_uid(self) -> str:
        controller = self.controller
        return controller.uid if controller else ""


class WireObject(Wire):
    metadata: Metadata = msgspec.field(default_factory=Metadata)


def convert(data: object, into: type[T], *, any_case: bool = False) -> T:
    """Reads a document's data as a type. Text becomes numbers and booleans as declared, and null means absent.

    `any_case` matches field names as Go's JSON decoder does. Raises FieldError.
    """
    if not any_case:
        try:
            return msgspec.convert(data, into, strict=False)
        except msgspec.ValidationError:
            pass  # Most documents need no tidying, and it is the slow part.
    try:
        return msgspec.convert(_tidy(data, _type_info(into), any_case), into, strict=False)
    except msgspec.ValidationError as error:
        raise _field_error(error) from None


def _field_error(error: msgspec.DecodeError) -> FieldError:
    cause, _, place = str(error).partition(" - at `$")
    steps = re.findall(r"\.([^.\[`]+)|\[([0-9]+)\]", place)
    path: FieldPath = tuple(name or int(index) for name, index in steps)
    return FieldError(cause[:1].lower() + cause[1:], path)


_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def _tidy(value: Any, expected: inspect.Type, any_case: bool) -> Any:
    match expected, value:
        case inspect.UnionType(types=types), _ if value is not None:
            for alternative in types:
                value = _tidy(value, alternative, any_case)
        case inspect.StructType(fields=fields), dict():
            fold = str.lower if any_case else str
            known = {fold(field.encode_name): field for field in fields}
            given = [(known.get(fold(key)), key, item) for key, item in value.items()]
            return {key: item for field, key, item in given if field is None} | {
                field.encode_name: _tidy(item, field.type, any_case)
                for field, _, item in given
                if field is not None and item is not None
            }
        case inspect.DictType(value_type=item_type), dict():
            return {key: _tidy(item, item_type, any_case) for key, item in value.items()}
        case inspect.CollectionType(item_type=item_type), list():
            return [_tidy(item, item_type, any_case) for item in value]
        case inspect.StrType(), None:
            return ""
        case inspect.StrType(), bool():
            return "true" if value else "false"
        case inspect.BoolType(), str():
            return _BOOLEANS.get(value.lower(), value)
    return value
