"""Draw the charts that have a row for each setup or player. Where the sheet is narrow, names stand above."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.colors import LinearSegmentedColormap

from gptnt_ray.analysis.report.contents import Bars, HeatMap, Leaderboard, Share
from gptnt_ray.analysis.report.figures.plots import draw_estimate
from gptnt_ray.analysis.report.figures.sheet import BLUE, FAINT, GRID, INK, LEADING, SMALL, TEXT, Place, Sheet
from gptnt_ray.analysis.report.figures.typeface import pieces

_GAP, _PADDING, _BAR, _SWATCH = 8, 2, 8, 5
_LEAST_TRACK, _WIDEST_TILE, _WIDEST_HEADING = 130, 72, 56
_SHADES = LinearSegmentedColormap.from_list("shades", ["#f4f8fd", "#4f97dd"])
"""Black is legible on all of them, and they grow darker in grey too."""


def leaderboard(sheet: Sheet, chart: Leaderboard) -> None:
    """Draw each setup's figure as a dot, or its range as a bar, with its interval."""
    face = sheet.typeface
    names = min(face.widest((entry.name for entry in chart.entries), TEXT), 0.4 * sheet.width)
    scores = min(face.widest((text for each in chart.entries for text in each[2:]), SMALL), 0.45 * sheet.width)
    is_stacked = sheet.width - names - scores - 3 * _GAP < _LEAST_TRACK
    left, right = _GAP if is_stacked else names + _GAP, sheet.width - scores - 2 * _GAP

    def across(value: float) -> float:
        return left + chart.axis.share(value) * (right - left)

    def at(height: float, value: float) -> Place:
        return across(value), height

    for entry in chart.entries:
        name = face.wrap(entry.name, TEXT, sheet.width if is_stacked else names)
        score = [line for text in entry[2:] if text for line in face.wrap(text, SMALL, scores)]
        sheet.line([(0, sheet.top), (sheet.width, sheet.top)], GRID, 0.4)
        if is_stacked:
            sheet.top, name = sheet.lines((0, sheet.top + _PADDING), name), []
        height = max(len(name) * TEXT, len(score) * SMALL) * LEADING + (1 if is_stacked else 2) * _PADDING
        middle = sheet.top + height / 2
        for value, _ in chart.axis.ticks:
            sheet.line([(across(value), sheet.top), (across(value), sheet.top + height)], GRID, 0.4)
        sheet.lines((0, middle - len(name) * TEXT * LEADING / 2), name)
        sheet.lines((sheet.width - scores, middle - len(score) * SMALL * LEADING / 2), score, SMALL)
        if entry.estimate:
            draw_estimate(sheet, entry.estimate, partial(at, middle), BLUE)
        sheet.top += height
    sheet.line([(left, sheet.top), (right, sheet.top)], INK, 0.5)
    for value, text in chart.axis.ticks:
        sheet.text((across(value), sheet.top + SMALL), text, SMALL, "center")
    title = face.wrap(chart.axis.title, TEXT, right - left)
    sheet.top = sheet.lines(((left + right) / 2, sheet.top + 2 * SMALL), title, align="center")


def heat_map(sheet: Sheet, chart: HeatMap) -> None:
    """Draw a tile at each row and column. Columns for which there is no room go in further bands below."""
    face = sheet.typeface
    widths = []
    for column, title in enumerate(chart.across):
        tiles = [tile for (_, own), tile in chart.tiles.items() if own == column]
        figures = face.widest((tile.lines[0] for tile in tiles), TEXT)
        details = face.widest((line for tile in tiles for line in tile.lines[1:]), SMALL)
        heading = min(face.widest((each.rstrip() for each in pieces(title)), SMALL), _WIDEST_HEADING)
        widths.append(max(figures, details, heading) + 2 * _PADDING + 1)
    longest = face.widest(chart.down, TEXT) + _GAP / 2
    names = min(longest, 0.45 * sheet.width, sheet.width - sum(widths))
    if names < min(longest, 0.25 * sheet.width):
        names = longest if longest < 0.25 * sheet.width else 0
    for number, band in enumerate(_bands(widths, sheet.width - names)):
        spare = (sheet.width - names - sum(widths[column] for column in band)) / len(band)
        sheet.top += _GAP * bool(number)
        _band(sheet, chart, names, {n: max(widths[n], min(widths[n] + spare, _WIDEST_TILE)) for n in band})


