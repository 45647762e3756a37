"""What the driver gives the cluster to play. It is all values: no actor reads a file of the user's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic

from typing_extensions import TypeVar

from gptnt_ray.cluster.serving.metrics import Meter
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.experiments.serving import Serving
from gptnt_ray.game.record import Served
from gptnt_ray.ktane.settings import GameSettings
from gptnt_ray.results.gpu_time import GpuTimer

if TYPE_CHECKING:
    from gptnt_ray.models.client import ModelClient
    from gptnt_ray.players.config import PlayerConfig


@dataclass(eq=False)
class RoomLimit:
    """What `rooms: auto` has chosen for the games of one endpoint, or for all games, and why."""

    name: str
    limit: int
    reason: str
    playing: int = 0
    most_playing: int = 0
    ended: int = 0

    def count(self, change: int) -> None:
        """Count a game that begins, with 1, or that ends, with -1."""
        self.playing += change
        self.most_playing = max(self.most_playing, self.playing)
        self.ended += change < 0

    @property
    def summary(self) -> str:
        """How it has been used."""
        return f"rooms: auto, {self.name}: at most {self.most_playing} ran at once, and the last limit was {self}."

    def __str__(self) -> str:
        return f"{self.limit} ({self.reason})"


@dataclass(frozen=True)
class Rooms:
    """How many games are played at once, and where."""

    count: int
    """If it `is_auto`, the most that there could be."""
    per_actor: int | None = None
    game: GameSettings = field(default_factory=GameSettings)
    displays: Sequence[int | None] | None = None
    is_auto: bool = False
    limits: list[RoomLimit] = field(default_factory=list, repr=False, compare=False)
    """What `auto` has chosen. They stay on the driver."""

    @property
    def are_launched(self) -> bool:
        """Whether each is a process of the real game that we start."""
        return self.game.backend == "ktane" and not self.game.address


@dataclass(frozen=True)
class PoolSpec:
    """What the actors of one roster player are started with."""

    name: str
    configs: Mapping[str, "PlayerConfig"] = field(repr=False)
    """The player in each of its setups and roles, by a SeatSpec's `config_key`."""
    count: int
    limits: CallLimits
    environment: dict[str, str] = field(repr=False)
    client: "ModelClient | None" = None
    """A model's client on the driver, for its prices. Actors build their own."""
    needs_tokens_for: str | None = None
    served: Served = field(default_factory=Served)
    """What answered under its name in earlier runs."""
    endpoint: str | None = field(default=None, repr=False)
    """Players with the same one share its limits. Only a model has one."""
    server: str | None = None
    """Its key in `Batch.served`, if the run serves its model."""
    secret_names: Sequence[str] = ()
    """The variables that are secrets. An actor could not tell those that only `.env` makes so."""


@dataclass(frozen=True)
class ServedModel:
    """A model server that the run starts. `name` is what requests call its model."""

    serving: Serving
    name: str
    environment: Mapping[str, str] = field(repr=False)
    """What its engines are given of the driver's variables."""
    meters: list[Meter] = field(default_factory=list, repr=False, compare=False)
    """One for each replica that has been started. They stay on the driver."""


@dataclass(frozen=True)
class Caller:
    """Takes a room, as a game does, but only makes single calls to one model."""

    setup_id: str
    """The model's name."""

    @property
    def players(self) -> set[str]:
        return {self.setup_id}

    @property
    def people(self) -> set[str]:
        return set()


Work = TypeVar("Work", bound=EpisodeSpec | Caller, default=EpisodeSpec)


@dataclass(frozen=True)
class Batch(Generic[Work]):
    """The owed games, in the order in which they should start, and all that it takes to play them."""

    episodes: Sequence[Work]
    rooms: Rooms
    players: Mapping[str, PoolSpec]
    people: Mapping[str, PoolSpec]
    served: Mapping[str, ServedModel]
    gpu_timer: GpuTimer = field(default_factory=GpuTimer, repr=False, compare=False)
    """Adds up what the GPUs do. It stays on the driver."""

    @property
    def is_real_time(self) -> bool:
        """Whether a busy machine could move a score, since a bomb keeps wall time."""
        return any(isinstance(each, EpisodeSpec) and each.clock == "wall" for each in self.episodes)

    def served_for(self, episode: Work) -> frozenset[str]:
        """Name the served models that a game needs."""
        return frozenset(server for name in episode.players - episode.people if (server := self.players[name].server))
