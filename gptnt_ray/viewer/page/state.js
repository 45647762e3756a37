// The true state in plain words. It has the shape of the GPTNT mod's, which counts places from 0.

import { badge, element, fill } from "./page.js";
import { spaced } from "./words.js";

const SHOWN_ELSEWHERE = new Set(["name", "isSolved", "inFocus", "onFront", "index", "numRows", "numColumns"]);
const PLACES = ["top left", "top middle", "top right", "bottom left", "bottom middle", "bottom right"];

const listed = (...parts) => parts.filter(Boolean).join(", ");
const cell = ({ row, column }) => `row ${row + 1}, column ${column + 1}`;
const megahertz = (value) => `${(3 + value / 1000).toFixed(3)} MHz`;
const key = ({ symbol, color }) => listed(symbol, color && `lit ${color}`);
const lamps = (lit) => [0, 6].map((start) => Object.values(lit).slice(start, start + 6).map((on) => (on ? "●" : "○")).join(" "));

function wire(each, index) {
  const ends = each.endPositionLetter ? `panel ${Math.floor(each.startPositionNumber / 3) + 1}, ${each.startPositionNumber + 1} to ${each.endPositionLetter}` : index + 1;
  return `${ends}: ${listed(each.color.replace(", ", " and "), each.isLedOn && "light on", each.hasStar && "star", each.isCut && "cut")}`;
}

// Each field's label, and how to write its value where `plainly` would not do.
const FIELDS = {
  wires: ["Wires", (wires) => wires.filter(Boolean).map(wire)],
  buttonColor: ["Colour"],
  buttonWord: ["Label"],
  isHeld: ["Held"],
  stripColor: ["Strip"],
  topLeft: ["Top left", key],
  topRight: ["Top right", key],
  bottomLeft: ["Bottom left", key],
  bottomRight: ["Bottom right", key],
  squarePosition: ["Light", cell],
  trianglePosition: ["Goal", cell],
  circlePositions: ["Circles", (cells) => cells.map(cell)],
  displayNumber: ["Display"],
  displayWord: ["Display", (word) => word || "(empty)"],
  buttonNumbers: ["Buttons"],
  buttonWords: ["Buttons"],
  isEmerged: ["At rest"],
  sequence: ["Word"],
  currentFrequency: ["Tuned to", megahertz],
  correctFrequency: ["Answer", megahertz],
  currentWord: ["Showing"],
  goalWord: ["Answer"],
  beepSequence: ["All flashes"],
  solveProgress: ["Progress"],
  isBeingNeedy: ["Active"],
  secondsUntilDischarge: ["Seconds left"],
  timer: ["Seconds left"],
  message: ["Question"],
  knobPosition: ["Points"],
  ledPosition: ["Lights", lamps],
};

const WIDGETS = {
  SerialNumber: (each) => ["Serial number", each.serialNumber],
  Indicator: (each) => ["Indicator", `${each.label}, ${each.lightActivated ? "lit" : "unlit"}`],
  Battery: (each) => ["Batteries", `${each.batteriesCount} ${each.batteryType}`],
  Port: (each) => ["Port plate", each.portType.join(", ") || "empty"],
};

function labelOf(name) {
  const words = spaced(name).toLowerCase().replace(/^is /, "");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function plainly(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value === null || typeof value !== "object") return String(value ?? "none");
  if (Array.isArray(value)) return value.map(plainly).join(", ") || "none";
  return `(${Object.entries(value).map(([name, inner]) => `${labelOf(name).toLowerCase()} ${plainly(inner)}`).join(", ")})`;
}

function field([name, value]) {
  const [label, write = plainly] = FIELDS[name] ?? [labelOf(name)];
  try {
    return [label, value === null ? "none" : write(value)];
  } catch {
    return [label, plainly(value)]; // a user's module type has a field of this name, in a shape of its own
  }
}

function definitions(pairs) {
  const lines = (value) => [value].flat().map((line) => element("div", {}, line));
  return element("dl", {}, pairs.map(([name, value]) => [element("dt", {}, name), element("dd", {}, lines(value))]));
}

function drawModule(module) {
  const place = element("small", {}, `${module.onFront ? "front" : "back"}, ${PLACES[module.index]}`);
  const marks = [module.isSolved && badge("solved"), module.inFocus && badge("focus", "in focus")];
  return [
    element("h3", {}, module.name, " ", place, marks.filter(Boolean).map((mark) => [" ", mark])),
    definitions(Object.entries(module).filter(([name]) => !SHOWN_ELSEWHERE.has(name)).map(field)),
  ];
}

function widget(each) {
  const [label, value] = WIDGETS[each.name]?.(each) ?? [labelOf(each.name), plainly(each)];
  return [label, `${value} (${each.position} edge)`];
}

export function drawState(parent, state, when) {
  if (!state) return fill(parent, element("p", {}, "The state at this step was not recorded."));
  const open = Boolean(parent.querySelector("details")?.open);
  fill(
    parent,
    element("h2", {}, when),
    [...state.modules, ...(state.needyStatuses ?? [])].map(drawModule),
    element("h3", {}, "Edgework"),
    definitions(state.widgets.map(widget)),
    element("details", { open }, element("summary", {}, "JSON"), element("pre", {}, JSON.stringify(state, null, 1))),
  );
}
