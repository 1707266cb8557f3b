"""Answers `moorage explain` and `moorage queues`, in the console or in the command itself."""

import msgspec

from moorage.engine.explaining.explainer import Explainer, choose_pods
from moorage.engine.state import State
from moorage.errors import MoorageError
from moorage.model.queue_names import ROOT
from moorage.runtime.clock import now_ms
from moorage_console import capacity
from moorage_console.checks import run_checks
from moorage_console.questions import AboutPods, Answer, Question
from moorage_console.survey import take_survey
from moorage_console.views.queues import describe_queue


async def answer(state: State, message: bytes) -> bytes:
    """Empty for a question that cannot be read, as one from another release may be."""
    try:
        question: Question = msgspec.json.decode(message, type=Question)
        found = _pods(state, question.names) if isinstance(question, AboutPods) else await _queues(state, question.path)
    except msgspec.DecodeError:
        return b""
    except MoorageError as error:
        found = Answer(refusal=str(error))
    return msgspec.json.encode(found)


def _pods(state: State, names: tuple[str, ...]) -> Answer:
    stale = state.stale_kinds(now_ms())
    return Answer(
        explanations=list(map(Explainer(state).explain, choose_pods(state, names, state.settings.scheduler_names))),
        warnings=[f"no watcher reports {', '.join(stale)}, so pods that need these are not placed"] if stale else [],
    )


async def _queues(state: State, path: str) -> Answer:
    survey = await take_survey(state)
    top = state.queues.by_path.get(path.lower()) or state.queues.by_path.get(f"{ROOT}.{path.lower()}")
    if top is None:
        raise MoorageError(f"there is no queue {path!r}")
    queues = [describe_queue(survey, queue) for queue in top.subtree()]
    return Answer(
        queues={"capacity": capacity.totals(state.nodes), "queues": queues},
        warnings=[check.fault for check in run_checks(state, now_ms()) if check.fault],
    )
