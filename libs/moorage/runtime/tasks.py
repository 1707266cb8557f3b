"""Helpers for trees of tasks."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

Failure = TypeVar("Failure", bound=Exception)


def first_cause(error: BaseException) -> BaseException:
    """The failure that brought a nest of task groups down."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def until_failure(work: Awaitable[None], expected: type[Failure]) -> Failure | None:
    """Runs `work`, and returns the expected failure if that is what ended it, however deep in task groups."""
    failure: Failure | None = None
    try:
        # In a task of its own, a failing group cannot take a cancellation of the caller for its own and swallow it.
        await asyncio.ensure_future(work)
    except* expected as errors:
        cause = first_cause(errors)
        assert isinstance(cause, expected)
        failure = cause
    caller = asyncio.current_task()
    if caller is not None and caller.cancelling():
        raise asyncio.CancelledError
    return failure
