"""Every waiting pod of a random cluster may go to exactly the nodes that the real kube-scheduler finds feasible.

`make oracle` runs many more clusters. See docs/placement.md.
"""

import os
import re

import msgspec
import pytest

from moorage.intake.kinds import APIS
from moorage.model.objects import Kind
from tests.oracle.kube_scheduler import ask_kube_scheduler
from tests.oracle.random_cluster import populate
from tests.support.judge import Judge

PODS_PER_CLUSTER = 250
NODE_TALLY = re.compile(r"0/\d+ nodes are available: \d")
FIRST, _, END = os.environ.get("ORACLE_SEEDS", "0:6").partition(":")


@pytest.mark.parametrize("seed", range(int(FIRST), int(END)))
def test_feasible_nodes_are_those_of_kube_scheduler(cluster, tmp_path, seed):
    populate(cluster.api, seed, PODS_PER_CLUSTER)
    judge = Judge({kind: watched(cluster.api, kind) for kind in APIS})
    verdicts = ask_kube_scheduler(cluster, tmp_path)

    differences = [
        f"{name}: only ours {ours - theirs.feasible}, only theirs {theirs.feasible - ours}\n"
        f"  ours: {judge.why_not(name)}\n  theirs: {theirs.message}\n  {judge.pods[name].spec}"
        for name, theirs in verdicts.items()
        if (ours := judge.feasible(name)) != theirs.feasible
    ]
    assert not differences, "\n".join(differences)
    nodes = judge.objects[Kind.NODES]
    for name, theirs in verdicts.items():
        assert {node for node in nodes if judge.fits(name, node)} == theirs.feasible, "nodes tried one at a time"
        # Its wording differs where it skips nodes by name, or picks one of several faults of volumes and devices.
        plain = not (judge.pods[name].spec.volumes or judge.pods[name].spec.claims or "plugin(s)" in theirs.message)
        if plain and not theirs.feasible and NODE_TALLY.match(theirs.message):
            assert judge.why_not(name) == theirs.message
    assert len(verdicts) == PODS_PER_CLUSTER
    assert sum(0 < len(each.feasible) < len(nodes) for each in verdicts.values()) > PODS_PER_CLUSTER / 5


def watched(api, kind):
    if kind in (Kind.PLUGIN_GROUPS, Kind.VOLCANO_GROUPS):
        return []
    return [APIS[kind].decode(msgspec.json.encode(item)) for item in api.request("GET", APIS[kind].path)["items"]]
