import { address, ask, badge, byId, complain, element, fill, link } from "./page.js";

const LABELS = { setup_id: "setup", modules: "module", loss_reason: "loss reason" };
const POLL_MS = 3000;
const form = byId("filters");
let asked = 0;
let poll;
let drawn;

export async function show() {
  clearTimeout(poll);
  const number = ++asked;
  const { game, query } = address();
  if (game) return;
  let wait = POLL_MS;
  try {
    const page = await ask("games", query);
    if (number !== asked || address().game) return;
    complain("");
    draw(page, query);
    if (page.unread) wait = 0;
  } catch (error) {
    complain(error.message);
  }
  if (number === asked) poll = setTimeout(show, wait);
}

function draw(page, query) {
  document.title = `${page.name} · gptnt_ray`;
  fill(byId("run-name"), page.name);
  const notes = [
    `${page.found.toLocaleString("en")} of ${page.total.toLocaleString("en")} games`,
    page.unread && `reading ${page.unread.toLocaleString("en")} more`,
    page.damaged && `${page.damaged} damaged`,
    page.is_running && "the run is going on",
  ];
  fill(byId("count"), notes.filter(Boolean).join(" · "));
  drawFilters(page.choices, query);
  drawPages(page, query);

  const content = JSON.stringify([page.games, String(query)]);
  if (content === drawn) return; // a poll must not take away the focus or a selection
  drawn = content;
  const focused = document.activeElement.href;
  fill(byId("games"), page.games.map(row));
  links().find((each) => each.href === focused)?.focus();
}

function drawFilters(choices, query) {
  if (document.activeElement !== form.search) form.search.value = query.get("search") ?? "";
  for (const [name, values] of Object.entries(choices)) {
    const label = LABELS[name] ?? name;
    const select = form.elements[name] ?? form.appendChild(element("select", { name, ariaLabel: label }));
    const chosen = query.get(name) ?? "";
    const offered = [...new Set(["", ...values, chosen])];
    if (String(offered) !== String([...select.options].map((option) => option.value))) {
      const text = (value) => (name === "setup_id" ? value.slice(0, 6) : value) || `Any ${label}`;
      fill(select, offered.map((value) => element("option", { value }, text(value))));
    }
    if (select.value !== chosen) select.value = chosen;
    select.hidden = offered.length < 3 && !chosen && name !== "loss_reason";
  }
}

function drawPages({ start, size, found }, query) {
  const [page, pages] = [start / size + 1, Math.ceil(found / size)];
  const to = (number, text) =>
    element("a", { href: link({ query: new URLSearchParams({ ...Object.fromEntries(query), page: number }) }) }, text);
  fill(
    byId("pages"),
    page > 1 && to(page - 1, "Previous"),
    pages > 1 && ` Page ${page} of ${pages} `,
    page < pages && to(page + 1, "Next"),
  );
}

function row(game) {
  const href = link({ game: game.game_id });
  const cell = (value) => element("td", { className: typeof value === "number" ? "number" : "" }, value);
  const cells = [
    element("a", { href, className: "id" }, game.game_id.slice(0, 8)),
    `${game.suite}@${game.suite_revision}${game.privileged ? "*" : ""}${game.condition ? ` (${game.condition})` : ""}`,
    game.defuser,
    game.expert,
    game.modules.join(", "),
    game.seed,
    game.attempt,
    badge(game.outcome),
    game.loss_reason,
    game.strikes,
    game.turns,
  ];
  return element("tr", { onclick: (event) => event.target.href || location.assign(href) }, cells.map(cell));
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
  location.replace(link({ query: new URLSearchParams([...new FormData(form)].filter(([, value]) => value)) }));
};
