import { to } from "../address.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, countedChoice, empty, faint, filter, heading, pager, podLink, queueLink, queueScope, toneOf, toolbar } from "../parts.js";

export const waiting = {
  title: () => "Waiting",
  async show(get, { q, reason, queue, offset }) {
    const data = await get("waiting", { q, reason, queue, offset, limit: 20 });
    const none = q || reason || queue ? "No waiting pod matches." : "No pod is waiting.";
    return [
      heading("Waiting pods", { below: "Grouped by queue and by what each was told. The largest group comes first." }),
      toolbar(filter("Filter by pod, queue or message"), countedChoice("reason", data.reasons), queueScope()),
      data.total ? h(".stack.tight", null, data.rows.map((each) => crowd(each, q)), pager(data)) : card(null, empty(none)),
    ];
  },
};

function crowd({ id, reason, message, queue, since, count, examples }, q) {
  const more = count - examples.length;
  const byName = q && !`${queue} ${message}`.toLowerCase().includes(q.trim().toLowerCase());
  return h(
    "section.card.crowd",
    { class: toneOf(reason), key: id },
    h(".size", null, h("strong", null, format.number(count)), faint(count === 1 ? "pod" : "pods")),
    h(
      ".stack.tight",
      null,
      h(".row", null, badge(reason), queue && queueLink(queue), faint(`for up to ${format.age(since)}`)),
      h("p.message", null, format.sentence(message)),
      h(".row.small", null, examples.map(podLink), more > 0 && h("a", { href: to("pods", { crowd: id, q: byName && q }) }, `and ${format.number(more)} more`)),
    ),
    h("a.button.primary", { href: to("pod", { name: examples[0] }) }, "Explain"),
  );
}
