// What surrounds every page: navigation, search and the state of the connection.

import { current, replace, to } from "./address.js";
import { h } from "./dom.js";
import * as format from "./format.js";

const SECTIONS = [
  ["overview", "Overview", "M3 13h4l3-8 4 14 3-6h4"],
  ["queues", "Queues", "M4 5h9M8 5v14h12M8 12h12"],
  ["applications", "Applications", "M12 3l8 4.500v9L12 21l-8-4.500v-9zM4 7.500l8 4.500 8-4.500M12 12v9"],
  ["gangs", "Gangs", "M12 3l9 5-9 5-9-5zM3 12.500l9 5 9-5M3 16.500l9 5 9-5"],
  ["nodes", "Nodes", "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z"],
  ["pods", "Pods", "M8 6h12M8 12h12M8 18h12M4 6h.1M4 12h.1M4 18h.1"],
  ["waiting", "Waiting", "M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2"],
  ["moves", "Moves", "M4 8h15M15 4l4 4-4 4M20 16H5M9 12l-4 4 4 4"],
  ["evictions", "Evictions", "M10 4H4v16h6M9 12h12M17 8l4 4-4 4"],
];
const THEMES = ["auto", "light", "dark"];

const icon = (d) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d }));

/** `view` holds `status`, `problem` and `paused`; `redraw` is called when a control has changed it. */
export function frame(view, section, content, redraw) {
  document.documentElement.dataset.theme = theme();
  const main = h("main", null, h(".notices", null, notices(view)), content);
  return [sidebar(view, section), h(".stage", null, topBar(view, redraw), main)];
}

function sidebar({ status }, section) {
  const item = ([page, title, path]) =>
    h(
      "a",
      { href: to(page), "aria-current": page === section && "page" },
      icon(path),
      title,
      page === "waiting" && status?.waiting > 0 && h("span.tally", null, format.number(status.waiting)),
    );
  return h(
    "aside",
    null,
    h("a.brand", { href: to("overview") }, h("img", { src: "static/logo.svg", alt: "" }), "Moorage"),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(item)),
    status && h("footer", null, h("p", null, `Log: ${status.log}`), h("p", null, `Position ${format.number(status.position)}`)),
  );
}

function topBar(view, redraw) {
  const { page, params } = current();
  const oninput = ({ target }) => (page === "search" ? replace : (hash) => (location.hash = hash))(to("search", { q: target.value }));
  const placeholder = "Search pods, applications, queues and nodes";
  const [tone, state] = view.paused ? ["plain", "Paused"] : view.problem ? ["bad", "Offline"] : view.status?.silent ? ["warn", "Silent"] : ["good", "Live"];
  const pause = () => {
    view.paused = !view.paused;
    redraw();
  };
  const nextTheme = () => {
    localStorage.setItem("theme", THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
    redraw();
  };
  return h(
    "header.top",
    null,
    h(
      "label.search",
      null,
      icon("M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l5 5"),
      h("input", { id: "search", type: "search", placeholder, "aria-label": placeholder, value: page === "search" ? params.q : "", oninput }),
      h("kbd", null, "/"),
    ),
    h("button.button", { id: "live", onclick: pause, "data-tip": view.paused ? "Go on updating" : "Pause updates" }, h("i.dot", { class: tone }), state),
    h("button.button", { id: "theme", onclick: nextTheme, "data-tip": "Change the theme" }, icon("M12 4a8 8 0 100 16 8 8 0 000-16zM12 4v16"), format.sentence(theme())),
  );
}

function notices({ status, problem }) {
  const notice = (tone, text) => h("p.notice", { class: tone, role: "status" }, format.sentence(text));
  if (problem) return notice("bad", `${problem}. Trying again…`);
  const silence = `nothing has been written to the log since ${format.moment(status?.now ?? 0)}: this is a recording, or the scheduler is down`;
  const warnings = status ? [...(status.silent ? [silence] : []), ...status.faults] : [];
  return [warnings.map((text) => notice("warn", text)), status?.notes.map((text) => notice("busy", text))];
}

function theme() {
  return THEMES.find((name) => name === localStorage.getItem("theme")) ?? THEMES[0];
}

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("search").select();
  }
});
