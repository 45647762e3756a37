// Text only ever enters the page through `element` and `fill`, as text nodes, so no reply can become markup.

const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function spelt(character) {
  const code = character.charCodeAt(0).toString(16);
  return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
}

function node(child) {
  return child instanceof Node ? child : String(child).replaceAll("\r\n", "\n").replace(CONTROL, spelt);
}

export function fill(parent, ...children) {
  const present = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  parent.replaceChildren(...present.map(node));
  return parent;
}

export function element(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), children);
}

export const byId = (id) => document.getElementById(id);

export const badge = (kind, text = kind) => element("span", { className: `badge ${kind}` }, text);

export function complain(problem) {
  fill(byId("problem"), problem).hidden = !problem;
}

const drawnFrom = new WeakMap();

// Fills an element only if `data` is new to it, so that a poll takes away no focus, selection or scroll.
export function update(parent, data, children) {
  const written = JSON.stringify(data);
  if (drawnFrom.get(parent) === written) return false;
  drawnFrom.set(parent, written);
  fill(parent, children());
  return true;
}
