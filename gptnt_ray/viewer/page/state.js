// The true state, in the shape of the GPTNT mod's, whatever modules it holds.

import { badge, element, fill } from "./page.js";

const SHOWN_ELSEWHERE = new Set(["name", "isSolved", "inFocus", "onFront", "index", "position"]);

function brief(value) {
  if (Array.isArray(value)) return value.map(brief).join(", ") || "none";
  if (value === null || typeof value !== "object") return String(value ?? "none");
  const stated = Object.entries(value).filter(([key, inner]) => !SHOWN_ELSEWHERE.has(key) && inner !== false && inner !== null);
  return stated.map(([key, inner]) => (inner === true ? key : typeof inner === "number" ? `${key} ${inner}` : brief(inner))).join(" · ");
}

function lines(value) {
  const holdsObjects = Array.isArray(value) && value.some((each) => each && typeof each === "object");
  return (holdsObjects ? value.filter(Boolean) : [value]).map((each) => element("div", {}, brief(each)));
}

const definitions = (pairs) =>
  element("dl", {}, pairs.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));

function drawModule(module) {
  const fields = Object.entries(module).filter(([key]) => !SHOWN_ELSEWHERE.has(key));
  return [
    element("h3", {}, module.name, " ", module.isSolved && badge("solved"), " ", module.inFocus && badge("focus", "in focus")),
    definitions(fields.map(([key, value]) => [key, lines(value)])),
  ];
}

export function drawState(parent, state) {
  if (!state) return fill(parent);
  const open = Boolean(parent.querySelector("details")?.open);
  fill(
    parent,
    element("h2", {}, "True state"),
    [...state.modules, ...(state.needyStatuses ?? [])].map(drawModule),
    element("h3", {}, "Edgework"),
    definitions(state.widgets.map((widget) => [widget.name, `${brief(widget)} (${widget.position})`])),
    element("details", { open }, element("summary", {}, "JSON"), element("pre", {}, JSON.stringify(state, null, 1))),
  );
}
