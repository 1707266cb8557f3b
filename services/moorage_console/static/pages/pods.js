import { to } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { ago, appLink, badge, card, facts, filter, heading, nodeLink, paged, pairs, podLink, queueLink, toolbar } from "../parts.js";
import { explanation } from "./explanation.js";

export function podColumns(without) {
  const columns = [
    ["Pod", (pod) => podLink(pod.name)],
    ["Status", (pod) => h("span", { "data-tip": pod.message }, badge(pod.status))],
    ["Application", (pod) => appLink(pod.app)],
    ["Node", (pod) => nodeLink(pod.node)],
    ["Requests", (pod) => format.amounts(pod.requests)],
    ["Priority", (pod) => format.number(pod.priority), "number"],
    ["Created", (pod) => ago(pod.created), "number"],
  ];
  return columns.filter(([title]) => title !== without);
}

export const pods = {
  title: () => "Pods",
  async show(get, { q, crowd, offset }) {
    const data = await get("pods", { q, crowd, offset });
    const above = crowd && h("a", { href: to("waiting") }, "Waiting pods");
    const below = crowd ? data.rows[0]?.message : "Every pod in the cluster, other schedulers' too.";
    return [
      heading(format.count(data.total, "pod"), { above, below }),
      toolbar(filter("Filter by namespace/name")),
      card(null, paged(podColumns(), data, crowd ? "No pod waits for this reason any more." : "There are no pods.")),
    ];
  },
};

export const pod = {
  title: ({ name }) => name,
  section: "pods",
  async show(get, { name }) {
    const data = await get("pod", { name });
    const about = facts([
      ["Node", data.node && nodeLink(data.node)],
      ["Application", data.app && appLink(data.app)],
      ["Queue", data.queue && queueLink(data.queue)],
      ["User", data.user],
      ["Requests", format.amounts(data.requests) || "nothing"],
      ["Priority", format.number(data.priority)],
      ["Created", ago(data.created)],
      ["Waited", data.placed && format.duration(data.placed - data.created)],
      ["Controller", data.owner],
      ["Scheduler", data.scheduler],
      ["UID", data.uid],
      ["Labels", pairs(data.labels)],
    ]);
    return [
      heading(name, { above: data.app && appLink(data.app), beside: badge(data.status) }),
      data.explanation ? h(".columns.lopsided", null, explanation(data.explanation), card("About", about)) : card("About", about),
    ];
  },
};
