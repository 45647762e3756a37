"""The clickable regions of a mask, in the order in which they are lettered."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from gptnt_ray.drawing.shapes import Point, Rect

Pixels = npt.NDArray[np.bool_]


@dataclass(frozen=True)
class Region:
    number: int
    box: Rect
    click: Point
    left_end_y: float


def regions_of(mask: npt.NDArray[np.uint8], *, crossing: bool = False) -> list[Region]:
    """Regions in reading order. Where they may cross, each is a row and is taken near its left end."""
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


def grown(pixels: Pixels) -> Pixels:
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
    on_rim = grown(outside)[ys - top + 1, xs - left + 1]
    best = ((xs - aim_x) ** 2 + (ys - aim_y) ** 2 + on_rim * 1e6).argmin()
    click = (int(xs[best]) + 0.5, int(ys[best]) + 0.5)
    return Region(number, Rect(left, top, right, bottom), click, float(ys[xs <= left + 2].mean()) + 0.5)


def _abreast(one: Rect, other: Rect) -> bool:
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared >= min(one.height, other.height) / 2
