"""The queue tree, for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from moorage.intake.checks.problems import printable
from moorage.intake.queues.amounts import VCORE
from moorage.model.resources import CPU, MEMORY, format_amount

BAR_CELLS = 20
_LEGEND = "█ used   ▒ asked for by waiting pods   │ guarantee   A full bar is the max, or else the cluster."
_UNLIMITED_WIDTH = 400

Object = dict[str, Any]


def show(report: Object, resources: Sequence[str]) -> None:
    names = [CPU if name == VCORE else name for name in resources]
    figures = (Column(title, justify="right") for title in ("Used", "Guaranteed", "Max", "Waiting", "Apps"))
    table = Table("Queue", "", "", *figures, box=None, pad_edge=False, header_style="bold")
    for queue, lead, follow in _branches(report["queues"]):
        notes = "".join(f" ({note})" for note in ("dynamic", "draining") if queue[note])
        title = Text.assemble(
            (lead, "dim"), (queue["path"].rpartition(".")[2] if lead else queue["path"], "bold"), notes
        )
        limit = f"/{queue['max_applications']}" if queue["max_applications"] else ""
        counts = [f"{queue['waiting']:,}" if queue["waiting"] else "", f"{queue['running_applications']:,}{limit}"]
        for name in names or dict.fromkeys([CPU, MEMORY, *queue["guaranteed"], *queue["max"]]):
            amounts = [_rounded(name, queue["used"].get(name, 0))]
            amounts += [
                _rounded(name, queue[key][name]) if name in queue[key] else "-" for key in ("guaranteed", "max")
            ]
            table.add_row(
                title, Text(printable(name)), _bar(queue, name, report["capacity"].get(name, 0)), *amounts, *counts
            )
            title, counts = Text(follow, "dim"), []
    # Never squeezed: a cut-off name or figure would mislead.
    console = Console(highlight=False, markup=False, width=_UNLIMITED_WIDTH)
    console.print(table)
    console.print(f"\n{_LEGEND}", style="dim")


def _branches(queues: list[Object]) -> Iterator[tuple[Object, str, str]]:
    """Each queue, with the lines that lead to it and those that go on below it."""
    last_child = {queue["path"].rpartition(".")[0]: queue["path"] for queue in queues}
    indents: dict[str, str] = {}
    for queue in queues:
        path, parent = queue["path"], queue["path"].rpartition(".")[0]
        fork, rail = ("└─ ", "   ") if last_child[parent] == path else ("├─ ", "│  ")
        indents[path] = indents[parent] + rail if parent in indents else ""
        lead = indents[parent] + fork if parent in indents else ""
        yield queue, lead, indents[path] + ("│" if queue["children"] else "")


def _bar(queue: Object, name: str, cluster: int) -> Text:
    whole = queue["max"].get(name, cluster)
    used, guaranteed = queue["used"].get(name, 0), queue["guaranteed"].get(name, 0)

    def cells(amount: int) -> int:
        return min(max(round(amount * BAR_CELLS / max(whole, 1)), 1), BAR_CELLS) if amount else 0

    colour = "red" if used >= whole else "yellow" if guaranteed and used > guaranteed else "green"
    bar = [("█", colour)] * cells(used)
    bar += [("▒", "dim")] * (cells(used + queue["demand"].get(name, 0)) - len(bar))
    bar += [("·", "dim")] * (BAR_CELLS - len(bar))
    bar.insert(cells(guaranteed) or BAR_CELLS, ("│" if guaranteed else " ", "bold"))
    return Text.assemble(*bar)


def _rounded(name: str, amount: int) -> str:
    """Sums of requests are rarely round numbers."""
    if name == CPU:
        return f"{amount / 1000:.3f}".rstrip("0").removesuffix(".")
    return (
        f"{amount / 2**30:.1f}Gi"
        if name == MEMORY and amount > 2**30 and amount % 2**30
        else format_amount(name, amount)
    )
