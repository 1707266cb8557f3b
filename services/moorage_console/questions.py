"""What the commands ask of a fold of the log. This is quick to import; `answers.py` needs the engine."""

from typing import Any

from msgspec import Struct

from moorage.engine.explaining.explanation import Explanation


class AboutPods(Struct, tag=True):
    names: tuple[str, ...]
    """With none, every pod of ours that waits."""


class AboutQueues(Struct, tag=True):
    path: str


Question = AboutPods | AboutQueues


class Answer(Struct):
    explanations: list[Explanation] = []
    queues: dict[str, Any] = {}
    warnings: list[str] = []
    refusal: str = ""
