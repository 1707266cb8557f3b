"""What a what-if compares. As JSON, `Comparison` is the output of `moorage what-if`."""

from collections import defaultdict

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from moorage.model.resources import PODS
from moorage.offline.what_if.meter import Meter, Stay

POINTS = 120


class Figures(Struct, frozen=True):
    pods: int
    """That came to wait, replacements included."""
    never_placed: int
    evictions: int
    wait_seconds: dict[str, float]
    """`p50`, `p90`, `p99` and `max`, of the pods that were placed."""
    utilisation: dict[str, float]
    """Requests as a share of what all nodes offer, over the recorded period."""


class Run(Struct, frozen=True):
    name: str
    total: Figures
    queues: dict[str, Figures]
    waiting: list[float]
    """The mean number of waiting pods in each of equal steps up to `chart_seconds`."""
    usage: dict[str, list[float]]
    """Utilisation in the same steps."""


class Comparison(Struct, frozen=True):
    start_ms: int
    recorded_seconds: float
    chart_seconds: float
    runs: list[Run]


def compare(meters: dict[str, Meter], start_ms: int, end_ms: int) -> Comparison:
    """The first meter is the recording's own, which says nothing of the time after it."""
    end_ms = max(end_ms, start_ms + 1)
    last_ms = max(end_ms, *(meter.last_ms for meter in meters.values()))
    steps, period = np.linspace(start_ms, last_ms, POINTS + 1), np.array([start_ms, end_ms], np.float64)
    runs = []
    for index, (name, meter) in enumerate(meters.items()):
        meter.close()
        edges = steps if index else steps[steps <= end_ms]
        by_queue = defaultdict(list)
        for stay in meter.stays:
            by_queue[stay.queue].append(stay)
        waits = [
            (each.arrived_ms, each.ended_ms if each.bound_ms is None else each.bound_ms, 1)
            for each in meter.stays
            if each.arrived_ms is not None
        ]
        offered = _offered(meter, period)
        runs.append(
            Run(
                name,
                _figures(meter.stays, offered, period),
                {queue: _figures(by_queue[queue], offered, period) for queue in sorted(by_queue)},
                _means(waits, edges).round(2).tolist(),
                _shares(meter.stays, _offered(meter, edges), edges),
            )
        )
    return Comparison(start_ms, (end_ms - start_ms) / 1000, (last_ms - start_ms) / 1000, runs)


Floats = NDArray[np.float64]


def _figures(stays: list[Stay], offered: dict[str, Floats], period: Floats) -> Figures:
    came = [stay for stay in stays if stay.arrived_ms is not None]
    waits = [max(stay.bound_ms - (stay.arrived_ms or 0), 0) / 1000 for stay in came if stay.bound_ms is not None]
    ranks = np.percentile(waits, (50, 90, 99, 100), method="inverted_cdf").tolist() if waits else ()
    return Figures(
        pods=len(came),
        never_placed=len(came) - len(waits),
        evictions=sum(stay.evicted for stay in stays),
        wait_seconds=dict(zip(("p50", "p90", "p99", "max"), ranks, strict=False)),
        utilisation={name: shares[0] for name, shares in _shares(stays, offered, period).items()},
    )


def _offered(meter: Meter, edges: Floats) -> dict[str, Floats]:
    ends = [*(time_ms for time_ms, _ in meter.capacities[1:]), None]
    names = sorted({name for _, totals in meter.capacities for name in totals} - {PODS})
    spans = list(zip(meter.capacities, ends, strict=False))
    return {
        name: _means([(begin, end, totals.get(name, 0)) for (begin, totals), end in spans], edges) for name in names
    }


def _shares(stays: list[Stay], offered: dict[str, Floats], edges: Floats) -> dict[str, list[float]]:
    spans = defaultdict(list)
    for stay in stays:
        for name, amount in stay.requests:
            if stay.bound_ms is not None and name in offered:
                spans[name].append((stay.bound_ms, stay.ended_ms, amount))
    return {
        name: (_means(spans[name], edges) / np.maximum(offered[name], 1)).round(4).tolist() for name in sorted(spans)
    }


def _means(spans: list[tuple[int, int | None, int]], edges: Floats) -> Floats:
    """The mean sum of the amounts between each two edges. A span with no end lasts."""
    rows = [(begin, np.inf if end is None else end, amount) for begin, end, amount in spans]
    begins, ends, amounts = np.array(rows, np.float64).reshape(-1, 3).T
    so_far = [(np.maximum(np.minimum(ends, edge) - np.maximum(begins, edges[0]), 0) * amounts).sum() for edge in edges]
    means: Floats = np.diff(so_far) / np.diff(edges)
    return means
