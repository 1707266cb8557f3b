import random

import msgspec
import pytest

from moorage.kube.watch import Page, WatchEvent
from moorage.model.frames import Listing
from moorage.model.objects import Kind
from moorage_watcher.objects import Sieve
from tests.support import manifests as m


def raw(manifest):
    return msgspec.Raw(msgspec.json.encode(manifest))


@pytest.mark.parametrize("seed", range(20))
def test_folding_the_updates_gives_the_cluster_however_events_are_batched(seed):
    chance, sieve, cluster, folded = random.Random(seed), Sieve(Kind.NODES), {}, {}
    for _ in range(100):
        events = []
        for _ in range(chance.randint(0, 6)):
            name = chance.choice("abc")
            if name in cluster and chance.random() < 0.4:
                events.append(WatchEvent("DELETED", raw(m.node(name, cluster.pop(name)))))
            else:
                cluster[name] = chance.randint(1, 2)
                events.append(WatchEvent("MODIFIED", raw(m.node(name, cluster[name]))))
        update = sieve.changed(events)
        folded |= {node.key: dict(node.allocatable)["cpu"] // 1000 for node in update.objects}
        folded = {name: cpu for name, cpu in folded.items() if name not in update.gone}
        assert folded == cluster


def test_a_new_list_repeats_everything_between_its_markers():
    sieve = Sieve(Kind.NODES)
    assert sieve.listed(Page([raw(m.node("a"))], True, True)).listing is Listing.WHOLE
    pages = [Page([raw(m.node(name))], name == "a", name == "c") for name in "abc"]
    updates = [(update.listing, update.objects[0].key) for update in map(sieve.listed, pages)]
    assert updates == [(Listing.BEGIN, "a"), (Listing.NONE, "b"), (Listing.END, "c")]


def test_an_unreadable_object_keeps_its_last_record_and_can_still_be_deleted():
    sieve, bad = Sieve(Kind.NODES), raw(m.node("a", cpu="many"))
    sieve.changed([WatchEvent("ADDED", raw(m.node("a")))])
    update = sieve.changed([WatchEvent("MODIFIED", bad), WatchEvent("ADDED", raw(m.node("b")))])
    assert ([node.key for node in update.objects], update.gone) == (["b"], [])
    assert sieve.changed([WatchEvent("DELETED", bad)]).gone == ["a"]
