"""A metric and its samples, in one expression."""

from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Row = tuple[tuple[str, ...], float]


def gauge(name: str, meaning: str, labels: str, rows: Iterable[Row]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels.split())
    for values, figure in rows:
        family.add_metric(values, figure)
    return family


def counter(name: str, meaning: str, labels: str, rows: Iterable[Row]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=labels.split())
    for values, figure in rows:
        family.add_metric(values, figure)
    return family
