import { MOVES } from "./bomb.js";
import { command, may, notice, partner, person } from "./person.js";
import { byId, element, fill } from "./viewer/page.js";

// Each round costs the bomb time. An Expert can answer at once, but a Defuser may first have to look around.
const MOST_WAITS = { defuser: 3, expert: 10 };

const draft = byId("draft");
const waitButton = element("button", { id: "wait", onclick: wait }, "Wait", element("kbd", {}, "w"));
let drawn = { number: 0, log: [] };
let listening = null; // how many messages had come when the person chose to wait for another, and the turns spent since
let isSending = false;

const heard = () => person.game.log.filter(({ by }) => by === "partner").length;

function line({ by, text }) {
  if (by === "hands") return element("li", { className: by }, MOVES[text]?.label ?? "Click");
  if (by === "game") return element("li", { className: by }, text);
  const [name, role] = by === "you" ? ["You", person.game.role] : [partner(), partner().toLowerCase()];
  return element("li", { className: `message ${by} ${role}` }, element("b", {}, name), element("span", {}, text));
}

function wait() {
  return command("do_nothing");
}

function listen() {
  const { kinds, is_live } = person.game;
  listening = !listening && !is_live && kinds.includes("send_message") ? { heard: heard(), turns: [] } : null;
  drawTalk();
}

async function keepListening() {
  const { role, turn } = person.game;
  if (listening?.heard !== heard()) listening = null;
  if (!listening || !may("do_nothing") || listening.turns.includes(turn)) return;
  if (listening.turns.push(turn) > MOST_WAITS[role]) {
    notice(`No message came in ${MOST_WAITS[role]} turns. The ${partner()} may be waiting for one from you.`);
  } else if (await wait()) return;
  listening = null;
  drawTalk();
}

async function send() {
  const text = draft.value;
  if (!text.trim() || isSending) return;
  [isSending, listening] = [true, null];
  const wasTaken = await command("send_message", { message: text.trim().toWellFormed() });
  isSending = false;
  if (!wasTaken || !draft.value.startsWith(text)) return;
  localStorage.draft = draft.value = draft.value.slice(text.length);
}

// Lines are only added, so that a screen reader reads each once, unless the game has been set back.
function drawLog() {
  const { log } = person.game;
  const goesOn = JSON.stringify(log.slice(0, drawn.log.length)) === JSON.stringify(drawn.log);
  if (!goesOn) {
    drawn.log = [];
    fill(byId("log"));
  }
  if (log.length === drawn.log.length) return;
  byId("log").append(...log.slice(drawn.log.length).map(line));
  byId("log").scrollTop = byId("log").scrollHeight;
  drawn.log = log;
}

export function drawTalk() {
  const { role, kinds, is_live } = person.game;
  if (drawn.number !== person.number) {
    [drawn, listening] = [{ number: person.number, log: [] }, null];
    fill(byId("log"));
    if (role === "defuser") byId("moves").append(waitButton);
    else byId("send").after(waitButton);
    draft.placeholder = `Write to the ${partner()}`;
    byId("listen").title = `For up to ${MOST_WAITS[role]} turns`;
  }
  drawLog();
  keepListening();
  Object.assign(byId("listen"), { hidden: is_live, ariaPressed: listening !== null });
  Object.assign(waitButton, { hidden: !kinds.includes("do_nothing"), disabled: !may("do_nothing") });
  byId("send").disabled = !may("send_message");
}

export function talkKey({ key, repeat }) {
  const act = { m: () => draft.focus(), w: wait, l: listen }[key];
  if (!repeat) act?.();
  return Boolean(act);
}

byId("send").onclick = send;
byId("listen").onclick = listen;
draft.value = localStorage.draft ?? "";
draft.oninput = () => (localStorage.draft = draft.value);
draft.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
};
