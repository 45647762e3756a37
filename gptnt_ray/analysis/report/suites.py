"""The section for each suite, on one back end and clock. Only there are setups ranked together."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import polars as pl

from gptnt_ray.analysis import labels, why
from gptnt_ray.analysis.cross_play import matrices, rating_notes, rating_table, ratings
from gptnt_ray.analysis.labels import Headline, Row, TextTable, headline
from gptnt_ray.analysis.report.axes import Axis, amount, padded_axis, rounded_outwards
from gptnt_ray.analysis.report.contents import (
    Bars,
    Block,
    Entry,
    Folded,
    Heading,
    HeatMap,
    Leaderboard,
    Note,
    Point,
    Scatter,
    Section,
    Share,
    Tile,
)
from gptnt_ray.analysis.report.setups import (
    Setups,
    estimate,
    origin,
    pairing,
    told_apart,
    whole_percents,
    without_measure,
)
from gptnt_ray.analysis.study import IS_FINISHED
from gptnt_ray.config.digest import digest
from gptnt_ray.results.diagnosis import LOSS_REASONS

_SHARED = ("rules", "backend", "clock", "latency")
"""The ingredients, with their versions and settings, that setups must share to be ranked together."""
_MEANINGS = {
    **LOSS_REASONS,
    "strikeout": "Struck out, in a game without grades.",
    "timeout": "Timed out, in a game without grades.",
}
# Strikeouts are warm and timeouts cool.
_STRIKEOUTS = {
    "needy_strikes": "#e08aa8",
    "missed_edgework": "#f6c667",
    "wrong_moves": "#ee8a6a",
    "strikeout": "#f2b39c",
}
_COLOURS = {
    "solved": "#7b8694",
    **_STRIKEOUTS,
    "bad_format": "#c9a6dc",
    "never_zoomed": "#6f9fd8",
    "only_wrong_moves": "#8f8fe0",
    "no_progress": "#9cc3e8",
    "stalled": "#6fc2b5",
    "too_slow": "#b5e0c2",
    "timeout": "#b4c4e4",
    "unfinished": "#f5e6a8",
    "error": "#c8b9a6",
}
_MOST_CAUSES = 5
_NO_COSTS = "No cost or tokens are recorded for these games, or only for some of each setup's."
_OPEN_ORDER = "A bar is the range of a figure that is still open. It is placed by its low end, so the order may change."


def suite_sections(setups: Setups) -> Iterator[Section]:
    """Yield a section for each group of setups that can be ranked together."""
    groups = defaultdict(list)
    for row in setups.rows:
        ingredients = setups.study.ingredients(row["setup_id"])
        groups[labels.suite_heading(row), digest([row["suite_digest"], *map(ingredients.get, _SHARED)])].append(row)
    for ((heading, _), rows), tag in zip(groups.items(), labels.id_tags(groups), strict=True):
        yield Section(heading + tag, origin(rows[0]), setups.caveats(rows), list(_Suite(setups, rows).blocks()))


class _Suite:
    def __init__(self, setups: Setups, rows: Sequence[Row]) -> None:
        self._setups, self._measure = setups, setups.study.measure
        ordered = sorted(rows, key=lambda row: -each.place if (each := estimate(row)) else math.inf)
        self._rows = dict(zip(_names(ordered, is_ranked=not self._measure), ordered, strict=True))
        self._begun = {name: row for name, row in self._rows.items() if labels.begun(row)}
        self._games = pl.concat(map(setups.games_of, ordered))

    def blocks(self) -> Iterator[Block]:
        yield from self._leaderboard()
        yield from self._errors()
        if any(row["games"] for row in self._rows.values()):
            yield from self._pairings()
            yield from self._modules()
            yield from self._costs()
            yield from self._losses()

    def _leaderboard(self) -> Iterator[Block]:
        entries = []
        for name, row in self._rows.items():
            figure = headline(row)
            text = f"{figure}, {figure.counts}" if figure.is_rate else str(figure)
            detail = ("" if figure.is_rate else f"games {figure.counts}") + labels.counts_beside(row)
            entries.append(
                Entry(name, estimate(row), text if labels.begun(row) else "No games", detail.removeprefix(", "))
            )
        notes = [f"{self._setups.subject}, with 95% intervals. The Defuser is named first."]
        if self._measure:
            notes.append("The highest is first, whether or not that is best.")
        if any(entry.estimate and entry.estimate.value is None for entry in entries):
            notes.append(_OPEN_ORDER)
        axis = self._setups.axis(self._rows.values(), is_whole=True)
        caveats = self._setups.caveats(list(self._rows.values()))
        yield Heading("Leaderboard")
        yield Leaderboard("leaderboard", " ".join(notes), axis, entries, caveats=caveats)
        yield Folded("All figures", labels.score_table(list(self._rows.values())))

    def _errors(self) -> Iterator[Block]:
        if causes := Counter(self._games.filter(status="error")["error"]):
            rows = [[str(count), cause or "-"] for cause, count in causes.most_common(_MOST_CAUSES)]
            title = f"Errors ({causes.total()}): the commonest causes"
            yield Folded(title, TextTable(["Games", "Cause"], rows, left=2))

    def _pairings(self) -> Iterator[Block]:
        found = matrices(self._setups.study, list(self._begun.values()))
        axis = self._setups.axis(self._rows.values(), is_whole=True)
        for matrix in (each for each in found if any(row["defuser"] != row["expert"] for row in each.cells.values())):
            down, across = matrix.defusers, matrix.experts
            tiles = {}
            for (defuser, expert), row in matrix.cells.items():
                lines = [headline(row).text + labels.privilege_mark(row), headline(row).interval]
                tiles[down.index(defuser), across.index(expert)] = Tile(_shade(row, axis), lines)
            caption = f"{axis.title} for each Defuser (row) with each Expert, and 95% intervals ({matrix.title})."
            caveats = self._setups.caveats(list(matrix.cells.values()))
            yield Heading("Pairings")
            yield HeatMap("pairings", caption + self._shading(axis), down, across, tiles, caveats=caveats)
            if rated := ratings(self._games, matrix, self._measure):
                rate = f"rate of {self._measure.name}" if self._measure else "solve rate"
                yield Note(f"A rating is a player's {rate} in that role, averaged over all partners.")
                yield rating_table(rated)
                yield from map(Note, rating_notes(rated))

    def _modules(self) -> Iterator[Block]:
        by_setup = {name: self._setups.modules_of(row) for name, row in self._begun.items()}
        if not (across := sorted({module for own in by_setup.values() for module in own})):
            return
        axis = self._setups.axis((row for own in by_setup.values() for row in own.values()), is_whole=True)
        chances = {name: {} if self._measure else self._setups.chances_of(row) for name, row in self._begun.items()}
        tiles, cells = {}, []
        for number, (name, own) in enumerate(by_setup.items()):
            for module, row in own.items():
                figure, chance = headline(row), chances[name].get(module)
                lines = [*_in_brief(figure), *([] if chance is None else [f"({chance:.0%})"])]
                tiles[number, across.index(module)] = Tile(_shade(row, axis), lines)
                cells.append([name, module, figure.counts, figure.text, figure.interval, labels.figure(chance, ".1%")])
        if self._measure:
            unit = " in percent" if self._measure.is_rate else ""
            caption = f"{axis.title} in the games that have each module, with 95% intervals{unit}.{self._shading(axis)}"
            header = ["Setup", "Module", "Games", axis.title, "95% CI"]
        else:
            caption = "Games in which the module was solved, with the rate's 95% interval in percent."
            header = ["Setup", *why.MODULE_HEADER]
        if any(chances.values()):
            caption += " In brackets is the chance rate: that of blind clicking on the same missions, in the simulator."
        caveats = self._setups.caveats([row for own in by_setup.values() for row in own.values()])
        yield Heading("Modules")
        yield HeatMap("modules", caption, list(by_setup), across, tiles, caveats=caveats)
        yield Folded("All figures", TextTable(header, [each[: len(header)] for each in cells], left=2))

    def _shading(self, axis: Axis) -> str:
        """Say what the shades span, unless that is 0 to 100%."""
        is_rate = not self._measure or self._measure.is_rate
        return "" if is_rate else f" Shades run from {axis.ticks[0][1]} to {axis.ticks[-1][1]}."

    def _costs(self) -> Iterator[Block]:
        played = {name: row for name, row in self._rows.items() if row["games"]}
        drawn = {name: each for name, row in played.items() if (each := estimate(row))}
        dollars = {n: row["cost_usd"] / row["games"] for n, row in played.items() if row["cost_usd"] is not None}
        tokens = {n: row["mean_tokens"] for n, row in played.items() if row["mean_tokens"] is not None}
        # Tokens are drawn where a price is unknown, as for a model that one serves oneself.
        units = {"US dollars": dollars, "tokens": tokens if tokens.keys() - dollars.keys() else {}}
        units = {unit: {name: costs[name] for name in drawn if name in costs} for unit, costs in units.items()}
        units = {unit: costs for unit, costs in units.items() if any(costs.values())}
        yield Heading(f"Cost against {self._measure.name if self._measure else 'success'}")
        for unit, costs in units.items():
            x = padded_axis(f"{unit[0].upper()}{unit[1:]} for one game", 0, max(costs.values()))
            y = self._setups.axis(played[name] for name in costs)
            texts = {name: f"{amount(cost)} {unit}; {headline(played[name])}" for name, cost in costs.items()}
            points = [Point(name, cost, drawn[name], texts[name]) for name, cost in costs.items()]
            caption = f"{y.title}, with 95% intervals, against {unit}. A line joins each letter to its point."
            if any(labels.begun(played[name]) > played[name]["games"] for name in costs):
                caption += f" The {unit} are a mean over the finished games only."
            if unknown := "; ".join(name for name in played if name not in costs):
                caption += f" Unknown for: {unknown}."
            caveats = self._setups.caveats([played[name] for name in costs])
            yield Scatter("cost" if unit == "US dollars" else unit, caption, x, y, points, caveats=caveats)
        if not units:
            yield Note(_NO_COSTS if drawn else "No setup has a figure yet.")

    def _losses(self) -> Iterator[Block]:
        games = {name: self._setups.games_of(row) for name, row in self._begun.items()}
        kind = pl.coalesce(pl.when(IS_FINISHED).then("loss_reason"), "outcome", "status")
        counts = {name: Counter(own.select(kind).to_series()) for name, own in games.items()}
        bars = [(name, _shares(count)) for name, count in counts.items()]
        yield Heading("Why games were lost")
        caption = f"Games by how they ended{', whatever their measure' if self._measure else ''}."
        caveats = self._setups.caveats(without_measure(self._begun.values()))
        yield Bars(
            "losses", f"{caption} The counts under each bar are in the order of its parts.", bars, caveats=caveats
        )
        seen = {key for count in counts.values() for key in count}
        if lost := [[key.replace("_", " "), text] for key, text in _MEANINGS.items() if key in seen]:
            yield TextTable(["Reason", "Meaning"], lost, left=2)
        plays = {name: why.grade_figures(own.filter(IS_FINISHED)) for name, own in games.items()}
        if graded := {
            name: dict(why.grade_figures_in_words(each)) for name, each in plays.items() if each["graded_games"]
        }:
            rows = [[name, *(text or "-" for text in words.values())] for name, words in graded.items()]
            yield Folded("How they played", TextTable(["Setup", *next(iter(graded.values()))], rows, left=1))


def _names(rows: Sequence[Row], *, is_ranked: bool) -> list[str]:
    """Name each setup, after its rank. Equal rates share a rank, and a setup that has begun no game has none."""
    plain = [pairing(row) + (f" ({row['condition']})" if row["condition"] else "") for row in rows]
    names = told_apart(plain, (row["setup_id"] for row in rows))
    values = [labels.rank_value(row) for row in rows]
    ranks = (f"{1 + sum(other > value for other in values)}. " for value in values)
    return [
        (rank if is_ranked and labels.begun(row) else "") + name + labels.privilege_mark(row)
        for rank, name, row in zip(ranks, names, rows, strict=True)
    ]


def _in_brief(figure: Headline) -> list[str]:
    """Put a figure and its interval in lines that are short enough for a column of each module."""
    if figure.low is None or figure.high is None:
        return [figure.text]
    if figure.is_rate:
        return [figure.counts, whole_percents(figure.low, figure.high)]
    low, high = rounded_outwards(figure.low, figure.high)
    return [figure.text, f"{low} to", high]


def _shade(row: Row, axis: Axis) -> float | None:
    value = headline(row).value
    return None if value is None else axis.share(value)


def _shares(counts: Counter[str]) -> list[Share]:
    return [
        Share(counts[kind], f"{kind.replace('_', ' ')} {counts[kind]}", _COLOURS[kind], kind in _STRIKEOUTS)
        for kind in sorted(counts, key=list(_COLOURS).index)
    ]
