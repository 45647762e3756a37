"""Where each mark's label goes, so that it hides nothing that a puzzle needs, and where its click goes."""

from collections.abc import Sequence
from statistics import fmean

from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.drawing.marks import Mark, Placement, Region, Side
from gptnt_ray.game.actions import RelativeCoordinate

MODULES_WITH_CROSSING_PARTS = ("WireSequence",)


def _each(gap: float, *sides: Side) -> tuple[Placement, ...]:
    return tuple(Placement(side, gap) for side in sides)


# In letter order. The last entry also stands for any further letters.
_PLACES: dict[str, tuple[Placement, ...]] = {
    "BigButton": _each(1, "inside-bottom-left"),
    "Wires": _each(7, "left"),
    "Keypad": _each(4, "left", "right", "left", "right"),
    "Simon": _each(6, "above", "left", "right", "below"),
    "WhosOnFirst": _each(3, "left", "right", "left", "right", "left", "right"),
    "Venn": _each(22, "below"),
    "Maze": _each(2, "above", "left", "right", "below"),
    "Password": _each(4, "above", "above", "above", "above", "above", "below"),
    "NeedyKnob": _each(35, "left"),
}
_DEFAULT = _each(5, "below")


def label_places(module: str | None, regions: Sequence[Region]) -> list[Placement]:
    """Choose a place for each region of `module`, or for each module of a whole face if that is None."""
    if module is None:
        heights = [region.box.centre[1] for region in regions]
        return [Placement("above-left" if y < fmean(heights) - 1 else "below-left", 2) for y in heights]
    if module == "WireSequence" and len(regions) > 1:
        return [Placement("above", 4), *[Placement("left", 25)] * (len(regions) - 2), Placement("below", 4)]
    places = _PLACES.get(module, _DEFAULT)
    return [places[min(index, len(places) - 1)] for index in range(len(regions))]


def click_point(mark: Mark) -> RelativeCoordinate:
    """Return the point that is clicked when a player names this mark."""
    x, y = mark.region.click
    return RelativeCoordinate(x_pos=x / FRAME[0], y_pos=y / FRAME[1])
