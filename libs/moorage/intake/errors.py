"""What is wrong with an input, in words for its author."""

from moorage.errors import MoorageError

FieldPath = tuple[str | int, ...]


class IntakeError(MoorageError, ValueError):
    """Its text is one line, ready to show."""


class FieldError(IntakeError):
    """A fault at one place within an object."""

    def __init__(self, cause: str, path: FieldPath = ()) -> None:
        super().__init__(f"{format_path(path)}: {cause}" if path else cause)
        self.cause = cause
        self.path = path

    def within(self, *outer: str | int) -> "FieldError":
        return FieldError(self.cause, (*outer, *self.path))


def format_path(path: FieldPath) -> str:
    """`spec.containers[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
