"""Plain text and JSON on standard output, and progress on standard error."""

import sys
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import click
import msgspec

_PROGRESS_AFTER_S = 2.0


def echo_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def echo_lines(lines: Iterable[str], err: bool = False) -> None:
    """Names and messages come from users, and must not steer the terminal."""
    click.echo("\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines), err=err)


def echo_notes(notes: Iterable[str]) -> None:
    for note in notes:
        echo_lines([f"Note: {note}"], err=True)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """The first `left` columns are set left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def span(milliseconds: float) -> str:
    seconds = milliseconds / 1000
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def moment(time_ms: int) -> str:
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Progress:
    """One line that is rewritten on a terminal, and a line now and then elsewhere. Short runs show nothing."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_PROGRESS_AFTER_S if self._on_terminal else 5 * _PROGRESS_AFTER_S)
        self._shown = False

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown and self._on_terminal:
            click.echo("\r\x1b[K", err=True, nl=False)

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def show(self, text: str) -> None:
        self._shown, self._due = True, time.monotonic() + (0.25 if self._on_terminal else 10)
        click.echo(f"\r{text}\x1b[K" if self._on_terminal else text, err=True, nl=not self._on_terminal)
