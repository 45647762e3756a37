import { command, person, may } from "./person.js";
import { byId, element, fill } from "./viewer/page.js";

export const MOVES = {
  left: { label: "Rotate left", key: "ArrowLeft", hint: "←" },
  right: { label: "Rotate right", key: "ArrowRight", hint: "→" },
  up: { label: "Roll up", key: "ArrowUp", hint: "↑" },
  down: { label: "Roll down", key: "ArrowDown", hint: "↓" },
  flip: { label: "Flip", key: "f" },
  out: { label: "Zoom out", key: "z" },
  hold: { label: "Hold", key: "h" },
  release: { label: "Release", key: "r" },
  magic: { label: "Magic", key: "g", kind: "perform_magic" },
  lottery: { label: "Lottery", key: "t", kind: "perform_lottery" },
};
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const FRAME_MS = 250;
const RESTING_FRAMES = 4; // on the newest, so that the loop's seam is not taken for a blink

const frame = byId("frame");
const kindOf = (action) => MOVES[action]?.kind ?? "interact_game";
let aim = { x_pos: 0.5, y_pos: 0.5 };
let film = { frames: [], index: 0 };
let holdsNext = false;

function move(action) {
  if (!may(kindOf(action))) return;
  command({ move: { action, location: action === "click" || action === "hold" ? aim : null } });
  armHold(false);
}

function armHold(isArmed) {
  byId("move-hold").ariaPressed = holdsNext = isArmed;
}

function aimAt(x, y, { isShown }) {
  const within = (share) => Math.min(0.999, Math.max(0, share));
  aim = { x_pos: within(x), y_pos: within(y) };
  Object.assign(byId("aim").style, { left: `${100 * aim.x_pos}%`, top: `${100 * aim.y_pos}%` });
  byId("aim").hidden = !isShown;
}

function point({ clientX, clientY }) {
  const box = frame.getBoundingClientRect();
  aimAt((clientX - box.x) / box.width, (clientY - box.y) / box.height, { isShown: false });
}

function drawFrame() {
  const { frames, index } = film;
  const shown = Math.min(index, frames.length - 1);
  frame.style.visibility = frames.length ? "" : "hidden";
  if (frames.length) frame.src = `data:image/png;base64,${frames[shown]}`;
  byId("film").hidden = frames.length < 2;
  if (frames.length > 1) Object.assign(byId("film"), { max: frames.length - 1, value: shown });
}

export function drawBomb() {
  const { frames, kinds } = person.game;
  byId("bomb").classList.toggle("closed", !may("interact_game"));
  for (const action of Object.keys(MOVES)) {
    Object.assign(byId(`move-${action}`), { hidden: !kinds.includes(kindOf(action)), disabled: !may(kindOf(action)) });
  }
  if (String(frames) === String(film.frames)) return;
  film = { frames, index: 0 };
  drawFrame();
}

export function bombKey({ key, shiftKey, repeat }) {
  if (shiftKey && NUDGES[key]) {
    aimAt(aim.x_pos + NUDGES[key][0] / 64, aim.y_pos + NUDGES[key][1] / 48, { isShown: true });
    return true;
  }
  const action = key === "c" ? "click" : Object.keys(MOVES).find((name) => MOVES[name].key === key);
  if (action && !repeat) move(action);
  return Boolean(action);
}

fill(
  byId("moves"),
  Object.entries(MOVES).map(([action, { label, key, hint = key }]) => {
    const onclick = () => (action === "hold" ? armHold(!holdsNext) : move(action));
    return element("button", { id: `move-${action}`, onclick }, label, element("kbd", {}, hint));
  }),
);
frame.onpointermove = point;
frame.onclick = frame.oncontextmenu = (event) => {
  event.preventDefault();
  point(event);
  byId("draft").blur();
  move(holdsNext || event.type === "contextmenu" ? "hold" : "click");
};
setInterval(() => {
  if (film.frames.length < 2) return;
  film.index = (film.index + 1) % (film.frames.length + RESTING_FRAMES);
  drawFrame();
}, FRAME_MS);
