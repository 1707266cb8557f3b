"""A simulation's outcome as text."""

from collections.abc import Iterable, Iterator

from moorage.offline.outcome import Outcome
from moorage_cli.views.text import counted, some, span, table

_MAX_LISTED = 200


def outcome_lines(outcome: Outcome) -> Iterator[str]:
    if outcome.placements:
        ended = dict.fromkeys(outcome.finished, "finished")
        rows = [(pod, node, ended.get(pod, "")) for pod, node in list(outcome.placements.items())[:_MAX_LISTED]]
        yield from table([("POD", "NODE", ""), *rows], left=3)
        if len(outcome.placements) > _MAX_LISTED:
            yield f"and {len(outcome.placements) - _MAX_LISTED:,} more; -o json lists all"
        yield ""
    yield from _grouped("Evicted", outcome.eviction_reasons.items())
    yield from _grouped("Not placed", outcome.pending.items())
    if outcome.resources:
        usage = [(name, each.allocated, each.idle, f"{each.share:.1%}") for name, each in outcome.resources.items()]
        yield from table([("RESOURCE", "ALLOCATED", "IDLE", "USE"), *usage])
        yield ""
    counts = f"{len(outcome.pending):,} not placed, {len(outcome.evictions):,} evicted"
    after = f", after {span(outcome.seconds * 1000)} of virtual time" if outcome.seconds else ""
    yield f"{counted(len(outcome.placements), 'pod')} placed, {counts}{after}."


def _grouped(title: str, reasons: Iterable[tuple[str, str]]) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for pod, why in reasons:
        groups.setdefault(why, []).append(pod)
    if groups:
        yield f"{title}:"
        yield from (f"  {some(pods)}: {why}" for why, pods in list(groups.items())[:_MAX_LISTED])
        if len(groups) > _MAX_LISTED:
            yield f"  and pods with {len(groups) - _MAX_LISTED:,} other reasons; -o json lists all"
        yield ""