def _bands(widths: Sequence[float], room: float) -> Iterator[list[int]]:
    band: list[int] = []
    for column, width in enumerate(widths):
        if band and sum(widths[each] for each in band) + width > room + 0.01:
            yield band
            band = []
        band.append(column)
    yield band


def _band(sheet: Sheet, chart: HeatMap, names: float, widths: dict[int, float]) -> None:
    """Draw these columns beside names of this width, or under the names if that is 0."""
    lefts = {column: names + sum(width for other, width in widths.items() if other < column) for column in widths}
    titles = {n: sheet.typeface.wrap(chart.across[n], SMALL, width - 2 * _PADDING) for n, width in widths.items()}
    sheet.top += max(map(len, titles.values())) * SMALL * LEADING
    for column, lines in titles.items():
        start = (lefts[column] + widths[column] / 2, sheet.top - len(lines) * SMALL * LEADING)
        sheet.lines(start, lines, SMALL, "center")
    sheet.top += _PADDING
    for row, name in enumerate(chart.down):
        tiles = {column: tile for column in widths if (tile := chart.tiles.get((row, column)))}
        lines = sheet.typeface.wrap(name, TEXT, names - _GAP / 2) if names else []
        if not names:
            sheet.top += _PADDING
            sheet.paragraph(name)
        inner = (TEXT + SMALL * max((len(tile.lines) - 1 for tile in tiles.values()), default=0)) * LEADING
        height = max(inner, len(lines) * TEXT * LEADING) + _PADDING
        sheet.lines((0, sheet.top + (height - len(lines) * TEXT * LEADING) / 2), lines)
        for column, tile in tiles.items():
            corner, width = (lefts[column] + 0.5, sheet.top), widths[column] - 1
            if tile.shade is None:
                sheet.box(corner, width, height, "white", edgecolor=BLUE, linestyle="--")
            else:
                sheet.box(corner, width, height, _SHADES(float(tile.shade)))
            below = sheet.lines(
                (corner[0] + width / 2, sheet.top + (height - inner) / 2), tile.lines[:1], TEXT, "center"
            )
            sheet.lines((corner[0] + width / 2, below), tile.lines[1:], SMALL, "center")
        sheet.top += height + 1


def bars(sheet: Sheet, chart: Bars) -> None:
    """Draw one bar for each setup, split into kinds of game. The counts below it are in its order, for grey print."""
    names = min(sheet.typeface.widest((name for name, _ in chart.bars), TEXT), 0.4 * sheet.width)
    is_stacked = sheet.width - names - _GAP < 1.5 * _LEAST_TRACK
    left = 0 if is_stacked else names + _GAP
    for name, shares in chart.bars:
        end = sheet.lines((0, sheet.top), sheet.typeface.wrap(name, TEXT, sheet.width if is_stacked else names))
        top, start = end + 1 if is_stacked else sheet.top, left
        for share in shares:
            width = (sheet.width - left) * share.games / sum(each.games for each in shares)
            _part(sheet, share, (start, top), width, _BAR)
            start += width
        sheet.top = max(end, _counts(sheet, shares, left, top + _BAR + 1)) + 2 * _PADDING


def _part(sheet: Sheet, share: Share, corner: Place, width: float, height: float) -> None:
    sheet.box(corner, width, height, share.colour, edgecolor=FAINT, hatch="//////" if share.is_strikeout else None)


def _counts(sheet: Sheet, shares: Sequence[Share], left: float, top: float) -> float:
    """Write a bar's counts after their colours, and return the height at which they end."""
    start, height = left, SMALL * LEADING
    for share in shares:
        width = _SWATCH + _PADDING + sheet.typeface.width(share.text, SMALL)
        if start + width > sheet.width:
            start, top = left, top + height
        _part(sheet, share, (start, top + (height - _SWATCH) / 2), _SWATCH, _SWATCH)
        sheet.text((start + _SWATCH + _PADDING, top + height / 2), share.text, SMALL)
        start += width + _GAP
    return top + height
