"""A live workload that nothing was tuned to: the varied cluster's pods, at the size that real ones have."""

from functools import cache

from tests.benchmarks import variety
from tests.benchmarks.bare_loop import Write
from tests.benchmarks.dumps import dumped
from tests.benchmarks.workloads import DEFAULT, Workload
from tests.support import manifests as m


@cache
def _pods(size):
    return dumped(variety.Tenants(size.nodes).pods(size.pods))


def _pod(index, size):
    varied = _pods(size)[index]
    kept = {field: varied["metadata"][field] for field in ("labels", "annotations", "ownerReferences")}
    metadata = kept | {"name": f"pod-{index}", "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": varied["spec"]}


def _churn(second, size):
    """A node and five pods come each second, and go two seconds later."""

    def born_at(second):
        return [
            ("/api/v1/nodes", m.node(f"spare-{second}", 0, 0, pods=0, zone="zone-0")),
            *((f"{DEFAULT}/pods", m.pod(f"brief-{second}-{n}", "100m", "64Mi")) for n in range(5)),
        ]

    gone = born_at(second - 2) if second >= 2 else []
    return [
        *(Write("POST", path, manifest) for path, manifest in born_at(second)),
        *(Write("DELETE", f"{path}/{each['metadata']['name']}", {"gracePeriodSeconds": 0}) for path, each in gone),
    ]


REALISTIC = Workload(
    "Pods of 5 to 10 kB with all kinds of rules, queues and gangs, on mixed nodes, while nodes and pods come and go",
    _pod,
    lambda size: variety.setting(),
    lambda index, size: variety.node(index),
    most_per_node=110,
    each_second=_churn,
)
