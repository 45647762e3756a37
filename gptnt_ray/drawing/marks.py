"""Set-of-marks: find a mask's clickable regions, and give each a lettered label and an outline."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from string import ascii_uppercase
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Art, Canvas, Point, Polygon, Rect, stack
from gptnt_ray.drawing.palette import Colour

_Pixels = npt.NDArray[np.bool_]


class Region(NamedTuple):
    """The pixels of a mask that have one number: their box, and where a click on them goes."""

    number: int
    box: Rect
    click: Point
    left_end_y: float


def regions_of(mask: npt.NDArray[np.uint8], *, crossing: bool = False) -> list[Region]:
    """Find the regions in reading order. Where they may cross, each is a row and is clicked near its left end."""
    ys, xs = np.nonzero(mask)
    numbers = mask[ys, xs]
    found = [_region(int(n), xs[numbers == n], ys[numbers == n], crossing) for n in np.unique(numbers)]
    rows: list[list[Region]] = []
    for region in sorted(found, key=lambda region: region.click[1]):
        row = next((row for row in rows if any(_abreast(region.box, other.box) for other in row)), None)
        if crossing or row is None:
            rows.append([region])
        else:
            row.append(region)
    return [region for row in rows for region in sorted(row, key=lambda region: region.click[0])]


def _grown(pixels: _Pixels) -> _Pixels:
    """`pixels` and their four neighbours."""
    padded = np.pad(pixels, 1)
    return pixels | padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:]


def _region(number: int, xs: npt.NDArray[np.intp], ys: npt.NDArray[np.intp], crossing: bool) -> Region:
    left, top, right, bottom = int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1
    aim_x, aim_y = xs.mean(), ys.mean()
    if crossing:
        aim_x = xs[np.abs(xs - (left + (right - left) // 6)).argmin()]
        aim_y = np.median(ys[xs == aim_x])
    # The middle of a curved or cut wire is not on the wire, so take the nearest pixel well inside.
    outside = np.ones((bottom - top + 2, right - left + 2), dtype=np.bool_)
    outside[ys - top + 1, xs - left + 1] = False
    on_rim = _grown(outside)[ys - top + 1, xs - left + 1]
    best = ((xs - aim_x) ** 2 + (ys - aim_y) ** 2 + on_rim * 1e6).argmin()
    click = (int(xs[best]) + 0.5, int(ys[best]) + 0.5)
    return Region(number, Rect(left, top, right, bottom), click, float(ys[xs <= left + 2].mean()) + 0.5)


def _abreast(one: Rect, other: Rect) -> bool:
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared >= min(one.height, other.height) / 2


_LABEL: Point = (20, 21)
_LABEL_SPACING = 2
_BANDS = 4

Side = Literal["left", "right", "above", "below", "above-left", "below-left", "inside-bottom-left"]
Placement = tuple[Side, float]
"""The side of its region on which a label goes, and how far from it."""
_Colours = tuple[Colour, ...]


class Mark(NamedTuple):
    """A region with its letter, its label's box and its colours."""

    letter: str
    region: Region
    label: Rect
    colours: _Colours


def marks_for(regions: Sequence[Region], places: Sequence[Placement], colours: Mapping[int, _Colours]) -> list[Mark]:
    """Letter `regions` in order. `colours` gives one or two colours for each region's number."""
    labels = [_label_box(region, *place) for region, place in zip(regions, places, strict=True)]
    for side, gap in dict.fromkeys(places):
        members = [index for index, place in enumerate(places) if place == (side, gap)]
        _spread(labels, members, vertically=side in ("left", "right"))
    lettered = zip(ascii_uppercase, regions, labels, strict=False)
    return [Mark(letter, region, label, colours[region.number]) for letter, region, label in lettered]


class Overlay:
    """Outlines and labels, worked out once for any number of frames that share a mask."""

    def __init__(self, marks: Sequence[Mark], mask: npt.NDArray[np.uint8]) -> None:
        self._labels = [(Art(_paint_label, (m.letter, m.colours), _LABEL, m.colours[0]), m.label) for m in marks]
        self._outlines = [outline for mark in marks for outline in _outlines(mark, mask)]

    def drawn_on(self, frame: Image.Image) -> Image.Image:
        """Return a copy of the frame with the marks on it."""
        outlined = frame.copy()
        for colour, corner, pixels in self._outlines:
            outlined.paste(palette.index_of(colour) if frame.mode == "P" else colour, corner, pixels)
        return stack(outlined, self._labels)


def _label_box(region: Region, side: Side, gap: float) -> Rect:
    box, (x, y) = region.box, region.box.centre
    across, down = _LABEL[0] / 2 + gap, _LABEL[1] / 2 + gap
    centres: dict[Side, Point] = {
        "left": (box.left - across, region.left_end_y),
        "right": (box.right + across, y),
        "above": (x, box.top - down),
        "below": (x, box.bottom + down),
        "above-left": (box.left + _LABEL[0] / 2, box.top - down),
        "below-left": (box.left + _LABEL[0] / 2, box.bottom + down),
        "inside-bottom-left": (box.left + gap, box.bottom - gap),
    }
    return Rect.around(centres[side], *_LABEL)


def _spread(labels: list[Rect], members: list[int], *, vertically: bool) -> None:
    """Push labels that touch apart, outward from the middle one."""
    middle = len(members) // 2
    for chain, sign in ((members[middle:], 1), (members[middle::-1], -1)):
        for inner, outer in pairwise(chain):
            if labels[inner].grown(_LABEL_SPACING).overlaps(labels[outer]):
                (x, y), (inner_x, inner_y) = labels[outer].centre, labels[inner].centre
                if vertically:
                    y = inner_y + sign * (_LABEL[1] + _LABEL_SPACING)
                else:
                    x = inner_x + sign * (_LABEL[0] + _LABEL_SPACING)
                labels[outer] = Rect.around((x, y), *_LABEL)


def _outlines(mark: Mark, mask: npt.NDArray[np.uint8]) -> list[tuple[Colour, tuple[int, int], Image.Image]]:
    own = mask == mark.region.number
    rows, columns = np.flatnonzero(own.any(axis=1)), np.flatnonzero(own.any(axis=0))
    if not rows.size:  # too small to show at this size
        return []
    top, left = max(0, int(rows[0]) - 2), max(0, int(columns[0]) - 2)
    window = np.s_[top : rows[-1] + 3, left : columns[-1] + 3]
    near = _grown(own[window])
    ring = _grown(near) & ~near & (mask[window] == 0)
    bands = np.arange(len(ring))[:, None] * _BANDS // len(ring) % len(mark.colours)
    return [(colour, (left, top), Image.fromarray(ring & (bands == band))) for band, colour in enumerate(mark.colours)]


def _paint_label(canvas: Canvas, letter: str, colours: _Colours) -> None:
    width, height = _LABEL
    centre = (width / 2, height / 2)
    canvas.fill(Polygon(((width, 0), (width, height), (0, height))), colours[-1])
    is_light = any(0.299 * red + 0.587 * green + 0.114 * blue > 135 for red, green, blue in colours)
    ink, halo = (palette.BLACK, palette.WHITE) if is_light else (palette.WHITE, palette.BLACK)
    if is_light and len(colours) > 1:  # a dark letter would vanish on the dark half
        for dx, dy in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            canvas.text((centre[0] + dx, centre[1] + dy), letter, 19, halo)
    canvas.text(centre, letter, 19, ink)
