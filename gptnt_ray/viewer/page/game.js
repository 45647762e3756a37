// One game: its heading, its steps, and which of them is shown.

import { badge, byId, element, fill, update } from "./page.js";
import { address, ask, link } from "./server.js";
import { clearStop, drawStop, keys as stopKeys } from "./stop.js";
import { counted, dollars, figure, joined, measured, number, ROLES, seconds } from "./words.js";

const [RUNNING_MS, RESTING_MS] = [500, 2000];
const NEWEST = "live"; // in the address, in place of a step
let game;
let asked; // the game and the filters that `game` answers
let stops = []; // the steps and the end, in order
let at = -1;
let drawnStep;

export async function show(isLatest) {
  const { game: id, step, query } = address();
  const wanted = `${id}?${query}`;
  // A move to another step waits for no news of the game. The next poll brings that.
  if (byId("game").hidden || wanted !== asked || step === drawnStep || indexOf(step) < 0) {
    const loaded = await load(id, query, isLatest);
    if (!isLatest()) return;
    [game, asked] = [loaded, wanted];
    drawGame();
  }
  if (!step && game.outcome === "running") {
    goTo(NEWEST);
    return RUNNING_MS;
  }
  drawnStep = step;
  drawPlace(step);
  if (at < 0) {
    clearStop();
    const counts = Object.entries(ROLES).map(([role, name]) => `${name} has ${game.steps.filter((each) => each.role === role && !each.is_reflection).length}`);
    throw new Error(`This game has no step ${step}. The ${counts.join(", and the ")}.`);
  }
  await drawStop(game, stops[at], isLatest);
  return game.outcome === "running" ? RUNNING_MS : RESTING_MS;
}

async function load(id, filters, isLatest) {
  const known = game?.game_id.startsWith(id) ? game : null;
  const query = new URLSearchParams([...filters, ["version", known?.version ?? ""]]);
  const loaded = await ask(`games/${encodeURIComponent(id)}`, query).catch((error) => {
    if (isLatest() && (!known || error.isAboutAddress)) byId("game").hidden = true;
    throw error;
  });
  return { steps: known?.steps, ...loaded };
}

function indexOf(name) {
  if (name !== NEWEST) return name ? stops.findIndex((stop) => stop.name === name) : 0;
  const end = stops.findIndex((stop) => !stop.step);
  return game.outcome === "running" ? Math.max(0, end - 1) : end;
}

function drawGame() {
  const title = `${game.modules.join(", ")} · seed ${game.seed}`;
  document.title = `${title} · gptnt_ray`;
  byId("back").href = link();
  update(byId("title"), title, () => title);
  update(byId("verdict"), [game.outcome, verdict()], () => [badge(game.outcome), " ", verdict()]);
  update(byId("about"), [about(), game.forks, asked], () => [about(), relatives()]);
  update(byId("caveat"), [game.caveat], () => game.caveat);
  drawSteps();
  drawScores();
  byId("game").hidden = false;
}

function verdict() {
  if (game.outcome !== "failed") return game.loss_meaning;
  const role = game.failed_role;
  return role ? `The ${ROLES[role]}'s seat (${game[role]}) failed: ${game.error}` : game.error;
}

function spent() {
  const sum = (...amounts) => (amounts.includes(null) ? null : amounts.reduce((total, each) => total + (each ?? 0), 0));
  const [usd, tokens] = [sum(game.cost_usd, game.abandoned_cost_usd), sum(game.input_tokens, game.output_tokens, game.abandoned_tokens)];
  const figures = `${usd === null ? "cost unknown" : `${dollars(usd)} spent`}${tokens === null ? "" : `, ${counted(tokens, "token")}`}`;
  return game.parent_id ? `${figures}, with the steps before the fork` : figures;
}

function about() {
  return joined(
    `${game.suite}@${game.suite_revision}`,
    game.condition && `condition ${game.condition}`,
    game.rules ? `rules ${game.rules}` : `rule seed ${game.rule_seed}`,
    game.ablation && `ablation ${game.ablation}`,
    `Defuser ${game.defuser}`,
    game.expert && `Expert ${game.expert}`,
    game.privileged && "privileged",
    `${game.backend}, ${game.clock} clock`,
    spent(),
    game.measured?.value != null || game.measured?.no_value ? `${address().query.get("measure")}: ${measured(game.measured)}` : null,
    game.resumes && `resumed ${counted(game.resumes, "time")}`,
    game.replays && `started over ${counted(game.replays, "time")}`,
    game.game_id,
  );
}

function relatives() {
  const to = (id, from, text) => [" · ", element("a", { href: link({ game: id, step: `defuser/${from}` }) }, text)];
  return [
    game.parent_id && to(game.parent_id, game.from_step, `forked at step ${game.from_step}, unscored`),
    game.forks.map((fork) => to(fork.game_id, fork.from_step, `fork at step ${fork.from_step}: ${fork.outcome}`)),
  ];
}

const scoresAt = (step) => game.scores.filter((score) => step && score.role === step.role && score.step === step.step);

