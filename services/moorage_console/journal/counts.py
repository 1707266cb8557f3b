"""Running totals, for Prometheus and for the charts."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container

WAIT_BUCKETS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14_400, 43_200, 86_400)


class Counts:
    def __init__(self) -> None:
        self.cluster: Counter[str] = Counter()
        """Pods `allocated` and `released`, applications `new`, `accepted`, `rejected` and so on."""
        self.queues: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.evictions: Counter[tuple[str, str]] = Counter()
        """By cause and outcome."""
        self.waits = [0] * (len(WAIT_BUCKETS_S) + 1)
        self.waited_s = 0.0

    def count(self, what: str, queue: str = "") -> None:
        self.cluster[what] += 1
        if queue:
            self.queues[queue][what] += 1

    def count_wait(self, seconds: float) -> None:
        self.waits[bisect_left(WAIT_BUCKETS_S, seconds)] += 1
        self.waited_s += seconds

    def keep_only(self, queues: Container[str]) -> None:
        for path in [path for path in self.queues if path not in queues]:
            del self.queues[path]
