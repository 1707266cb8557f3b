"""Workloads whose labels and annotations disagree on their application or queue."""

from collections.abc import Iterator

import msgspec

from moorage.intake.checks.problems import Level, Problem, printable
from moorage.intake.documents import Document
from moorage.intake.errors import FieldError, FieldPath
from moorage.intake.submission import submission_of
from moorage.intake.validation.findings import Checked, Finding
from moorage.intake.wire import Metadata, Wire, WireObject, convert

SUBJECT = "workload"
_TEMPLATE = ("spec", "template")
_POD_PATHS: dict[str, FieldPath] = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"), _TEMPLATE
    ),
}

_Name = tuple[str, str, str]
"""Kind, namespace and name."""


class _Spec(Wire):
    template: "_Workload | None" = None
    job_template: "_Workload | None" = None


class _Workload(WireObject):
    spec: _Spec = msgspec.field(default_factory=_Spec)

    @property
    def pod_metadata(self) -> Metadata:
        inner = self.spec.template or self.spec.job_template
        return inner.pod_metadata if inner else self.metadata


def check_conflicts(documents: list[Document]) -> Iterator[Checked]:
    """Each conflict is named once, on the topmost object that has it, and not again for each replica."""
    owners: dict[_Name, _Name] = {}
    workloads = []
    for document in documents:
        if document.kind not in _POD_PATHS:
            continue
        try:
            workload = convert(document.data, _Workload)
        except FieldError as error:
            yield Checked(SUBJECT, [Finding(document, Problem(Level.ERROR, error.cause, error.path))])
            continue
        metadata, pod = workload.metadata, workload.pod_metadata
        name = (document.kind, metadata.namespace or "default", metadata.name)
        if controller := metadata.controller:
            owners[name] = (controller.kind, name[1], controller.name)
        workloads.append((document, name, submission_of(pod.labels, pod.annotations)))

    named = set()
    for document, name, submission in sorted(workloads, key=lambda each: len(_lineage(each[1], owners))):
        top = _lineage(name, owners)[-1]
        findings = []
        if submission.conflict and (top, submission.conflict) not in named:
            named.add((top, submission.conflict))
            whose = _title(name) if top == name else f"{_title(name)} of {_title(top)}"
            level, effect = (
                (Level.ERROR, "Moorage rejects such a pod unless run with --conflicts warn")
                if submission.conflict_rejects
                else (Level.WARNING, "the first wins")
            )
            path = (*_POD_PATHS[document.kind], "metadata")
            findings.append(Finding(document, Problem(level, f"{whose}: {submission.conflict}; {effect}", path)))
        yield Checked(SUBJECT, findings)


def _lineage(name: _Name, owners: dict[_Name, _Name]) -> list[_Name]:
    lineage = [name]
    while lineage[-1] in owners and len(lineage) <= len(_POD_PATHS):  # Owners can form a circle.
        lineage.append(owners[lineage[-1]])
    return lineage


def _title(name: _Name) -> str:
    return "{} {}/{}".format(*map(printable, name))
