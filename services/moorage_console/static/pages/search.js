import { to } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { card, empty, figure, heading, nothing, queueLink, table } from "../parts.js";
import { APPLICATION_COLUMNS } from "./applications.js";
import { nodeColumns } from "./nodes.js";
import { podColumns } from "./pods.js";

const QUEUE_COLUMNS = [
  ["Queue", (queue) => queueLink(queue.path)],
  ["Uses", (queue) => format.amounts(queue.used) || nothing()],
  ["Waiting", (queue) => figure(queue.waiting), "number"],
];

export const search = {
  title: ({ q = "" }) => `Search ${q}`,
  async show(get, { q = "" }) {
    if (!q.trim()) return [heading("Search"), card(null, empty("Type part of a name."))];
    const kinds = [
      ["queues", QUEUE_COLUMNS, { flat: 1 }],
      ["applications", APPLICATION_COLUMNS],
      ["pods", podColumns()],
      ["nodes", nodeColumns(["cpu", "memory"])],
    ];
    const section = async ([kind, columns, more]) => {
      const { total, rows } = await get(kind, { q, limit: 8, ...more });
      const all = total > rows.length && h("a", { href: to(kind, { q }) }, `All ${format.number(total)}`);
      return total > 0 && card(format.sentence(kind), table(columns, rows), all);
    };
    const found = (await Promise.all(kinds.map(section))).filter(Boolean);
    return [heading(`Search for “${q}”`), found.length ? found : card(null, empty("Nothing matches the search."))];
  },
};
