"""A game as a list of events, and the result that they add up to."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel

from gptnt_ray.config.secrets import hide
from gptnt_ray.game.game import Grade
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import ErrorAction, OutputKind, PlayerRole
from gptnt_ray.game.state import BombState, Outcome


class Step(BaseModel):
    role: PlayerRole
    step: int
    observed_at: float
    game_time: float
    kind: OutputKind
    action: str | None
    location: str | None
    x: float | None
    y: float | None
    message: str | None
    thoughts: str | None
    raw_output: str | None
    errors: tuple[str, ...]
    is_reflection: bool
    too_late: bool
    input_tokens: int
    output_tokens: int
    cached_input_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    turns_dropped: int
    model_seconds: float
    harness_seconds: float
    waited_seconds: float = 0
    calls_in_flight: int | None = None
    state: BombState | None
    correct_moves: tuple[str, ...] | None = None
    grade: Grade | None = None


class ModuleResult(BaseModel):
    module: str
    solved: bool = False
    strikes: int = 0
    seconds_to_solve: float | None = None
    edgework_seen: bool | None = None


class Failure(BaseModel):
    message: Annotated[str, AfterValidator(hide)]
    remedy: ErrorAction
    role: PlayerRole | None = None
    """Whose seat failed, where that is known."""


class EpisodeResult(BaseModel):
    """It has an outcome, or else the failure that cut it short."""

    outcome: Outcome | None = None
    failure: Failure | None = None
    started_at: datetime | None = None
    release: str | None = None
    retries: int = 0
    sight: ObservationConfig | None = None
    """How the Defuser was shown the bomb, so that its frames can be drawn again."""
    steps: list[Step] = []
    modules: list[ModuleResult] = []
    final_state: BombState | None = None


@dataclass(frozen=True)
class GameStart:
    mission: KtaneMissionSpec
    role: PlayerRole
    """The seat that these hooks belong to."""


@dataclass(frozen=True)
class Message:
    sender: PlayerRole
    text: str
    game_time: float


@dataclass(frozen=True)
class Strike:
    module: str
    count: int
    game_time: float


@dataclass(frozen=True)
class GameEnd:
    outcome: Outcome
    strikes: int
    game_time: float


Event = GameStart | Step | Message | Strike | GameEnd
Notify = Callable[[Sequence[Event]], Awaitable[None]]
