"""What is before the camera at one instant. It holds nothing that cannot be seen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from gptnt_ray.simulator.edges import Edge, MountedWidget

Lamp = Literal["off", "green", "red"]


@dataclass(frozen=True)
class ModuleScene:
    name: str
    slot: int
    look: Hashable
    lamp: Lamp


@dataclass(frozen=True)
class TimerScene:
    slot: int
    text: str
    strikes: int


@dataclass(frozen=True)
class FaceScene:
    modules: tuple[ModuleScene, ...]
    timer: TimerScene | None
    focus: ModuleScene | None


@dataclass(frozen=True)
class EdgeScene:
    edge: Edge
    widgets: tuple[MountedWidget, ...]
    quarter_turns: int
    """Anticlockwise, from lying lengthwise with its text upright."""


Scene = FaceScene | EdgeScene
