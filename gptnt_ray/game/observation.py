"""What the Defuser is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gptnt_ray.game.inputs import RelativeCoordinate


@dataclass(frozen=True)
class SerialNumber:
    text: str


@dataclass(frozen=True)
class Indicator:
    label: str
    is_lit: bool


@dataclass(frozen=True)
class BatteryHolder:
    kind: str
    cells: int


@dataclass(frozen=True)
class PortPlate:
    ports: tuple[str, ...]


Widget = SerialNumber | Indicator | BatteryHolder | PortPlate


@dataclass(frozen=True)
class ImageDimensions:
    width: int
    height: int

    def __post_init__(self) -> None:
        if min(self.width, self.height) < 1:
            raise ValueError("width and height must be positive.")

    @property
    def long_side(self) -> int:
        return max(self.width, self.height)

    @property
    def short_side(self) -> int:
        return min(self.width, self.height)


GAME_DIMENSIONS = ImageDimensions(640, 480)


@dataclass(frozen=True)
class ObservationConfig:
    """How a seat wants to be shown the bomb."""

    dimensions: ImageDimensions = GAME_DIMENSIONS
    max_frames: int = 16
    with_marks: bool = True
    with_view: bool = False
    with_frames: bool = True
    """Nothing is drawn for a player that reads only the view."""


@dataclass(frozen=True)
class ModuleInView:
    name: str
    is_solved: bool
    letter: str


@dataclass(frozen=True)
class NeedyInView:
    name: str
    slot: int
    letter: str
    """Empty while the view is zoomed in."""
    look: Any


@dataclass(frozen=True)
class CloseUp:
    """The module that is zoomed into."""

    name: str
    is_solved: bool
    look: Any
    letters: Mapping[str, str]
    """The mark on each part, by the part's name."""
    film: tuple[tuple[int, Any], ...]
    """The module's look in each frame that shows it, with the frame's time in milliseconds."""


@dataclass(frozen=True)
class View:
    """What the frames show, as data, and one sound. Only privileged players get it."""

    timer: str | None = None
    strikes: int | None = None
    widgets: tuple[Widget, ...] = ()
    modules: tuple[ModuleInView, ...] = ()
    close_up: CloseUp | None = None
    is_edge: bool = False
    needy: tuple[NeedyInView, ...] = ()
    """Those that are wholly in the frame. They are not among `modules`."""
    is_beeping: bool = False
    """Whether a needy module is awake, in view or not."""
    time: int = 0
    """Of the newest frame, in milliseconds."""


@dataclass(frozen=True)
class Observation:
    frames: tuple[bytes, ...]
    """PNG files, oldest first. Only the last one carries marks."""
    marks: Mapping[str, RelativeCoordinate] = field(default_factory=dict)
    view: View | None = None
    description: str | None = None
    """Words that a model is given beside the frames, or in their place."""
