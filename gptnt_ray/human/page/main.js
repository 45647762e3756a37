import { bombKey, drawBomb } from "./bomb.js";
import { drawManual, manualKey } from "./manual.js";
import { follow, notice, partner, person, post } from "./person.js";
import { drawTalk, talkKey } from "./talk.js";
import { badge, byId, element, fill } from "./viewer/page.js";

const ENDINGS = {
  solved: "The bomb is defused.",
  timeout: "The timer ran out.",
  strikeout: "Too many strikes.",
  fault: "That game was cut short, through no fault of yours. It is not scored until it has been finished.",
};
const CAUSES = {
  slow: () => `The ${partner()}'s reply is overdue.`,
  failed: () => `The ${partner()} has failed to answer.`,
  limited: () => `The ${partner()} is held up by a rate limit, the budget or its server.`,
  away: () => `The ${partner()} has to say that they are back.`,
  run: () => "The run has been interrupted.",
};
const title = (role) => (role === "defuser" ? "Defuser" : "Expert");
const isAlone = () => !person.game.kinds.includes("send_message");

function instructions({ role, has_manual, is_live }) {
  const means = role === "expert" ? "You have the manual, and cannot see the bomb." : `You hold the bomb, ${has_manual ? "and have the" : "but have no"} manual.`;
  const company = isAlone() ? "You play alone." : `You and the ${partner()} talk by messages. The game waits until you are both ready.`;
  const time = is_live
    ? "The timer runs in real time."
    : "Play is in turns, and thinking is free. Each move, message or wait of the Defuser's costs the bomb a few seconds.";
  return [means, company, time].join(" ");
}

function drawLobby() {
  const { game, is_closed } = person;
  const isOffered = Boolean(game && !game.is_started && !game.ending && !is_closed);
  const goesOn = isOffered && Boolean(game.pause);
  const ending = !goesOn && (game?.ending ?? (game?.is_started ? "fault" : person.last_ending));
  fill(byId("ending"), ENDINGS[ending]).className = ending || "";
  const [next, more] = goesOn
    ? [`Game ${person.number} can go on`, "The pause was long, so the timer has waited for you."]
    : isOffered
      ? [`Game ${person.number}: you are the ${title(game.role)}`, instructions(game)]
      : is_closed
        ? ["The run has ended. You can close this tab.", ending === "fault" && "To go on, run the same command again."]
        : ["No game is ready for you.", "If you have another, it will appear here once your partner is free."];
  fill(byId("next"), next);
  fill(byId("instructions"), more);
  fill(byId("start"), goesOn ? "Go on" : "Start").hidden = !isOffered;
}

function status({ is_open, is_live, pause, turn }) {
  if (!person.isConnected) return badge("strike", "Not connected");
  if (pause) return badge("late", "Paused: the timer is stopped");
  if (!turn) return badge("late", isAlone() ? "Starting…" : `Waiting for the ${partner()} to begin…`);
  if (is_live) return badge("strike", "Live: the timer is running");
  if (is_open) return badge("progress", `Your turn (${turn})`);
  return badge("late", isAlone() ? "The bomb moves on…" : `Waiting for the ${partner()}…`);
}

function pauseText({ pause, ending }) {
  const next = ending ? "The game will go on in this run if it can, or else in the next." : "The game will go on by itself.";
  return [element("b", {}, `Paused. ${CAUSES[pause]()}`), ` That is not your fault, and the timer is stopped. ${next}`];
}

// A screen reader would otherwise read it out on every frame.
function fillIfChanged(id, ...children) {
  const now = fill(byId(id).cloneNode(), children);
  if (!now.isEqualNode(byId(id))) fill(byId(id), [...now.childNodes]);
}

function drawSeat() {
  const { game } = person;
  const has = { bomb: game.role === "defuser", manual: game.has_manual, talk: !isAlone() };
  for (const [pane, isThere] of Object.entries(has)) byId(pane).hidden = byId(`${pane}-keys`).hidden = !isThere;
  fill(byId("title"), `You are the ${title(game.role)}`);
  fill(byId("count"), `${person.name} · game ${person.number}`);
  fillIfChanged("status", status(game));
  fillIfChanged("feedback", isAlone() && game.log.at(-1)?.by === "game" && game.log.at(-1).text);
  fillIfChanged("paused", game.pause && pauseText(game));
  byId("paused").hidden = !game.pause;
  byId("bomb").classList.toggle("paused", Boolean(game.pause) || !person.isConnected);
  byId("overdue").hidden = game.is_live || game.is_open || Boolean(game.pause) || isAlone();
  fillIfChanged("overdue", `The game still waits for the ${partner()}. That costs you no time.`);
  drawBomb();
  drawTalk();
  if (has.manual) drawManual();
}

follow(() => {
  const { game, is_closed } = person;
  const isPlaying = Boolean(game?.is_started && (!game.ending || game.pause) && !is_closed);
  if (byId("seat").hidden === isPlaying) notice(null);
  if (!isPlaying) byId("paused").hidden = byId("overdue").hidden = true;
  byId("seat").hidden = !isPlaying;
  byId("lobby").hidden = isPlaying;
  const state = isPlaying && (game.pause ? "Paused" : game.is_open && !game.is_live && "Your turn");
  document.title = state ? `${state} · gptnt_ray` : "gptnt_ray";
  (isPlaying ? drawSeat : drawLobby)();
});

byId("start").onclick = () => post("start");
addEventListener("keydown", (event) => {
  if (byId("seat").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("#search, #draft")) return event.key === "Escape" && event.target.blur();
  if (event.target.matches("#film") && event.key.startsWith("Arrow")) return;
  const wasUsed = (!byId("bomb").hidden && bombKey(event)) || (!byId("manual").hidden && manualKey(event)) || talkKey(event);
  if (wasUsed) event.preventDefault();
});
