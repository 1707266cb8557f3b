import { h } from "../dom.js";
import { ago, badge, card, countedChoice, faint, filter, heading, nodeLink, paged, podLink, queueLink, toolbar } from "../parts.js";

const note = (text) => text && h("p.faint.message", null, text);

const MOVE_COLUMNS = [
  ["Pod", (move) => [podLink(move.pod), move.replacement && h("p.faint", null, "replaced by ", podLink(move.replacement))]],
  ["Route", route],
  ["Why", (move) => [h("b", null, move.strategy), faint(` · ${move.policy}`), note(move.reason)]],
  ["Stage", (move) => [badge(move.stage), note(move.detail)]],
  ["Changed", (move) => ago(move.time), "number"],
];

const EVICTION_COLUMNS = [
  ["Pod", (eviction) => podLink(eviction.pod)],
  ["Node", (eviction) => nodeLink(eviction.node)],
  ["Queue", (eviction) => queueLink(eviction.queue)],
  ["Cause", (eviction) => [badge(eviction.cause), note(eviction.message)]],
  ["Outcome", (eviction) => [badge(eviction.outcome), note(eviction.detail)]],
  ["Ordered", (eviction) => ago(eviction.time), "number"],
];

function route({ source, destination, landed }) {
  const elsewhere = landed && landed !== destination && h("p.faint", null, "landed on ", nodeLink(landed));
  return [nodeLink(source), faint(" → "), destination ? nodeLink(destination) : faint("anywhere"), elsewhere];
}

export const moves = {
  title: () => "Moves",
  async show(get, { q, stage, offset }) {
    const data = await get("moves", { q, stage, offset });
    return [
      heading("Moves", { below: "What the descheduler proposed, and what came of it. Those under way come first." }),
      toolbar(filter("Filter by pod, node or strategy"), countedChoice("stage", data.stages)),
      card(null, paged(MOVE_COLUMNS, data, "The descheduler has proposed no move.")),
    ];
  },
};

export const evictions = {
  title: () => "Evictions",
  async show(get, { q, cause, offset }) {
    const data = await get("evictions", { q, cause, offset });
    return [
      heading("Evictions", { below: "Every pod that Moorage asked to leave, and why. Newest first." }),
      toolbar(filter("Filter by pod, node or queue"), countedChoice("cause", data.causes)),
      card(null, paged(EVICTION_COLUMNS, data, "Nothing has been evicted.")),
    ];
  },
};
