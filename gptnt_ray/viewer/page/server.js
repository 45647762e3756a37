// The viewer's server, and the page's address.

import { request } from "./token.js";

const STOPPED = "The viewer has stopped. Start it again with gptnt-ray view, and open the address that it prints.";

export async function ask(path, query = "") {
  const response = await request(`api/${path}?${query}`).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response.json();
  if (response.status === 404) throw Object.assign(new Error((await response.json()).error), { isAboutAddress: true });
  throw new Error(response.status === 401 ? await response.text() : `The viewer failed (${response.status}).`);
}

// The address holds the whole view: #/GAME/ROLE/STEP?FILTERS
export function address() {
  const [path, query] = location.hash.split("?");
  const [, game, ...step] = path.split("/");
  return { game, step: step.filter(Boolean).join("/"), query: new URLSearchParams(query) };
}

export function link({ game, step, query = address().query } = {}) {
  return `#/${[game, step].filter(Boolean).join("/")}${String(query) ? `?${query}` : ""}`;
}
