"""The hierarchy of queues, each checked against its parent and its children."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import printable, quoted
from moorage.intake.queues.acls import read_access
from moorage.intake.queues.amounts import Amounts, WrittenQuota, excess, least, read_quota
from moorage.intake.queues.limits import Ceilings, WrittenLimit, check_limits, read_limits
from moorage.intake.queues.properties import PREEMPT_BY_PRIORITY, inheritable, policy_of, read_properties
from moorage.model.queue_names import MAX_QUEUE_DEPTH, NAME_RULE, RECOVERY_QUEUE, ROOT, is_queue_name
from moorage.model.queues import ChildTemplate, QueueSpec

_KEYS = (
    "name",
    "parent",
    "resources",
    "maxapplications",
    "properties",
    "submitacl",
    "adminacl",
    "childtemplate",
    "limits",
    "queues",
)


class Tree(NamedTuple):
    root: QueueSpec
    marked_parents: set[str]
    """The paths that say `parent: true` in so many words."""


class _Entry(NamedTuple):
    name: str
    fields: dict[str, Field]


class _Above(NamedTuple):
    """What a queue's ancestors pass down to it."""

    path: str
    max: Amounts
    max_applications: int
    properties: dict[str, str]
    ceilings: Ceilings
    template: ChildTemplate


def read_tree(queues: Field, partition_limits: Field) -> Tree:
    if not queues.given:
        queues.error("a partition needs queues")
    top = _entries(queues)
    if len(top) == 1 and top[0].name.lower() == ROOT:
        fields, children = top[0].fields, _entries(top[0].fields["queues"])
        if top[0].name != ROOT:
            fields["name"].error("root must be written in lower case")
    else:
        fields, children = Field(None, queues.problems, queues.path).fields(*_KEYS), top
    limits, own_limits = read_limits(partition_limits), read_limits(fields["limits"])
    if limits and own_limits and [each.limit for each in limits] != [each.limit for each in own_limits]:
        partition_limits.error("these are the limits of root, which has different ones of its own")
    marked = {ROOT}
    above = _Above("", {}, 0, {}, Ceilings(), ChildTemplate())
    root, _ = _read_queue(_Entry(ROOT, fields), children, own_limits or limits, above, marked)
    return Tree(root, marked)


def _entries(queues: Field) -> list[_Entry]:
    entries = []
    taken = set()
    for item in queues.items():
        fields = item.fields(*_KEYS)
        name = fields["name"].text()
        if not is_queue_name(name):
            fields["name"].error(
                f"{quoted(name)} is not a queue name ({NAME_RULE})" if name else "a queue needs a name"
            )
        elif name.lower() in taken:
            fields["name"].error(f"another queue here is named {name} too (case does not matter)")
        taken.add(name.lower())
        entries.append(_Entry(name, fields))
    return entries


def _read_queue(
    entry: _Entry, children: list[_Entry], limits: list[WrittenLimit], above: _Above, marked: set[str]
) -> tuple[QueueSpec, Amounts]:
    """Gives the queue, and what it counts for in the sum of its parent's children's guarantees."""
    name, fields = printable(entry.name.lower()), entry.fields
    path = f"{above.path}.{name}" if above.path else ROOT
    if path == RECOVERY_QUEUE:
        fields["name"].error(f"{RECOVERY_QUEUE} is reserved")
    if children and path.count(".") + 1 >= MAX_QUEUE_DEPTH:
        fields["queues"].error(f"queues may be nested {MAX_QUEUE_DEPTH} deep at most")
        children = []
    if fields["parent"].flag():
        marked.add(path)
    is_parent = path in marked or bool(children)

    quota = read_quota(fields["resources"], fields["maxapplications"])
    _check_quota(quota, path, above, fields["maxapplications"])
    properties = above.properties | read_properties(fields["properties"])
    template = _read_template(fields["childtemplate"], is_parent, properties, above.template)
    below = _Above(
        path,
        least(above.max, quota.max),
        quota.max_applications,
        inheritable(properties),
        check_limits(limits, path, quota, above.ceilings),
        template or above.template,
    )

    specs = []
    promised: Counter[str] = Counter()
    for child in children:
        grandchildren, child_limits = _entries(child.fields["queues"]), read_limits(child.fields["limits"])
        spec, guaranteed = _read_queue(child, grandchildren, child_limits, below, marked)
        specs.append(spec)
        promised.update(guaranteed)
    if over := excess(promised, quota.guaranteed):
        quota.guaranteed_field.error(f"the children of {path} are guaranteed more in total than it is: {over}")
    elif over := excess(promised, below.max):
        quota.max_field.error(f"the children of {path} are guaranteed more in total than its max: {over}")

    spec = QueueSpec(
        name,
        parent=is_parent,
        quota=quota.quota,
        policy=policy_of(properties),
        access=read_access(fields["submitacl"], fields["adminacl"]),
        limits=tuple(each.limit for each in limits),
        template=template,
        children=tuple(specs),
    )
    return spec, quota.guaranteed if any(quota.guaranteed.values()) else dict(promised)


def _check_quota(quota: WrittenQuota, path: str, above: _Above, max_applications: Field) -> None:
    for field in (quota.max_field, quota.guaranteed_field):
        if path == ROOT and field.given:
            field.error("root is the whole cluster and takes no resources")
    if over := excess(quota.guaranteed, quota.max):
        quota.guaranteed_field.error(f"{path} is guaranteed more than its max: {over}")
    if over := excess(quota.max, above.max):
        quota.max_field.error(f"the max of {path} exceeds that of a queue above it: {over}")
    if above.max_applications and not 0 < quota.max_applications <= above.max_applications:
        max_applications.error(
            f"{path} needs a maxapplications from 1 to {above.max_applications}, which is that of {above.path}"
        )


def _read_template(
    field: Field, is_parent: bool, queue_properties: dict[str, str], inherited: ChildTemplate
) -> ChildTemplate | None:
    """None where the template from above serves as it is."""
    fields = field.fields("maxapplications", "properties", "resources")
    quota = read_quota(fields["resources"], fields["maxapplications"])
    if over := excess(quota.guaranteed, quota.max):
        quota.guaranteed_field.warn(f"guarantees more than the max lets a queue use: {over}")
    properties = read_properties(fields["properties"])
    written = ChildTemplate(quota.quota, policy_of(properties))
    is_written = written != ChildTemplate()
    if not is_parent:
        if is_written:
            field.warn("has no effect on a leaf queue; add parent: true if queues are to be created below it")
        return None
    template = written if is_written else inherited
    # Dynamic queues inherit none of YuniKorn's properties, but Moorage's own reaches them.
    if PREEMPT_BY_PRIORITY not in dict(template.policy.properties):
        by_priority = policy_of(queue_properties).preempt_by_priority
        template = replace(template, policy=replace(template.policy, preempt_by_priority=by_priority))
    return template if is_written or template != inherited else None
