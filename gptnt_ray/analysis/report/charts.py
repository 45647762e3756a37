"""The charts that have a row for each setup or player. They are HTML, so the browser fits their text to the screen."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from gptnt_ray.analysis.labels import Row, begun, counts_beside, rate_with_span, solved_of
from gptnt_ray.analysis.report.elements import cell, element, fitted_table, letters_across, percent

_QUARTERS = ("0%", "25%", "50%", "75%", "100%")
_WIDEST_NAMES = 56
"""The most letters across that a heat map gives to its rows' names."""


class Tile(NamedTuple):
    """One cell of a heat map."""

    rate: float | None
    """None while the rate is open."""
    text: str
    detail: str = ""
    """A second, smaller line."""


def leaderboard(names: Sequence[str], rows: Sequence[Row]) -> Markup:
    """Draw each setup's solve rate as a dot, or its range as a bar, with its interval."""
    lines = []
    for name, row in zip(names, rows, strict=True):
        score = f"{rate_with_span(row)}, {solved_of(row, begun(row))}" if begun(row) else "No games"
        counts = element("small", counts_beside(row).removeprefix(", "))
        track = element("div", *_marks(row), class_="track")
        lines.append(_line(name, track, element("div", score, counts, class_="score")))
    axis = element("div", *(element("span", tick) for tick in _QUARTERS), class_="axis")
    return element("figure", element("div", axis), *lines, class_="rows leaderboard")


def heat_map(down: Sequence[str], across: Sequence[str], tiles: Mapping[tuple[int, int], Tile]) -> Markup:
    """Draw a tile at each (row, column). Colours always span 0 to 100%, so that maps are comparable."""
    grid = [[tiles.get((row, column)) for column in range(len(across))] for row in range(len(down))]
    rows, texts = [], []
    for name, own in zip(down, grid, strict=True):
        rows.append([cell("td", name, "name", role="rowheader"), *map(_tile, own, across)])
        texts.append([name, *(max(tile.text, tile.detail, key=len) if tile else "" for tile in own)])
    corner = element("th", style=f"width: {min(_WIDEST_NAMES, max(map(len, down)))}ch")
    header = [corner, *(cell("th", title, scope="col") for title in across)]
    return element("figure", fitted_table(header, rows, letters_across(["", *across], texts), "heat"))


def stacked_shares(names: Sequence[str], counts: Sequence[Mapping[str, int]], colours: Mapping[str, str]) -> Markup:
    """Draw one bar for each setup, split into kinds of game in the order of `colours`, with their counts below it."""
    lines = []
    for name, count in zip(names, counts, strict=True):
        styles = {kind: f"--colour: {colours[kind]}; --games: {count[kind]}" for kind in colours if count.get(kind)}
        bar = element("div", *(element("span", style=style) for style in styles.values()), class_="shares")
        words = (element("li", f"{kind.replace('_', ' ')} {count[kind]}", style=styles[kind]) for kind in styles)
        lines.append(_line(name, element("div", bar, element("ul", *words))))
    return element("figure", *lines, class_="rows losses")


def _line(name: str, *parts: Markup) -> Markup:
    return element("div", element("div", name, class_="name"), *parts)


def _marks(row: Row) -> list[Markup]:
    def mark(kind: str, low: float, high: float) -> Markup:
        return element("span", class_=kind, style=f"left: {percent(low)}; right: {percent(1 - high)}")

    if not begun(row):
        return []
    interval = mark("interval", row["ci_low"], row["ci_high"])
    if row["rate"] is None:
        return [interval, mark("range", row["rate_low"], row["rate_high"])]
    return [interval, mark("dot privileged" if row["privileged"] else "dot", row["rate"], row["rate"])]


def _tile(tile: Tile | None, title: str) -> Markup:
    if tile is None:
        return element("td")
    look = {"class_": "open"} if tile.rate is None else {"class_": "rated", "style": f"--rate: {percent(tile.rate)}"}
    return element("td", tile.text, element("small", tile.detail), data_title=title, **look)
