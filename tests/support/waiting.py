"""Waiting on conditions."""

import asyncio
import inspect
import time

DEADLINE_S = 60


def eventually(condition, timeout=DEADLINE_S, interval=0.05):
    """Calls `condition` until it returns something true, and returns that. A failed assertion in it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _required(condition(), condition, timeout)
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


async def eventually_async(condition, timeout=DEADLINE_S, interval=0.02):  # noqa: ASYNC109
    """`eventually` for tests that run an event loop. `condition` may be a coroutine function."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
            return _required(await value if inspect.isawaitable(value) else value, condition, timeout)
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(interval)


def _required(value, condition, timeout):
    assert value, f"{getattr(condition, '__qualname__', condition)} still gave {value!r} after {timeout} s"
    return value
