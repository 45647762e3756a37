import { bombKey, drawBomb } from "./bomb.js";
import { person, follow, post } from "./person.js";
import { drawManual, manualKey } from "./manual.js";
import { drawTalk, partner, talkKey } from "./talk.js";
import { badge, byId, fill } from "./viewer/page.js";

const ENDINGS = {
  solved: "The bomb is defused.",
  timeout: "The timer ran out.",
  strikeout: "Too many strikes.",
  fault: "That game was cut short. When it comes again, it goes on from there.",
};
const title = (role) => (role === "defuser" ? "Defuser" : "Expert");
const isAlone = () => !person.game.kinds.includes("send_message");

function instructions({ role, has_manual, is_live }) {
  const means = role === "expert" ? "You have the manual, and cannot see the bomb." : `You hold the bomb, ${has_manual ? "and have the" : "but have no"} manual.`;
  const company = isAlone() ? "You play alone." : `You and the ${partner()} talk by messages.`;
  const time = is_live
    ? "The timer runs in real time from when you press Start."
    : "Play is in turns, and thinking is free. Each move, message or wait of the Defuser's costs the bomb a few seconds.";
  return [means, company, time].join(" ");
}

function drawLobby() {
  const { game, is_closed } = person;
  const isOffered = Boolean(game && !game.is_started && !game.ending && !is_closed);
  const ending = game?.is_started ? game.ending : person.last_ending;
  fill(byId("ending"), ENDINGS[ending]).className = ending ?? "";
  const idle = is_closed ? "The run has ended. You can close this tab." : "No game is ready for you.";
  fill(byId("next"), isOffered ? `Game ${person.number}: you are the ${title(game.role)}` : idle);
  fill(byId("instructions"), isOffered ? instructions(game) : !is_closed && "If you have another, it will appear here.");
  byId("start").hidden = !isOffered;
}

function status({ is_open, is_live, turn }) {
  if (!turn && (is_live || person.game.role === "defuser")) return badge("late", "Starting…");
  if (is_live) return badge("strike", "Live: the timer is running");
  if (is_open) return badge("progress", `Your turn (${turn})`);
  return badge("late", isAlone() ? "The bomb moves on…" : `The ${partner()} is thinking…`);
}

function drawSeat() {
  const { game } = person;
  const has = { bomb: game.role === "defuser", manual: game.has_manual, talk: !isAlone() };
  for (const [pane, isThere] of Object.entries(has)) byId(pane).hidden = byId(`${pane}-keys`).hidden = !isThere;
  fill(byId("title"), `You are the ${title(game.role)}`);
  fill(byId("count"), `${person.name} · game ${person.number}`);
  const news = isAlone() && game.log.at(-1)?.by === "game" && game.log.at(-1).text;
  const now = fill(byId("status").cloneNode(), status(game), news && ` ${news}`);
  if (!now.isEqualNode(byId("status"))) fill(byId("status"), [...now.childNodes]); // or it is read out on every frame
  drawBomb();
  drawTalk();
  if (has.manual) drawManual();
}

follow(() => {
  const isPlaying = Boolean(person.game?.is_started && !person.game.ending && !person.is_closed);
  byId("seat").hidden = !isPlaying;
  byId("lobby").hidden = isPlaying;
  document.title = `${isPlaying && person.game.is_open && !person.game.is_live ? "Your turn · " : ""}gptnt_ray`;
  (isPlaying ? drawSeat : drawLobby)();
});

byId("start").onclick = () => post("start");
addEventListener("keydown", (event) => {
  if (byId("seat").hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea")) return event.key === "Escape" && event.target.blur();
  const wasUsed = (!byId("bomb").hidden && bombKey(event)) || (!byId("manual").hidden && manualKey(event)) || talkKey(event);
  if (wasUsed) event.preventDefault();
});
