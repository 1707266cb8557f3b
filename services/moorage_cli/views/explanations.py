"""Explanations as text. Pods of which the same is said share a section."""

from collections.abc import Iterable, Iterator

from moorage.engine.explaining.explanation import Explanation, Status
from moorage_cli.views.text import counted, moment, some, table


def explanation_lines(explanations: Iterable[Explanation]) -> Iterator[str]:
    groups: dict[tuple[str, ...], list[str]] = {}
    for each in explanations:
        groups.setdefault((each.reason, *_details(each)), []).append(each.pod)
    for index, ((reason, *details), pods) in enumerate(groups.items()):
        yield from [""] * bool(index)
        yield f"{some(pods)}: {reason}"
        yield from (f"  {line}" for line in details)


def _details(each: Explanation) -> Iterator[str]:
    facts = []
    if each.application:
        facts.append(("Application", f"{each.application} ({each.application_why}), user {each.user}"))
        facts.append(("Queue", f"{each.queue} ({each.queue_why})"))
    requests = ", ".join(f"{name} {amount}" for name, amount in each.requests.items())
    facts.append(("Requests", f"{requests or 'nothing'}; priority {each.priority}"))
    if gang := each.gang:
        minimum = "" if gang.minimum is None else f", minimum {gang.minimum}"
        deadline = f"; times out at {moment(gang.deadline_ms)}" if gang.deadline_ms else ""
        counts = f"{counted(gang.members, 'pod')}{minimum}, {gang.placed} placed"
        facts.append(("Gang", f"{gang.name}: {counts}, {gang.standing}{deadline}"))
    if each.status is Status.WAITING:
        facts.append(("Feasible", f"{len(each.feasible):,} of {counted(each.nodes, 'node')}: {some(each.feasible)}"))
    yield from (line.removesuffix(":") for line in table(facts, left=2))
    if each.rules:
        rows = [(rule.rule, rule.reason, f"{rule.refused:,}", f"{rule.refused_alone:,}") for rule in each.rules]
        yield from table([("RULE", "REASON", "REFUSED", "BY ITSELF"), *rows], left=2)
    steps = [hindrance.remedy for hindrance in each.hindrances if hindrance.remedy]
    for index, remedy in enumerate(each.remedies):
        steps.append(f"{'or ' * bool(index)}{f'on {remedy.node}: ' * bool(remedy.node)}{'; '.join(remedy.changes)}")
    if steps:
        yield "To let it run:"
        yield from (f"  {step}" for step in steps)
