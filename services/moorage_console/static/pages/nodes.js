import { changed, replace, to } from "../address.js";
import { fullness, key, meter } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, choice, empty, facts, faint, figure, filter, heading, label, nodeLink, nothing, paged, pairs, resourceChoice, tags, toolbar } from "../parts.js";
import { podColumns } from "./pods.js";

const SORTS = [["", "Name"], ["fullest", "Fullest"], ["emptiest", "Emptiest"]];

export function nodeColumns(resources) {
  const usage = (name) => (node) => {
    if (!node.capacity[name]) return nothing();
    const { text, picture } = fullness(name, node.requested[name], node.capacity[name]);
    return h(".inline", null, picture, faint(text));
  };
  return [
    ["Node", (node) => nodeLink(node.name)],
    ["Condition", (node) => badge(node.condition)],
    ["Zone", (node) => node.zone || nothing()],
    ...resources.map((name) => [format.resource(name), usage(name)]),
    ["Pods", (node) => figure(node.pods), "number"],
  ];
}

export const nodes = {
  title: () => "Nodes",
  async show(get, { q, by, sort, offset, resource = "cpu" }) {
    const [map, list] = await Promise.all([get("heatmap", { q, by, resource }), get("nodes", { q, sort, offset, resource, limit: 25 })]);
    const onchange = (event) => replace(changed({ by: event.target.value }));
    const options = [["-", "No groups"], ...map.labels.map((name) => [name, `By ${name}`])];
    const option = ([value, text]) => h("option", { value, key: value }, text);
    const grouping = h("select.button", { "aria-label": "Group by label", value: map.by || "-", onchange }, options.map(option));
    const legend = h(".key", null, h("span", null, "Empty", h("i.ramp"), "Full"), key([["heat-0 cordoned", "Cordoned"], ["heat-0 not-ready", "Not ready"]]));
    const columns = nodeColumns([...new Set(["cpu", "memory", resource])]);
    return [
      heading("Nodes"),
      toolbar(filter("Filter by name, or label=value"), resourceChoice(map.resources, resource), map.labels.length > 0 && grouping),
      card(`${format.resource(resource)} requested`, heatMap(map, list.total, resource), legend),
      card(format.count(list.total, "node"), paged(columns, list, "There are no nodes."), choice("sort", SORTS)),
    ];
  },
};

function heatMap({ by, groups }, total, resource) {
  if (!total) return empty("No node to show.");
  const cell = ([name, percent, condition]) => {
    const full = percent < 0 ? `has no ${format.resource(resource)}` : `${percent}% requested`;
    const tip = `${name}\n${full}${condition === "ready" ? "" : `\n${label(condition)}`}`;
    const heat = percent < 0 ? "lacking" : `heat-${Math.min(10, Math.ceil(percent / 10))}`;
    // The list below serves the keyboard, which thousands of stops would not.
    return h("a", { class: `${heat} ${condition}`, href: to("node", { name }), "data-tip": tip, "aria-label": tip, tabindex: -1 });
  };
  const group = ([value, members]) => {
    const offering = members.map(([, percent]) => percent).filter((percent) => percent >= 0);
    const mean = offering.length ? ` · ${Math.round(format.sum(offering) / offering.length)}%` : "";
    const cells = h(".cells", null, members.map(cell));
    return by ? meter(value || "without the label", format.count(members.length, "node") + mean, cells) : cells;
  };
  const size = total <= 60 ? 40 : total <= 300 ? 26 : total <= 1500 ? 15 : 9;
  return h(".heat-map", { style: `--cell:${size}px` }, groups.map(group));
}

export const node = {
  title: ({ name }) => name,
  section: "nodes",
  async show(get, { name, q, offset }) {
    const [data, pods] = await Promise.all([get("node", { name }), get("pods", { node: name, q, offset })]);
    const usage = ([resource, whole]) => {
      const { text, picture } = fullness(resource, data.requested[resource], whole);
      return whole > 0 && meter(format.resource(resource), text, picture);
    };
    const holds = Object.entries(data.holds).map(([purpose, seats]) => `${format.count(seats, "pod")} (${purpose})`);
    const about = facts([["Room kept for", holds.join(", ")], ["Taints", tags(data.taints)], ["Labels", pairs(data.labels) || "none"]]);
    return [
      heading(name, { above: h("a", { href: to("nodes") }, "Nodes"), beside: badge(data.condition) }),
      h(".columns", null, card("Requested", h(".stack", null, Object.entries(data.capacity).map(usage))), card("About", about)),
      card("Pods", paged(podColumns("Node"), pods, "No pod runs here."), filter("Filter by name")),
    ];
  },
};
