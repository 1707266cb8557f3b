"""Where the log is, and how much of it is kept."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from moorage.errors import MoorageError

MIB = 1 << 20


@dataclass(frozen=True)
class BusOptions:
    url: str = field(default="nats://127.0.0.1:4222", repr=False)
    """One server, or several with commas between."""
    log_name: str = "default"
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", self.log_name):
            raise MoorageError(f"the log name {self.log_name!r} must be 1 to 40 lower-case letters, digits or dashes")
        if (self.user is None) != (self.password is None):
            raise MoorageError("a NATS user and a password must be given together")
        if self.key_file and not self.cert_file:
            raise MoorageError("a NATS client key needs its certificate")


@dataclass(frozen=True)
class LogLimits:
    replicas: int = 1
    max_bytes: int = 1024 * MIB
    """For frames and checkpoints together."""
    keep_s: float = 72 * 3600

    @property
    def checkpoint_bytes(self) -> int:
        return self.max_bytes // 4

    @property
    def frame_bytes(self) -> int:
        return self.max_bytes - self.checkpoint_bytes
