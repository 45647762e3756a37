"""The charts that have a row for each setup or player. They are HTML, so the browser fits their text to the screen."""

from markupsafe import Markup

from gptnt_ray.analysis.report.axes import Axis
from gptnt_ray.analysis.report.contents import Bars, Estimate, HeatMap, Leaderboard, Tile
from gptnt_ray.analysis.report.page.elements import cell, element, fitted_table, letters_across, percent

_WIDEST_NAMES = 56
"""The most letters across that a heat map gives to its rows' names."""


def leaderboard(chart: Leaderboard) -> Markup:
    """Draw each setup's figure as a dot, or its range as a bar, with its interval."""
    lines = []
    for entry in chart.entries:
        track = element("div", *_marks(entry.estimate, chart.axis) if entry.estimate else (), class_="track")
        score = element("div", entry.text, element("small", entry.detail), class_="score")
        lines.append(_line(entry.name, track, score))
    axis = element("div", *(element("span", text) for _, text in chart.axis.ticks), class_="axis")
    steps = f"--steps: {len(chart.axis.ticks) - 1}"
    return element("figure", element("div", axis), *lines, class_="rows leaderboard", style=steps)


def heat_map(chart: HeatMap) -> Markup:
    """Draw a tile at each row and column."""
    rows, texts = [], []
    for row, name in enumerate(chart.down):
        own = [chart.tiles.get((row, column)) for column in range(len(chart.across))]
        rows.append([cell("td", name, "name", role="rowheader"), *map(_tile, own, chart.across)])
        texts.append([name, *(max(tile.lines, key=len) if tile else "" for tile in own)])
    corner = element("th", style=f"width: {min(_WIDEST_NAMES, max(map(len, chart.down)))}ch")
    header = [corner, *(cell("th", title, scope="col") for title in chart.across)]
    return element("figure", fitted_table(header, rows, letters_across(["", *chart.across], texts), "heat"))


def bars(chart: Bars) -> Markup:
    """Draw one bar for each setup, split into kinds of game, with their counts below it."""
    lines = []
    for name, shares in chart.bars:
        styles = {share.text: f"--colour: {share.colour}; --games: {share.games}" for share in shares}
        bar = element("div", *(element("span", style=style) for style in styles.values()), class_="shares")
        words = (element("li", text, style=style) for text, style in styles.items())
        lines.append(_line(name, element("div", bar, element("ul", *words))))
    return element("figure", *lines, class_="rows losses")


def _line(name: str, *parts: Markup) -> Markup:
    return element("div", element("div", name, class_="name"), *parts)


def _marks(estimate: Estimate, axis: Axis) -> list[Markup]:
    def mark(kind: str, low: float, high: float) -> Markup:
        left, right = percent(axis.share(low)), percent(1 - axis.share(high))
        return element("span", class_=kind, style=f"left: {left}; right: {right}")

    marks = [mark("interval", *estimate.interval)] if estimate.interval else []
    if estimate.value is not None:
        marks.append(mark("dot privileged" if estimate.is_privileged else "dot", estimate.value, estimate.value))
    elif estimate.range:
        marks.append(mark("range", *estimate.range))
    return marks


def _tile(tile: Tile | None, title: str) -> Markup:
    if tile is None:
        return element("td")
    look = {"class_": "open"} if tile.shade is None else {"class_": "rated", "style": f"--rate: {percent(tile.shade)}"}
    figure, *details = tile.lines
    return element("td", figure, *(element("small", each) for each in details), data_title=title, **look)
