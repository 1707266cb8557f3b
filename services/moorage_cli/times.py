"""Durations and moments on the command line."""

import click

from moorage.intake.errors import FieldError
from moorage.intake.times import duration_ms, timestamp_ms


def parse_duration(_context: click.Context, _parameter: click.Parameter, text: str | None) -> int | None:
    try:
        milliseconds = None if text is None else duration_ms(text)
    except FieldError as error:
        raise click.BadParameter(error.cause) from None
    if milliseconds and milliseconds < 0:
        raise click.BadParameter("a duration cannot be negative")
    return milliseconds


def parse_moment(text: str, flag: str) -> tuple[int, bool]:
    """Milliseconds, and whether they are a duration. A time without a zone is in UTC."""
    if not text.isdecimal() and (time_ms := timestamp_ms(text)):
        return time_ms, False
    try:
        return abs(duration_ms(text)), True
    except FieldError:
        cause = f"{text[:40]!r} is neither a time such as 2026-01-31T02:15:00Z nor a duration such as 90m"
        raise click.BadParameter(cause, param_hint=flag) from None
