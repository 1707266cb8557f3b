"""Which queue an application goes to: placement rules, their filters, and ACLs."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import re2

from moorage.model.pods import Submission
from moorage.model.queue_names import (
    DEFAULT_QUEUE,
    MAX_QUEUE_DEPTH,
    NAME_RULE,
    RECOVERY_QUEUE,
    ROOT,
    is_queue_name,
    is_within,
)
from moorage.model.queues import ANYONE, Acl, PlacementRule, RuleFilter, RuleKind

_IMPLICIT_RULES = (PlacementRule(RuleKind.PROVIDED),)
_MAX_QUOTED = 200


class QueueView(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def is_leaf(self) -> bool: ...
    @property
    def draining(self) -> bool: ...
    @property
    def access(self) -> Acl: ...
    @property
    def parent(self) -> "QueueView | None": ...


class Placement(NamedTuple):
    path: str
    """Lower case; empty if the application is rejected. The queue, and ancestors of it, may not exist yet."""
    why: str


class _NoMatch(Exception):
    """The next rule is tried."""


class _Rejected(Exception):
    """No further rule is tried."""


def groups_of(submission: Submission) -> tuple[str, ...]:
    """A user who comes without groups is in one group of the same name."""
    return submission.groups or (submission.user,)


def place_application(
    rules: tuple[PlacementRule, ...],
    find: Callable[[str], QueueView | None],
    submission: Submission,
    tags: Mapping[str, str],
    bound: bool,
) -> Placement:
    """`find` takes a lower-case full path. An application that is `bound` already runs, so it is never rejected."""
    try:
        return _Applicant(find, submission, tags).place(rules or _IMPLICIT_RULES, bound)
    except _Rejected as rejection:
        if bound:
            return Placement(RECOVERY_QUEUE, f"already running, and {rejection}")
        return Placement("", f"application rejected: {rejection}")


class _Applicant:
    def __init__(self, find: Callable[[str], QueueView | None], submission: Submission, tags: Mapping[str, str]):
        self._find = find
        self._user = submission.user
        self._groups = groups_of(submission)
        self._asked_for = submission.queue
        self._tags = tags

    def place(self, rules: tuple[PlacementRule, ...], bound: bool) -> Placement:
        misses = []
        for number, rule in enumerate(rules, 1):
            title = f"rule {number} ({rule.kind} {rule.value})" if rule.value else f"rule {number} ({rule.kind})"
            try:
                path = self._path_from(rule)
                self._check_entry(path)
            except _NoMatch as miss:
                misses.append(f"{title}: {miss}")
            except _Rejected as rejection:
                raise _Rejected(f"placement {title}: {rejection}") from None
            else:
                return Placement(path, f"placed by {title}")
        if not bound and self._find(DEFAULT_QUEUE) is not None:
            try:
                self._check_entry(DEFAULT_QUEUE)
            except _NoMatch as miss:
                misses.append(f"default queue: {miss}")
            else:
                return Placement(DEFAULT_QUEUE, f"the default queue, as no rule matched ({'; '.join(misses)})")
        raise _Rejected(f"no placement rule matched ({'; '.join(misses)})")

    def _path_from(self, rule: PlacementRule) -> str:
        if rule.filter is not None and not self._passes(rule.filter):
            raise _NoMatch(f"its filter leaves out user {_quoted(self._user)}")
        name = self._name_from(rule).lower()
        if rule.kind is RuleKind.FIXED:
            is_full_path = is_within(name, ROOT)
        else:
            is_full_path = rule.kind is not RuleKind.USER and name.startswith(ROOT + ".")
            if not is_full_path:
                name = name.replace(".", "_dot_")
        if not all(is_queue_name(part) for part in name.split(".")):
            raise _Rejected(f"{_quoted(name)} is not a valid queue name (each part has {NAME_RULE})")
        path = name if is_full_path else f"{self._parent_path(rule.parent)}.{name}"
        if path.count(".") >= MAX_QUEUE_DEPTH:
            raise _Rejected(f"{_quoted(path)} is more than {MAX_QUEUE_DEPTH} queues deep")
        if not rule.create and self._find(path) is None:
            raise _NoMatch(f"queue {path} does not exist")
        return path

    def _name_from(self, rule: PlacementRule) -> str:
        match rule.kind:
            case RuleKind.FIXED:
                return rule.value
            case RuleKind.USER:
                return self._user
            case RuleKind.PROVIDED:
                name, lack = self._asked_for, "the pod names no queue"
            case RuleKind.TAG:
                name, lack = self._tags.get(rule.value.lower(), ""), f"the application has no tag {rule.value}"
        if not name:
            raise _NoMatch(lack)
        return name

    def _parent_path(self, rule: PlacementRule | None) -> str:
        if rule is None:
            return ROOT
        path = self._path_from(rule)
        queue = self._find(path)
        if queue is not None and queue.is_leaf:
            raise _Rejected(f"its parent rule gives {path}, which is a leaf queue")
        return path

    def _passes(self, rule_filter: RuleFilter) -> bool:
        user_pattern, group_pattern = rule_filter.user_pattern, rule_filter.group_pattern
        if not (rule_filter.users or rule_filter.groups or user_pattern or group_pattern):
            return not rule_filter.deny
        hit = _listed(self._user, rule_filter.users, user_pattern) or any(
            _listed(group, rule_filter.groups, group_pattern) for group in self._groups
        )
        return hit != rule_filter.deny

    def _check_entry(self, path: str) -> None:
        if is_within(path, RECOVERY_QUEUE):
            raise _NoMatch(f"queue {RECOVERY_QUEUE} takes no submissions")
        nearest_path = path
        while (nearest := self._find(nearest_path)) is None:
            nearest_path = nearest_path[: nearest_path.rindex(".")]
        if not self._may_submit(nearest):
            raise _NoMatch(f"user {_quoted(self._user)} may not submit to {path}")
        if nearest_path == path:
            if not nearest.is_leaf or nearest.draining:
                raise _NoMatch(f"queue {path} is {'draining' if nearest.draining else 'a parent queue'}")
        elif nearest.is_leaf or nearest.draining:
            state = "a leaf queue" if nearest.is_leaf else "draining"
            raise _Rejected(f"{path} cannot be created, because {nearest_path} is {state}")

    def _may_submit(self, queue: QueueView | None) -> bool:
        while queue is not None:
            access = queue.access
            if ANYONE in access.users or self._user in access.users or any(g in access.groups for g in self._groups):
                return True
            queue = queue.parent
        return False


def _listed(name: str, names: tuple[str, ...], pattern: str) -> bool:
    # RE2 is the dialect these files are written in, and no user name can make it take long.
    return name in names or (bool(pattern) and re2.search(pattern, name) is not None)


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")
