import { to } from "../address.js";
import { fullness, histogram, key, meter, timeChart } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, choice, empty, heading, queueLink } from "../parts.js";
import { queueBar, tightestResource } from "./queues.js";

const TONES = ["accent", "gang", "warn", "busy"];

export const overview = {
  title: () => "Overview",
  async show(get, { span }) {
    const data = await get("overview", { span });
    const resources = Object.keys(data.capacity).filter((name) => name !== "pods").slice(0, TONES.length);
    const pods = [
      { name: "Running", tone: "accent", value: (sample) => sample.running },
      { name: "Waiting", tone: "warn", value: (sample) => sample.waiting },
    ];
    const usage = resources.map((name, index) => ({
      name: format.resource(name),
      tone: TONES[index],
      value: (sample) => Math.min(1, sample.fullness[name] ?? 0),
    }));
    const keyOf = (series) => key(series.map(({ tone, name }) => [tone, name]));
    const more = (page, text) => h("a", { href: to(page) }, text);
    return [
      heading("Overview", { beside: h(".push", null, choice("span", [["", "Last hour"], ["day", "Last day"]])) }),
      h(".tiles", null, tiles(data)),
      h(
        ".columns",
        null,
        card("Pods", timeChart(data.history, pods), keyOf(pods)),
        card("Requested of the cluster", timeChart(data.history, usage, { top: 1, show: format.percent }), keyOf(usage)),
      ),
      h(
        ".columns.three",
        null,
        card("Why pods wait", crowds(data.crowds), more("waiting", "All reasons")),
        card("Busiest queues", queues(data), more("queues", "All queues")),
        card("Capacity", capacity(data, resources), more("nodes", "Heat map")),
      ),
    ];
  },
};

function tiles({ nodes, running, reasons, oldest, applications, gangs, history }) {
  const total = (counts) => format.sum(Object.values(counts));
  const latest = history.at(-1);
  const earlier = history.findLast((sample) => sample.time_ms <= latest.time_ms - 300_000) ?? history[0];
  const lately = format.duration(latest.time_ms - earlier.time_ms);
  const out = total(nodes) - nodes.ready;
  const tile = (page, title, value, note) =>
    h("a.card.tile", { href: to(page) }, h("h2", null, title), h("strong", null, format.number(value)), h("span.faint", null, note));
  return [
    tile("pods", "Running pods", running, `${format.number(latest.placed_ever - earlier.placed_ever)} placed in ${lately}`),
    tile("waiting", "Waiting pods", total(reasons), oldest ? `the oldest for ${format.age(oldest)}` : "everything has a node"),
    tile("applications", "Applications", total(applications), format.count(gangs, "gang")),
    tile("nodes", "Nodes", total(nodes), out ? `${format.number(out)} cordoned or not ready` : "all ready"),
    tile("evictions", "Evictions", latest.evicted_ever - history[0].evicted_ever, `in ${format.age(history[0].time_ms)}`),
  ];
}

function crowds(list) {
  const row = (crowd) =>
    h(
      "a.brief",
      { href: to("pod", { name: crowd.examples[0] }) },
      h(".legend", null, h("span", null, badge(crowd.reason), " ", crowd.queue), h("b", null, format.number(crowd.count))),
      h("p.faint", null, crowd.message),
    );
  return list.length ? h(".stack.tight", null, list.map(row)) : empty("No pod is waiting.");
}

function queues({ queues: list, capacity: cluster }) {
  const row = (queue) => {
    const name = tightestResource(queue, cluster);
    const [used, guaranteed] = [queue.used[name] ?? 0, queue.guaranteed[name]];
    const text = format.amounts({ [name]: used }) + (used > guaranteed ? ", borrowing" : "");
    return meter(queueLink(queue.path), text, queueBar(queue, name, cluster));
  };
  return list.length ? h(".stack", null, list.map(row)) : empty("There are no leaf queues yet.");
}

function capacity({ capacity: cluster, requested, demand, spread }, resources) {
  if (!resources.length) return empty("There are no nodes.");
  const row = (name) => {
    const { text, picture } = fullness(name, requested[name], cluster[name], demand[name]);
    return meter(format.resource(name), text, picture);
  };
  const [first] = resources;
  return h(".stack", null, resources.map(row), meter(`Nodes by ${format.resource(first)} requested`, "", histogram(spread[first])));
}
