// All that a page shows follows from its address, `#/page?name=value`, so every view can be linked to.

export function current() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryOf(params) {
  const given = Object.entries(params).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const to = (page, params = {}) => `#/${page}${queryOf(params)}`;

/** This page with other parameters, from the start of its list unless they say otherwise. */
export function changed(changes) {
  const { page, params } = current();
  return to(page, { ...params, offset: 0, ...changes });
}

/** Goes there with no new entry in the history, as suits typing. */
export const replace = (address) => location.replace(address);
