"""Placement rules and their filters."""

import re

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.intake.queues.limits import NAME_PATTERNS
from moorage.intake.queues.patterns import matcher_of
from moorage.intake.queues.tree import Tree
from moorage.model.queue_names import NAME_RULE, RECOVERY_QUEUE, ROOT, is_queue_name, is_within
from moorage.model.queues import PlacementRule, RuleFilter, RuleKind

MAX_RULES = 1000
_TAGS = ("namespace", "namespace.parentqueue")
_PATTERN_CHARACTER = re.compile(r"[\^$*+?()\[{}|]")


def read_rules(field: Field, tree: Tree) -> tuple[PlacementRule, ...]:
    items = field.items()
    if sum(_chain_length(item.value) for item in items) > MAX_RULES:
        field.error(f"has more than {MAX_RULES:,} rules, parents included")
        return ()
    rules = []
    for item in items:
        if rule := _read_rule(item):
            _check_destination(item, rule, tree)
            rules.append(rule)
    return tuple(rules)


def _chain_length(rule: object) -> int:
    return 1 + _chain_length(rule.get("parent")) if isinstance(rule, dict) else 0


def _read_rule(field: Field) -> PlacementRule | None:
    """None if it, or a parent of it, does not say where it leads."""
    fields = field.fields("name", "create", "value", "parent", "filter")
    name, create, value = fields["name"].text(), fields["create"].flag(), fields["value"].text().lower()
    rule_filter = _read_filter(fields["filter"])
    parent = _read_rule(fields["parent"]) if fields["parent"].given else None
    try:
        kind = RuleKind(name.lower())
    except ValueError:
        fields["name"].error(f"{quoted(name)} is not a placement rule; the rules are {', '.join(RuleKind)}")
        return None
    if fault := _fault_in_value(kind, value, fields["parent"].given):
        fields["value"].error(fault)
        return None
    if kind is RuleKind.TAG and value not in _TAGS:
        fields["value"].warn(f"never matches: the tags are {' and '.join(_TAGS)}, and pod labels are not tags")
    elif kind is RuleKind.FIXED and value.startswith(ROOT) and not is_within(value, ROOT):
        fields["value"].warn("is an ordinary queue name here; YuniKorn takes it for a full path and cannot use it")
    if fields["parent"].given and parent is None:
        return None
    return PlacementRule(kind, create, value if kind in (RuleKind.FIXED, RuleKind.TAG) else "", rule_filter, parent)


def _fault_in_value(kind: RuleKind, value: str, has_parent: bool) -> str:
    if kind in (RuleKind.FIXED, RuleKind.TAG) and not value:
        return f"a {kind} rule needs a value"
    if kind is RuleKind.FIXED and not all(is_queue_name(part) for part in value.split(".")):
        return f"{quoted(value)} is not a queue name or path (each part has {NAME_RULE})"
    if kind is RuleKind.FIXED and is_within(value, ROOT) and has_parent:
        return f"{quoted(value)} is a full path, so the rule cannot have a parent"
    return ""


def _read_filter(field: Field) -> RuleFilter | None:
    fields = field.fields("type", "users", "groups")
    written_type = fields["type"].text()
    if written_type.lower() not in ("", "allow", "deny"):
        fields["type"].error(f"{quoted(written_type)} is not allow or deny")
    deny = written_type.lower() == "deny"
    if deny and written_type != "deny":
        fields["type"].warn(f"{written_type} denies here; YuniKorn allows unless it is written in lower case")
    users, user_pattern = _read_filter_list(fields["users"], "user")
    groups, group_pattern = _read_filter_list(fields["groups"], "group")
    rule_filter = RuleFilter(deny, users, groups, user_pattern, group_pattern)
    return None if rule_filter == RuleFilter() else rule_filter


def _read_filter_list(field: Field, kind: str) -> tuple[tuple[str, ...], str]:
    """Exact names, or one pattern."""
    items = field.items()
    names = tuple(item.text() for item in items)
    if len(names) == 1 and _PATTERN_CHARACTER.search(names[0]):
        try:
            matcher_of(names[0])
        except ValueError as error:
            items[0].error(str(error))
        return (), names[0]
    for item, name in zip(items, names, strict=True):
        if NAME_PATTERNS[kind].fullmatch(name):
            continue
        if len(names) == 1:
            item.error(f"{quoted(name)} is neither a {kind} name nor a regular expression")
        else:
            item.warn(f"matches a {kind} of exactly this name here; YuniKorn drops it (only a lone entry is a pattern)")
    return names, ""


def _fixed_start(rule: PlacementRule | None) -> tuple[str, bool]:
    """The path that a chain's outermost `fixed` rules spell, and whether another kind of rule follows them."""
    if rule is None:
        return ROOT, False
    path, open_ended = _fixed_start(rule.parent)
    if open_ended or rule.kind is not RuleKind.FIXED:
        return path, True
    return rule.value if is_within(rule.value, ROOT) else f"{path}.{rule.value}", False


def _check_destination(field: Field, rule: PlacementRule, tree: Tree) -> None:
    path, open_ended = _fixed_start(rule)
    if is_within(path, RECOVERY_QUEUE):
        field.error(f"{RECOVERY_QUEUE} takes no submissions")
        return
    queue, reached = tree.root, ROOT
    for name in path.split(".")[1:]:
        child = next((child for child in queue.children if child.name == name), None)
        if child is None:
            if not queue.parent:
                field.error(f"leads to {path}, but {reached} is a leaf queue; give it parent: true")
            elif not rule.create:
                field.error(f"leads to {path}, which does not exist; add the queue, or create: true")
            return
        queue, reached = child, f"{reached}.{name}"
    marked = path in tree.marked_parents
    if open_ended and not queue.parent:
        field.error(f"places queues below {path}, which is a leaf queue; give it parent: true")
    elif open_ended and not marked:
        field.warn(f"works here because {path} has children; YuniKorn also wants parent: true on it")
    elif not open_ended and marked:
        field.error(f"leads to {path}, which is a parent queue and cannot hold applications")
    elif not open_ended and queue.parent:
        field.warn(f"never matches, as in YuniKorn: {path} has children and cannot hold applications")
