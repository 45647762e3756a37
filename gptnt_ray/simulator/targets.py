"""What can be clicked in a scene: its mask, its marks, and what a point hits.

Hits and click points are worked out at the game's own size, so a player's image size moves neither.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import FRAME, Rect, Size, numbered_pixels, pixel_box
from gptnt_ray.drawing.marks import Mark, Overlay, marks_for, regions_of
from gptnt_ray.game.actions import RelativeCoordinate
from gptnt_ray.game.label_places import MODULES_WITH_CROSSING_PARTS, label_places
from gptnt_ray.simulator.module import PLATE, WHOLE_PLATE, Part
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.scene import FaceScene, Scene, camera_for, slot_box


class ClickTargets(NamedTuple):
    """The parts of the module in focus, or else the modules of a face, named by their slots."""

    module: str | None
    plates: tuple[tuple[Rect, tuple[Part, ...]], ...]

    @property
    def parts(self) -> list[Part]:
        return [part for _, parts in self.plates for part in parts]

    def at(self, point: RelativeCoordinate) -> str | None:
        """Name the target that a click at `point` hits, if any."""
        x, y = point.x_pos * FRAME[0], point.y_pos * FRAME[1]
        return _name_at(self, min(int(x), FRAME[0] - 1), min(int(y), FRAME[1] - 1))

    def marks(self) -> dict[str, Mark]:
        """Return each target's mark, by the target's name, in letter order."""
        parts = self.parts
        return {parts[mark.region.number - 1].name: mark for mark in _marks(self)}

    def mask(self, size: Size) -> Image.Image:
        """Draw the mask as the mod does: black, with target k of n in hue k / n."""
        count = len(self.parts)
        mask = Image.fromarray(_numbers(self, size))
        mask.putpalette(bytes((0, 0, 0, *(channel for k in range(count) for channel in palette.hue(k / count)))))
        return mask


def targets_in(scene: Scene) -> ClickTargets:
    """Find what can be clicked in a scene."""
    if not isinstance(scene, FaceScene):
        return ClickTargets(None, ())
    if scene.focus is None:
        return ClickTargets(None, tuple((slot_box(m.slot), (Part(str(m.slot), WHOLE_PLATE),)) for m in scene.modules))
    box = camera_for(scene).slot_box(scene.focus.slot)
    return ClickTargets(scene.focus.name, ((box, tuple(MODULE_TYPES[scene.focus.name].parts(scene.focus.look))),))


@lru_cache(maxsize=64)
def _numbers(targets: ClickTargets, size: Size) -> npt.NDArray[np.uint8]:
    numbers = np.zeros(size[::-1], dtype=np.uint8)
    before = 0
    for box, parts in targets.plates:
        left, top, (width, height) = pixel_box(box, size)
        own = numbered_pixels([part.shape for part in parts], PLATE, (width, height))
        numbers[top : top + height, left : left + width] = np.where(own, own + before, 0)
        before += len(parts)
    return numbers


@lru_cache(maxsize=4096)  # most clicks are on a mark's own point, and only a few whole masks are kept
def _name_at(targets: ClickTargets, x: int, y: int) -> str | None:
    number = _numbers(targets, FRAME)[y, x]
    return targets.parts[int(number) - 1].name if number else None


@lru_cache(maxsize=1024)
def _marks(targets: ClickTargets) -> list[Mark]:
    regions = regions_of(_numbers(targets, FRAME), crossing=targets.module in MODULES_WITH_CROSSING_PARTS)
    parts = targets.parts
    colours = {k + 1: part.colours or (palette.hue(k / len(parts)),) for k, part in enumerate(parts)}
    return marks_for(regions, label_places(targets.module, regions), colours)


@lru_cache(maxsize=512)
def overlay_for(targets: ClickTargets, size: Size) -> Overlay:
    """Return the targets' outlines and labels for a frame of `size`."""
    return Overlay(_marks(targets), _numbers(targets, size))
