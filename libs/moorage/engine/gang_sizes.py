"""Whether a gang would pass a max even if nothing else ran."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from moorage.engine.queues.accounts import Account
from moorage.engine.queues.applications import Application
from moorage.engine.waiting.gangs import Gang, Quorum
from moorage.model.gangs import TaskGroups
from moorage.model.resources import PODS, Resources, format_amount


class Excess(NamedTuple):
    account: Account
    why: str


def why_task_groups_never_fit(app: Application, declared: TaskGroups) -> str:
    excess = _first_excess((app, group.spec.requests, group.min_member) for group in declared.groups)
    return excess.why if excess else ""


def excess_over_max(gang: Gang, quorum: Quorum) -> Excess | None:
    """By the members that it still needs, as far as their sizes are known, or by the size that its group declares."""
    group, app = gang.group, gang.app
    if gang.ref and group is None:
        return None
    present = Counter((entry.app, entry.shape) for entry in quorum.present)
    needs = [(owner, shape.requests, count) for (owner, shape), count in present.items() if owner]
    needs += [(app, each.spec.requests, count) for each, count in quorum.missing]
    needs.append((app, ((PODS, 1),), quorum.unknown))
    declared = group.min_resources if group and not gang.count("placed") else ()
    return _first_excess([(app, declared, 1)]) or _first_excess(needs)


def _first_excess(needs: Iterable[tuple[Application, Resources, int]]) -> Excess | None:
    totals: defaultdict[Account, Counter[str]] = defaultdict(Counter)
    for app, requests, count in needs:
        for account in app.accounts:
            if account.limit:
                totals[account].update({name: amount * count for name, amount in requests})
    for account, total in totals.items():
        for name, limit in account.limit.items():
            if total[name] > limit:
                needed, most = format_amount(name, total[name]), format_amount(name, limit)
                return Excess(account, f"the gang needs {needed} of {name}, and the max of {account.title} is {most}")
    return None
