"""What is in view at one instant, and where the camera puts it in the game's own 640 x 480 pixels."""

from collections.abc import Hashable
from functools import cache
from typing import Literal, NamedTuple

from gptnt_ray.drawing.canvas import FRAME, Point, Rect
from gptnt_ray.simulator.module import PLATE
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.placement import SLOTS_PER_FACE, Edge, MountedWidget

Lamp = Literal["off", "green", "red"]


class ModuleScene(NamedTuple):
    """What can be seen of one module."""

    name: str
    slot: int
    look: Hashable
    lamp: Lamp


class TimerScene(NamedTuple):
    """What can be seen of the timer."""

    slot: int
    text: str
    strikes: int


class FaceScene(NamedTuple):
    """The front or the back of the bomb, and the module that is zoomed into, if any."""

    modules: tuple[ModuleScene, ...]
    timer: TimerScene | None
    focus: ModuleScene | None


class EdgeScene(NamedTuple):
    """One edge of the bomb, turned anticlockwise from lying lengthwise with its text upright."""

    edge: Edge
    widgets: tuple[MountedWidget, ...]
    quarter_turns: int


Scene = FaceScene | EdgeScene


_MIDDLE: Point = (FRAME[0] / 2, FRAME[1] / 2)
_COLUMNS, _ROWS = (196, 324, 452), (180, 308)
_ZOOM = 1.25
CASE = Rect.around((324, 244), 428, 292, 22)


@cache
def slot_box(slot: int) -> Rect:
    """Return where a slot stands in the overview."""
    return Rect.around((_COLUMNS[slot % 3], _ROWS[slot // 3]), *PLATE)


class Camera(NamedTuple):
    """The point of the overview that is at the frame's centre, and the zoom."""

    aim: Point = _MIDDLE
    scale: float = 1

    def box(self, box: Rect) -> Rect:
        """Return where a box of the overview lands in the frame."""
        x, y = box.centre
        centre = (_MIDDLE[0] + (x - self.aim[0]) * self.scale, _MIDDLE[1] + (y - self.aim[1]) * self.scale)
        return Rect.around(centre, box.width * self.scale, box.height * self.scale, box.radius * self.scale)

    def slot_box(self, slot: int) -> Rect:
        """Return where a slot lands in the frame."""
        return _slot_in_frame(self, slot)

    def shows_any(self, slot: int) -> bool:
        """Say whether any of a slot is in the frame."""
        box = self.slot_box(slot)
        return box.right > 0 and box.bottom > 0 and box.left < FRAME[0] and box.top < FRAME[1]

    def shows_whole(self, slot: int) -> bool:
        """Say whether all of a slot is in the frame."""
        box = self.slot_box(slot)
        return box.left >= 0 and box.top >= 0 and box.right <= FRAME[0] and box.bottom <= FRAME[1]


@cache
def _slot_in_frame(camera: Camera, slot: int) -> Rect:
    return camera.box(slot_box(slot))


def camera_for(scene: FaceScene) -> Camera:
    """Aim the camera for a scene, keeping the timer in view if the module in focus needs it."""
    if scene.focus is None:
        return Camera()
    keeps_timer = MODULE_TYPES[scene.focus.name].needs_timer_in_view
    return _zoomed_into(scene.focus.slot, scene.timer.slot if scene.timer and keeps_timer else None)


def all_cameras() -> set[Camera]:
    """List every position that the camera can take."""
    slots = range(SLOTS_PER_FACE)
    return {Camera(), *(_zoomed_into(slot, timer_slot) for slot in slots for timer_slot in (None, *slots))}


@cache
def _zoomed_into(slot: int, timer_slot: int | None) -> Camera:
    x, y = slot_box(slot).centre
    if timer_slot is not None:
        timer, reach = slot_box(timer_slot), _MIDDLE[0] / _ZOOM
        x = max(timer.right - reach, min(x, timer.left + reach))
    return Camera((x, y), _ZOOM)
