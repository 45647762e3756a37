"""What the driver sends to a tracker's process."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gptnt_ray.episode.events import Failure
from gptnt_ray.results.records import PlannedGame


@dataclass(frozen=True)
class SpanSettings:
    """The first message to the process that sends spans."""

    exporter: str
    """The module that has the exporter for the user's protocol."""
    run_name: str
    with_text: bool


@dataclass(frozen=True)
class Lines:
    """What is new in one game's journal."""

    game_id: str
    content: bytes
    game: PlannedGame | None
    """Given with the first lines since the game began or went on."""


@dataclass(frozen=True)
class EpisodeEnd:
    """A game has left its room, at a Unix time. With no `failure` it is finished."""

    game_id: str
    failure: Failure | None
    at: float


@dataclass(frozen=True)
class WandbSettings:
    """The first message to the process that logs to W&B."""

    folder: Path
    run_id: str
    run_name: str


@dataclass(frozen=True)
class Progress:
    """How the run stands."""

    counts: Mapping[str, float]


@dataclass(frozen=True)
class RunEnd:
    """The last message."""

    was_interrupted: bool


Message = SpanSettings | Lines | EpisodeEnd | WandbSettings | Progress | RunEnd
