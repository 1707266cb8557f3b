import { changed, to } from "../address.js";
import { bar, key, meter } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, empty, facts, faint, figure, filter, heading, nothing, paged, pairs, queueLink, resourceChoice, table, toolbar } from "../parts.js";
import { APPLICATION_COLUMNS } from "./applications.js";

const KEY = [
  ["accent", "Used"],
  ["gang", "Over its guarantee"],
  ["warn", "At its max"],
  ["hatched", "Asked for"],
  ["line", "Guarantee"],
];

export function queueBar(queue, name, cluster) {
  const [used, waiting, mark] = [queue.used, queue.demand, queue.guaranteed].map((each) => each?.[name] ?? 0);
  const max = queue.max[name];
  const tone = max !== undefined && used >= max ? "warn" : mark && used > mark ? "gang" : "accent";
  const lines = [["Used", used], ["Asked for", waiting || undefined], ["Guaranteed", mark || undefined], ["Max", max]];
  if (max === undefined) lines.push(["No max; the cluster has", cluster[name] ?? 0]);
  const said = lines.filter(([, value]) => value !== undefined).map(([what, value]) => `${what} ${format.amount(name, value)}`);
  return bar({ used, waiting, mark, tone, whole: max ?? cluster[name], tip: [format.resource(name), ...said].join("\n") });
}

export function tightestResource(queue, cluster) {
  const full = (name) => (queue.used[name] ?? 0) / (queue.max[name] ?? cluster[name]) || 0;
  const names = Object.keys(queue.used).filter((name) => name !== "pods");
  return names.reduce((best, name) => (full(name) > full(best) ? name : best), "cpu");
}

const amountIn = (byName, name) => (Object.hasOwn(byName, name) ? format.amount(name, byName[name]) : nothing());
const applicationsOf = (account) => [figure(account.running_applications), account.max_applications > 0 && faint(` of ${format.number(account.max_applications)}`)];
const flags = (queue) => [queue.dynamic && badge("dynamic"), queue.draining && badge("draining")];
const waitingIn = (queue) => (queue.waiting ? h("a", { href: to("waiting", { queue: queue.path }) }, format.number(queue.waiting)) : nothing());

export const queues = {
  title: () => "Queues",
  async show(get, { q, offset, folded = "", resource = "cpu" }) {
    const data = await get("queues", { q, offset, folded, limit: 100 });
    const closed = folded.split(",").filter(Boolean);
    const columns = [
      ["Queue", (queue) => branch(queue, q ? null : closed, data.offset)],
      [`${format.resource(resource)} against its max`, (queue) => queueBar(queue, resource, data.capacity), "wide"],
      ["Used", (queue) => amountIn(queue.used, resource), "number"],
      ["Guaranteed", (queue) => amountIn(queue.guaranteed, resource), "number"],
      ["Max", (queue) => amountIn(queue.max, resource), "number"],
      ["Pods", (queue) => figure(queue.used.pods), "number"],
      ["Waiting", waitingIn, "number"],
      ["Applications", applicationsOf, "number"],
    ];
    return [
      heading("Queues", { below: "A full bar is the queue's max, or the whole cluster where it has none." }),
      toolbar(filter("Filter by path"), resourceChoice(Object.keys(data.capacity), resource), h(".push", null, key(KEY))),
      card(null, paged(columns, data, "There are no queues.")),
    ];
  },
};

function branch(queue, closed, offset) {
  const shut = closed?.includes(queue.path);
  const folded = closed && (shut ? closed.filter((path) => path !== queue.path) : [...closed, queue.path]).join(",");
  const toggle = { href: changed({ folded, offset }), "aria-expanded": String(!shut), "aria-label": `Fold or unfold ${queue.path}` };
  return h(
    ".branch",
    { style: `--depth:${queue.depth}` },
    queue.children && closed ? h("a.fold", toggle) : h("span.twig"),
    h("a.name", { href: to("queue", { path: queue.path }), "data-tip": queue.path }, queue.path.split(".").at(-1)),
    flags(queue),
  );
}

export const queue = {
  title: ({ path }) => path,
  section: "queues",
  async show(get, { path, offset }) {
    const [data, applications] = await Promise.all([get("queue", { path }), get("applications", { queue: path, offset, limit: 20 })]);
    const names = new Set(["cpu", "memory", ...[data.used, data.demand, data.guaranteed, data.max].flatMap(Object.keys)]);
    const usage = (name) => {
      const most = Object.hasOwn(data.max, name) ? ` of ${format.amount(name, data.max[name])}` : "";
      return meter(format.resource(name), format.amount(name, data.used[name]) + most, queueBar(data, name, data.capacity));
    };
    const about = facts([
      ["Parent", data.depth > 0 && queueLink(path.slice(0, path.lastIndexOf(".")))],
      ["Children", data.children > 0 && h("a", { href: to("queues", { q: `${path}.` }) }, format.count(data.children, "queue"))],
      ["Guaranteed", format.amounts(data.guaranteed)],
      ["Waiting pods", waitingIn(data)],
      ["Running applications", applicationsOf(data)],
      ["Order", data.order],
      ["Preemption", data.preemption],
      ["Properties", pairs(data.properties)],
    ]);
    const limits = [
      ["Who", (limit) => limit.who],
      ["Uses", (limit) => format.amounts(limit.used)],
      ["May use", (limit) => format.amounts(limit.max) || nothing()],
      ["Applications", applicationsOf, "number"],
    ];
    return [
      heading(path, { above: h("a", { href: to("queues") }, "Queues"), beside: flags(data) }),
      h(".columns", null, card("Usage", h(".stack", null, [...names].map(usage), key(KEY))), card("Settings", about)),
      data.limits.length > 0 && card("Limits in use", table(limits, data.limits)),
      card("Applications", applications.total ? paged(APPLICATION_COLUMNS, applications) : empty("This queue has no applications.")),
    ];
  },
};
