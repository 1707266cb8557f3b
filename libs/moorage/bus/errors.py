"""The ways in which a service can lose its footing in the log."""

from moorage.errors import MoorageError


class LogLost(MoorageError):
    """What was read or claimed no longer holds. A service starts over."""


class LogBroken(LogLost):
    """This generation cannot be folded any further. A scheduler-core replaces it."""


class Deposed(MoorageError):
    """The writer's subject has been claimed by another, or no longer holds its last frame."""
