"""Where each mark's label goes, so that it hides nothing that a puzzle needs, and where its click goes."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.drawing.marks import Mark, Placement, Region, Side
from gptnt_ray.game.actions import RelativeCoordinate

MODULES_WITH_CROSSING_PARTS = ("WireSequence",)

# The gap, and the sides in letter order. The last side also stands for any further letters.
_PLACES: dict[str, tuple[float, list[Side]]] = {
    "BigButton": (1, ["inside-bottom-left"]),
    "Wires": (7, ["left"]),
    "Keypad": (4, ["left", "right", "left", "right"]),
    "Simon": (6, ["above", "left", "right", "below"]),
    "WhosOnFirst": (3, ["left", "right", "left", "right", "left", "right"]),
    "Venn": (22, ["below"]),
    "Maze": (2, ["above", "left", "right", "below"]),
    "Password": (4, ["above", "above", "above", "above", "above", "below"]),
    "NeedyKnob": (35, ["left"]),
}


def label_places(module: str | None, regions: Sequence[Region]) -> list[Placement]:
    """Choose a place for each region of `module`, or for each module of a whole face if that is None."""
    if module is None:
        heights = [region.box.centre[1] for region in regions]
        return [("above-left" if y < fmean(heights) - 1 else "below-left", 2) for y in heights]
    if module == "WireSequence" and len(regions) > 1:
        return [("above", 4), *(("left", 25) for _ in regions[1:-1]), ("below", 4)]
    gap, sides = _PLACES.get(module, (5, ["below"]))
    return [(sides[min(index, len(sides) - 1)], gap) for index in range(len(regions))]


def click_point(mark: Mark) -> RelativeCoordinate:
    """Return the point that is clicked when a player names this mark."""
    return _relative(*mark.region.click)


@lru_cache(maxsize=4096)
def _relative(x: float, y: float) -> RelativeCoordinate:
    return RelativeCoordinate(x_pos=x / FRAME[0], y_pos=y / FRAME[1])
