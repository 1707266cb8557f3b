"""Builders of descheduling policies, as manifests."""

from pathlib import Path

from moorage.intake.policies.plugins import READERS
from tests.support import manifests as m

CRD = Path(__file__).parents[2] / "deploy/chart/crds/deschedulers.yaml"
REQUIRED, PREFERRED = (f"{kind}DuringSchedulingIgnoredDuringExecution" for kind in ("required", "preferred"))

LOW = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
HIGH = {"thresholds": {"cpu": 20}}


def profile(name="main", evictor=None, **plugins):
    """Each keyword is a plugin, with its arguments."""
    configured = plugins | ({"DefaultEvictor": evictor} if evictor else {})
    return {
        "name": name,
        "pluginConfig": [{"name": plugin, "args": args} for plugin, args in configured.items()],
        "plugins": {
            point: {"enabled": [each for each in plugins if each in known]} for point, known in READERS.items()
        },
    }


def upstream(evictor=None, top=None, **plugins):
    profiles = [profile(evictor=evictor, **plugins)]
    return {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": profiles, **(top or {})}


def resource(name="main", spec=None, **strategies):
    enabled = {strategy: {"enabled": True, **args} for strategy, args in strategies.items()}
    return m.manifest("deckhouse.io/v1alpha2", "Descheduler", name, spec={"strategies": enabled, **(spec or {})})


def node_affinity(key, value, kind=REQUIRED):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    terms = {"nodeSelectorTerms": [term]} if kind == REQUIRED else [{"weight": 10, "preference": term}]
    return {"nodeAffinity": {kind: terms}}
