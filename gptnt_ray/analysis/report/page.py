"""Build the report's page. It holds no script and fetches nothing, and its own policy forbids both."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
from markupsafe import Markup

from gptnt_ray._version import __version__
from gptnt_ray.analysis import labels, why
from gptnt_ray.analysis.comparing import ablation_tables
from gptnt_ray.analysis.cross_play import matrices, rating_notes, rating_table, ratings
from gptnt_ray.analysis.labels import Row, TextTable
from gptnt_ray.analysis.report import charts
from gptnt_ray.analysis.report.elements import element, text_table
from gptnt_ray.analysis.report.scatter import Point, cost_against_success
from gptnt_ray.analysis.study import IS_FINISHED, Study, without_superseded
from gptnt_ray.analysis.summary import scores
from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.results.diagnosis import LOSS_REASONS

_HEAD = Markup(f"""
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="gptnt_ray {__version__}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
""")
_CSS = Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
_SHARED = ("rules", "backend", "clock", "latency")
"""The ingredients, with their versions and settings, that setups must share to be ranked together."""
_METHOD = (
    "A setup is one Defuser and one Expert under one set of prompts and settings. Setups are never pooled. Games that "
    "are not yet begun are in no figure. Intervals are Wilson's, clustered by mission where missions repeat. Whether "
    "two setups differ is for a paired test to say, not for their intervals or ranks: see gptnt-ray compare."
)
_ABLATIONS = (
    "Each ablation takes one difficulty away. Where the rate rises, that difficulty was losing games. A change is "
    "against normal play, paired by mission, and corrected for the comparisons in their table. A * marks privileged "
    "play."
)
_MEANINGS = {
    **LOSS_REASONS,
    "strikeout": "Struck out, in a game without grades.",
    "timeout": "Timed out, in a game without grades.",
}
# Strikeouts are warm and timeouts cool.
_COLOURS = {
    "solved": "light-dark(#d5dbe1, #4a5360)",
    "needy_strikes": "#e08aa8",
    "missed_edgework": "#f6c667",
    "wrong_moves": "#ee8a6a",
    "strikeout": "#f2b39c",
    "bad_format": "#c9a6dc",
    "never_zoomed": "#6f9fd8",
    "no_progress": "#9cc3e8",
    "stalled": "#6fc2b5",
    "too_slow": "#b5e0c2",
    "timeout": "#b4c4e4",
    "unfinished": "#f5e6a8",
    "error": "#c8b9a6",
}
_MOST_CAUSES = 5
_UNLIKE_MISSIONS = (
    "These setups did not all begin the same missions, so their order may reflect which ones each played. "
    "gptnt-ray compare uses only those that two setups share."
)
_OPEN_ORDER = "A bar is the range of a rate that is still open. It is ranked by its low end, so the order may change."


def page(study: Study, title: str) -> str:
    """Return the whole report as HTML."""
    rows, module_rows = scores(study), scores(study, ["module"])
    if not rows:
        raise InputError("there are no games to report yet.")
    by_suite = defaultdict(list)
    for row in rows:
        ingredients = study.ingredients(row["setup_id"])
        by_suite[labels.suite_heading(row), digest([row["suite_digest"], *map(ingredients.get, _SHARED)])].append(row)
    links, sections = [], []
    headings = [terms + tag for (terms, _), tag in zip(by_suite, labels.id_tags(by_suite), strict=True)]
    for number, (heading, own) in enumerate(zip(headings, by_suite.values(), strict=True), 1):
        caveats = (element("p", note, class_="caveat") for note in labels.footnotes(own))
        parts = _SuiteSection(study, own, module_rows).parts()
        sections.append(element("section", element("h2", heading), *caveats, *parts, id=f"suite-{number}"))
        links.append(element("li", element("a", heading, href=f"#suite-{number}")))
    titles = {"games": "Finished games"} | {key: key.title() for key in labels.BESIDE}
    counts = {"Setups": len(rows)} | {name: sum(row[key] for row in rows) for key, name in titles.items()}
    totals = (element("span", f"{name}: {count:,}.", class_="total") for name, count in counts.items())
    body = element(
        "body",
        element("h1", title),
        element("p", Markup(" ").join(totals)),
        *([element("nav", element("ul", *links))] if len(links) > 1 else []),
        *_ablations(study),
        *sections,
        element("footer", _note(_METHOD), _note(f"Made by gptnt_ray {__version__}.")),
    )
    head = element("head", _HEAD, element("title", title), element("style", _CSS))
    return f"<!doctype html>\n{element('html', head, body, lang='en')}\n"


def _ablations(study: Study) -> Iterator[Markup]:
    if parts := [element("h3", each.title or "") + text_table(each) for each in ablation_tables(study)]:
        yield element("section", element("h2", "Ablations"), _note(_ABLATIONS), *parts)


class _SuiteSection:
    """The part of the report for one suite, on one back end and clock. Only there are setups ranked together."""

    def __init__(self, study: Study, rows: Sequence[Row], module_rows: Sequence[Row]) -> None:
        self._study = study
        self._rows = sorted(rows, key=lambda row: (not labels.begun(row), -labels.rank_value(row)))
        self._names = dict(zip((row["setup_id"] for row in self._rows), _names(self._rows), strict=True))
        self._module_rows = [row for row in module_rows if row["setup_id"] in self._names]
        self._games = without_superseded(study.games.filter(pl.col("setup_id").is_in(list(self._names))))
        by_setup = self._games.partition_by("setup_id", as_dict=True)
        self._begun = {key: by_setup[key,] for key in self._names if (key,) in by_setup}
        self._finished = {key: games.filter(IS_FINISHED) for key, games in self._begun.items()}

    def parts(self) -> Iterator[Markup]:
        yield element("h3", "Leaderboard")
        yield _note("Bombs solved, with 95% intervals. The Defuser is named first.")
        if len({frozenset(games["mission_key"]) for games in self._begun.values()}) > 1:
            yield element("p", _UNLIKE_MISSIONS, class_="caveat")
        if any(row["unfinished"] or row["errors"] for row in self._rows):
            yield _note(_OPEN_ORDER)
        yield charts.leaderboard(list(self._names.values()), self._rows)
        yield _folded("All figures", labels.score_table(self._rows))
        yield from self._errors()
        if any(row["games"] for row in self._rows):
            yield from self._pairings()
            yield from self._modules()
            yield from self._costs()
            yield from self._losses()

    def _errors(self) -> Iterator[Markup]:
        if causes := Counter(self._games.filter(status="error")["error"]):
            rows = [[str(count), cause or "-"] for cause, count in causes.most_common(_MOST_CAUSES)]
            title = f"Errors ({causes.total()}): the commonest causes"
            yield _folded(title, TextTable(["Games", "Cause"], rows, left=2))

    def _pairings(self) -> Iterator[Markup]:
        found = matrices(self._study, [row for row in self._rows if labels.begun(row)])
        for matrix in (each for each in found if any(row["defuser"] != row["expert"] for row in each.cells.values())):
            down, across = matrix.defusers, matrix.experts
            tiles = {}
            for (defuser, expert), row in matrix.cells.items():
                rate = labels.rate_or_range(row) + labels.privilege_mark(row)
                interval = labels.span(row["ci_low"], row["ci_high"])
                tiles[down.index(defuser), across.index(expert)] = charts.Tile(row["rate"], rate, interval)
            yield element("h3", "Pairings")
            yield _note(f"Bombs solved by each Defuser (row) with each Expert, and 95% intervals ({matrix.title}).")
            yield charts.heat_map(down, across, tiles)
            if rated := ratings(self._games, matrix):
                yield _note("A rating is a player's solve rate in that role, averaged over all partners.")
                yield text_table(rating_table(rated))
                yield from map(_note, rating_notes(rated))

    def _modules(self) -> Iterator[Markup]:
        if not self._module_rows:
            return
        folders = [source.folder for source in self._study.sources if source.folder]
        chances = {key: why.chance_by_module(folders, games) for key, games in self._finished.items()}
        down, across = list(self._finished), sorted({row["module"] for row in self._module_rows})
        tiles, cells = {}, []
        for row in sorted(self._module_rows, key=lambda row: down.index(row["setup_id"])):
            key = row["setup_id"]
            count = labels.solved_of(row, labels.begun(row))
            chance = chances[key].get(row["module"])
            detail = "" if chance is None else f"({chance:.0%})"
            tiles[down.index(key), across.index(row["module"])] = charts.Tile(row["rate"], count, detail)
            cells.append([self._names[key], *why.module_cells(row, chance)])
        note = "Games in which the module was solved."
        if any(chances.values()):
            note += " In brackets is the chance rate: that of blind clicking on the same missions, in the simulator."
        yield element("h3", "Modules")
        yield _note(note)
        yield charts.heat_map([self._names[key] for key in down], across, tiles)
        yield _folded("With intervals", TextTable(["Setup", *why.MODULE_HEADER], cells, left=2))

    def _costs(self) -> Iterator[Markup]:
        played = {self._names[row["setup_id"]]: row for row in self._rows if row["games"]}
        dollars = {n: row["cost_usd"] / row["games"] for n, row in played.items() if row["cost_usd"] is not None}
        tokens = {n: row["mean_tokens"] for n, row in played.items() if row["mean_tokens"] is not None}
        # Tokens are drawn where a price is unknown, as for a model that one serves oneself.
        units = {"US dollars": dollars, "tokens": tokens if tokens.keys() - dollars.keys() else {}}
        units = {unit: costs for unit, costs in units.items() if any(costs.values())}
        yield element("h3", "Cost against success")
        for unit, costs in units.items():
            unknown = "; ".join(name for name in played if name not in costs)
            note = f"Bombs solved, with 95% intervals, against {unit}. A line joins each letter to its point."
            yield _note(f"{note} Unknown for: {unknown}." if unknown else note)
            yield cost_against_success([Point(name, cost, played[name]) for name, cost in costs.items()], unit)
        if not units:
            yield _note("No cost or tokens are recorded for these games.")

    def _losses(self) -> Iterator[Markup]:
        names = [self._names[key] for key in self._finished]
        kind = pl.coalesce(pl.when(IS_FINISHED).then("loss_reason"), "outcome", "status")
        counts = [Counter(games.select(kind).to_series()) for games in self._begun.values()]
        yield element("h3", "Why games were lost")
        yield charts.stacked_shares(names, counts, _COLOURS)
        if lost := [[key.replace("_", " "), text] for key, text in _MEANINGS.items() if any(n[key] for n in counts)]:
            yield text_table(TextTable(["Reason", "Meaning"], lost, left=2))
        plays = zip(names, map(why.grade_figures, self._finished.values()), strict=True)
        if graded := {name: dict(why.grade_figures_in_words(play)) for name, play in plays if play["graded_games"]}:
            rows = [[name, *(text or "-" for text in words.values())] for name, words in graded.items()]
            yield _folded("How they played", TextTable(["Setup", *next(iter(graded.values()))], rows, left=1))


def _names(rows: Sequence[Row]) -> list[str]:
    """Name each setup, after its rank. Equal rates share a rank, and a setup that has begun no game has none."""

    def label(row: Row) -> str:
        partner = {None: "alone", row["defuser"]: "with itself"}.get(row["expert"], f"+ {row['expert']}")
        return f"{row['defuser']} {partner}" + (f" ({row['condition']})" if row["condition"] else "")

    tags = labels.id_tags((label(row), row["setup_id"]) for row in rows)
    names = (label(row) + tag + labels.privilege_mark(row) for row, tag in zip(rows, tags, strict=True))
    values = [labels.rank_value(row) for row in rows]
    ranks = (1 + sum(other > value for other in values) for value in values)
    return [f"{n}. {name}" if labels.begun(row) else name for n, name, row in zip(ranks, names, rows, strict=True)]


def _note(text: str) -> Markup:
    return element("p", text, class_="note")


def _folded(title: str, table: TextTable) -> Markup:
    return element("details", element("summary", title), text_table(table))
