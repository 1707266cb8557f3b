// Why one pod waits, and the smallest change that would let it run.

import { bar } from "../charts.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { appLink, card, facts, faint, nodeLink, queueLink, table } from "../parts.js";

export function explanation(why) {
  const steps = remedies(why);
  return h(
    ".stack",
    null,
    card("Why it waits", h(".stack", null, h("p.verdict", null, format.sentence(why.reason)), origins(why))),
    steps.length > 0 && card("What would let it run", h(".stack.tight", null, steps)),
    card("Nodes, rule by rule", rules(why), faint(`${format.number(why.feasible_count)} of ${format.count(why.nodes, "node")} can take it`)),
  );
}

function origins({ application, application_why, queue, queue_why, gang, feasible, feasible_count }) {
  const minimum = gang?.minimum ? `, ${format.number(gang.minimum)} needed` : "";
  const more = feasible_count - feasible.length;
  return facts([
    ["Application", application && [appLink(application), faint(` · ${application_why}`)]],
    ["Queue", queue && [queueLink(queue), faint(` · ${queue_why}`)]],
    ["Gang", gang && [gang.name, faint(` · ${format.count(gang.members, "pod")}${minimum}, ${format.number(gang.placed)} placed`)]],
    ["Would fit on", feasible_count > 0 && h(".row", null, feasible.map(nodeLink), more > 0 && faint(`and ${format.number(more)} more`))],
  ]);
}

function remedies({ hindrances, remedies: byNode }) {
  const general = hindrances.filter(({ remedy }) => remedy).map(({ remedy }) => format.sentence(remedy));
  const onNode = ({ node, changes }, index) => [
    node && [index ? "Or on " : "On ", nodeLink(node), ":"],
    h("ul", null, changes.map((change) => h("li", null, format.sentence(change)))),
  ];
  return [...general, ...byNode.map(onNode)].map((step) => h(".remedy", null, step));
}

function rules({ rules: counts, nodes }) {
  const refusals = ({ refused, refused_alone }) => {
    const tip = `Refuses ${format.count(refused_alone, "node")}, of which ${format.number(refused)} passed the rules before it`;
    return bar({ used: refused, waiting: refused_alone - refused, whole: nodes, tone: "bad", tip });
  };
  const columns = [
    ["Rule", ({ rule, reason }) => [h("b", null, format.sentence(rule)), h("p.faint.message", null, reason)]],
    ["Share of nodes", refusals, "wide"],
    ["Refused", ({ refused }) => format.number(refused), "number"],
    ["By itself", ({ refused_alone }) => format.number(refused_alone), "number"],
  ];
  return table(columns, counts, "No rule refuses any node.");
}
