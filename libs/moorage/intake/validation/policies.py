"""Descheduling policies."""

from collections.abc import Iterator

from moorage.intake.documents import Document
from moorage.intake.policies.finding import readings_in
from moorage.intake.validation.findings import Checked, Finding


def check_policies(documents: list[Document]) -> Iterator[Checked]:
    for document in documents:
        for reading in readings_in(document):
            findings = [Finding(document, problem, reading.embedded_at) for problem in reading.problems]
            yield Checked("descheduler configuration", findings)
