// The pieces that pages are made of.

import { changed, current, replace, to } from "./address.js";
import { h } from "./dom.js";
import * as format from "./format.js";

const TONES = {
  good: "Running Bound ready placed done Done",
  busy: "Accepted Binding Preparing Queued forming gathering ordered descheduling Held Arriving",
  warn: "QuotaExceeded over-quota GangTooBig too-big cordoned Terminating Evicting draining preempting quota preemption unknown Astray Bounced Lapsed",
  gang: "WaitingForGang gang-rollback",
  bad: "Unschedulable short Failing Failed Rejected not-ready refused Refused Unready",
  odd: "SchedulerError TooManyRules ConflictingMetadata NoValidQueueConfig",
};
const toneByName = new Map(Object.entries(TONES).flatMap(([tone, names]) => names.split(" ").map((name) => [name, tone])));

export const toneOf = (name) => toneByName.get(name) ?? "plain";
export const label = (name) => format.sentence(format.words(name));
export const badge = (name) => h("span.badge", { class: toneOf(name) }, label(name));
export const faint = (...children) => h("span.faint", null, children);
export const nothing = () => faint("–");
export const figure = (value) => (value ? format.number(value) : nothing());
export const ago = (time) => h("span.nowrap", { "data-tip": format.moment(time) }, `${format.age(time)} ago`);
export const empty = (text) => h("p.empty", null, text);

const linkTo = (page, parameter) => (name) => (name ? h("a.name", { href: to(page, { [parameter]: name }) }, name) : nothing());
export const queueLink = linkTo("queue", "path");
export const appLink = linkTo("application", "id");
export const nodeLink = linkTo("node", "name");
export const podLink = linkTo("pod", "name");

export function heading(title, { above, beside, below } = {}) {
  return h(
    "header.heading",
    null,
    above && h("nav.crumbs", null, above),
    h(".title", null, h("h1", null, title), beside),
    below && h("p.faint", null, below),
  );
}

export function card(title, body, aside) {
  return h("section.card", null, title && h("header", null, h("h2", null, title), aside), body);
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h("dl.facts", null, known.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
}

export function tags(texts) {
  return texts.length > 0 && h(".tags", null, texts.map((text) => h("code", null, text)));
}

export const pairs = (object) => tags(Object.entries(object).map(([key, value]) => `${key}=${value}`));

/** Each column is a title, a function from a row to its cell, and perhaps a class. */
export function table(columns, rows, whenEmpty) {
  if (!rows.length) return empty(current().params.q ? "Nothing matches the search." : whenEmpty);
  const head = h("tr", null, columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title)));
  const body = rows.map((row) => h("tr", null, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))));
  return h(".scroll", null, h("table", null, h("thead", null, head), h("tbody", null, body)));
}

export function pager({ total, offset, limit }, parameter = "offset") {
  if (total <= limit) return null;
  const step = (text, target, possible) =>
    possible ? h("a.button", { href: changed({ [parameter]: target }) }, text) : h("span.button.off", null, text);
  const range = `${format.number(offset + 1)}–${format.number(Math.min(offset + limit, total))}`;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    faint(`${range} of ${format.number(total)}`),
    step("Previous", Math.max(0, offset - limit), offset > 0),
    step("Next", offset + limit, offset + limit < total),
  );
}

export const paged = (columns, page, whenEmpty) => [table(columns, page.rows, whenEmpty), pager(page)];
export const toolbar = (...children) => h(".toolbar", null, children);

export function filter(placeholder) {
  const oninput = (event) => replace(changed({ q: event.target.value }));
  return h("input.filter", { type: "search", placeholder, "aria-label": placeholder, value: current().params.q, oninput });
}

/** One of several values of a parameter. Each option is a value and its text. */
export function choice(parameter, options, chosen = current().params[parameter] ?? "") {
  const option = ([value, ...text]) =>
    h("a", { href: changed({ [parameter]: value }), "aria-current": value === chosen && "true" }, text);
  return h("nav.choice", null, options.map(option));
}

export function countedChoice(parameter, counts) {
  const tally = (number) => h("span.tally", null, format.number(number));
  const options = Object.entries(counts).sort().map(([name, number]) => [name, label(name), tally(number)]);
  return choice(parameter, [["", "All", tally(format.sum(Object.values(counts)))], ...options]);
}

export const resourceChoice = (names, chosen) => choice("resource", names.map((name) => [name, format.resource(name)]), chosen);

/** Shows that a list is narrowed to a queue, and undoes it. */
export function queueScope() {
  const { queue } = current().params;
  return queue && h("a.button", { href: changed({ queue: "" }), "data-tip": "Show all queues" }, `${queue}  ✕`);
}
