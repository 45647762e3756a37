"""The things on the bomb's edges, drawn for the game and for the manual alike."""

from collections.abc import Callable

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Point, Polygon, Rect, line

WIDGET: Point = (120, 60)
_PLATE = Rect(2, 3, 118, 57, 4)


def paint_serial(canvas: Canvas, serial: str) -> None:
    """Paint the serial number's plate."""
    canvas.fill(_PLATE, palette.WHITE, palette.CHARCOAL)
    canvas.fill(Rect(2, 3, 118, 20, 3), palette.NAMED["red"])
    canvas.text((60, 12), "SERIAL No.", 13, palette.WHITE)
    for place, character in enumerate(serial):
        centre = (15 + 18 * place, 39)
        canvas.text(centre, character, 25, palette.BLACK, max_width=17.5)
        if character == "I":  # serifs tell it from a 1 or a bare stroke
            for y in (31.5, 46.5):
                canvas.fill(Rect.around((centre[0], y), 11, 3.2), palette.BLACK)


def paint_indicator(canvas: Canvas, label: str, is_lit: bool) -> None:
    """Paint an indicator's lamp and label."""
    canvas.fill(_PLATE, palette.PLATE_EDGE, palette.CHARCOAL)
    canvas.fill(Circle((23, 30), 13), palette.WHITE if is_lit else palette.INK, palette.CHARCOAL, 2)
    canvas.fill(Rect(44, 12, 113, 48, 2), palette.BLACK)
    canvas.text((78.5, 30), label, 26, palette.CREAM, max_width=63)


def paint_batteries(canvas: Canvas, kind: str) -> None:
    """Paint a holder with two AA batteries, or one of another kind."""
    canvas.fill(_PLATE, palette.INK, palette.CHARCOAL)
    cells = [Rect(12, 9, 102, 27, 3), Rect(12, 33, 102, 51, 3)] if kind == "AA" else [Rect(16, 9, 98, 51, 5)]
    for cell in cells:
        y = cell.centre[1]
        canvas.fill(Rect.around((cell.right + 2, y), 8, cell.height / 2.6, 1), palette.STEEL)
        canvas.fill(cell, palette.SLATE, palette.STEEL, 0.8)
        canvas.fill(Rect(cell.right - 26, cell.top, cell.right, cell.bottom, cell.radius), palette.ORANGE)
        canvas.text((cell.right - 13, y), "+", 18, palette.BLACK)
        canvas.text((cell.left + 30, y), kind, min(22, cell.height * 0.8), palette.WHITE)


def paint_ports(canvas: Canvas, ports: tuple[str, ...]) -> None:
    """Paint a plate with these ports."""
    canvas.fill(_PLATE, palette.PLATE, palette.CHARCOAL)
    for port in ports:
        _PORTS[port](canvas)


def _pins(canvas: Canvas, centre: Point, count: int, pitch: float, radius: float) -> None:
    for pin in range(count):
        canvas.fill(Circle((centre[0] + (pin - (count - 1) / 2) * pitch, centre[1]), radius), palette.BLACK)


def _d_socket(canvas: Canvas, y: float, pins: int, colour: palette.Colour) -> None:
    reach = 3.5 * pins + 6
    corners = ((60 - reach, y - 9), (60 + reach, y - 9), (55 + reach, y + 9), (65 - reach, y + 9))
    canvas.fill(Polygon(corners), colour, palette.CHARCOAL, 1.2)
    _pins(canvas, (60, y - 3.8), pins, 7, 1.8)
    _pins(canvas, (60, y + 3.8), pins - 1, 7, 1.8)


def _dvi(canvas: Canvas) -> None:
    canvas.fill(Rect(8, 34, 70, 53, 3), palette.WHITE, palette.CHARCOAL, 1.2)
    for y in (38.5, 43.5, 48.5):
        _pins(canvas, (31, y), 8, 5.2, 1.6)
    canvas.fill(line((55, 43.5), (66, 43.5), 2.6), palette.BLACK)


def _ps2(canvas: Canvas) -> None:
    canvas.fill(Circle((97, 19), 12.5), palette.NAMED["green"], palette.CHARCOAL, 1.2)
    canvas.fill(Rect.around((97, 15), 3.4, 8), palette.BLACK)
    for y, pitch in ((13.5, 12), (20, 16), (26, 7)):
        _pins(canvas, (97, y), 2, pitch, 1.8)


def _rj45(canvas: Canvas) -> None:
    canvas.fill(Rect(9, 7, 37, 30, 1), palette.STEEL, palette.CHARCOAL, 1.2)
    canvas.fill(Rect(12, 10, 34, 23), palette.BLACK)
    canvas.fill(Rect(18, 22, 28, 28), palette.BLACK)
    for pin in range(6):
        canvas.fill(Rect.around((15.5 + 3 * pin, 12.5), 1.4, 5), palette.AMBER)


def _rca(canvas: Canvas) -> None:
    for x, colour in ((85, palette.WHITE), (106, palette.NAMED["red"])):
        canvas.fill(Circle((x, 44.5), 8), colour, palette.CHARCOAL, 1.2)
        canvas.fill(Circle((x, 44.5), 3.2), palette.BLACK)


_PORTS: dict[str, Callable[[Canvas], None]] = {
    "Parallel": lambda canvas: _d_socket(canvas, 18, 13, palette.PINK),
    "Serial": lambda canvas: _d_socket(canvas, 43, 5, palette.TEAL),
    "DVI-D": _dvi,
    "PS/2": _ps2,
    "RJ-45": _rj45,
    "Stereo RCA": _rca,
}
