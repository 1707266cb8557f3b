"""`moorage validate`"""

import click
import msgspec

from moorage.intake.checks.problems import errors_in
from moorage.intake.documents import files_at
from moorage.intake.validation.files import FileReport, validate_file
from moorage_cli.options import output_option


@click.command("validate")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@output_option
def command(paths: tuple[str, ...], output: str) -> None:
    """Check queue configurations, descheduling policies and workloads' metadata. Exits 0 if all is valid, else 1.

    A FILE is a queues.yaml, a policy, a ConfigMap, Helm values or what `kubectl get -o yaml` wrote. It may be a folder,
    or - for standard input. Warnings say where a file means something else here than in YuniKorn.
    """
    reports = [validate_file(file) for path in paths for file in files_at(path)]
    valid = all(report.valid for report in reports)
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode({"valid": valid, "files": list(map(_as_json, reports))})))
    else:
        for report in reports:
            _print(report)
    raise SystemExit(0 if valid else 1)


def _as_json(report: FileReport) -> dict[str, object]:
    problems = [
        {"level": problem.level, "line": problem.line or None, "field": problem.field, "message": problem.message}
        for problem in report.problems
    ]
    file = click.format_filename(report.file)
    return {"file": file, "valid": report.valid, "checked": report.checked, "problems": problems}


def _print(report: FileReport) -> None:
    file = click.format_filename(report.file)
    for problem in report.problems:
        place = f"{file}:{problem.line}" if problem.line else file
        click.echo(": ".join(filter(None, (place, problem.level, problem.field, problem.message))))
    errors = len(errors_in(report.problems))
    counts = report.checked | {"error": errors, "warning": len(report.problems) - errors}
    summary = ", ".join(f"{count} {what}{'s' * (count != 1)}" for what, count in counts.items() if count)
    click.echo(f"{file}: {'valid' if report.valid else 'invalid'} ({summary})")
