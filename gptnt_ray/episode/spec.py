"""What an episode is made from: its spec, and a seat for each role. A game actor needs nothing else."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gptnt_ray.episode.clocks import ClockName, Latency
from gptnt_ray.episode.events import HookEvent, RecallMode
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerKind, PlayerProtocol, PlayerRole, Reply, Turn
from gptnt_ray.rules.rule_set import RuleSet


@dataclass(frozen=True)
class SeatSpec:
    """The little that an episode must know of the player in one role."""

    protocol: PlayerProtocol
    observation: ObservationConfig
    player: str = ""
    kind: PlayerKind = "script"
    config_key: str = ""
    """Finds the PlayerConfig in the player's actor."""
    has_hooks: bool = False
    is_timed: bool = False
    """Whether the time that its requests take is charged to the bomb."""


@dataclass(frozen=True, slots=True)
class EpisodeSpec:
    """One game, ready to be played."""

    mission: KtaneMissionSpec
    seats: Mapping[PlayerRole, SeatSpec]
    clock: ClockName = "step"
    latency: Latency | None = None
    rules: RuleSet | None = None
    """In place of those of the mission's rule seed."""
    has_oracle: bool = False
    own_modules: tuple[Any, ...] = ()
    """The module types that the user has added, packed for another process."""
    game_id: str = ""
    setup_id: str = ""
    is_restorable: bool = True
    """Whether it can be brought back to a recorded turn, as the real game cannot."""
    keeps_frames: bool = True
    asks_reflections: bool = True
    defuser_starts: tuple[float, ...] = ()
    """For a replay on the `model` clock: when each of the Defuser's turns began."""

    @property
    def players(self) -> set[str]:
        """The names of its players."""
        return {seat.player for seat in self.seats.values()}

    @property
    def people(self) -> set[str]:
        """The names of those of its players who are people."""
        return {seat.player for seat in self.seats.values() if seat.kind == "person"}

    @property
    def people_roles(self) -> list[PlayerRole]:
        """The roles that people play."""
        return [role for role, seat in self.seats.items() if seat.kind == "person"]


class Seat:
    """One player in one game. Any method may raise SeatError."""

    @abstractmethod
    async def take_turn(self, turn: Turn) -> Reply:
        """Answer a turn."""

    @abstractmethod
    async def reflect(self, outcome: Outcome) -> Reply:
        """Say how the game went, once it is over."""

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        """Go through a recorded turn, with no request. Its record, if it has one, comes with `turn`."""

    async def notify(self, events: Sequence[HookEvent]) -> None:
        """Pass events to the player's hooks."""

    async def admit(self, wait: bool) -> bool:
        """Queue for the next call, wait if told to, and say whether it can now go out at once."""
        return True
