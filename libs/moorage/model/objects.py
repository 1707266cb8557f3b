"""The kinds of object that watchers report."""

from enum import StrEnum

from moorage.model.cluster import DisruptionBudget, Namespace, PriorityClass
from moorage.model.gangs import PodGroup
from moorage.model.nodes import Node
from moorage.model.pods import Pod
from moorage.model.queues import ConfigUpdate


class Kind(StrEnum):
    PODS = "pods"
    NODES = "nodes"
    NAMESPACES = "namespaces"
    PRIORITY_CLASSES = "priorityclasses"
    DISRUPTION_BUDGETS = "poddisruptionbudgets"
    CONFIG = "config"
    PLUGIN_GROUPS = "podgroups"
    VOLCANO_GROUPS = "volcanopodgroups"


ClusterObject = Pod | Node | Namespace | PriorityClass | DisruptionBudget | ConfigUpdate | PodGroup
"""Each has a `key` that is unique within its kind."""
