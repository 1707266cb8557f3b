"""What a log's streams and subjects are called in NATS."""

from dataclasses import dataclass
from enum import StrEnum

from moorage.model.objects import Kind

CORE = "core"
BINDER = "binder"
DESCHEDULER = "descheduler"


def watcher_of(kind: Kind) -> str:
    return f"watcher.{kind}"


class Lane(StrEnum):
    """A durable consumer of the core's frames, shared by all binders."""

    ORDERS = "orders"
    NOTICES = "notices"


@dataclass(frozen=True)
class Names:
    log: str

    @property
    def frame_stream(self) -> str:
        return f"moorage_{self.log}_log"

    @property
    def checkpoint_stream(self) -> str:
        return f"moorage_{self.log}_checkpoints"

    @property
    def lease_bucket(self) -> str:
        return f"moorage_{self.log}_leases"

    def frames(self, generation: str, writer: str) -> str:
        """With the generation in the subject, a late append cannot land in the next one."""
        return f"moorage.{self.log}.log.{generation}.{writer}"

    def checkpoints(self, generation: str, piece: str) -> str:
        return f"moorage.{self.log}.checkpoint.{generation}.{piece}"

    def presence(self, group: str) -> str:
        return f"moorage.{self.log}.presence.{group}"

    def questions(self, generation: str) -> str:
        return f"moorage.{self.log}.question.{generation}"
