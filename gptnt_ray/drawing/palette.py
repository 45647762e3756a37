"""One fixed palette for every picture.

Pictures that share a palette are joined by copying bytes, and a palette PNG is several times cheaper to
encode than an RGB one. Text keeps its smooth edges because the palette holds the blends between each ink
and the grounds that it is written on.
"""

import colorsys
from functools import cache
from itertools import product

import numpy as np
import numpy.typing as npt
from PIL import Image

Colour = tuple[int, int, int]

BLACK = (0, 0, 0)
INK = (22, 22, 26)
WHITE = (255, 255, 255)
ROOM = (14, 13, 17)
TABLE = (120, 92, 60)
TABLE_EDGE = (80, 60, 40)
FOLDER = (92, 56, 128)
CASE = (160, 198, 209)
RIB = (108, 142, 156)
COVER = (167, 86, 47)
COVER_RIDGE = (128, 62, 32)
PLATE = (151, 157, 174)
PLATE_EDGE = (96, 101, 118)
CHARCOAL = (48, 50, 58)
SLATE = (58, 74, 92)
STEEL = (196, 200, 206)
CREAM = (240, 232, 208)
TAN = (216, 194, 152)
BROWN = (92, 58, 30)
AMBER = (255, 190, 40)
ORANGE = (255, 140, 24)
NAVY = (10, 22, 62)
DOT = (70, 98, 150)
FOREST = (16, 62, 40)
LCD = (140, 226, 62)
LAMP_GREEN = (30, 240, 70)
LAMP_RED = (255, 36, 30)
UNLIT_RED = (36, 6, 6)
PINK = (226, 110, 170)
TEAL = (36, 160, 160)

# The colours that puzzles name.
NAMED: dict[str, Colour] = {
    "red": (214, 30, 30),
    "blue": (28, 72, 222),
    "yellow": (246, 214, 30),
    "green": (30, 160, 60),
    "white": WHITE,
    "black": BLACK,
}
DIM = {"red": (140, 22, 22), "blue": (22, 44, 150), "yellow": (168, 146, 16), "green": (18, 104, 38)}
GLOWING = {"red": (255, 84, 76), "blue": (96, 164, 255), "yellow": (255, 252, 110), "green": (96, 255, 120)}


def hue(fraction: float) -> Colour:
    """Return the pure colour at this fraction of the colour wheel."""
    red, green, blue = (round(255 * channel) for channel in colorsys.hsv_to_rgb(fraction, 1, 1))
    return red, green, blue


def _blends(inks: list[Colour], grounds: list[Colour], count: int) -> list[Colour]:
    ramps = (np.linspace(ink, ground, count + 2)[1:-1].round().astype(int) for ink, ground in product(inks, grounds))
    return [(red, green, blue) for ramp in ramps for red, green, blue in ramp.tolist()]


_FLAT = [
    *(BLACK, INK, WHITE, ROOM, TABLE, TABLE_EDGE, FOLDER, CASE, RIB, COVER, COVER_RIDGE, PLATE, PLATE_EDGE),
    *(CHARCOAL, SLATE, STEEL, CREAM, TAN, BROWN, AMBER, ORANGE, NAVY, DOT, FOREST, LCD),
    *(LAMP_GREEN, LAMP_RED, UNLIT_RED, PINK, TEAL, *NAMED.values(), *DIM.values(), *GLOWING.values()),
    *(hue(step / 24) for step in range(24)),
]
_BLENDS = [
    *_blends([BLACK], [WHITE], 14),
    *_blends([INK], [TAN, CREAM, LCD], 7),
    *_blends([WHITE], [SLATE, FOREST, NAVY], 5),
    *_blends([ORANGE, LAMP_RED, LAMP_GREEN, PLATE, CASE], [BLACK], 4),
    *_blends([NAMED[name] for name in ("red", "blue", "yellow", "green")], [WHITE, BLACK, PLATE, TAN], 3),
    *_blends([WHITE], [PLATE, CASE], 2),
    *((red, green, blue) for red, green, blue in product((0, 128, 255), repeat=3)),
]
COLOURS: tuple[Colour, ...] = tuple(dict.fromkeys([*_FLAT, *_BLENDS]))
_BYTES = bytes(channel for colour in COLOURS for channel in colour)


def index_of(colour: Colour) -> int:
    """Return the index of the nearest colour in the palette."""
    red, green, blue = colour
    return int(_nearest_table()[red >> 2, green >> 2, blue >> 2])


def to_palette(picture: Image.Image) -> Image.Image:
    """Convert an RGB picture to the palette."""
    cells = np.asarray(picture) >> 2
    indexed = Image.fromarray(_nearest_table()[cells[..., 0], cells[..., 1], cells[..., 2]])
    indexed.putpalette(_BYTES)
    return indexed


@cache
def _nearest_table() -> npt.NDArray[np.uint8]:
    """The nearest palette entry for every colour, at six bits a channel."""
    cells = np.indices((64, 64, 64), dtype=np.uint8).reshape(3, 512, 512).transpose(1, 2, 0)
    holder = Image.new("P", (1, 1))
    holder.putpalette(_BYTES)
    nearest = Image.fromarray(cells << 2).quantize(palette=holder, dither=Image.Dither.NONE)
    table = np.array(nearest).reshape(64, 64, 64)
    for red, green, blue in _FLAT:
        table[red >> 2, green >> 2, blue >> 2] = COLOURS.index((red, green, blue))
    return table
