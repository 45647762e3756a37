import { MOVES } from "./bomb.js";
import { command, person, may } from "./person.js";
import { byId, element, fill } from "./viewer/page.js";

const draft = byId("draft");
const waitButton = element("button", { id: "wait", onclick: wait }, "Wait", element("kbd", {}, "w"));
let drawn = { number: 0, lines: 0 };
let listening = null; // how many messages had come when the person chose to wait for another
let isSending = false;

export const partner = () => (person.game.role === "defuser" ? "Expert" : "Defuser");
const heard = () => person.game.log.filter(({ by }) => by === "partner").length;

function line({ by, text }) {
  if (by === "hands") return element("li", { className: by }, MOVES[text]?.label ?? "Click");
  if (by === "game") return element("li", { className: by }, text);
  const [name, role] = by === "you" ? ["You", person.game.role] : [partner(), partner().toLowerCase()];
  return element("li", { className: `message ${by} ${role}` }, element("b", {}, name), element("span", {}, text));
}

function wait() {
  if (may("do_nothing")) command();
}

function listen() {
  listening = listening === null && person.game.kinds.includes("send_message") ? heard() : null;
  drawTalk();
}

async function send() {
  const text = draft.value;
  if (!may("send_message") || !text.trim() || isSending) return;
  isSending = true;
  const wasTaken = await command({ message: text.trim().toWellFormed() });
  isSending = false;
  if (!wasTaken || !draft.value.startsWith(text)) return;
  localStorage.draft = draft.value = draft.value.slice(text.length);
  if (person.game.role === "defuser" && !draft.value) draft.blur(); // back to the bomb's keys
}

export function drawTalk() {
  const { log, role, kinds, is_live } = person.game;
  if (drawn.number !== person.number) {
    [drawn, listening] = [{ number: person.number, lines: 0 }, null];
    fill(byId("log"));
    if (role === "defuser") byId("moves").append(waitButton);
    else byId("send").after(waitButton);
    draft.placeholder = `Write to the ${partner()}`;
  }
  if (log.length > drawn.lines) {
    byId("log").append(...log.slice(drawn.lines).map(line));
    byId("log").scrollTop = byId("log").scrollHeight;
    drawn.lines = log.length;
  }
  if (listening !== heard()) listening = null;
  if (listening !== null) wait();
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
