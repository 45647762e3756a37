"""What the driver tells actors. It is all values: no actor reads a file of the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import Sight
from gptnt_ray.game.protocol import PlayerProtocol, PlayerRole
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.match.loops import ClockName


@dataclass(frozen=True)
class SeatOrder:
    player: str
    protocol: PlayerProtocol
    sight: Sight
    rule_seed: int
    manual_digest: str | None


@dataclass(frozen=True)
class GameOrder:
    game_id: str
    mission: KtaneMissionSpec
    seats: Mapping[PlayerRole, SeatOrder]
    clock: ClockName
    retries: int


@dataclass(frozen=True)
class Rooms:
    count: int
    per_actor: int | None = None
    game: GameSettings = field(default_factory=GameSettings)
    displays: Sequence[int | None] | None = None
