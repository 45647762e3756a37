"""The plot of solve rate against cost, in which no label covers another label or a point."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, product
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from scipy.optimize import linear_sum_assignment

from gptnt_ray.analysis.labels import Row, rank_value, rate_with_span
from gptnt_ray.analysis.report.elements import element, percent

_Place = tuple[float, float]
"""Shares of the plot's width and height, from its top left."""
_SQUARE, _COLUMNS, _LEAST_ROWS = 22, 10, 14
"""Labels stand on a grid. Its squares are this many pixels wide on the narrowest screen, and only widen on others."""
_LABEL_RADIUS, _DOT_RADIUS = 10, 4


class Point(NamedTuple):
    """One setup, with the cost of one of its games."""

    name: str
    cost: float
    scores: Row


def cost_against_success(points: Sequence[Point], unit: str) -> Markup:
    """Plot solve rate against the cost of a game, beside a key to the points' letters. Some cost must be above 0."""
    right = 1.08 * max(point.cost for point in points)
    rates = _ticks(max(point.scores["ci_high"] for point in points), steps=5)
    # A point keeps labels off at most four squares, and its own label takes a fifth.
    rows = max(_LEAST_ROWS, math.ceil(5 * len(points) / _COLUMNS))
    places = [(point.cost / right, 1 - rank_value(point.scores) / rates[-1]) for point in points]
    lines, dots, labels, key = [], [], [], []
    for point, (x, y), label, letter in zip(points, places, _label_places(places, rows), _letters(), strict=False):
        row = point.scores
        at = {name: (x, 1 - row[name] / rates[-1]) for name in ("ci_low", "ci_high", "rate_low", "rate_high")}
        lines += [_line("interval", at["ci_low"], at["ci_high"]), _line("leader", (x, y), label)]
        if row["rate"] is None:
            lines.append(_line("range", at["rate_low"], at["rate_high"]))
        else:
            dots.append(_circle("dot privileged" if row["privileged"] else "dot", (x, y), _DOT_RADIUS))
        labels += [_circle("label", label, _LABEL_RADIUS), _text("letter", label, letter)]
        figures = element("small", f"{_amount(point.cost)} {unit}; {rate_with_span(row)}")
        key.append(element("li", element("b", letter), element("div", point.name, figures, class_="name")))
    plot = element("svg", *_axes(right, rates), *lines, *dots, *labels, height=rows * _SQUARE)
    caption = element("figcaption", f"{unit[0].upper()}{unit[1:]} for one game")
    return element("figure", element("div", plot, caption, class_="plot"), element("ul", *key), class_="scatter")


def _label_places(places: Sequence[_Place], rows: int) -> list[_Place]:
    """Give each point a square that no point reaches into, so that the lines to them are shortest and do not cross."""
    size = np.array([_COLUMNS, rows])
    squares = np.array(list(product(range(_COLUMNS), range(rows)))) + 0.5
    distances = _SQUARE * np.linalg.norm(np.array(places)[:, None] * size - squares, axis=2)
    is_free = distances.min(axis=0) > _LABEL_RADIUS + _DOT_RADIUS + 2
    _, chosen = linear_sum_assignment(distances[:, is_free])
    return [(x, y) for x, y in (squares[is_free][chosen] / size).tolist()]


def _letters() -> Iterator[str]:
    """Yield A to Z, then AA, AB and so on. Ranks cannot label points, since tied setups share one."""
    return ("".join(each) for length in count(1) for each in product(ascii_uppercase, repeat=length))


def _ticks(highest: float, steps: int) -> list[float]:
    """Return round values from 0 to at least `highest`, in at most this many steps."""
    power = 10.0 ** math.floor(math.log10(highest / steps))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power * steps >= highest)
    return [n * step for n in range(math.ceil(highest / step) + 1)]


def _axes(right: float, rates: Sequence[float]) -> Iterator[Markup]:
    for cost in (cost for cost in _ticks(right, steps=4) if cost <= right):
        x = cost / right
        yield _line("grid", (x, 0), (x, 1))
        yield _text("below", (x, 1), _amount(cost))
    for rate in rates:
        y = 1 - rate / rates[-1]
        yield _line("grid", (0, y), (1, y))
        yield _text("beside", (0, y), f"{100 * rate:g}%")


def _amount(value: float) -> str:
    """Format a cost to three significant digits, as in `0.0125` or `1.25M`."""
    size, suffix = next(((size, suffix) for size, suffix in ((1e6, "M"), (1e3, "k")) if value >= size), (1, ""))
    return np.format_float_positional(value / size, precision=3, fractional=False, trim="-") + suffix


def _line(kind: str, start: _Place, end: _Place) -> Markup:
    ends = dict(zip(("x1", "y1", "x2", "y2"), map(percent, (*start, *end)), strict=True))
    return element("line", class_=kind, **ends)


def _circle(kind: str, place: _Place, radius: int) -> Markup:
    return element("circle", class_=kind, cx=percent(place[0]), cy=percent(place[1]), r=radius)


def _text(kind: str, place: _Place, text: str) -> Markup:
    return element("text", text, class_=kind, x=percent(place[0]), y=percent(place[1]))
