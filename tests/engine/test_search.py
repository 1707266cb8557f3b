"""However the search narrows the nodes down, it picks the ones that looking at all of them would."""

import random

import pytest

from moorage.engine import search
from moorage.engine.state import State
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL
from moorage.model.queues import NodeOrder
from tests.support import records as r

GPU = "nvidia.com/gpu"
RULES = [
    lambda own: {},
    lambda own: {"select": {ZONE_LABEL: "zone-1"}},
    lambda own: {"more": {GPU: 1}},
    lambda own: {"affinity": r.apart(own)},
    lambda own: {"affinity": r.apart(own, "rack")},
    lambda own: {"affinity": r.together(own, ZONE_LABEL)},
    lambda own: {"spread": r.spread(own, ZONE_LABEL)},
    lambda own: {"spread": r.spread(own, ZONE_LABEL, max_skew=3) + r.spread(own, HOSTNAME_LABEL)},
]


def placements(seed, order):
    dice, state = random.Random(seed), State()
    state.nodes.set_order(order, ())
    state.books.shapes.selected_keys["app"] = None
    for index in range(120):
        labels = {ZONE_LABEL: f"zone-{dice.choice((0, 0, 0, 1, 1, 2))}", "rack": f"rack-{index // 4}"}
        cpus, gpus = dice.choice((4, 8, 16)), dice.choice((0, 4))
        state.nodes.put(r.node(f"node-{index}", cpus, labels=labels, more={GPU: gpus}))
    runs = []
    for _ in range(60):
        own = {"app": f"app-{dice.randrange(20)}"}
        shape = state.shape_of(r.pod("pod", dice.choice((0.5, 1, 3)), labels=own, **dice.choice(RULES)(own)))
        within = dice.choice((None, None, state.nodes.label("rack").ids % 2 == 0))
        runs.append(state.search.place(shape, dice.randint(1, 30), within)[0])
    return runs


@pytest.mark.parametrize("order", NodeOrder)
@pytest.mark.parametrize("seed", range(8))
def test_a_shortlist_changes_no_placement(seed, order, monkeypatch):
    expected = placements(seed, order)
    monkeypatch.setattr(search, "_MANY_NODES", 0)
    monkeypatch.setattr(search, "_LONG_RUN", 2)
    assert placements(seed, order) == expected
    assert sum(map(len, expected)) > 200
