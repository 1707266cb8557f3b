"""`moorage record`"""

import asyncio
import signal
import sys
from contextlib import ExitStack, suppress

import click

from moorage.bus.connection import connect
from moorage.bus.errors import LogLost
from moorage.bus.history import History, open_history
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.recording.files import STANDARD_STREAM, open_recording
from moorage.recording.format import Opening
from moorage.recording.recorder import Order, Recorder
from moorage.runtime.clock import now_ms
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.service_options import bus_options
from moorage_cli.times import parse_moment
from moorage_cli.views.replays import difference_lines, note_if_cut_off
from moorage_cli.views.text import Progress, counted, echo_lines, moment

_FLUSH_S = 0.5


@click.command("record")
@click.option("--to", "path", metavar="FILE", required=True, help="Where to write, or - for standard output.")
@click.option("--since", metavar="TIME", help="Start at this time, or this long ago (90m).")
@click.option("--until", metavar="TIME", help="End at this time, or this long ago.")
@click.option("--follow", is_flag=True, help="Go on until interrupted.")
@click.option("--anonymize", is_flag=True, help="Rename all that users named, and decide again.")
@click.option("--from", "source", metavar="FILE", help="Read a recording and not the log, to cut or anonymize it.")
@bus_options
def command(
    path: str, since: str | None, until: str | None, follow: bool, anonymize: bool, source: str | None, bus: BusOptions
) -> None:
    """Save the log, from its oldest checkpoint to now, for `moorage replay`."""
    if path == STANDARD_STREAM and sys.stdout.isatty():
        raise click.BadParameter("a recording is not for a terminal; name a file", param_hint="--to")
    if follow and source:
        raise click.UsageError("--follow follows the log, so it cannot be used with --from")
    since_ms, until_ms = _time(since, "--since"), _time(until, "--until")
    if since_ms is not None and until_ms is not None and until_ms < since_ms:
        raise click.UsageError("--until is before --since")
    tune_garbage_collector()
    order = Order(path, since_ms, anonymize, live=follow)
    with ExitStack() as files:
        recorder = (
            _copy(source, order, until_ms, files) if source else asyncio.run(_record(bus, order, until_ms, files))
        )
        writer = recorder.writer()
    times = f", {moment(recorder.first_ms)} to {moment(recorder.last_ms)}" if writer.frames else ""
    lines = [f"Recorded {counted(writer.frames, 'frame')}{times}, in {writer.size:,} bytes."]
    if (anonymizer := recorder.anonymizer) and anonymizer.difference:
        lines.append(f"Renaming changed decisions in {anonymizer.changed:,} passes. The file holds the new ones.")
        lines += difference_lines(anonymizer.difference)
    elif anonymizer:
        lines.append("Renaming changed no decision.")
    echo_lines(lines, err=path == STANDARD_STREAM)


def _time(text: str | None, flag: str) -> int | None:
    if text is None:
        return None
    milliseconds, relative = parse_moment(text, flag)
    return now_ms() - milliseconds if relative else milliseconds


def _copy(source: str, order: Order, until_ms: int | None, files: ExitStack) -> Recorder:
    with open_recording(source) as recording:
        recorder = Recorder(order, recording.opening, recording.parts, files)
        for position, frame in recording.frames():
            if until_ms is not None and frame.time_ms > until_ms:
                break
            recorder.add(position, frame)
    note_if_cut_off(recording)
    return recorder


async def _record(options: BusOptions, order: Order, until_ms: int | None, files: ExitStack) -> Recorder:
    async with connect(options, "record") as bus:
        history = await open_history(await find_log(bus), order.since_ms)
        recorder = Recorder(order, Opening("", "live log", history.position), list(history.parts or ()), files)
        reading = asyncio.create_task(_read(history, recorder, order.live, until_ms))
        for number in (signal.SIGINT, signal.SIGTERM) if order.live else ():
            asyncio.get_running_loop().add_signal_handler(number, reading.cancel)
        while not (await asyncio.wait([reading], timeout=_FLUSH_S))[0]:
            recorder.flush()
        with suppress(asyncio.CancelledError):
            reading.result()
    return recorder


async def _read(history: History, recorder: Recorder, follow: bool, until_ms: int | None) -> None:
    with Progress() as progress:
        try:
            async for position, frame in history.frames(follow):
                if until_ms is not None and frame.time_ms > until_ms:
                    return
                recorder.add(position, frame)
                if progress.due:
                    progress.show(f"at {moment(frame.time_ms)}, position {position}")
        except LogLost as lost:
            if not follow:
                raise
            echo_lines([f"Note: the recording ends here, because {lost}"], err=True)
