"""Set-of-marks on the real game's frames, from its masks."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.marks import Mark, Overlay, marks_for
from gptnt_ray.drawing.palette import Colour
from gptnt_ray.drawing.png import png
from gptnt_ray.drawing.regions import Region, regions_of
from gptnt_ray.drawing.sprites import FRAME
from gptnt_ray.game.label_places import MODULES_WITH_CROSSING_PARTS, click_point, label_places
from gptnt_ray.game.observation import Observation, ObservationConfig
from gptnt_ray.ktane.wire import Buffer

Bytes = npt.NDArray[np.uint8]
_SMALLEST_REGION = 11
_BRIGHT, _FAINT = 240, 64
_SAME_HUE = 4  # of 255; twelve targets are 21 apart
_SMALLEST_STRIPE = 0.2
_COLOUR_IS_THE_PUZZLE = ("BigButton", "Simon", "WireSequence", "Wires")


def observation_of(buffer: Buffer, focus: str | None, sight: ObservationConfig) -> Observation:
    size = (sight.dimensions.width, sight.dimensions.height)
    frames = [frame.resize(size, Image.Resampling.LANCZOS) for frame in buffer.frames]
    marks: Sequence[Mark] = ()
    if sight.with_marks and buffer.mask is not None:
        numbers, hues = _numbered(buffer.mask.resize(FRAME, Image.Resampling.NEAREST))
        regions = regions_of(numbers, crossing=focus in MODULES_WITH_CROSSING_PARTS)
        colours = _colours(focus, regions, numbers, np.asarray(buffer.frames[-1].resize(FRAME)), hues)
        marks = marks_for(regions, label_places(focus, regions), colours)
        resized = np.asarray(Image.fromarray(numbers).resize(size, Image.Resampling.NEAREST))
        frames[-1] = Overlay(marks, resized).drawn_on(frames[-1])
    return Observation(tuple(map(png, frames)), {mark.letter: click_point(mark) for mark in marks})


def _numbered(mask: Image.Image) -> tuple[Bytes, list[int]]:
    """One number for each hue. Edges that are blended with black keep their hue, and so their region."""
    hue, saturation, value = (np.asarray(band) for band in mask.convert("HSV").split())
    counts = np.bincount(hue[(value >= _BRIGHT) & (saturation >= _BRIGHT)], minlength=256)
    number_of_hue, hues = np.zeros(256, dtype=np.uint8), []
    for each in np.argsort(-counts, kind="stable"):
        if counts[each] >= _SMALLEST_REGION and not number_of_hue[each]:
            hues.append(int(each))
            near = np.arange(each - _SAME_HUE, each + _SAME_HUE + 1) % 256
            number_of_hue[near[number_of_hue[near] == 0]] = len(hues)
    return np.where((value >= _FAINT) & (saturation >= _FAINT), number_of_hue[hue], 0).astype(np.uint8), hues


def _colours(
    focus: str | None, regions: Sequence[Region], numbers: Bytes, screen: Bytes, hues: Sequence[int]
) -> dict[int, tuple[Colour, ...]]:
    """A mark takes its mask's colour, unless that could be mistaken for part of the puzzle."""
    colours: dict[int, tuple[Colour, ...]] = {}
    for region in regions:
        pixels = screen[numbers == region.number]
        if focus == "Venn":
            colours[region.number] = _stripes(pixels)
        elif focus in _COLOUR_IS_THE_PUZZLE:
            red, green, blue = (int(channel) for channel in np.median(pixels, axis=0))
            colours[region.number] = ((red, green, blue),)
        else:
            colours[region.number] = (palette.hue(hues[region.number - 1] / 255),)
    if focus == "WireSequence" and regions:
        colours |= {regions[0].number: (palette.NAMED["yellow"],), regions[-1].number: (palette.NAMED["green"],)}
    return colours


def _stripes(pixels: Bytes) -> tuple[Colour, ...]:
    red, green, blue = pixels.astype(int).T
    is_red, is_blue = red > 1.6 * np.maximum(green, blue), blue > 1.4 * np.maximum(red, green)
    shares = {"red": is_red.mean(), "blue": is_blue.mean(), "white": (pixels.min(axis=1) > 140).mean()}
    return tuple(palette.NAMED[name] for name, share in shares.items() if share >= _SMALLEST_STRIPE)[:2] or (
        palette.WHITE,
    )
