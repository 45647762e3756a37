"""The charts that have two axes. They are SVG in shares of their size, so their text is never scaled."""

from collections.abc import Iterator
from itertools import pairwise

from markupsafe import Markup

from gptnt_ray.analysis.report.axes import Axis
from gptnt_ray.analysis.report.contents import SERIES_COLOURS, Point, Scatter, SeriesPlot
from gptnt_ray.analysis.report.lettering import Place, lettered, rows_needed
from gptnt_ray.analysis.report.page.elements import element, percent

_SQUARE, _COLUMNS, _LEAST_ROWS = 22, 10, 14
"""Letters stand on a grid. Its squares are this many pixels wide on the narrowest screen, and only widen on others."""
_LETTER_RADIUS, _DOT_RADIUS = 10, 4
_SERIES_HEIGHT = 240
_SHAPES = ("M-4 0a4 4 0 0 0 8 0a4 4 0 0 0-8 0", "M-4-4h8v8h-8z", "M0-5l5 9h-10z", "M0-5l5 5-5 5-5-5z")
_DASHES = ("none", "6 3", "2 3", "7 3 2 3")


def scatter(chart: Scatter) -> Markup:
    """Plot each point with its interval and its letter, beside a key to the letters."""
    rows = rows_needed(chart, _COLUMNS, _LEAST_ROWS)
    lines, dots, letters, key = [], [], [], []
    for point, place, letter, letter_place in lettered(chart, _COLUMNS, rows):
        lines += [*_spans(point, chart.x, chart.y), _line("leader", place, letter_place)]
        if point.estimate.value is not None:
            dots.append(_circle(_dot_kind(point), place, _DOT_RADIUS))
        letters += [_circle("label", letter_place, _LETTER_RADIUS), _text("letter", letter_place, letter)]
        key.append(_key_entry(element("b", letter), point.name, point.text))
    return _plot(chart.x, chart.y, [*lines, *dots, *letters], rows * _SQUARE, key)


def series_plot(chart: SeriesPlot) -> Markup:
    """Plot each series in a colour, a shape and a kind of line of its own, beside a key with its figures."""
    groups, key = [], []
    for number, (name, points) in enumerate(chart.series):
        style = f"--colour: {SERIES_COLOURS[number]}; --dashes: {_DASHES[number]}"
        marks = [span for point in points for span in _spans(point, chart.x, chart.y)]
        marks += [_line("join", _place(chart, one), _place(chart, other)) for one, other in chart.joins(points)]
        known = (point for point in points if point.estimate.value is not None)
        marks += [_shape(_dot_kind(point), _place(chart, point), number) for point in known]
        groups.append(element("g", *marks, class_="series", style=f"{style}; translate: {5 * chart.shift(number)}px"))
        sample = [_line("join", (0, 0.5), (1, 0.5))] if chart.is_joined else []
        kind = min(map(_dot_kind, points))  # hollow only if all are
        icon = element("svg", *sample, _shape(kind, (0.5, 0.5), number), class_="series", style=style)
        key.append(_key_entry(icon, name, *(f"{point.name}: {point.text}" for point in points)))
    return _plot(chart.x, chart.y, groups, _SERIES_HEIGHT, key)


def _plot(x: Axis, y: Axis, marks: list[Markup], height: int, key: list[Markup]) -> Markup:
    title = element("div", y.title, class_="upright")
    svg = element("svg", *_grid(x, y), *marks, height=height)
    # These are HTML, so that a long one is wrapped.
    places = [x.share(value) for value, _ in x.ticks]
    room = min((right - left for left, right in pairwise(places)), default=1)
    ticks = element("div", *(element("span", text) for _, text in x.ticks), class_="ticks")
    below = element("div", ticks, style=f"--first: {percent(places[0] - room / 2)}; --room: {percent(room)}")
    plot = element("div", title, svg, below, element("figcaption", x.title), class_="plot")
    return element("figure", plot, element("ul", *key), class_="scatter")


def _key_entry(symbol: Markup, name: str, *details: str) -> Markup:
    return element("li", symbol, element("div", name, *(element("small", each) for each in details), class_="name"))


def _grid(x: Axis, y: Axis) -> Iterator[Markup]:
    for value, _ in x.ticks:
        yield _line("grid", (x.share(value), 0), (x.share(value), 1))
    for value, text in y.ticks:
        yield _line("grid", (0, y.share(value)), (1, y.share(value)))
        yield _text("beside", (0, y.share(value)), text)


def _spans(point: Point, x: Axis, y: Axis) -> Iterator[Markup]:
    """Draw a point's interval and, while its figure is open, its range."""
    estimate = point.estimate
    for kind, ends in {"interval": estimate.interval, "range": estimate.value is None and estimate.range}.items():
        if ends:
            yield _line(kind, *((x.share(point.x), y.share(end)) for end in ends))


def _place(chart: SeriesPlot, point: Point) -> Place:
    return chart.x.share(point.x), chart.y.share(point.estimate.place)


def _dot_kind(point: Point) -> str:
    return "dot privileged" if point.estimate.is_privileged else "dot"


def _at(place: Place, x: str = "x", y: str = "y") -> dict[str, str]:
    return {x: percent(place[0]), y: percent(1 - place[1])}


def _line(kind: str, start: Place, end: Place) -> Markup:
    return element("line", class_=kind, **_at(start, "x1", "y1"), **_at(end, "x2", "y2"))


def _circle(kind: str, place: Place, radius: int) -> Markup:
    return element("circle", class_=kind, r=radius, **_at(place, "cx", "cy"))


def _shape(kind: str, place: Place, number: int) -> Markup:
    return element("svg", element("path", class_=kind, d=_SHAPES[number]), **_at(place))


def _text(kind: str, place: Place, text: str) -> Markup:
    return element("text", text, class_=kind, **_at(place))
