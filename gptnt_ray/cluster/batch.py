"""What the driver tells actors. It is all values: no actor reads a file of the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from gptnt_ray.episode.env import Match, Participant
from gptnt_ray.episode.episode import ClockName
from gptnt_ray.episode.journal import Event
from gptnt_ray.episode.oracle import OracleSeat
from gptnt_ray.episode.retrying import Admit
from gptnt_ray.episode.spec import Latency
from gptnt_ray.game.game import Game
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import PlayerProtocol, PlayerRole, Seat
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.rules.rule_set import RuleSet

if TYPE_CHECKING:  # a game actor loads this file, and has no use for these
    from gptnt_ray.experiments.limits import CallLimits
    from gptnt_ray.experiments.serving import Serving
    from gptnt_ray.players.host import PlayerKit
    from gptnt_ray.rules.manual.manual import Manual
    from gptnt_ray.usercode.objects import UserObject


class Sitter(Seat, Protocol):
    async def notice(self, events: Sequence[Event]) -> None: ...


@dataclass(frozen=True)
class SeatSpec:
    player: str
    protocol: PlayerProtocol
    sight: ObservationConfig
    rules: RuleSet | int
    """What a script plays by: a set of its own, or a rule seed's."""
    manual_digest: str | None
    retries: int
    is_human: bool = False
    variant: str | None = None
    has_hooks: bool = False
    is_timed: bool = False
    """Whether the time that its requests take is charged to the bomb."""
    own_modules: tuple["UserObject", ...] = ()


@dataclass(frozen=True, slots=True)
class EpisodeSpec:
    game_id: str
    setup_id: str
    mission: KtaneMissionSpec
    seats: Mapping[PlayerRole, SeatSpec]
    clock: ClockName
    latency: Latency | None
    rules: RuleSet | None = None
    """In place of those of the mission's rule seed."""
    has_oracle: bool = False
    """The oracle Expert sits beside the game, so it is in no player's seat."""
    own_modules: tuple["UserObject", ...] = ()
    """The module types that the user has added."""

    def match(self, game: Game, seats: Mapping[PlayerRole, Sitter], admits: Mapping[PlayerRole, Admit] = {}) -> Match:
        participants = {
            role: Participant(
                seats[role],
                each.protocol,
                each.sight,
                each.retries,
                admits.get(role),
                each.is_human,
                seats[role].notice if each.has_hooks else None,
            )
            for role, each in self.seats.items()
        }
        if self.has_oracle:
            protocol = self.seats["defuser"].protocol.model_copy(update={"role": "expert"})
            participants["expert"] = Participant(
                OracleSeat(game, takes_turns=self.clock == "step"), protocol, ObservationConfig()
            )
        return Match(game, participants, self.mission)

    @property
    def players(self) -> set[str]:
        return {seat.player for seat in self.seats.values()}

    @property
    def humans(self) -> set[str]:
        return {seat.player for seat in self.seats.values() if seat.is_human}


def learn_modules(order: EpisodeSpec | SeatSpec) -> None:
    if order.own_modules:
        from gptnt_ray.players.module_types import unpack  # only then does a game actor load the players' libraries

        unpack(order.own_modules)


@dataclass(frozen=True)
class Rooms:
    count: int
    per_actor: int | None = None
    game: GameSettings = field(default_factory=GameSettings)
    displays: Sequence[int | None] | None = None


@dataclass(frozen=True)
class PoolSpec:
    kit: "PlayerKit"
    count: int
    limits: "CallLimits"
    address: str | None = field(repr=False)
    """Players with the same one share its limits. A script has none."""
    served_as: str | None = None


@dataclass(frozen=True)
class HumanSpec:
    name: str
    manuals: Mapping[str, "Manual"]
    """By digest."""


@dataclass(frozen=True)
class ServedModel:
    serving: "Serving"
    name: str
    """What requests call it."""
    environment: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Batch:
    orders: Sequence[EpisodeSpec]
    """In the order in which they should start."""
    rooms: Rooms
    players: Mapping[str, PoolSpec]
    served: Mapping[str, ServedModel]
    humans: Mapping[str, HumanSpec] = field(default_factory=dict)

    def served_for(self, order: EpisodeSpec) -> frozenset[str]:
        return frozenset(model for name in order.players - order.humans if (model := self.players[name].served_as))
