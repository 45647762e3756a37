"""Shapes and text, and painting them into sprites and PNG files."""

import io
import math
import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw, ImageFont
from zlib_ng import zlib_ng

from gptnt_ray.drawing.palette import Colour, to_palette

Point = tuple[float, float]
Size = tuple[int, int]
Direction = Literal["up", "down", "left", "right"]
STEPS: dict[Direction, tuple[int, int]] = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


@dataclass(frozen=True)
class Rect:
    """An upright rectangle, whose corners are rounded by `radius`."""

    left: float
    top: float
    right: float
    bottom: float
    radius: float = 0

    @classmethod
    def around(cls, centre: Point, width: float, height: float, radius: float = 0) -> "Rect":
        """Build a rectangle from its centre and size."""
        x, y = centre
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2, radius)

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def grown(self, by: float) -> "Rect":
        """Return the rectangle with each side moved outward."""
        radius = max(0, self.radius + by) if self.radius else 0
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by, radius)

    def overlaps(self, other: "Rect") -> bool:
        """Say whether the two rectangles intersect. Touching does not count."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


@dataclass(frozen=True)
class Circle:
    """A disc."""

    centre: Point
    radius: float


@dataclass(frozen=True)
class Polygon:
    """A closed shape with straight sides."""

    points: tuple[Point, ...]


@dataclass(frozen=True)
class Stroke:
    """One or more lines of equal width."""

    paths: tuple[tuple[Point, ...], ...]
    width: float


Shape = Rect | Circle | Polygon | Stroke


def line(start: Point, end: Point, width: float) -> Stroke:
    """Build a straight line."""
    return Stroke(((start, end),), width)


def arrow(centre: Point, direction: Direction, length: float, breadth: float) -> Polygon:
    """Build a triangle that points in `direction`."""
    (x, y), (dx, dy) = centre, STEPS[direction]
    base_x, base_y = x - dx * length / 2, y - dy * length / 2
    tip = (x + dx * length / 2, y + dy * length / 2)
    across, down = dy * breadth / 2, dx * breadth / 2
    return Polygon((tip, (base_x + across, base_y + down), (base_x - across, base_y - down)))


def diamond(centre: Point, reach: float) -> Polygon:
    """Build a square that stands on a corner."""
    x, y = centre
    return Polygon(((x, y - reach), (x + reach, y), (x, y + reach), (x - reach, y)))


def star(centre: Point, reach: float) -> Polygon:
    """Build a five-pointed star."""
    x, y = centre
    spokes = [(reach * (0.42 if step % 2 else 1), step * math.pi / 5) for step in range(10)]
    return Polygon(tuple((x + r * math.sin(angle), y - r * math.cos(angle)) for r, angle in spokes))


Weight = Literal["regular", "bold"]
_FILES: dict[Weight, str] = {"regular": "DejaVuSans.ttf", "bold": "DejaVuSansCondensed-Bold.ttf"}


@lru_cache(maxsize=256)
def font(weight: Weight, pixels: int) -> ImageFont.FreeTypeFont:
    """Load a shipped font at a size in pixels."""
    # The basic layout engine is in every build of Pillow, so text is the same on every machine.
    path = Path(__file__).parent / "font_files" / _FILES[weight]
    return ImageFont.truetype(path, max(1, pixels), layout_engine=ImageFont.Layout.BASIC)


@lru_cache(maxsize=8192)
def text_width(text: str, weight: Weight, size: float) -> float:
    """Measure a line of text, in the units of `size`."""
    return font(weight, 200).getlength(text) * size / 200


_OVERSAMPLING = 3
_CAPITAL_HEIGHT = 0.73  # of the font size, in both weights


class Canvas:
    """A surface that is painted in its own units, and gives a picture of any pixel size."""

    def __init__(self, units: Point, pixels: Size, ground: Colour | int) -> None:
        """With a grey level for `ground`, it is painted in grey levels, which takes half the time."""
        self._pixels = pixels
        self._scale, size = _oversampled(units, pixels)
        self._image = Image.new("L" if isinstance(ground, int) else "RGB", size, ground)
        self._draw = ImageDraw.Draw(self._image)

    def fill(self, shape: Shape, colour: Colour, edge: Colour | None = None, edge_width: float = 1) -> None:
        """Fill a shape, with an outline around it if `edge` is given."""
        if edge is not None:
            _trace(self._draw, shape, self._scale, edge, spread=edge_width)
        _trace(self._draw, shape, self._scale, colour)

    def text(self, centre: Point, text: str, size: float, colour: Colour, *, max_width: float | None = None) -> None:
        """Paint bold text with its capitals centred. Text that is too wide is squeezed, and keeps its height."""
        width = text_width(text, "bold", size)
        if not width:
            return
        face = font("bold", round(size * self._scale))
        ink = Image.new("L", (round(face.getlength(text)) + 2, round(1.4 * size * self._scale)))
        baseline = (ink.height + _CAPITAL_HEIGHT * face.size) / 2
        ImageDraw.Draw(ink).text((ink.width / 2, baseline), text, 255, face, "ms")
        if max_width is not None and width > max_width:
            ink = ink.resize((round(max_width * self._scale), ink.height), Image.Resampling.BILINEAR)
        self._stamp(ink, centre, colour)

    def write(self, start: Point, text: str, size: float, colour: Colour, weight: Weight) -> None:
        """Paint a line of running text, from the left end of its baseline."""
        face = font(weight, round(size * self._scale))
        self._draw.text((start[0] * self._scale, start[1] * self._scale), text, colour, face, "ls")

    def glyph(self, centre: Point, character: str, extent: float, colour: Colour) -> None:
        """Paint one symbol, centred by its ink and scaled to fill a square, as a keypad shows it."""
        pixels = round(2 * extent * self._scale)
        ink = Image.new("L", (4 * pixels, 3 * pixels))
        origin, face = (2 * pixels, 2 * pixels), font("regular", pixels)
        ImageDraw.Draw(ink).text(origin, character, 255, face, "ls", stroke_width=pixels / 110)
        ink = ink.crop(ink.getbbox())
        shrink = extent * self._scale / max(ink.size)
        size = (max(1, round(ink.width * shrink)), max(1, round(ink.height * shrink)))
        self._stamp(ink.resize(size, Image.Resampling.BILINEAR), centre, colour)

    def picture(self) -> Image.Image:
        """Return what has been painted, as a palette picture."""
        return to_palette(self._image.resize(self._pixels, Image.Resampling.HAMMING).convert("RGB"))

    def _stamp(self, ink: Image.Image, centre: Point, colour: Colour) -> None:
        left, top = centre[0] * self._scale - ink.width / 2, centre[1] * self._scale - ink.height / 2
        self._draw.bitmap((round(left), round(top)), ink, colour)


def numbered_pixels(shapes: Sequence[Shape], units: Point, pixels: Size) -> npt.NDArray[np.uint8]:
    """Give each pixel the number (from 1) of the last shape that covers it, or 0."""
    scale, size = _oversampled(units, pixels)
    image = Image.new("L", size)
    for number, shape in enumerate(shapes, 1):
        _trace(ImageDraw.Draw(image), shape, scale, number)
    return np.asarray(image.resize(pixels, Image.Resampling.NEAREST))


def _oversampled(units: Point, pixels: Size) -> tuple[float, Size]:
    scale = _OVERSAMPLING * max(pixels[0] / units[0], pixels[1] / units[1])
    return scale, (round(units[0] * scale), round(units[1] * scale))


def _trace(draw: ImageDraw.ImageDraw, shape: Shape, scale: float, ink: Colour | int, spread: float = 0) -> None:
    def scaled(points: Sequence[Point]) -> list[Point]:
        return [(x * scale, y * scale) for x, y in points]

    match shape:
        case Rect():
            box = shape.grown(spread)
            left, top = round(box.left * scale), round(box.top * scale)
            right, bottom = max(left, round(box.right * scale) - 1), max(top, round(box.bottom * scale) - 1)
            draw.rounded_rectangle((left, top, right, bottom), round(box.radius * scale), ink)
        case Circle((x, y), radius):
            draw.circle((x * scale, y * scale), (radius + spread) * scale, ink)
        case Polygon(points):
            draw.polygon(scaled(points), ink)
            if spread:
                draw.line(scaled((*points, *points[:2])), ink, round(2 * spread * scale), "curve")
        case Stroke(paths, width):
            for path in paths:
                draw.line(scaled(path), ink, max(1, round((width + 2 * spread) * scale)), "curve")


_LEVEL = 2
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_EIGHT_BIT_PALETTE = bytes((8, 3, 0, 0, 0))


def png(picture: Image.Image) -> bytes:
    """Encode a picture. Pillow compresses row by row, which takes a palette picture three times as long as one call."""
    if picture.mode != "P":
        picture.save(buffer := io.BytesIO(), "PNG", compress_level=_LEVEL)
        return buffer.getvalue()
    rows = np.zeros((picture.height, 1 + picture.width), np.uint8)  # each begins with its filter: none
    rows[:, 1:] = np.asarray(picture)
    chunks = {
        b"IHDR": struct.pack(">II", *picture.size) + _EIGHT_BIT_PALETTE,
        b"PLTE": bytes(picture.getpalette() or ()),
        b"IDAT": zlib_ng.compress(rows.data, _LEVEL),
        b"IEND": b"",
    }
    return _SIGNATURE + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib_ng.crc32(kind + data))
        for kind, data in chunks.items()
    )


# Layouts are given at the game's own size, and stretched to the size that is asked for.
FRAME: Size = (640, 480)


@dataclass(frozen=True)
class Art:
    """A picture as a value: what `paint(canvas, *arguments)` puts on a canvas of `units`, turned anticlockwise."""

    paint: Callable[..., None]
    arguments: tuple[Hashable, ...]
    units: Point
    ground: Colour
    quarter_turns: int = 0


Sprite = tuple[Art, Rect]
"""A picture and its place."""


def pixel_box(box: Rect, size: Size, units: Point = FRAME) -> tuple[int, int, Size]:
    """Return where `box` lands when `units` are stretched to `size`: left, top and extent."""
    across, down = size[0] / units[0], size[1] / units[1]
    extent = (max(1, round(box.width * across)), max(1, round(box.height * down)))
    return round(box.left * across), round(box.top * down), extent


def stack(ground: Image.Image, sprites: Iterable[Sprite]) -> Image.Image:
    """Return a copy of `ground` with the sprites pasted on in order."""
    frame = ground.copy()
    for art, box in sprites:
        left, top, extent = pixel_box(box, frame.size)
        frame.paste(_cached(art, extent), (left, top))
    return frame


def rendered(art: Art, pixels: Size) -> Image.Image:
    """Paint `art` at a size in pixels."""
    canvas = Canvas(art.units, (pixels[1], pixels[0]) if art.quarter_turns % 2 else pixels, art.ground)
    art.paint(canvas, *art.arguments)
    return canvas.picture().rotate(90 * art.quarter_turns, expand=True)


_cached = lru_cache(maxsize=1024)(rendered)
