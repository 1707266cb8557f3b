"""Checks whole files, and gives each problem its line."""

import re
from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from moorage.intake.checks.problems import Level, Problem, errors_in, problem_of
from moorage.intake.documents import read_documents
from moorage.intake.errors import IntakeError
from moorage.intake.manifests.loading import check_kind
from moorage.intake.syntax import find_lines
from moorage.intake.validation.conflicts import check_conflicts
from moorage.intake.validation.findings import Checker, Finding
from moorage.intake.validation.policies import check_policies
from moorage.intake.validation.queue_configs import check_queue_configs

CHECKERS: dict[str, Checker] = {
    "a queue configuration (a top-level key partitions, or a key queues.yaml)": check_queue_configs,
    "a Descheduler or DeschedulerPolicy": check_policies,
    "a pod or workload": check_conflicts,
}
"""By what each looks for."""

_MAX_HEADER_CHARS = 300
_LITERAL_BLOCK = re.compile(r":\s+(?:[&!]\S+\s+)*\|[-+0-9]*\s*(?:#.*)?$")


class FileReport(Struct, frozen=True):
    file: str
    checked: dict[str, int]
    """How many there are of each thing that was recognised."""
    problems: list[Problem]

    @property
    def valid(self) -> bool:
        return not errors_in(self.problems)


def validate_file(file: str) -> FileReport:
    try:
        documents = read_documents([file])
        for document in documents:
            check_kind(document)
    except IntakeError as error:
        return FileReport(file, {}, [problem_of(error)])
    if not documents:
        return FileReport(file, {}, [Problem(Level.WARNING, "is empty; as a queues.yaml it gives the default queues")])
    results = [checked for checker in CHECKERS.values() for checked in checker(documents)]
    if not results:
        return FileReport(file, {}, [Problem(Level.ERROR, f"nothing to check: expected {', or '.join(CHECKERS)}")])
    problems = _placed([finding for checked in results for finding in checked.findings], documents[0].text)
    return FileReport(file, dict(Counter(checked.subject for checked in results)), problems)


def _placed(findings: list[Finding], text: str) -> list[Problem]:
    if not findings:
        return []
    paths = [(document.index, *document.prefix, *(at or problem.path)) for document, problem, at in findings]
    rows = text.split("\n")
    problems = []
    for (_, problem, embedded_at), line in zip(findings, find_lines(text, paths), strict=True):
        message = problem.message
        if embedded_at and problem.line:
            if 0 < line <= len(rows) and _LITERAL_BLOCK.search(rows[line - 1][-_MAX_HEADER_CHARS:]):
                line += problem.line
            else:  # Quoted or compressed, so its lines are not the file's.
                message = f"on its line {problem.line}: {message}"
        problems.append(replace(problem, message=message, path=(*embedded_at, *problem.path), line=line))
    return sorted(problems, key=lambda problem: problem.line)
