import { person } from "./person.js";
import { byId, element, fill } from "./viewer/page.js";
import { request, showPicture } from "./viewer/token.js";

let manual = { number: 0, pages: [] };
let current = 0;

function drawContents() {
  const wanted = byId("search").value.trim().toLowerCase();
  const entries = manual.pages.map((text, index) => {
    const title = text.trim().split("\n")[0].replace(/^#+\s*/, "").slice(0, 60) || `Page ${index + 1}`;
    const properties = { onclick: () => turnTo(index), ariaCurrent: index === current ? "page" : null };
    return text.toLowerCase().includes(wanted) && element("button", properties, title);
  });
  fill(byId("contents"), entries.some(Boolean) ? entries : "No page has that.");
}

function turnTo(index) {
  if (!manual.pages.length) return;
  localStorage.page = current = Math.max(0, Math.min(index, manual.pages.length - 1));
  showPicture(byId("picture"), `api/games/${manual.number}/manual/${current}`);
  fill(byId("words"), manual.pages[current]);
  byId("sheet").scrollTop = 0;
  drawContents();
}

export async function drawManual() {
  if (manual.number === person.number) return;
  const wanted = (manual = { number: person.number, pages: [] });
  const response = await request(`api/games/${wanted.number}/manual`).catch(() => null);
  if (response?.ok) wanted.pages = await response.json();
  else wanted.number = 0; // so that the next change asks again
  turnTo(Number(localStorage.page ?? 0));
}

export function manualKey({ key }) {
  const act = { p: () => turnTo(current - 1), n: () => turnTo(current + 1), "/": () => byId("search").focus() }[key];
  act?.();
  return Boolean(act);
}

byId("search").oninput = drawContents;
byId("search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") byId("contents").querySelector("button")?.click();
});
