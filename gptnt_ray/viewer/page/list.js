import { badge, byId, element, fill, update } from "./page.js";
import { drawRun } from "./run.js";
import { address, ask, link } from "./server.js";
import { counted, joined, measured, number } from "./words.js";

const LABELS = { setup_id: "setup", modules: "module", loss_reason: "loss reason" };
const POLL_MS = 1000;
const form = byId("filters");

export async function show(isLatest) {
  const { query } = address();
  const page = await ask("games", query).catch((error) => {
    if (isLatest() && error.isAboutAddress) drawGames([], query);
    throw error;
  });
  if (!isLatest()) return;
  document.title = `${page.name} · gptnt_ray`;
  fill(byId("run-name"), page.name);
  drawRun(page.run);
  if (!page.run) {
    drawGames([], query);
    fill(byId("count"));
    return POLL_MS;
  }
  drawFilters(page.choices, query);
  drawMeasure(page.measures, query);
  drawGames(page.games, query);
  drawCount(page, query);
  if (!page.page) throw new Error(`There is no page ${query.get("page")}. This list has ${counted(page.pages, "page")}.`);
  return page.unread ? 0 : POLL_MS;
}

function drawFilters(choices, query) {
  const search = query.get("search") ?? "";
  if (form.search.value !== search) form.search.value = search;
  for (const [name, labelled] of Object.entries(choices)) {
    const label = LABELS[name] ?? name;
    const select = form.elements[name] ?? form.appendChild(element("select", { name, ariaLabel: label }));
    const chosen = query.get(name) ?? "";
    const offered = [...new Map([["", ""], [chosen, chosen], ...labelled])].sort(([, a], [, b]) => a.localeCompare(b));
    update(select, offered, () => offered.map(([value, text]) => element("option", { value }, text || `Any ${label}`)));
    if (select.value !== chosen) select.value = chosen;
    const isInSomeOnly = ["loss_reason", "rules", "ablation"].includes(name);
    select.hidden = !chosen && labelled.length < (isInSomeOnly ? 1 : 2);
  }
}

function drawMeasure(names, query) {
  const [chosen, sort] = [query.get("measure") ?? "", query.get("sort") ?? ""];
  const offered = [...new Set(["", ...names, chosen])];
  update(form.measure, offered, () => offered.map((value) => element("option", { value }, value || "No measure")));
  if (form.measure.value !== chosen) form.measure.value = chosen;
  if (form.sort.value !== sort) form.sort.value = sort;
  const heading = byId("measure");
  form.sort.hidden = form.sort.disabled = heading.hidden = !chosen;
  heading.ariaSort = { highest: "descending", lowest: "ascending" }[sort] ?? "none";
  update(heading.firstChild, [chosen, sort], () => [chosen, { highest: "\u00a0↓", lowest: "\u00a0↑" }[sort]]);
}

function drawGames(games, query) {
  const focused = document.activeElement.href;
  if (update(byId("games"), [games, String(query)], () => games.map((game) => row(game, query.get("measure"))))) {
    links().find((each) => each.href === focused)?.focus();
  }
}

function drawCount({ games, found, total, unread, damaged, page, pages }, query) {
  const count = joined(
    found === total ? `${counted(total, "game")} listed` : `${number(found)} of ${counted(total, "game")} listed fit`,
    unread && `reading ${number(unread)} more`,
    damaged && `${number(damaged)} damaged`,
    games.some((game) => game.privileged) && "* a privileged player",
  );
  fill(byId("count"), count);
  const to = (page, text) =>
    element("a", { href: link({ query: new URLSearchParams({ ...Object.fromEntries(query), page }) }) }, text);
  update(byId("pages"), [page, pages, String(query)], () => [
    !page && to(1, "First page"),
    page > 1 && to(page - 1, "Previous"),
    page && pages > 1 && [` Page ${page} of ${pages} `, page < pages && to(page + 1, "Next")],
  ]);
}

function row(game, measure) {
  const href = link({ game: game.game_id });
  const terms = [game.condition, game.rules && `rules ${game.rules}`, game.ablation].filter(Boolean);
  const cells = {
    id: element("a", { href }, game.game_id.slice(0, 8)),
    suite: `${game.suite}@${game.suite_revision}${game.privileged ? "*" : ""}${terms.length ? ` (${[...new Set(terms)].join(", ")})` : ""}`,
    Defuser: game.defuser,
    Expert: game.expert,
    modules: game.modules.join(", "),
    seed: game.seed,
    attempt: game.attempt,
    outcome: badge(game.outcome),
    reason: game.loss_reason,
    strikes: game.strikes,
    turns: game.turns,
  };
  const cell = ([name, value]) => {
    const made = element("td", { className: typeof value === "number" ? "number" : "" }, value);
    made.dataset.column = name; // a narrow screen has no heading, so it writes this beside the value
    return made;
  };
  const onclick = (event) => event.target.href || location.assign(href);
  const value = measure && element("td", { className: `number measure${game.value == null ? " none" : ""}` }, measured(game));
  if (value) value.dataset.column = measure;
  return element("tr", { onclick }, Object.entries(cells).map(cell), value);
}

const links = () => [...byId("games").querySelectorAll("a")];

function move(by) {
  const all = links();
  all[Math.max(0, all.indexOf(document.activeElement) + by)]?.focus();
}

export const keys = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  "/": () => form.search.focus(),
};

form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  form.sort.disabled = !form.measure.value;
  location.replace(link({ query: new URLSearchParams([...new FormData(form)].filter(([, value]) => value)) }));
};
byId("measure").onclick = () => {
  form.sort.value = form.sort.value === "highest" ? "lowest" : "highest";
  form.oninput();
};
