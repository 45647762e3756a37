"""Paint in units, get a smooth palette picture of any pixel size, and encode it as a PNG."""

import io
import struct
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import numpy.typing as npt
from PIL import Image, ImageDraw, ImageFont
from zlib_ng import zlib_ng

from gptnt_ray.drawing.palette import Colour, to_palette
from gptnt_ray.drawing.shapes import Circle, Point, Polygon, Rect, Shape, Size, Stroke

Weight = Literal["regular", "bold"]
_FILES: dict[Weight, str] = {"regular": "DejaVuSans.ttf", "bold": "DejaVuSansCondensed-Bold.ttf"}


@lru_cache(maxsize=256)
def font(weight: Weight, pixels: int) -> ImageFont.FreeTypeFont:
    """Load a shipped font at a size in pixels."""
    # The basic layout engine is in every build of Pillow, so text is the same on every machine.
    path = Path(__file__).parent / "font_files" / _FILES[weight]
    return ImageFont.truetype(path, max(1, pixels), layout_engine=ImageFont.Layout.BASIC)


def text_width(text: str, weight: Weight, size: float) -> float:
    """Measure a line of text, in the units of `size`."""
    return font(weight, 200).getlength(text) * size / 200


_OVERSAMPLING = 3
_CAPITAL_HEIGHT = 0.73  # of the font size, in both weights


class Canvas:
    """A surface that is painted in its own units, and gives a picture of any pixel size."""

    def __init__(self, units: Point, pixels: Size, ground: Colour) -> None:
        self._pixels = pixels
        self._scale, size = _oversampled(units, pixels)
        self._image = Image.new("RGB", size, ground)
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
        return to_palette(self._image.resize(self._pixels, Image.Resampling.HAMMING))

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
