"""What a replay found, as text and as JSON."""

from collections.abc import Iterator
from enum import Enum

from msgspec import Struct
from msgspec.structs import asdict

from moorage.engine.engine import ENGINE_VERSION
from moorage.engine.explaining.explainer import is_waiting
from moorage.recording.format import Recording
from moorage.recording.replay import Difference, Replay
from moorage.recording.story import Happening
from moorage_cli.views.text import counted, echo_notes, moment, span, table

_MAX_SHOWN = 600


def replay_json(recording: Recording, replay: Replay) -> dict[str, object]:
    difference = replay.difference
    return {
        "same": difference is None,
        "cut_off": recording.cut_off,
        "format": recording.version,
        "anonymized": recording.opening.anonymized,
        "first_time": moment(replay.first_ms) if replay.frames else None,
        "last_time": moment(replay.last_ms) if replay.frames else None,
        "position": replay.fold.engine.position,
        "frames": replay.frames,
        "events": replay.fold.events,
        "passes": replay.passes,
        "decisions": replay.decisions,
        "unchecked_passes": replay.unchecked,
        "differing_passes": replay.differing,
        "difference": difference and {name: _plain(value) for name, value in vars(difference).items()},
    }


def replay_lines(recording: Recording, replay: Replay) -> Iterator[str]:
    engine, opening = replay.fold.engine, recording.opening
    state = engine.state
    yield f"{recording.name}: {'an anonymized' if opening.anonymized else 'a'} recording of a {opening.source}"
    if replay.frames:
        times = f"{moment(replay.first_ms)} to {moment(replay.last_ms)} ({span(replay.last_ms - replay.first_ms)})"
        yield f"{counted(replay.frames, 'frame')} with {counted(replay.fold.events, 'event')}, {times}"
    waiting = sum(
        is_waiting(each) and each.pod.scheduler in state.settings.scheduler_names for each in state.pods.values()
    )
    sizes = (
        f"{counted(state.nodes.count, 'node')}, {counted(state.priorities.total(), 'pod')} placed, {waiting:,} waiting"
    )
    yield f"At position {engine.position}: {sizes}"
    if recording.cut_off:
        yield "The file is cut off there, so it was replayed as far as it goes."
    if replay.unchecked:
        yield f"{_passes(replay.unchecked)} began before the frames at hand, and could not be made again."
    if replay.other_versions:
        versions = ", ".join(map(str, sorted(replay.other_versions)))
        yield f"Engine version {versions} made these decisions and this is {ENGINE_VERSION}, so they may differ."
    if replay.difference is None:
        yield f"No difference: {counted(replay.decisions, 'decision')} in {_passes(replay.passes)} came out the same."
    else:
        yield from difference_lines(replay.difference)
        if replay.differing > 1:
            yield f"{replay.differing:,} of {_passes(replay.passes)} differ."


def difference_lines(difference: Difference) -> Iterator[str]:
    place = f"position {difference.position} ({moment(difference.time_ms)})"
    yield f"The first difference is at {place}, decision {difference.index + 1}:"
    if difference.recorded is difference.recomputed is None:
        yield "  the recorded pass would not have been made at that position and time"
        return
    for title, decision in (("recorded:  ", difference.recorded), ("recomputed:", difference.recomputed)):
        text = "nothing" if decision is None else repr(decision)
        yield f"  {title} {text[:_MAX_SHOWN]}{'...' * (len(text) > _MAX_SHOWN)}"


def story_lines(happenings: list[Happening]) -> list[str]:
    rows = [(moment(each.time_ms), str(each.position), f"{each.pod} {each.text}") for each in happenings]
    return table([("TIME", "POSITION", "WHAT HAPPENED"), *rows], left=3)


def _passes(count: int) -> str:
    return f"{count:,} pass{'es' * (count != 1)}"


def _plain(value: object) -> object:
    """Records are stored as arrays, which people cannot read."""
    if isinstance(value, Struct):
        return {"type": type(value).__name__} | {name: _plain(item) for name, item in asdict(value).items()}
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value.value if isinstance(value, Enum) else value


def note_if_cut_off(recording: Recording) -> None:
    if recording.cut_off:
        echo_notes([f"{recording.name} is cut off, and was read as far as it goes"])
