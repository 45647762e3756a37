// The panes that show one stop of a game, which is a step or the end: the bomb, the request and the true state.

import { Film } from "./film.js";
import { badge, byId, element, fill } from "./page.js";
import { drawRequest } from "./request.js";
import { ask } from "./server.js";
import { drawState } from "./state.js";
import { ROLES, seconds, timer } from "./words.js";

let shown = null; // the game, the stop and its moments
let film;
let isAtLanding = false;
let chosenPane;

export function clearStop() {
  shown = film = null;
  for (const id of ["screen", "facts", "request", "truth"]) fill(byId(id));
}

export async function drawStop(game, stop, isLatest) {
  const { step } = stop;
  // A step that is taken back may be played again under its number.
  const key = JSON.stringify([game.game_id, stop.name, step ? [step.observed_at, step.game_time, game.caveat] : game.version]);
  if (shown?.key !== key) {
    const moments = await ask(`games/${game.game_id}/${stop.name}`).catch((error) => {
      if (isLatest()) clearStop();
      throw error;
    });
    if (!isLatest()) return;
    shown = { key, game, stop, ...moments };
    isAtLanding = false;
    drawMoment();
  }
  await drawPane();
}

function captionOf({ game, stop: { step } }, isAsSeen) {
  if (!step || step.is_reflection) return game.status === "finished" ? "The bomb at the end" : "The bomb as it last stood";
  if (isAtLanding) return `The bomb as the reply to step ${step.step} landed`;
  if (step.role === "expert") return `The bomb when the Expert was asked at step ${step.step}`;
  return `${isAsSeen ? "What the Defuser saw" : "The bomb when the Defuser looked"} at step ${step.step}`;
}

function drawMoment() {
  const { stop: { step }, looked, landed } = shown;
  const [moment, caption] = [isAtLanding ? landed : looked, captionOf(shown, !shown.game.caveat)];
  film = moment?.frames.length ? new Film(moment.frames, caption, step?.x != null && step) : null;
  fill(byId("screen"), film?.element ?? element("p", { className: "none" }, "There is no picture of this moment."));
  drawState(byId("truth"), moment?.state, captionOf(shown, false));
  drawFacts();
}

function drawFacts() {
  const { stop: { step }, looked, landed } = shown;
  const isLater = step && !step.is_reflection && step.game_time > step.observed_at;
  const moments = isLater ? [looked, landed] : [looked];
  const facts = {
    Timer: moments.map((each) => (each ? element("span", { className: "timer" }, timer(each.state)) : "not recorded")),
    Strikes: moments.map((each) => each && `${each.state.strikes.length} of ${each.state.maxStrikes}`),
    Correct: moments.map((each) => step && !step.is_reflection && each?.correct_moves?.join(", or ")),
    Grade: moments.map((_, index) => index === moments.length - 1 && (step?.too_late ? badge("late", "too late") : step?.grade && badge(step.grade))),
  };
  const heading = (text, isLanding, at) => {
    const properties = { ariaPressed: String(isLanding === isAtLanding), disabled: !landed, onclick: () => showLanding(isLanding) };
    return element("th", {}, element("button", properties, `${text} at ${seconds(at)}`));
  };
  const row = ([name, values]) => element("tr", {}, element("th", {}, name), values.map((value) => element("td", {}, value)));
  fill(
    byId("facts"),
    isLater && element("tr", {}, element("td"), heading(step.role === "defuser" ? "Looked" : "Asked", false, step.observed_at), heading("Landed", true, step.game_time)),
    Object.entries(facts).filter(([, values]) => values.some(Boolean)).map(row),
  );
}

function showLanding(isLanding) {
  if (!shown?.landed) return;
  isAtLanding = isLanding;
  drawMoment();
}

async function drawPane() {
  if (!shown) return;
  const mine = shown;
  const { game, stop } = mine;
  // A run in object storage would first fetch all of its pictures, so it waits to be asked.
  const pane = chosenPane ?? (stop.step?.has_request && !game.is_remote ? "request" : "truth");
  for (const id of ["request", "truth"]) {
    byId(id).hidden = id !== pane;
    byId(`show-${id}`).ariaPressed = String(id === pane);
  }
  if (pane !== "request" || mine.hasRequest) return;
  const say = (text) => fill(byId("request"), element("p", {}, text));
  if (!stop.step) return say("Choose a step, to see what its player was sent.");
  if (!stop.step.has_request) return say(`No request is kept for this step of the ${ROLES[stop.step.role]}. A script or a person is sent none, and neither format 1 nor a game that was rebuilt from the tables has any.`);
  mine.hasRequest = true;
  say("Reading the request…");
  try {
    const messages = await ask(`games/${game.game_id}/${stop.name}/request`);
    if (shown === mine) drawRequest(byId("request"), messages, game, stop.step);
  } catch (error) {
    mine.hasRequest = error.isAboutAddress; // or else the next poll asks again
    if (shown === mine) say(error.message);
  }
}

function choosePane(pane) {
  chosenPane = pane;
  drawPane();
}

byId("show-request").onclick = () => choosePane("request");
byId("show-truth").onclick = () => choosePane("truth");

export const keys = {
  ",": () => film?.step(-1),
  ".": () => film?.step(1),
  f: () => film?.toggle(),
  l: () => showLanding(!isAtLanding),
  r: () => choosePane(byId("request").hidden ? "request" : "truth"),
};
