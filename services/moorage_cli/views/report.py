"""A what-if as one HTML file with no scripts, which loads nothing."""

import math
from collections.abc import Callable, Iterator
from html import escape

from moorage.offline.what_if.figures import POINTS, Comparison, Figures
from moorage_cli.views.comparisons import comparison_rows, period_of, resources_in, sections
from moorage_cli.views.text import span

_COLOURS = ("#8a8f98", "#2a6fdb", "#e07b00", "#1a9a6c", "#c2408f", "#7a55d6", "#a08a00", "#d23b3b")
_MAX_QUEUES_CHARTED = 8
_LEFT, _WIDTH, _TOP, _HEIGHT = 52, 420, 10, 170
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; --line: #8884 }
body { max-width: 1080px; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1rem; margin: 0 0 .5rem } p { opacity: .75 }
.legend span { margin-right: 1.5rem; white-space: nowrap }
i { display: inline-block; width: .7em; height: .7em; border-radius: 2px; margin-right: .4em }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
  gap: 1rem; margin: 1rem 0 }
section { border: 1px solid var(--line); border-radius: 8px; padding: 1rem; overflow-x: auto }
svg { width: 100%; font-size: 11px } text { fill: currentColor } line { stroke: var(--line) }
polyline { fill: none; stroke-width: 2; stroke-linejoin: round }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: right; white-space: nowrap }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left } td:first-child { font-weight: 600 }
tr.first td { border-top: 1px solid var(--line) }
"""


def report_html(comparison: Comparison, source: str) -> str:
    runs = comparison.runs
    legend = "".join(f"<span>{_swatch(index)}{escape(run.name)}</span>" for index, run in enumerate(runs))
    most = max((count for run in runs for count in run.waiting), default=0)
    charts = [
        _lines("Waiting pods", [run.waiting for run in runs], 4 * math.ceil(most / 4) or 4, "{:,.0f}", comparison)
    ]
    charts += [
        _lines(f"Utilisation of {name}", [run.usage.get(name, []) for run in runs], 1, "{:.0%}", comparison)
        for name in resources_in(comparison)
    ]
    charts += [
        _bars("Wait, 90th percentile", comparison, lambda each: 1000 * each.wait_seconds.get("p90", 0), span),
        _bars("Pods never placed", comparison, lambda each: each.never_placed, "{:,.0f}".format),
        _bars("Evictions", comparison, lambda each: each.evictions, "{:,.0f}".format),
    ]
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>What if: {escape(source)}</title><style>{_STYLE}</style>
<h1>What if</h1>
<p>{escape(source)}: {period_of(comparison)}. <b>recorded</b> is what happened, and <b>unchanged</b> is its simulation:
compare the other runs with that. In the table, resources are requests as a share of all nodes in the recorded time.</p>
<div class="legend">{legend}</div>
<div class="charts">{"".join(charts)}</div>
<section><table>{"".join(_table(comparison))}</table></section>
</html>
"""


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _swatch(index: int) -> str:
    return f'<i style="background: {_colour(index)}"></i>'


def _chart(title: str, height: float, shapes: list[str]) -> str:
    drawing = f'<svg viewBox="0 0 500 {height}" role="img" aria-label="{escape(title)}">{"".join(shapes)}</svg>'
    return f"<section><h2>{escape(title)}</h2>{drawing}</section>"


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _lines(title: str, series: list[list[float]], top: float, label: str, comparison: Comparison) -> str:
    shapes = []
    for quarter in range(5):
        x, y = _LEFT + _WIDTH * quarter / 4, _TOP + _HEIGHT * (1 - quarter / 4)
        shapes += [
            f'<line x1="{_LEFT}" x2="{_LEFT + _WIDTH}" y1="{y}" y2="{y}"/>',
            _text(_LEFT - 6, y + 4, label.format(top * quarter / 4), "end"),
            _text(x, _TOP + _HEIGHT + 18, span(comparison.chart_seconds * 250 * quarter), "middle"),
        ]
    for index, values in enumerate(series):
        points = " ".join(
            f"{_LEFT + _WIDTH * (step + 0.5) / POINTS:.1f},{_TOP + _HEIGHT * (1 - min(value / top, 1)):.1f}"
            for step, value in enumerate(values)
        )
        # What happened is wide, so that it shows beside a simulation that agrees with it.
        wide = "" if index else ' style="stroke-width: 6; opacity: .45"'
        shapes.append(f'<polyline points="{points}" stroke="{_colour(index)}"{wide}/>')
    return _chart(title, _TOP + _HEIGHT + 24, shapes)


def _bars(title: str, comparison: Comparison, read: Callable[[Figures], float], label: Callable[[float], str]) -> str:
    whole, *queues = [(queue, list(map(read, figures))) for queue, figures in sections(comparison)]
    largest = sorted((each for each in queues if any(each[1])), key=lambda each: -max(each[1]))
    shown = [whole, *largest[:_MAX_QUEUES_CHARTED]]
    if not (most := max(value for _, values in shown for value in values)):
        return ""
    shapes, y = [], 0
    for queue, values in shown:
        shapes.append(_text(134, y + 6 * len(values) + 3, queue if len(queue) < 23 else f"…{queue[-21:]}", "end"))
        for index, value in enumerate(values):
            width = 1 + 300 * value / most
            shapes.append(f'<rect x="140" y="{y}" width="{width:.1f}" height="10" fill="{_colour(index)}"/>')
            shapes.append(_text(144 + width, y + 9, label(value), "start"))
            y += 12
        y += 10
    return _chart(title, y, shapes)


def _table(comparison: Comparison) -> Iterator[str]:
    titles, *rows = comparison_rows(comparison)
    yield "<tr>" + "".join(f"<th>{escape(title)}</th>" for title in titles) + "</tr>"
    for number, (queue, run, *cells) in enumerate(rows):
        texts = (escape(queue), _swatch(number % len(comparison.runs)) + escape(run), *map(escape, cells))
        yield ('<tr class="first">' if queue else "<tr>") + "".join(f"<td>{text}</td>" for text in texts) + "</tr>"
