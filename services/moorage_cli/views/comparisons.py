"""A what-if as a table."""

from collections.abc import Iterator

from moorage.offline.what_if.figures import Comparison, Figures
from moorage_cli.views.text import moment, span, table

ALL_QUEUES = "all queues"
_RANKS = ("p50", "p90", "p99", "max")


def resources_in(comparison: Comparison) -> list[str]:
    return sorted({name for run in comparison.runs for name in run.total.utilisation})


def sections(comparison: Comparison) -> Iterator[tuple[str, list[Figures]]]:
    """Each queue with its figures in each run."""
    yield ALL_QUEUES, [run.total for run in comparison.runs]
    for queue in sorted({queue for run in comparison.runs for queue in run.queues}):
        yield queue, [run.queues.get(queue) or Figures(0, 0, 0, {}, {}) for run in comparison.runs]


def comparison_rows(comparison: Comparison) -> list[tuple[str, ...]]:
    resources = resources_in(comparison)
    titles = ("Queue", "Run", "Pods", *(f"Wait {rank}" for rank in _RANKS), "Never placed", "Evictions", *resources)
    rows: list[tuple[str, ...]] = [titles]
    for queue, figures in sections(comparison):
        for index, (run, each) in enumerate(zip(comparison.runs, figures, strict=True)):
            waits = (span(each.wait_seconds[rank] * 1000) if each.wait_seconds else "-" for rank in _RANKS)
            shares = (f"{each.utilisation.get(name, 0):.1%}" for name in resources)
            counts = (f"{each.never_placed:,}", f"{each.evictions:,}")
            rows.append(("" if index else queue, run.name, f"{each.pods:,}", *waits, *counts, *shares))
    return rows


def period_of(comparison: Comparison) -> str:
    return f"{span(comparison.recorded_seconds * 1000)} of demand from {moment(comparison.start_ms)}"


def comparison_lines(comparison: Comparison) -> list[str]:
    titles, *rows = comparison_rows(comparison)
    legend = f"{period_of(comparison)}. Resources are requests as a share of all nodes in that time."
    return [*table([[title.upper() for title in titles], *rows], left=2), "", legend]
