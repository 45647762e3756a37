"""Give a scatter plot's points letters, so that no letter covers another letter or a point."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from gptnt_ray.analysis.report.contents import Point, Scatter
from gptnt_ray.analysis.swept_values import letters

Place = tuple[float, float]
"""Shares of a plot's width and height, from its bottom left."""
_CLEARANCE = 0.73
"""How far from every point the middle of a letter's square must be, in squares."""
_DETOUR = 4
"""How many squares further a letter goes so as to hide no interval."""


class Lettered(NamedTuple):
    """A point, its letter, and where each of them stands."""

    point: Point
    place: Place
    letter: str
    letter_place: Place


def rows_needed(chart: Scatter, columns: int, least: int) -> int:
    """Count the rows of a grid with room for all letters. A point blocks at most four squares, and its letter one."""
    return max(least, math.ceil(5 * len(chart.points) / columns))


def lettered(chart: Scatter, columns: int, rows: int) -> list[Lettered]:
    """Give each point a free square of a grid, so that the lines to them are shortest and do not cross."""
    places = [(chart.x.share(point.x), chart.y.share(point.estimate.place)) for point in chart.points]
    size = np.array([columns, rows])
    squares = np.array(list(product(range(columns), range(rows)))) + 0.5
    distances = np.linalg.norm(np.array(places)[:, None] * size - squares, axis=2)
    is_free = distances.min(axis=0) > _CLEARANCE
    hides = np.zeros(len(squares), dtype=bool)
    for (x, _), point in zip(places, chart.points, strict=True):
        low, high = (rows * chart.y.share(end) for end in point.estimate.interval or [point.estimate.place] * 2)
        hides |= (abs(squares[:, 0] - columns * x) < 0.5) & (squares[:, 1] > low - 0.5) & (squares[:, 1] < high + 0.5)
    _, chosen = linear_sum_assignment((distances + _DETOUR * hides)[:, is_free])
    letter_places = [(x, y) for x, y in (squares[is_free][chosen] / size).tolist()]
    # Ranks cannot label points, since tied setups share one.
    return list(map(Lettered, chart.points, places, letters(), letter_places))
