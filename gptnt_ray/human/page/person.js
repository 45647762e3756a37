// The server holds the game. The page draws whatever it was last sent, and says so when a command is not taken.

import { byId, complain, fill } from "./viewer/page.js";
import { request, token } from "./viewer/token.js";

const NOTICE_MS = 6000;
const DOUBLE_CLICK_MS = 350;
const NO_ANSWER = "The run does not answer. If it has stopped, run the same command again and open its new address.";
const WRONG_TOKEN = "This page's token is missing, or no longer right. Open the whole address that gptnt-ray printed last.";

export const person = { number: 0, game: null, isConnected: false };

export const partner = () => (person.game.role === "defuser" ? "Expert" : "Defuser");

function obstacle() {
  if (!person.isConnected) return "The page is not connected.";
  if (person.game.pause) return "The game is paused.";
  return !person.game.is_open && "It is not your turn yet.";
}

export const may = (kind) => !obstacle() && person.game.kinds.includes(kind);

let noticeTimer;

export function notice(text) {
  fill(byId("notice"), text).hidden = !text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").hidden = true), NOTICE_MS);
}

async function refusalOf(address, body) {
  try {
    const response = await request(address, { method: "POST", body: JSON.stringify(body) });
    if (response.status === 401) complain(WRONG_TOKEN);
    return response.ok ? null : await response.text();
  } catch {
    return "It did not reach the run.";
  }
}

let lastPost = Promise.resolve();

// Posts go in order, since in real time a release may closely follow its hold.
export function post(path, body) {
  const address = `api/games/${person.number}/${path}`;
  return (lastPost = lastPost.then(async () => {
    const refusal = await refusalOf(address, body);
    if (refusal) notice(`Not done. ${refusal}`);
    return !refusal;
  }));
}

// Gives whether the command was taken.
export async function command(kind, what = {}) {
  if (!person.game.kinds.includes(kind)) return false;
  notice(obstacle() && `Not done. ${obstacle()}`);
  const made_at = person.game.now + (performance.now() - person.heardAt) / 1000; // so that a late move is refused
  return may(kind) && post("command", { turn: person.game.turn, made_at, ...what });
}

export function follow(draw) {
  const changes = new EventSource(`api/changes?token=${token()}`); // it can send no header
  changes.onerror = async () => {
    person.isConnected = false;
    draw();
    const response = await request(".", { method: "HEAD" }).catch(() => null); // an EventSource gives no status
    if (!person.isConnected) complain(response?.status === 401 ? WRONG_TOKEN : NO_ANSWER);
  };
  changes.onmessage = ({ data }) => {
    if (!person.isConnected) complain(null);
    Object.assign(person, JSON.parse(data), { isConnected: true, heardAt: performance.now() });
    if (person.is_closed) changes.close();
    draw();
  };
}

let pressed = { at: -Infinity, isRepeat: false };

// In turns, all clicks that the browser counts together are one. In real time haste is needed, so only a quick pair is.
function notePress({ detail, timeStamp }) {
  const isRepeat = person.game?.is_live ? detail === 2 && timeStamp - pressed.at <= DOUBLE_CLICK_MS : detail > 1;
  pressed = { at: timeStamp, isRepeat };
}

function dropRepeat(event) {
  const isByKey = event.type === "click" && !event.detail;
  if (isByKey || !pressed.isRepeat || !event.target.closest("#screen, .buttons")) return;
  event.stopPropagation();
  event.preventDefault();
  notice("A double-click counts as one click. To click twice, go a little slower.");
}

addEventListener("mousedown", notePress, { capture: true });
for (const kind of ["click", "contextmenu"]) addEventListener(kind, dropRepeat, { capture: true });
