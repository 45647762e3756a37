"""A frame is a stack of opaque sprites, each painted once and then reused."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from PIL import Image

from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.palette import Colour
from gptnt_ray.drawing.shapes import Point, Rect, Size

# Layouts are given at the game's own size, and stretched to the size that is asked for.
FRAME: Size = (640, 480)
_TURNS = (None, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)


@dataclass(frozen=True)
class Art:
    """A picture as a value: what `paint(canvas, *arguments)` puts on a canvas of `units`, turned anticlockwise."""

    paint: Callable[..., None]
    arguments: tuple[Hashable, ...]
    units: Point
    ground: Colour
    quarter_turns: int = 0


@dataclass(frozen=True)
class Sprite:
    """A picture and its place in the frame."""

    art: Art
    box: Rect


def pixel_box(box: Rect, size: Size) -> tuple[int, int, Size]:
    """Return where `box` lands in a frame of `size`: left, top and extent."""
    across, down = size[0] / FRAME[0], size[1] / FRAME[1]
    extent = (max(1, round(box.width * across)), max(1, round(box.height * down)))
    return round(box.left * across), round(box.top * down), extent


def stack(ground: Image.Image, sprites: Iterable[Sprite]) -> Image.Image:
    """Return a copy of `ground` with the sprites pasted on in order."""
    frame = ground.copy()
    for sprite in sprites:
        left, top, extent = pixel_box(sprite.box, frame.size)
        frame.paste(_cached(sprite.art, extent), (left, top))
    return frame


def rendered(art: Art, pixels: Size) -> Image.Image:
    """Paint `art` at a size in pixels."""
    canvas = Canvas(art.units, (pixels[1], pixels[0]) if art.quarter_turns % 2 else pixels, art.ground)
    art.paint(canvas, *art.arguments)
    turn = _TURNS[art.quarter_turns % 4]
    return canvas.picture() if turn is None else canvas.picture().transpose(turn)


_cached = lru_cache(maxsize=1024)(rendered)
