// Loads the page that the address names, and keeps it up to date.

import { current, queryOf } from "./address.js";
import { h, patch } from "./dom.js";
import * as format from "./format.js";
import { frame } from "./frame.js";
import { application, applications, gangs } from "./pages/applications.js";
import { evictions, moves } from "./pages/moves.js";
import { node, nodes } from "./pages/nodes.js";
import { overview } from "./pages/overview.js";
import { pod, pods } from "./pages/pods.js";
import { queue, queues } from "./pages/queues.js";
import { search } from "./pages/search.js";
import { waiting } from "./pages/waiting.js";
import { card, empty, heading } from "./parts.js";
import "./tooltip.js";

const REFRESH_MS = 2000;
const TYPING_MS = 120;
const PATIENCE_MS = 20000;

/** Each page has a `title`, a `section`, and `show(get, params)`, which resolves to its content. */
const PAGES = new Map(
  Object.entries({ overview, queues, queue, applications, application, gangs, nodes, node, waiting, pods, pod, moves, evictions, search }),
);

class NotFound extends Error {}

const missing = (message) => [heading("Not found"), card(null, empty(`${format.sentence(message)}.`))];
const unknown = { title: () => "Not found", show: async () => missing("there is no such page") };

const view = { status: null, problem: "", paused: false, content: null, key: "" };
let timer;
let loading;

async function fetchJson(signal, path, params = {}) {
  const response = await fetch(`api/${path}${queryOf(params)}`, { signal });
  if (response.ok) return response.json();
  const { message } = await response.json();
  throw response.status === 404 ? new NotFound(message) : new Error(message);
}

async function load() {
  clearTimeout(timer);
  loading?.abort();
  const attempt = (loading = new AbortController());
  const get = fetchJson.bind(null, AbortSignal.any([attempt.signal, AbortSignal.timeout(PATIENCE_MS)]));
  const { page: name, params } = current();
  const page = PAGES.get(name) ?? unknown;
  const key = JSON.stringify([name, params.name, params.id, params.path]);
  try {
    view.status = await get("status");
    format.clock.now = view.status.now;
    const content = await page.show(get, params).catch((error) => {
      if (error instanceof NotFound) return missing(error.message);
      throw error;
    });
    if (attempt.signal.aborted) return;
    Object.assign(view, { content, problem: "" });
  } catch (error) {
    if (attempt.signal.aborted) return;
    view.problem = error.name === "Error" ? error.message : "the console does not answer";
    if (key !== view.key) view.content = null;
  }
  if (key !== view.key) scrollTo(0, 0);
  Object.assign(view, { key, section: page.section ?? name });
  document.title = `${page.title(params)} · Moorage`;
  draw();
  timer = setTimeout(refresh, REFRESH_MS);
}

function refresh() {
  if (view.paused || document.hidden) timer = setTimeout(refresh, REFRESH_MS / 4);
  else load();
}

function draw() {
  const content = h(".page", { key: view.key, "data-address": view.content && location.hash }, view.content);
  patch(document.getElementById("app"), frame(view, view.section, content, draw));
}

addEventListener("hashchange", () => {
  clearTimeout(timer);
  loading?.abort();
  timer = setTimeout(load, document.activeElement.matches("input") ? TYPING_MS : 0);
});

draw();
load();
