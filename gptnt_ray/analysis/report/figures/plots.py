"""Draw the charts that have two axes. The key stands beside the plot, or below it where the sheet is narrow."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from matplotlib.colors import to_hex

from gptnt_ray.analysis.report.axes import Axis
from gptnt_ray.analysis.report.contents import SERIES_COLOURS, Estimate, Scatter, SeriesPlot
from gptnt_ray.analysis.report.figures.sheet import BLUE, FAINT, GRID, INK, LEADING, SMALL, TEXT, Place, Sheet
from gptnt_ray.analysis.report.lettering import lettered, rows_needed

_LEAST_FOR_A_KEY_BESIDE = 360
_GAP, _SYMBOL = 6, 24
_SQUARE, _LEAST_ROWS = 12, 12
"""Letters stand on a grid of squares, which are at least this many points wide."""
_SHAPES = ("o", "s", "^", "D")
_DASHES = ("solid", "dashed", "dotted", "dashdot")


def draw_estimate(
    sheet: Sheet, estimate: Estimate, at: Callable[[float], Place], colour: str, shape: str = "o"
) -> None:
    """Draw an interval, with a dot or, while the figure is open, a bar. `at` gives the place of a value."""
    if estimate.value is None and estimate.range:
        sheet.line([*map(at, estimate.range)], to_hex((colour, 0.4), keep_alpha=True), 5)
    if estimate.interval:
        sheet.line([*map(at, estimate.interval)], colour)
    if estimate.value is not None:
        sheet.dot(at(estimate.value), colour, shape, is_hollow=estimate.is_privileged)


class _Plot:
    """A frame with two axes, and the room for its key."""

    def __init__(self, sheet: Sheet, x: Axis, y: Axis) -> None:
        self._sheet, self._x, self._y = sheet, x, y
        self._is_key_beside = sheet.width >= _LEAST_FOR_A_KEY_BESIDE
        self._right = 0.54 * sheet.width if self._is_key_beside else sheet.width
        self._left = sheet.typeface.widest((text for _, text in y.ticks), SMALL) + _GAP / 2
        self.width = self._right - self._left - _GAP
        self._start, self._bottom, self._height = sheet.top, 0.0, 0.0
        self.key_left, self._key_top = self._right + _GAP if self._is_key_beside else 0, 0.0

    def draw_frame(self, height: float) -> None:
        sheet, face = self._sheet, self._sheet.typeface
        top = sheet.lines((0, self._start), face.wrap(self._y.title, TEXT, self._right)) + _GAP
        self._bottom, self._height = top + height, height
        for value, text in self._y.ticks:
            ends = [self.at((end, self._y.share(value))) for end in (0, 1)]
            sheet.line(ends, GRID, 0.4)
            sheet.text((self._left - _GAP / 2, ends[0][1]), text, SMALL, "right")
        shares = [self._x.share(value) for value, _ in self._x.ticks]
        room = self.width * min((right - left for left, right in pairwise(shares)), default=1) - 2
        below = self._bottom
        for share, (_, text) in zip(shares, self._x.ticks, strict=True):
            x, y = self.at((share, 0))
            sheet.line([(x, y), self.at((share, 1))], GRID, 0.4)
            below = max(below, sheet.lines((x, y + 3), face.wrap(text, SMALL, room), SMALL, "center"))
        sheet.line([self.at((0, 1)), self.at((0, 0)), self.at((1, 0))], INK, 0.5)
        title = face.wrap(self._x.title, TEXT, self.width)
        sheet.top = sheet.lines((self._left + self.width / 2, below + 2), title, align="center")
        self._key_top = self._start if self._is_key_beside else sheet.top + _GAP

    def at(self, shares: Place) -> Place:
        """Return the place that lies at these shares of the frame."""
        return self._left + shares[0] * self.width, self._bottom - shares[1] * self._height

    def place(self, x: float, y: float, shift: float = 0) -> Place:
        """Return the place of two values, moved `shift` points to the right."""
        left, top = self.at((self._x.share(x), self._y.share(y)))
        return left + shift, top

    def add_to_key(self, indent: float, name: str, *details: str) -> float:
        """Write an entry of the key, and return the height for its symbol."""
        sheet, left, middle = self._sheet, self.key_left + indent, self._key_top + TEXT * LEADING / 2
        self._key_top = sheet.lines((left, self._key_top), sheet.typeface.wrap(name, TEXT, sheet.width - left))
        lines = [line for detail in details for line in sheet.typeface.wrap(detail, SMALL, sheet.width - left)]
        self._key_top = sheet.lines((left, self._key_top), lines, SMALL, color=FAINT) + 2
        sheet.top = max(sheet.top, self._key_top)
        return middle


def scatter(sheet: Sheet, chart: Scatter) -> None:
    """Plot each point with its interval and its letter, with a key to the letters."""
    plot = _Plot(sheet, chart.x, chart.y)
    columns = int(plot.width / _SQUARE)
    rows = rows_needed(chart, columns, _LEAST_ROWS)
    plot.draw_frame(rows * _SQUARE)
    points = lettered(chart, columns, rows)
    for each in points:
        sheet.line([plot.at(each.place), plot.at(each.letter_place)], FAINT, 0.4)
    for each in points:
        draw_estimate(sheet, each.point.estimate, partial(plot.place, each.point.x), BLUE)
    for point, _, letter, place in points:
        sheet.dot(plot.at(place), FAINT, size=_SQUARE - 1.5, is_hollow=True)
        sheet.text(plot.at(place), letter, SMALL, "center")
        sheet.text((plot.key_left, plot.add_to_key(14, point.name, point.text)), letter, weight="bold")


def series_plot(sheet: Sheet, chart: SeriesPlot) -> None:
    """Plot each series in a colour, a shape and a kind of line of its own."""
    plot = _Plot(sheet, chart.x, chart.y)
    plot.draw_frame(0.6 * min(plot.width, _LEAST_FOR_A_KEY_BESIDE))
    for number, (name, points) in enumerate(chart.series):
        colour, shape, shift = SERIES_COLOURS[number], _SHAPES[number], 3.5 * chart.shift(number)
        middle = plot.add_to_key(_SYMBOL, name, *(f"{point.name}: {point.text}" for point in points))
        joins = [[plot.place(each.x, each.estimate.place, shift) for each in pair] for pair in chart.joins(points)]
        sample = [[(plot.key_left, middle), (plot.key_left + _SYMBOL - 4, middle)]] if chart.is_joined else []
        for ends in (*joins, *sample):
            sheet.line(ends, colour, linestyle=_DASHES[number])
        for point in points:
            draw_estimate(sheet, point.estimate, partial(plot.place, point.x, shift=shift), colour, shape)
        is_hollow = all(point.estimate.is_privileged for point in points)
        sheet.dot((plot.key_left + _SYMBOL / 2 - 2, middle), colour, shape, is_hollow=is_hollow)
