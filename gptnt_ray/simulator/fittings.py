"""Keys, lamps and wires that several modules share."""

import math

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Point, Rect, Stroke

_WIRE_POINTS = 40
_GAP_POINTS = 9


def paint_key(canvas: Canvas, key: Rect, label: str, size: float) -> None:
    canvas.fill(key, palette.TAN, palette.CHARCOAL, 0.8)
    canvas.text(key.centre, label, size, palette.INK, max_width=key.width - 2)


def paint_stage_lamps(canvas: Canvas, column: Rect, lit: int, stages: int) -> None:
    canvas.fill(column, palette.INK)
    pitch = column.height / stages
    for stage in range(stages):
        centre = (column.centre[0], column.bottom - pitch * (stage + 0.5))
        colour = palette.LAMP_GREEN if stage < lit else palette.CHARCOAL
        canvas.fill(Rect.around(centre, column.width - 4, pitch - 4, 1), colour)


def wire(start: Point, end: Point, width: float, *, is_cut: bool, wave: float = 0, cut_at: float = 0.5) -> Stroke:
    """A wire that sways by `wave` to each side, with a gap at `cut_at` of its length once it is cut."""
    (x, y), length = start, math.dist(start, end)
    along = ((end[0] - x) / length, (end[1] - y) / length)
    points = []
    for step in range(_WIRE_POINTS + 1):
        share = step / _WIRE_POINTS
        ahead, aside = share * length, wave * math.sin(2 * math.pi * share)
        points.append((x + ahead * along[0] - aside * along[1], y + ahead * along[1] + aside * along[0]))
    gap = round(cut_at * _WIRE_POINTS) - _GAP_POINTS // 2
    paths = (points[:gap], points[gap + _GAP_POINTS :]) if is_cut else (points,)
    return Stroke(tuple(tuple(path) for path in paths), width)
