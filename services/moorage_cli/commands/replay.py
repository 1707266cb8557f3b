"""`moorage replay`"""

import asyncio
from collections.abc import Iterator

import click

from moorage.bus.options import BusOptions
from moorage.engine.explaining.explainer import Explainer, find_pods
from moorage.errors import MoorageError
from moorage.recording.files import open_recording
from moorage.recording.format import Positioned, Recording
from moorage.recording.replay import Replay
from moorage.recording.story import Story
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.times import parse_moment
from moorage_cli.views.explanations import explanation_lines
from moorage_cli.views.replays import replay_json, replay_lines, story_lines
from moorage_cli.views.text import Progress, counted, echo_json, echo_lines, moment


@click.command("replay")
@click.argument("path", metavar="FILE")
@click.option("--until", metavar="WHEN", help="Stop at a position, a time, or this long after the start (10m).")
@click.option("--pod", metavar="POD", help="Tell this pod's story, and explain it where the replay ends.")
@click.option("--keep-going", is_flag=True, help="Go on after the first difference, and count the rest.")
@click.option("--console", is_flag=True, help="Browse the recording in the console, on a private NATS server.")
@click.option("--to-nats", is_flag=True, help="Play it into a new log at --nats-url, in place of deciding again.")
@output_option
@bus_options
def command(
    path: str,
    until: str | None,
    pod: str | None,
    keep_going: bool,
    console: bool,
    to_nats: bool,
    output: str,
    bus: BusOptions,
) -> None:
    """Make every decision of a recording again. Exits 0 if all are the same, else 1. Needs no cluster and no NATS."""
    if bool(pod) + console + to_nats > 1:
        raise click.UsageError("give only one of --pod, --console and --to-nats")
    tune_garbage_collector()
    with open_recording(path) as recording:
        frames = _frames(recording, until)
        if console:
            _browse(recording, frames)
        elif to_nats:
            asyncio.run(_play(bus, recording, frames))
        else:
            raise SystemExit(_decide_again(recording, frames, pod, keep_going or bool(pod), output))


def _frames(recording: Recording, until: str | None) -> Iterator[Positioned]:
    by_position = until is not None and until.isascii() and until.isdecimal() and len(until) < 20
    last_position = int(until) if until and by_position else None
    last_ms, relative = parse_moment(until, "--until") if until is not None and not by_position else (None, False)
    with Progress() as progress:
        for count, (position, frame) in enumerate(recording.frames()):
            if relative and last_ms is not None:
                last_ms, relative = frame.time_ms + last_ms, False
            if (last_position is not None and position > last_position) or (last_ms and frame.time_ms > last_ms):
                if not count:
                    raise MoorageError(f"the recording starts later, at position {position} ({moment(frame.time_ms)})")
                return
            yield position, frame
            if progress.due:
                progress.show(f"at {moment(frame.time_ms)}, position {position}")


def _decide_again(recording: Recording, frames: Iterator[Positioned], pod: str | None, go_on: bool, output: str) -> int:
    story = Story(pod) if pod else None
    replay = Replay(recording.parts, [story.listen] if story else [])
    recording.parts = []
    for position, frame in frames:
        if story and not replay.frames:
            story.begin(replay.fold.engine, frame.time_ms)
        replay.add(position, frame)
        if replay.difference and not go_on:
            break
    else:
        replay.fold.fold()
    if story and not replay.frames:
        story.begin(replay.fold.engine, 0)
    if story and not story.happenings:
        raise MoorageError(f"there is no pod {pod!r} in {recording.name}{' so far' * recording.cut_off}")
    state = replay.fold.engine.state
    explanations = list(map(Explainer(state).explain, find_pods(state, pod))) if pod else []
    if output == "json":
        told = {"story": story.happenings, "pods": {each.pod: each for each in explanations}} if story else {}
        echo_json(replay_json(recording, replay) | told)
    else:
        lines = [*story_lines(story.happenings), ""] if story else []
        lines += [*explanation_lines(explanations), ""] if explanations else []
        echo_lines([*lines, *replay_lines(recording, replay)])
    return int(replay.difference is not None)


async def _play(options: BusOptions, recording: Recording, frames: Iterator[Positioned]) -> None:
    from moorage.bus.connection import connect
    from moorage.recording.playback import play

    async with connect(options, "replay") as bus:
        count = await play(bus, recording.opening.position, recording.parts, frames)
    cut_off = " The file is cut off there." * recording.cut_off
    echo_lines([f"Played {counted(count, 'frame')} into the log {options.log_name!r} at {bus.address}.{cut_off}"])


def _browse(recording: Recording, frames: Iterator[Positioned]) -> None:
    from moorage.local.interrupts import until_interrupted
    from moorage.local.nats_server import nats_server
    from moorage.local.scratch import reserved_port
    from moorage.runtime.options import ServiceOptions
    from moorage.runtime.service import run_service
    from moorage_console.options import ConsoleOptions
    from moorage_console.service import Console

    with until_interrupted(), nats_server(in_memory=False) as server, reserved_port(ConsoleOptions.port) as port:
        bus = BusOptions(server.url)
        asyncio.run(_play(bus, recording, frames))
        echo_lines([f"The console is at http://{ConsoleOptions.address}:{port}/ until Ctrl-C."])
        run_service("console", Console(ConsoleOptions(port=port), bus).run, ServiceOptions(log_level="warning"))
