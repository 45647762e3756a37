"""The timer, as a plate and one sprite per digit: its text changes in nearly every frame."""

from functools import lru_cache

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Point, Polygon, Rect, line
from gptnt_ray.drawing.sprites import Art, Sprite
from gptnt_ray.simulator.module import PLATE
from gptnt_ray.simulator.scene import TimerScene

_DIGIT: Point = (22, 44)
_SEPARATOR: Point = (8, 44)
_SCREEN = Rect(9, 50, 111, 104, 3)
_STRIKE_WINDOW = Rect(30, 16, 90, 42, 2)
_SEGMENTS: dict[str, tuple[Point, Point]] = {
    "a": ((4, 4), (18, 4)),
    "b": ((18, 4), (18, 22)),
    "c": ((18, 22), (18, 40)),
    "d": ((4, 40), (18, 40)),
    "e": ((4, 22), (4, 40)),
    "f": ((4, 4), (4, 22)),
    "g": ((4, 22), (18, 22)),
}
_DIGITS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
_DOTS = {":": (14, 30), ".": (40,)}


@lru_cache(maxsize=2048)
def timer_sprites(timer: TimerScene, box: Rect) -> tuple[Sprite, ...]:
    sprites = [Sprite(Art(_paint_plate, (timer.strikes,), PLATE, palette.RIB), box)]
    cells = [_DIGIT if character.isdigit() else _SEPARATOR for character in timer.text]
    total, scale = sum(width for width, _ in cells), box.width / PLATE[0]
    squeeze = min(1, (_SCREEN.width - 6) / total)  # for 100 minutes and more
    left = box.centre[0] - total * squeeze * scale / 2
    top = box.top + (_SCREEN.centre[1] - _DIGIT[1] / 2) * scale
    for character, cell in zip(timer.text, cells, strict=True):
        right = left + cell[0] * squeeze * scale
        art = Art(_paint_character, (character,), cell, palette.BLACK)
        sprites.append(Sprite(art, Rect(left, top, right, top + cell[1] * scale)))
        left = right
    return tuple(sprites)


def _paint_plate(canvas: Canvas, strikes: int) -> None:
    canvas.fill(Rect(1, 1, 119, 119, 4), palette.PLATE, palette.PLATE_EDGE)
    canvas.fill(_SCREEN, palette.BLACK, palette.CHARCOAL, 2)
    canvas.fill(_STRIKE_WINDOW, palette.BLACK, palette.CHARCOAL, 2)
    places = max(2, strikes)
    pitch, y = _STRIKE_WINDOW.width / places, _STRIKE_WINDOW.centre[1]
    reach = min(8, pitch / 2 - 2)
    for strike in range(strikes):
        x = _STRIKE_WINDOW.left + pitch * (strike + 0.5)
        for lean in (reach, -reach):
            canvas.fill(line((x - lean, y - 8), (x + lean, y + 8), 4), palette.LAMP_RED)


def _paint_character(canvas: Canvas, character: str) -> None:
    if character in _DOTS:
        for y in _DOTS[character]:
            canvas.fill(Rect.around((4, y), 4.4, 4.4), palette.LAMP_RED)
        return
    for name in _DIGITS[int(character)]:
        canvas.fill(_segment(*_SEGMENTS[name]), palette.LAMP_RED)


def _segment(start: Point, end: Point, half: float = 2.2) -> Polygon:
    (x0, y0), (x1, y1) = start, end
    if y0 == y1:
        return Polygon(
            (
                start,
                (x0 + half, y0 - half),
                (x1 - half, y1 - half),
                end,
                (x1 - half, y1 + half),
                (x0 + half, y0 + half),
            )
        )
    return Polygon(
        (
            start,
            (x0 + half, y0 + half),
            (x1 + half, y1 - half),
            end,
            (x1 - half, y1 - half),
            (x0 - half, y0 + half),
        )
    )
