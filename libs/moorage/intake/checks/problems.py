"""What is wrong with a file, or surprising in it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from moorage.intake.documents import Document
from moorage.intake.errors import FieldPath, IntakeError, format_path
from moorage.intake.syntax import MalformedError, find_lines

_MAX_QUOTED = 80
_MAX_SUMMARY = 900


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Problem(Struct, frozen=True):
    level: Level
    message: str
    path: FieldPath = ()
    line: int = 0
    """From 1; 0 while it is not known."""

    @property
    def field(self) -> str:
        return format_path(tuple(printable(step) if isinstance(step, str) else step for step in self.path))

    def __str__(self) -> str:
        return ": ".join(filter(None, (f"line {self.line}" if self.line else "", self.field, self.message)))


def problem_of(error: IntakeError) -> Problem:
    """A file that could not be read at all."""
    cause = error.__context__
    if isinstance(cause, MalformedError):
        return Problem(Level.ERROR, cause.cause, line=cause.line)
    return Problem(Level.ERROR, str(error).rpartition(": ")[2])


def errors_in(problems: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.level is Level.ERROR]


def located(problems: Sequence[Problem], document: Document) -> list[Problem]:
    """The problems with their lines in the document."""
    paths = [(document.index, *document.prefix, *problem.path) for problem in problems]
    lines = find_lines(document.text, paths) if problems else []
    return [replace(problem, line=line) for problem, line in zip(problems, lines, strict=True)]


def summarise(problems: Sequence[object]) -> str:
    """As many as fit in the message of an Event, and a count of the rest."""
    shown: list[str] = []
    for problem in problems:
        if shown and len("; ".join([*shown, str(problem)])) > _MAX_SUMMARY:
            break
        shown.append(str(problem)[:_MAX_SUMMARY])
    rest = len(problems) - len(shown)
    return "; ".join(shown) + (f"; and {rest} more" if rest else "")


def quoted(text: str) -> str:
    """Users' text inside a message: short, and with nothing that a terminal would act on."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def printable(text: str) -> str:
    """The same without the quotes."""
    return quoted(text)[1:-1]
