"""A descheduling pass."""

from collections.abc import Iterator, Sequence

from moorage.engine.descheduling.planner import Plan
from moorage_cli.views.text import counted, table

_MOST_ROWS = 200
_MOST_UNCHANGED_NODES = 30


def plan_json(plan: Plan) -> dict[str, object]:
    moves = [
        {"pod": str(move.pod), "from": move.source, "to": move.destination or None}
        | {"strategy": move.strategy, "policy": move.policy, "reason": move.reason}
        for move in plan.moves
    ]
    spared = [{"pod": str(pod), "node": node, "strategy": name, "reason": why} for pod, node, name, why in plan.spared]
    utilization = {"before": plan.before, "after": plan.after}
    return {"moves": moves, "leftAlone": spared, "utilization": utilization, "notes": plan.notes}


def plan_lines(plan: Plan) -> Iterator[str]:
    yield from (f"Note: {note}" for note in plan.notes)
    yield f"{counted(len(plan.moves), 'move')}, {counted(len(plan.spared), 'candidate')} left alone."
    moves = [(str(each.pod), each.source, each.destination or "-", each.strategy, each.reason) for each in plan.moves]
    yield from _section(("POD", "FROM", "TO", "STRATEGY", "REASON"), moves)
    spared = [(str(pod), *rest) for pod, *rest in plan.spared]
    yield from _section(("LEFT ALONE", "NODE", "STRATEGY", "REASON"), spared)
    few = len(plan.before) <= _MOST_UNCHANGED_NODES
    nodes = [
        (node, *(_change(before[name], plan.after[node][name]) for name in before))
        for node, before in plan.before.items()
        if few or before != plan.after[node]
    ]
    names = next(iter(plan.before.values()), {})
    yield from _section(("REQUESTED ON", *(name.upper() for name in names)), nodes)


def _section(head: tuple[str, ...], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield ""
        yield from table([head, *rows[:_MOST_ROWS]], left=len(head))
    if len(rows) > _MOST_ROWS:
        yield f"and {len(rows) - _MOST_ROWS:,} more, which -o json lists"


def _change(before: float, after: float) -> str:
    return f"{before:.0f}%" if before == after else f"{before:.0f}% -> {after:.0f}%"
