"""A whole `queues.yaml`."""

import math
from functools import lru_cache
from typing import NamedTuple

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import Level, Problem, errors_in, located, problem_of, quoted
from moorage.intake.documents import parse_documents
from moorage.intake.errors import IntakeError
from moorage.intake.queues.amounts import entries_by_resource
from moorage.intake.queues.rules import read_rules
from moorage.intake.queues.tree import read_tree
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, NodeOrder, QueueConfig
from moorage.model.resources import Resources, resources_of

MAX_CONFIG_BYTES = 4 * 2**20

_PARTITION = "default"
_YUNIKORN_NODE_ORDERS = (NodeOrder.FAIR, NodeOrder.BINPACKING)
_MAX_WEIGHT = 1000


class QueueFile(NamedTuple):
    config: QueueConfig | None
    """None if any problem is an error."""
    problems: tuple[Problem, ...]


@lru_cache(maxsize=4)  # The text in use and the saved one are met again at every change to a ConfigMap.
def read_queue_file(text: str) -> QueueFile:
    if len(text.encode()) > MAX_CONFIG_BYTES:
        return QueueFile(None, (Problem(Level.ERROR, f"is larger than {MAX_CONFIG_BYTES >> 20} MiB"),))
    try:
        documents = parse_documents(text, "")
    except IntakeError as error:
        return QueueFile(None, (problem_of(error),))
    if not documents:
        only_comments = Problem(Level.WARNING, "holds no settings, so the default queues apply")
        return QueueFile(DEFAULT_QUEUE_CONFIG, (only_comments,) if text.strip() else ())
    problems: list[Problem] = []
    config = read_queue_document(Field(documents[0].data, problems), text)
    problems = sorted(located(problems, documents[0]), key=lambda problem: problem.line)
    if len(documents) > 1:
        problems += located([Problem(Level.WARNING, "only the first document counts, as in YuniKorn")], documents[1])
    return QueueFile(None if errors_in(problems) else config, tuple(problems))


def read_queue_document(document: Field, text: str = "") -> QueueConfig | None:
    """The result means something only if no error was recorded."""
    if not document.is_within(MAX_CONFIG_BYTES):
        return None
    fields = document.fields("partitions", "checksum")
    fields["checksum"].text()
    partitions: dict[str, QueueConfig] = {}
    for item in fields["partitions"].items():
        partition = item.fields(
            "name", "queues", "placementrules", "limits", "preemption", "nodesortpolicy", "usergroupresolver"
        )
        name = partition["name"].text().lower() or _PARTITION
        if name in partitions:
            partition["name"].error(f"another partition is named {quoted(name)} too (case does not matter)")
        elif name != _PARTITION:
            partition["name"].warn(f"partition {quoted(name)} has no effect: as in YuniKorn, only default gets pods")
        partitions[name] = _read_partition(partition, text)
    if _PARTITION not in partitions:
        fields["partitions"].error("there is no partition named default, so no pod could be scheduled")
    return partitions.get(_PARTITION)


def _read_partition(fields: dict[str, Field], text: str) -> QueueConfig:
    tree = read_tree(fields["queues"], fields["limits"])
    preemption = fields["preemption"].fields("enabled", "quotapreemptionenabled")
    node_sort = fields["nodesortpolicy"].fields("type", "resourceweights")
    resolver = fields["usergroupresolver"].fields("type")["type"]
    if resolver.text():
        resolver.warn("has no effect: groups come from the pod's user.info, or else are one named like the user")
    return QueueConfig(
        root=tree.root,
        rules=read_rules(fields["placementrules"], tree),
        node_order=_read_node_order(node_sort["type"]),
        node_weights=_read_weights(node_sort["resourceweights"]),
        preemption=preemption["enabled"].flag(default=True),
        quota_preemption=preemption["quotapreemptionenabled"].flag(),
        text=text,
    )


def _read_node_order(field: Field) -> NodeOrder | None:
    if not (text := field.text()):
        return None
    try:
        order = NodeOrder(text)
    except ValueError:
        field.error(f"{quoted(text)} is not one of {', '.join(NodeOrder)}")
        return None
    if order not in _YUNIKORN_NODE_ORDERS:
        field.warn(f"{order} is Moorage's own; YuniKorn refuses it")
    return order


def _read_weights(field: Field) -> Resources:
    weights = {}
    for name, entry in entries_by_resource(field).items():
        text = entry.text() or "0"
        try:
            weight = float(text)
        except ValueError:
            weight = math.nan
        if 0 <= weight < math.inf:
            weights[name] = weight
        else:
            entry.error(f"{quoted(text)} is not a weight of 0 or more")
    # Only the ratios matter, and bounded weights keep the integer scores within 64 bits.
    scale = max([_MAX_WEIGHT, *weights.values()]) / _MAX_WEIGHT
    return resources_of({name: math.ceil(round(weight / scale * 1000, 6)) for name, weight in weights.items()})
