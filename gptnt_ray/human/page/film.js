// The picture of the bomb. In turns a blinking module comes with its last few seconds, which play in a loop.

import { byId, fill } from "./viewer/page.js";

const FRAME_MS = 250;
const COVERED_FRAMES = 3; // between the end and the start, so that the seam neither lengthens a blink nor makes one

let frames = [];
let index = 0;
let timer = null;

function drawFrame() {
  const shown = Math.min(index, frames.length - 1);
  byId("frame").hidden = !frames.length;
  if (frames.length) byId("frame").src = `data:image/png;base64,${frames[shown]}`;
  const cover = frames.length ? index > shown && "End of the clip. It plays again." : "The bomb will be shown here.";
  fill(byId("cover"), cover).hidden = !cover;
  byId("clip").hidden = frames.length < 2;
  Object.assign(byId("film"), { max: frames.length - 1, value: shown });
  fill(byId("place"), `${shown + 1} of ${frames.length}`);
}

function play(isPlaying) {
  clearInterval(timer);
  const next = () => {
    index = (index + 1) % (frames.length + COVERED_FRAMES);
    drawFrame();
  };
  timer = isPlaying && frames.length > 1 ? setInterval(next, FRAME_MS) : null;
  fill(byId("play").firstChild, timer ? "Stop" : "Play");
}

function stopAt(wanted) {
  index = Math.max(0, Math.min(wanted, frames.length - 1));
  play(false);
  drawFrame();
}

function toggle() {
  if (timer) stopAt(index);
  else play(true);
}

export function drawFilm(latest) {
  if (frames.length && String(latest) === String(frames)) return;
  [frames, index] = [latest, 0];
  const seconds = (frames.length * FRAME_MS) / 1000;
  fill(byId("clip-help"), `The last ${seconds} s, in a loop. Wait shows the next ${seconds} s.`);
  play(true);
  drawFrame();
}

export function filmKey({ key }) {
  const act = frames.length > 1 && { s: toggle, ",": () => stopAt(index - 1), ".": () => stopAt(index + 1) }[key];
  if (act) act();
  return Boolean(act);
}

byId("play").onclick = toggle;
byId("film").oninput = () => stopAt(Number(byId("film").value));
