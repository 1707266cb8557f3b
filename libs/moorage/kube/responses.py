"""What the API server answers, and the ways in which a request fails."""

from typing import Any, Self, TypeVar

import msgspec

from moorage.errors import MoorageError

T = TypeVar("T")

_MAX_MESSAGE_CHARS = 1000


class KubeError(MoorageError):
    """A request to Kubernetes failed."""


class Unreachable(KubeError):
    """No answer came, so the request may or may not have been carried out."""


class ApiError(KubeError):
    """The server answered with an error."""

    def __init__(self, response: "Response") -> None:
        super().__init__(f"Kubernetes answered {response.status}: {response.message}")
        self.response = response


class _Cause(msgspec.Struct):
    reason: str = ""
    message: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    code: int = 500
    message: str = ""
    details: _Details | None = None


class Response(msgspec.Struct, frozen=True, gc=False):
    status: int
    body: bytes
    retry_after_s: float = 0

    @classmethod
    def of_status(cls, body: bytes) -> Self:
        """The response that a `Status` object within a watch stands for."""
        return cls(_status(body).code, body)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def message(self) -> str:
        """The server's explanation of an error, on one line."""
        text = _status(self.body).message or self.body[:_MAX_MESSAGE_CHARS].decode(errors="replace")
        return " ".join(text[:_MAX_MESSAGE_CHARS].split())

    def cause(self, reason: str) -> str | None:
        """The message of the error's cause of this type, if it has one."""
        details = _status(self.body).details
        causes = details.causes if details else None
        return next((cause.message for cause in causes or () if cause.reason == reason), None)

    def check(self) -> Self:
        if not self.ok:
            raise ApiError(self)
        return self

    def json(self) -> Any:
        return self.decode(object)

    def decode(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except msgspec.DecodeError as error:
            raise KubeError(f"Kubernetes' answer cannot be read: {error}") from error


def _status(body: bytes) -> _Status:
    try:
        return msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:  # Load balancers, and the server's own throttling, answer in plain text.
        return _Status()
