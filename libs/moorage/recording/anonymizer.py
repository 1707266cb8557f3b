"""Renames everything that users named, and decides again under the new names."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from moorage.model.checkpoints import Part
from moorage.model.decisions import CreatePlaceholders, Decision, Waiting
from moorage.model.devices import Attribute, ValueKind
from moorage.model.frames import Decided, Frame
from moorage.recording.pseudonyms import Pseudonyms
from moorage.recording.replay import Difference, LaggingFold, engine_at, first_difference

T = TypeVar("T")

WITHHELD = "(withheld)"

_PROSE = frozenset(
    ("message", "why", "detail", "error", "warning", "conflict", "failure", "Proposal.reason", "priority_class_field")
)
_KEPT = frozenset(
    (
        *("Announce.reason", "FailPods.reason", "phase", "protocol", "effect", "access_modes", "unsupported"),
        *("strategy", "SavedGang.reported", "excess"),
    )
)
"""Fields that hold only Kubernetes' words and ours. Any field that is not listed here is renamed."""
_MAX_PLACEHOLDERS = 200_000


class _Rewriter:
    """Copies records with their prose withheld, and with names changed if it has pseudonyms."""

    def __init__(self, pseudonyms: Pseudonyms | None) -> None:
        self.known: dict[str, str] = {}
        self._pseudonyms = pseudonyms
        self._treatments: Callable[[Any], list[Callable[[Any], Any]]] = cache(self._treatments_of)

    def __call__(self, value: T) -> T:
        rewritten: T = self._rewrite(value)
        return rewritten

    def _rewrite(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return (self.known.get(value) or self._pseudonyms.name(value)) if self._pseudonyms else value
        if isinstance(value, Attribute) and value.kind is not ValueKind.STRING:
            return replace(value, name=self._rewrite(value.name))
        if isinstance(value, Struct):
            return kind(*[treat(item) for treat, item in zip(self._treatments(kind), astuple(value), strict=True)])
        if kind is dict:
            return {self._rewrite(key): self._rewrite(item) for key, item in value.items()}
        if kind is tuple or kind is list:
            items = map(self._rewrite, value)
            return kind(sorted(items) if kind is tuple and _is_sorted_by_name(value) else items)
        return value

    def _treatments_of(self, kind: type[Struct]) -> list[Callable[[Any], Any]]:
        special: dict[str, Callable[[Any], Any]] = dict.fromkeys(_KEPT, lambda value: value)
        special |= dict.fromkeys(_PROSE, lambda text: text and WITHHELD)
        special |= {
            "failure": lambda text: text and f"{text.partition(': ')[0]}: {WITHHELD}",
            "properties": lambda _: (),
        }
        if names := self._pseudonyms:
            special |= dict.fromkeys(("user_pattern", "group_pattern"), names.pattern)
            special["selectors"] = lambda texts: tuple(map(names.expression, texts))
            special["QueueConfig.text"] = lambda text: text and f"# {WITHHELD} {names.digest(text).hex()}\n"
        fields = kind.__struct_fields__
        return [special.get(f"{kind.__name__}.{field}") or special.get(field, self._rewrite) for field in fields]


def _is_sorted_by_name(value: tuple[Any, ...]) -> bool:
    """As amounts and label pairs are."""
    names = [item[0] for item in value if type(item) is tuple and len(item) == 2 and type(item[0]) is str]
    return len(names) == len(value) > 1 and names == sorted(set(names))


class Anonymizer:
    """Its frames replay with no difference, because their decisions are its own."""

    def __init__(self, parts: list[Part]) -> None:
        self._rename = _Rewriter(Pseudonyms())
        self._mute = _Rewriter(None)
        self.parts = self._rename(parts)
        self.changed = 0
        """Passes that came out otherwise than in the log."""
        self.difference: Difference | None = None
        self._fold = LaggingFold(engine_at(self.parts))

    def rewrite(self, position: int, frame: Frame) -> Frame | None:
        """None for a pass that has nothing to say any more."""
        rewritten: Frame | None
        if isinstance(frame, Decided) and self._fold.can_repeat(frame):
            rewritten = self._fold.repeat(frame)
            self._compare(position, frame, rewritten.decisions if rewritten else [])
        else:
            rewritten = self._rename(frame)
        if rewritten is not None:
            self._fold.add(position, rewritten)
        return rewritten

    def _compare(self, position: int, recorded: Decided, decisions: list[Decision]) -> None:
        self._learn_placeholders(recorded.decisions, decisions)
        theirs, ours = self._rename(_deeds(recorded.decisions)), self._mute(_deeds(decisions))
        if theirs != ours:
            self.changed += 1
            self.difference = self.difference or first_difference(position, replace(recorded, decisions=theirs), ours)

    def _learn_placeholders(self, recorded: list[Decision], ours: list[Decision]) -> None:
        """The engine makes their names, so the pods that the watch reports must take those."""
        old, new = (
            [name for order in decisions if isinstance(order, CreatePlaceholders) for name in order.names]
            for decisions in (recorded, ours)
        )
        known = self._rename.known
        known.update(zip(old, new, strict=False))
        if len(known) > _MAX_PLACEHOLDERS:
            self._rename.known = dict(list(known.items())[len(known) // 2 :])


def _deeds(decisions: list[Decision]) -> list[Decision]:
    """A pod is told again why it waits where the checkpoint's words were withheld, which changes nothing."""
    return [decision for decision in decisions if not isinstance(decision, Waiting)]
