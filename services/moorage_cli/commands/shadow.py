"""`moorage shadow`"""

import asyncio
from collections.abc import Iterator

import click

from moorage.bus.connection import connect
from moorage.bus.history import open_history
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.model.frames import Frame
from moorage.model.settings import Settings
from moorage.offline.shadow import Difference, Finding, Report, Shadow
from moorage.recording.files import open_recording
from moorage.recording.replay import engine_at
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.commands.scheduler_core import settings_options
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.times import parse_duration
from moorage_cli.views.text import Progress, counted, echo_json, echo_lines, moment, span

_SHOWN = 10
_HEADINGS = {
    Difference.HELD: "Moorage would have held {pods} that the scheduler bound",
    Difference.MISPLACED: "Moorage would have kept {pods} off the node that the scheduler chose",
    Difference.PLACED: "Moorage would have placed {pods} that the scheduler left waiting",
    Difference.PREEMPTED: "Moorage would have preempted {pods} that the scheduler left running",
    Difference.MOVED: "Moorage's descheduler would have moved {pods}",
}


@click.command("shadow")
@click.argument("path", metavar="[RECORDING]", required=False)
@click.option(
    "--patience",
    default="30s",
    show_default=True,
    metavar="DURATION",
    callback=parse_duration,
    help="How much longer than Moorage the present scheduler may take before that is a difference.",
)
@output_option
@bus_options
@settings_options
def command(path: str | None, patience: int, output: str, bus: BusOptions, settings: Settings) -> None:
    """Report where Moorage would have differed from the scheduler that ran.

    It reads all that the log holds, or a recording, and judges the pods that name a --scheduler-name.
    """
    tune_garbage_collector()
    with Progress() as progress:

        def add(shadow: Shadow, frame: Frame) -> None:
            shadow.add(frame)
            if progress.due:
                progress.show(f"at {moment(frame.time_ms)}")

        async def from_log() -> Report:
            async with connect(bus, "shadow") as connection:
                history = await open_history(await find_log(connection))
                shadow = Shadow(engine_at(history.parts or ()), settings, patience)
                async for _, frame in history.frames():
                    add(shadow, frame)
            return shadow.finish()

        def from_file(path: str) -> Report:
            with open_recording(path) as recording:
                shadow = Shadow(engine_at(recording.parts), settings, patience)
                for _, frame in recording.frames():
                    add(shadow, frame)
            report = shadow.finish()
            report.notes += [f"{recording.name} is cut off, and was read as far as it goes"] * recording.cut_off
            return report

        report = from_file(path) if path else asyncio.run(from_log())
    if not report.binds:
        names = " or ".join(settings.scheduler_names)
        report.notes.append(
            f"no pod that names {names} was bound; for kube-scheduler's, give --scheduler-name default-scheduler"
        )
    if output == "json":
        echo_json(report)
    else:
        echo_lines(_lines(report))


def _lines(report: Report) -> Iterator[str]:
    agreed = report.binds - report.counts[Difference.HELD] - report.counts[Difference.MISPLACED]
    yield (
        f"In {span(report.last_ms - report.first_ms)} from {moment(report.first_ms)}, the scheduler bound "
        f"{counted(report.binds, 'pod')}. Moorage would have allowed {agreed:,} of those binds."
    )
    for kind, count in report.counts.items():
        if count:
            yield from ("", _HEADINGS[kind].format(pods=counted(count, "pod")) + ":")
            yield from map(_finding_line, report.differences[kind][:_SHOWN])
            yield from [f"  and {count - _SHOWN:,} more, which -o json lists"] * (count > _SHOWN)
    if not any(report.counts.values()):
        yield "It found no difference."
    yield from (f"Note: {note}" for note in report.notes)


def _finding_line(finding: Finding) -> str:
    where = f"{finding.node} to {finding.to}" if finding.to else finding.node
    return f"  {moment(finding.time_ms)}  {finding.pod}  {where}  {finding.why}".rstrip()
