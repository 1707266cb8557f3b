"""Puts a question to the live log."""

import asyncio

import msgspec

from moorage.bus.connection import connect
from moorage.bus.follower import fold_to_end
from moorage.bus.log import Log, find_log
from moorage.bus.options import BusOptions
from moorage.bus.questions import ask
from moorage.errors import MoorageError
from moorage.runtime.collector import tune_garbage_collector
from moorage_console.questions import AboutPods, Answer, Question


def ask_the_log(options: BusOptions, command: str, question: Question) -> Answer:
    """A console answers at once. Without one the log is folded here, which takes seconds in a large cluster."""
    answer = msgspec.json.decode(asyncio.run(_ask(options, command, question)), type=Answer)
    if answer.refusal:
        raise MoorageError(answer.refusal)
    return answer


async def _ask(options: BusOptions, command: str, question: Question) -> bytes:
    message = msgspec.json.encode(question)
    # Explaining every waiting pod could hold the console up.
    is_brief = question != AboutPods(())
    async with connect(options, command) as bus:
        log = await find_log(bus)
        return (is_brief and await ask(log, message)) or await _fold_and_answer(log, message)


async def _fold_and_answer(log: Log, message: bytes) -> bytes:
    from moorage.engine.engine import Engine
    from moorage_console.answers import answer

    tune_garbage_collector()
    return await answer((await fold_to_end(log, Engine)).state, message)
