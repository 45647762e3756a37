import { drawFilm, filmKey } from "./film.js";
import { command, may, notice, person } from "./person.js";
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
const LONG_PRESS_MS = 500;

const screen = byId("screen");
const kindOf = (action) => MOVES[action]?.kind ?? "interact_game";
let aim = { x_pos: 0.5, y_pos: 0.5 };
let holdsNext = false;
let isStillHeld = false;
let press = {}; // the latest of the left button or a finger: its timer, and once it is a hold whether that was taken

function move(action) {
  const location = action === "click" || action === "hold" ? aim : null;
  if (may(kindOf(action))) armHold(false);
  return command(kindOf(action), { move: { action, location } });
}

function armHold(isArmed) {
  byId("move-hold").ariaPressed = holdsNext = isArmed;
  if (isArmed) notice("Now click what you want to hold.");
}

function aimAt(x, y, { isShown }) {
  const within = (share) => Math.min(0.999, Math.max(0, share));
  aim = { x_pos: within(x), y_pos: within(y) };
  Object.assign(byId("aim").style, { left: `${100 * aim.x_pos}%`, top: `${100 * aim.y_pos}%` });
  byId("aim").hidden = !isShown;
}

function point({ clientX, clientY }) {
  const box = screen.getBoundingClientRect();
  aimAt((clientX - box.x) / box.width, (clientY - box.y) / box.height, { isShown: false });
}

function beginPress(event) {
  point(event);
  byId("draft").blur();
  clearTimeout(press.timer);
  press = {};
  if (event.button !== 0) return;
  press.timer = setTimeout(() => {
    screen.setPointerCapture(event.pointerId);
    press.hold = move("hold");
  }, LONG_PRESS_MS);
}

// In turns, letting go releases nothing: the moment to release is some turns away.
async function endPress() {
  clearTimeout(press.timer);
  if (!(await press.hold)) return;
  isStillHeld = !(person.game.is_live && (await move("release")));
  sayIfStillHeld();
}

// A pause may have refused the release, so this waits until a move can be made.
function sayIfStillHeld() {
  if (!isStillHeld || !may("interact_game")) return;
  isStillHeld = false;
  notice("You are still holding it. Choose Release to let go.");
}

export function drawBomb() {
  const { frames, kinds } = person.game;
  byId("bomb").classList.toggle("closed", !may("interact_game"));
  for (const action of Object.keys(MOVES)) {
    Object.assign(byId(`move-${action}`), { hidden: !kinds.includes(kindOf(action)), disabled: !may(kindOf(action)) });
  }
  drawFilm(frames);
  sayIfStillHeld();
}

export function bombKey(event) {
  const { key, shiftKey, repeat } = event;
  if (shiftKey && NUDGES[key]) {
    aimAt(aim.x_pos + NUDGES[key][0] / 64, aim.y_pos + NUDGES[key][1] / 48, { isShown: true });
    return true;
  }
  const action = key === "c" ? "click" : Object.keys(MOVES).find((name) => MOVES[name].key === key);
  if (action && !repeat) move(action);
  return Boolean(action) || filmKey(event);
}

fill(
  byId("moves"),
  Object.entries(MOVES).map(([action, { label, key, hint = key }]) => {
    const onclick = () => (action === "hold" ? armHold(!holdsNext) : move(action));
    return element("button", { id: `move-${action}`, onclick }, label, element("kbd", {}, hint));
  }),
);
screen.onpointermove = point;
screen.onpointerdown = beginPress;
screen.onpointerleave = () => clearTimeout(press.timer);
screen.onpointerup = screen.onpointercancel = endPress;
screen.onclick = () => {
  if (!press.hold) move(holdsNext ? "hold" : "click");
};
screen.oncontextmenu = (event) => {
  event.preventDefault();
  if (event.pointerType !== "touch" && !press.hold) move("hold"); // a finger's long press has its timer
};
