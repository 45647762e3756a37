"""What a player's hooks are told. It comes from the record, and never reaches a prompt."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.protocol import PlayerRole
from gptnt_ray.game.state import Outcome
from gptnt_ray.match.records import Step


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
