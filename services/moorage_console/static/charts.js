// Bars and charts.

import { h } from "./dom.js";
import * as format from "./format.js";

const HOVER_BANDS = 90;

const share = (part, whole) => `${Math.min(100, whole > 0 ? (100 * part) / whole : part && 100).toFixed(2)}%`;

/** `waiting` continues the bar in hatching, and `mark` is a line across it. */
export function bar({ used = 0, whole, waiting = 0, mark = 0, tone = "accent", tip }) {
  return h(
    ".bar",
    { class: tone, role: "img", "aria-label": tip, "data-tip": tip },
    h("i.wanted", { style: `width:${share(used + waiting, whole)}` }),
    h("i.used", { style: `width:${share(used, whole)}` }),
    mark > 0 && h("i.mark", { style: `left:${share(mark, whole)}` }),
  );
}

export const meter = (name, text, picture) =>
  h(".meter", null, h(".legend", null, h("span", null, name), h("span.faint", null, text)), picture);

export function fullness(name, used = 0, whole = 0, waiting = 0) {
  const text = `${format.amount(name, used)} of ${format.amount(name, whole)}`;
  const tip = `${format.resource(name)}: ${text}${waiting ? `\n${format.amount(name, waiting)} more is asked for` : ""}`;
  return { text, picture: bar({ used, whole, waiting, tip, tone: used > whole ? "bad" : "accent" }) };
}

export const key = (entries) =>
  h(".key", null, entries.map(([kind, text]) => h("span", null, h("i", { class: kind }), text)));

/** Each series has a name, a tone and a function from a sample to its value. */
export function timeChart(samples, series, { top, show = format.number } = {}) {
  const [first, last] = [samples[0].time_ms, samples.at(-1).time_ms];
  const ceiling = top ?? roundUp(Math.max(1, ...series.flatMap(({ value }) => samples.map(value))));
  const x = (sample) => ((1000 * (sample.time_ms - first)) / Math.max(1, last - first)).toFixed(1);
  const curve = ({ tone, value }) => {
    const points = samples.map((sample) => `${x(sample)},${(100 - (100 * value(sample)) / ceiling).toFixed(2)}`).join(" ");
    return h("g", { class: tone }, h("polygon", { points: `0,100 ${points} 1000,100` }), h("polyline", { points }));
  };
  const bands = Array.from({ length: HOVER_BANDS }, (_, band) => {
    const time = first + ((band + 1) * (last - first)) / HOVER_BANDS;
    const sample = samples.findLast((each) => each.time_ms <= time) ?? samples[0];
    const lines = series.map(({ name, value }) => `${name}: ${show(value(sample))}`);
    return h("i", { "data-tip": [format.timeOfDay(sample.time_ms), ...lines].join("\n") });
  });
  const summary = series.map(({ name, value }) => `${name} ${show(value(samples.at(-1)))}`).join(", ");
  const frame = { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": summary };
  return h(
    ".chart",
    null,
    h(".scale", null, [ceiling, ceiling / 2, 0].map((value) => h("span", null, show(value)))),
    h(".plot", null, h("svg", frame, series.map(curve)), h(".bands", null, bands)),
    h(".times", null, [first, (first + last) / 2, last].map((time) => h("span", null, format.timeOfDay(time)))),
  );
}

/** Nodes by tenths of fullness. */
export function histogram(counts) {
  const most = Math.max(1, ...counts);
  const column = (nodes, tenth) =>
    h(
      ".column",
      { "data-tip": `${format.count(nodes, "node")}, ${tenth * 10}–${tenth * 10 + 10}% full` },
      h("i", { class: `heat-${tenth + 1}`, style: `height:${share(nodes, most)}` }),
    );
  return [h(".histogram", null, counts.map(column)), h(".times", null, ["0%", "50%", "100%"].map((text) => h("span", null, text)))];
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return Math.max(2, [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((round) => round >= value && round % 2 === 0) ?? 2);
}
