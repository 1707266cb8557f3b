"""The kinds of object that watchers report."""

from enum import StrEnum

from moorage.model.cluster import DisruptionBudget, Namespace, PriorityClass
from moorage.model.devices import DeviceObject
from moorage.model.gangs import PodGroup
from moorage.model.nodes import Node
from moorage.model.pods import Pod
from moorage.model.policies import Policy, Usage
from moorage.model.queues import ConfigUpdate
from moorage.model.storage import StorageObject


class Kind(StrEnum):
    PODS = "pods"
    NODES = "nodes"
    NAMESPACES = "namespaces"
    PRIORITY_CLASSES = "priorityclasses"
    DISRUPTION_BUDGETS = "poddisruptionbudgets"
    CONFIG = "config"
    PLUGIN_GROUPS = "podgroups"
    VOLCANO_GROUPS = "volcanopodgroups"
    VOLUME_CLAIMS = "persistentvolumeclaims"
    VOLUMES = "persistentvolumes"
    STORAGE_CLASSES = "storageclasses"
    VOLUME_LIMITS = "csinodes"
    STORAGE_DRIVERS = "csidrivers"
    STORAGE_CAPACITIES = "csistoragecapacities"
    ATTACHMENTS = "volumeattachments"
    DEVICE_CLASSES = "deviceclasses"
    DEVICE_SLICES = "resourceslices"
    DEVICE_CLAIMS = "resourceclaims"
    POLICIES = "policies"
    USAGE = "usage"


ClusterObject = (
    Pod | Node | Namespace | PriorityClass | DisruptionBudget | ConfigUpdate | PodGroup | StorageObject | DeviceObject
) | (Policy | Usage)
"""Each has a `key` that is unique within its kind."""
