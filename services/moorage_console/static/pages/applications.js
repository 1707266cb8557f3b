import { to } from "../address.js";
import { bar, meter } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { ago, appLink, badge, card, countedChoice, facts, faint, figure, filter, heading, nothing, paged, queueLink, queueScope, table, toneOf, toolbar } from "../parts.js";
import { podColumns } from "./pods.js";

export const APPLICATION_COLUMNS = [
  ["Application", (app) => appLink(app.id)],
  ["State", (app) => badge(app.state)],
  ["Queue", (app) => queueLink(app.queue)],
  ["User", (app) => app.user],
  ["Running", (app) => figure(app.running), "number"],
  ["Waiting", (app) => figure(app.waiting), "number"],
  ["Uses", (app) => format.amounts(app.used) || nothing()],
  ["Submitted", (app) => ago(app.submitted), "number"],
];

const GANG_COLUMNS = [
  ["Gang", (gang) => [h("a.name", { href: to("application", { id: gang.app }) }, gang.name), h("p.faint", null, gang.kind)]],
  ["Standing", (gang) => badge(gang.standing)],
  ["Queue", (gang) => queueLink(gang.queue)],
  ["Members placed", progress, "wide"],
  ["Waits because", (gang) => h("span.message", null, gang.message || nothing())],
  ["Time left", (gang) => (gang.deadline ? format.duration(gang.deadline - format.clock.now) : nothing()), "number"],
];

function progress({ placed, held, minimum, roles }) {
  if (minimum === null) return faint("its PodGroup does not exist");
  const kept = held ? `room kept for ${format.number(held)}` : "";
  const tip = [...roles.map((role) => `${role.name}: ${role.placed} of ${role.minimum}`), kept].join("\n").trim();
  return meter(`${format.number(placed)} of ${format.number(minimum)}`, kept, bar({ used: placed, waiting: held, whole: minimum, tip }));
}

export const applications = {
  title: () => "Applications",
  async show(get, { q, state, queue, offset }) {
    const data = await get("applications", { q, state, queue, offset });
    return [
      heading("Applications"),
      toolbar(filter("Filter by id, user or queue"), countedChoice("state", data.states), queueScope()),
      card(null, paged(APPLICATION_COLUMNS, data, "There are no applications.")),
    ];
  },
};

export const gangs = {
  title: () => "Gangs",
  async show(get, { q, offset }) {
    return [
      heading("Gangs", { below: "Pods that start together or not at all. Those still forming come first." }),
      toolbar(filter("Filter by name")),
      card(null, paged(GANG_COLUMNS, await get("gangs", { q, offset }), "There are no gangs.")),
    ];
  },
};

export const application = {
  title: ({ id }) => id,
  section: "applications",
  async show(get, { id, q, offset }) {
    const [app, pods] = await Promise.all([get("application", { id }), get("pods", { app: id, q, offset })]);
    const about = facts([
      ["Queue", app.queue && queueLink(app.queue)],
      [app.queue ? "Why this queue" : "Why", app.why],
      ["Failure", app.failure],
      ["User", app.user],
      ["Groups", app.groups.join(", ")],
      ["Uses", format.amounts(app.used)],
      ["Used at most", format.amounts(app.peak)],
      ["Submitted", ago(app.submitted)],
    ]);
    const step = ([time, state]) => h("li", { class: toneOf(state) }, h("b", null, state), faint(format.moment(time)));
    return [
      heading(id, { above: h("a", { href: to("applications") }, "Applications"), beside: badge(app.state) }),
      h(".columns", null, card("About", about), card("States", h("ol.timeline", null, app.states.map(step)))),
      app.gangs.length > 0 && card("Gangs", table(GANG_COLUMNS, app.gangs)),
      card("Pods", paged(podColumns("Application"), pods, "It has no unfinished pods."), filter("Filter by name")),
    ];
  },
};
