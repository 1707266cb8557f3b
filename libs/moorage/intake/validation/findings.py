"""What a checker gives back."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from moorage.intake.checks.problems import Problem
from moorage.intake.documents import Document
from moorage.intake.errors import FieldPath


class Finding(NamedTuple):
    document: Document
    problem: Problem
    embedded_at: FieldPath = ()
    """Where the document holds a file as text, if the problem is in it. Its path and line are that file's."""


class Checked(NamedTuple):
    subject: str
    """What was recognised, such as `queue configuration`."""
    findings: list[Finding]


Checker = Callable[[list[Document]], Iterable[Checked]]
"""Gets the documents of one file, and passes over those that are not of its kind."""