const valueOf = (score) => (score.value === null ? "not applicable" : figure(score.value));

// The scores that belong to no step of the game.
function drawScores() {
  const atSteps = new Set(game.steps.flatMap(scoresAt));
  const scores = game.scores.filter((score) => !atSteps.has(score));
  const place = ({ role, step }) => [role && `, ${ROLES[role]}`, step !== null && ` step ${step}`];
  update(byId("scores"), scores, () =>
    scores.map((score) => [
      element("dt", { title: `Version ${score.version}` }, score.scorer, place(score)),
      element("dd", {}, element("b", {}, valueOf(score)), " ", score.explanation),
    ]),
  );
}

// Only entries that have changed are drawn again, so that a game can be read while it is played.
function drawSteps() {
  const stop = (step) => ({ name: `${step.role}/${step.step}`, step });
  stops = [
    ...game.steps.filter((step) => !step.is_reflection).map(stop),
    { name: "end" },
    ...game.steps.filter((step) => step.is_reflection).map(stop),
  ];
  const items = byId("steps").children;
  while (items.length > stops.length) items[stops.length].remove();
  stops.forEach((each, index) => {
    const item = items[index] ?? byId("steps").appendChild(element("li"));
    item.className = each.step?.role ?? "end";
    item.onclick = (event) => event.target.closest("a, summary") || String(getSelection()) || go(index);
    update(item, [asked, each.step ?? game.outcome, scoresAt(each.step)], () => entry(each));
  });
}

function entry({ name, step }) {
  const href = link({ game: game.game_id, step: name });
  if (!step) return [element("a", { href }, game.status === "finished" ? "End" : "So far"), " ", badge(game.outcome)];
  const head = element(
    "div",
    { className: "head" },
    element("a", { href }, `${ROLES[step.role]} ${step.is_reflection ? "reflects" : step.step}`),
    game.parent_id && badge("player", step.is_parents ? `${step.player ?? "played"}, before the fork` : step.player),
    step.message === null && element("span", {}, step.action ?? (step.errors.length ? "does nothing" : "waits"), " ", step.location),
    step.grade && step.grade !== "neutral" && badge(step.grade),
    strikesBeside(step).map((module) => badge("strike", `strike from ${module}`)),
    step.too_late && badge("late", "too late"),
    step.errors.map((error) => badge("error", error)),
    element("time", {}, seconds(step.game_time)),
  );
  const tokens = (count) => (count === null ? "?" : number(count));
  const usage = `${tokens(step.input_tokens)} tokens in, ${tokens(step.output_tokens)} out, ${seconds(step.model_seconds)}`;
  return [
    head,
    step.thoughts && element("p", { className: "thoughts" }, step.thoughts),
    step.message !== null && element("p", { className: "message" }, step.message),
    scoresAt(step).map((score) => element("p", { className: "score" }, badge("scored", `${score.scorer}: ${valueOf(score)}`), " ", score.explanation)),
    step.raw_output && element("details", {}, element("summary", {}, `Raw reply · ${usage}`), element("pre", {}, step.raw_output)),
  ];
}

// A lone strike on a step that is graded as one needs no second mark.
const strikesBeside = (step) => (step.grade === "strike" && step.strikes.length === 1 ? [] : step.strikes);

function drawPlace(step) {
  at = indexOf(step);
  const [steps, item] = [byId("steps"), byId("steps").children[at]];
  const current = steps.querySelector("[aria-current]");
  if (item !== current) {
    current?.removeAttribute("aria-current");
    item?.setAttribute("aria-current", "step");
    // Not `scrollIntoView`, which on a narrow screen would scroll the bomb away.
    if (item) steps.scrollTop = Math.min(item.offsetTop - 40, Math.max(steps.scrollTop, item.offsetTop + item.offsetHeight + 70 - steps.clientHeight));
  }
  byId("follow").hidden = game.status === "finished";
  byId("follow").ariaPressed = String(step === NEWEST);
}

const goTo = (step) => location.replace(link({ game: address().game, step }));

function go(index) {
  if (!stops[index]) return;
  at = index; // at once, so that quick keys are not lost
  goTo(stops[index].name);
}

function nextStrike() {
  const strikes = [...stops.keys()].filter((index) => stops[index].step?.grade === "strike" || stops[index].step?.strikes.length);
  go(strikes.find((index) => index > at) ?? strikes[0]);
}

const open = (id) => id && location.assign(link({ game: id }));

byId("earlier").onclick = () => go(at - 1);
byId("later").onclick = () => go(at + 1);
byId("follow").onclick = () => (address().step === NEWEST ? go(at) : goTo(NEWEST));

export const keys = {
  ...stopKeys,
  ArrowRight: () => go(at + 1),
  ArrowLeft: () => go(at - 1),
  j: () => go(at + 1),
  k: () => go(at - 1),
  Home: () => go(0),
  End: () => (game?.outcome === "running" ? goTo(NEWEST) : go(indexOf("end"))),
  s: nextStrike,
  n: () => open(game?.after),
  p: () => open(game?.before),
  Escape: () => location.assign(link()),
};
