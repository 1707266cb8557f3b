// Describes elements as plain objects and patches the page to match, which keeps focus, selection and scroll through
// live updates. Text only ever becomes text nodes, so nothing from the cluster can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const shown = new WeakMap();

/** `h("a.chip.on", { href }, "text")`. Children that are null, false or empty are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, attributes?.class].filter(Boolean).join(" ");
  return {
    tag: tag || "div",
    attributes: { ...attributes, class: names || null },
    children: children.flat(Infinity).filter((child) => child || child === 0),
  };
}

export function patch(parent, children) {
  let node = parent.firstChild;
  for (const child of children) {
    if (!node || !matches(node, child)) {
      const fresh = create(parent, child);
      if (node) node.replaceWith(fresh);
      else parent.append(fresh);
      node = fresh;
    }
    update(node, child);
    node = node.nextSibling;
  }
  while (node && parent.lastChild !== node) parent.lastChild.remove();
  node?.remove();
}

function matches(node, child) {
  if (typeof child !== "object") return node.nodeType === Node.TEXT_NODE;
  return node.localName === child.tag && shown.get(node).key === child.attributes.key;
}

function create(parent, child) {
  if (typeof child !== "object") return document.createTextNode("");
  const drawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, child) {
  if (typeof child !== "object") {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  const before = shown.get(node) ?? {};
  const { attributes } = child;
  patch(node, child.children);
  for (const name in before) if (!(name in attributes)) assign(node, name, null);
  for (const name in attributes) {
    if (attributes[name] !== before[name] || name === "value") assign(node, name, attributes[name]);
  }
  shown.set(node, attributes);
}

function assign(node, name, value) {
  if (name === "key") return;
  if (name.startsWith("on")) node[name] = value;
  else if (name === "style") node.style.cssText = value ?? "";
  else if (name === "value") {
    if (node !== document.activeElement) node.value = value ?? "";
  } else if (value === null || value === undefined || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
