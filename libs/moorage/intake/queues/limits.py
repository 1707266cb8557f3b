"""Limits on users and groups, checked against their own queue and against those above it."""

import re
from collections import ChainMap
from typing import NamedTuple

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.intake.queues.amounts import Amounts, WrittenQuota, excess, least, read_amounts
from moorage.model.queues import ANYONE, Limit
from moorage.model.resources import resources_of

NAME_PATTERNS = {
    "user": re.compile(r"[_a-zA-Z][a-zA-Z0-9:#/_.@-]*[$]?"),
    "group": re.compile(r"[_a-zA-Z][a-zA-Z0-9:_.-]*"),
}


class Ceiling(NamedTuple):
    """What the queues above allow one user or group."""

    resources: Amounts
    applications: int
    queue: str


Ceilings = ChainMap[tuple[str, str], Ceiling]
"""By `user` or `group`, and name."""


class WrittenLimit(NamedTuple):
    limit: Limit
    fields: dict[str, Field]


def read_limits(field: Field) -> list[WrittenLimit]:
    seen: dict[str, dict[str, Field]] = {"user": {}, "group": {}}
    return [_read_limit(item, seen) for item in field.items()]


def _read_limit(item: Field, seen: dict[str, dict[str, Field]]) -> WrittenLimit:
    fields = item.fields("limit", "users", "groups", "maxresources", "maxapplications")
    fields["limit"].text()
    users, groups = (_read_names(fields[f"{kind}s"], kind, seen[kind]) for kind in ("user", "group"))
    if not users and not groups:
        item.error("a limit needs users or groups")
    known_problems = len(item.problems)
    resources, applications = read_amounts(fields["maxresources"]), fields["maxapplications"].count()
    if resources and not any(resources.values()):
        fields["maxresources"].error("needs at least one positive amount")
    elif not resources and not applications and len(item.problems) == known_problems:
        item.error("a limit needs maxresources or a maxapplications above 0")
    return WrittenLimit(Limit(users, groups, resources_of(resources), applications), fields)


def _read_names(field: Field, kind: str, seen: dict[str, Field]) -> tuple[str, ...]:
    names = []
    for item in field.items():
        name = item.text()
        if name != ANYONE and not NAME_PATTERNS[kind].fullmatch(name):
            item.error(f"{quoted(name)} is not * or a {kind} name ({NAME_PATTERNS[kind].pattern})")
        elif name in seen:
            item.error(f"{kind} {quoted(name)} already has a limit on this queue")
        elif ANYONE in seen:
            item.error(f"{kind} {quoted(name)} comes after {kind} *, which must be the last")
        elif name == ANYONE and kind == "group" and not seen:
            item.error("group * stands for all other groups, so a named group must come before it")
        seen[name] = item
        names.append(name)
    return tuple(names)


def check_limits(limits: list[WrittenLimit], path: str, quota: WrittenQuota, above: Ceilings) -> Ceilings:
    """Gives the ceilings for the queue's children."""
    below = above.new_child() if limits else above
    for limit, fields in limits:
        resources = dict(limit.max_resources)
        if over := excess(resources, quota.max):
            fields["maxresources"].error(f"exceeds the max of {path}: {over}")
        if 0 < quota.max_applications < limit.max_applications:
            fields["maxapplications"].error(
                f"{limit.max_applications} exceeds the maxapplications of {path}, {quota.max_applications}"
            )
        for kind, names in (("user", limit.users), ("group", limit.groups)):
            for name in names:
                own = above.get((kind, name))
                if ceiling := own or above.get((kind, ANYONE)):
                    whose = f"the limit of {kind} {quoted(name if own else ANYONE)} on {ceiling.queue}"
                    _check_ceiling(limit, fields, ceiling, whose)
                below[kind, name] = Ceiling(
                    least(own.resources if own else {}, resources), limit.max_applications, path
                )
    return below


def _check_ceiling(limit: Limit, fields: dict[str, Field], ceiling: Ceiling, whose: str) -> None:
    if over := excess(dict(limit.max_resources), ceiling.resources):
        fields["maxresources"].error(f"exceeds {whose} or above: {over}")
    if ceiling.applications and not 0 < limit.max_applications <= ceiling.applications:
        fields["maxapplications"].error(
            f"{limit.max_applications or 'no limit'} exceeds {whose}, {ceiling.applications} applications"
        )
