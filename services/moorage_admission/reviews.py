"""The AdmissionReview that the API server sends, and the answer to it."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

_NOTHING = Raw(b"null")
_MAX_WARNINGS = 10
_MAX_WARNING_CHARS = 256


class Requester(Struct, frozen=True):
    username: str = ""
    groups: tuple[str, ...] = ()


class Resource(Struct, frozen=True):
    resource: str


class Request(Struct, frozen=True, rename="camel"):
    uid: str
    resource: Resource
    operation: str
    namespace: str = ""
    user_info: Requester = Requester()
    object: Raw = _NOTHING
    old_object: Raw = _NOTHING


class _Review(Struct):
    request: Request


Patch = list[dict[str, Any]]


class Verdict(NamedTuple):
    denial: str = ""
    patch: Patch | None = None
    warnings: tuple[str, ...] = ()


ALLOWED = Verdict()

_decode_review = msgspec.json.Decoder(_Review).decode


def decode_request(body: bytes) -> Request:
    return _decode_review(body).request


def encode_answer(request: Request, verdict: Verdict) -> bytes:
    response: dict[str, Any] = {"uid": request.uid, "allowed": not verdict.denial}
    if verdict.denial:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": verdict.denial}
    elif verdict.patch:
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(verdict.patch)}
    if verdict.warnings:
        response["warnings"] = [warning[:_MAX_WARNING_CHARS] for warning in verdict.warnings[:_MAX_WARNINGS]]
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
