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

export async function ask(path, query = "") {
  const response = await fetch(`api/${path}?${query}`).catch(() => {
    throw new Error("The viewer has stopped. Start it again with: gptnt-ray view DIR");
  });
  if (response.ok) return response.json();
  throw new Error(response.status === 404 ? (await response.json()).error : `The viewer failed (${response.status}).`);
}

// The address holds the whole view: #/GAME/ROLE/STEP?FILTERS
export function address() {
  const [path, query] = location.hash.split("?");
  const [, game, ...step] = path.split("/");
  return { game, step: step.join("/"), query: new URLSearchParams(query) };
}

export function link({ game, step, query = address().query } = {}) {
  return `#/${[game, step].filter(Boolean).join("/")}${String(query) ? `?${query}` : ""}`;
}
