"""What a journal holds, and what hooks are told.

A journal's events are stored, so their fields may be added to but never changed.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainSerializer

from gptnt_ray.config.secrets import hide
from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind, RelativeCoordinate
from gptnt_ray.game.game import BombState, Grade, Outcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import TurnRecord, Usage
from gptnt_ray.game.seat import ErrorAction, PlayerRole, Reply

TurnId = tuple[PlayerRole, int]
"""A role, and the number of its step."""
REFLECTION = 0
"""The number in a reflection's TurnId."""
RecallMode = Literal["exact", "own", "reworded", "none"]
"""How a recorded turn enters a player's history: from its record, from its text, in another form, or not at all."""

COPIED_FROM_REPLY = (
    "kind",
    "location",
    "message",
    "thoughts",
    "raw_output",
    "errors",
    "model_seconds",
    "turns_dropped",
    "harness_seconds",
    "waited_seconds",
    "calls_in_flight",
    "served_model",
)


@dataclass(frozen=True)
class Paid(Usage):
    """The usage of a call that has no step of its own, and the role whose model was called."""

    role: PlayerRole | None = None


class Start(BaseModel):
    """The players are seated, and the game begins or goes on. With `is_restart`, what came before is lost."""

    at: datetime
    release: str
    sight: ObservationConfig
    is_restart: bool = False


class Asked(BaseModel):
    """A player's turn begins."""

    role: PlayerRole
    step: int
    observed_at: float = 0
    steps_before: int = 0
    """How many replies had taken effect, which settles the messages that it was given."""
    frames: tuple[str, ...] = ()
    """The names of the frames that the game gave."""
    has_failed: bool = False
    """Whether a call for it has failed while the wall clock ran."""
    at: float | None = None
    """The Unix time."""


class Answer(BaseModel):
    """A player's reply, before it is acted on. If a fault came first, there is only the record so far."""

    role: PlayerRole
    step: int
    reply: Reply | None
    record: TurnRecord | None = None
    recall: RecallMode = "exact"
    at: float | None = None
    """The Unix time."""

    @property
    def own(self) -> list[Paid]:
        """What the player's own reply used, if it has come."""
        call = self.reply or (self.record and self.record.call)
        return self._paid([call.usage] if call else [])

    @property
    def of_parts(self) -> list[Paid]:
        """What the calls of the user's parts used."""
        return self._paid([call.usage for call in self.record.part_calls] if self.record else [])

    @property
    def discarded(self) -> list[Paid]:
        """What replies that could not be taken used."""
        return self._paid(self.record.discarded if self.record else [])

    @property
    def paid(self) -> list[Paid]:
        """All that was paid for."""
        return [*self.own, *self.of_parts, *self.discarded]

    def _paid(self, usages: list[Usage]) -> list[Paid]:
        return [Paid(**vars(usage), role=self.role) for usage in usages]


class Step(BaseModel):
    """One turn or reflection of one player, and a row of the `steps` table."""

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
    input_tokens: int | None
    output_tokens: int | None
    cached_input_tokens: int | None
    cache_write_tokens: int | None
    cost_usd: float | None
    reasoning_tokens: int | None = None
    served_model: str | None = None
    turns_dropped: int
    model_seconds: float
    harness_seconds: float
    waited_seconds: float = 0
    calls_in_flight: int | None = None
    state: BombState | None
    correct_moves: tuple[str, ...] | None = None
    grade: Grade | None = None
    hit: str | None = None

    @property
    def turn_id(self) -> TurnId:
        return self.role, REFLECTION if self.is_reflection else self.step

    @property
    def usage(self) -> Usage:
        cached, written = self.cached_input_tokens, self.cache_write_tokens
        return Usage(self.input_tokens, self.output_tokens, cached, written, self.cost_usd, self.reasoning_tokens)

    def as_reply(self) -> Reply:
        """Give back the reply that this step records."""
        move = None
        if self.action is not None:
            point = None if self.x is None or self.y is None else RelativeCoordinate(x_pos=self.x, y_pos=self.y)
            move = KtaneGameplayInput.model_validate({"action": self.action, "location": point})
        copied = {name: getattr(self, name) for name in COPIED_FROM_REPLY}
        return Reply(**copied, move=move, usage=self.usage, hit=self.hit)


class Elapsed(BaseModel):
    """The wall clock has reached this time, while a person did nothing."""

    seconds: float


class Rewound(BaseModel):
    """The game is set back to this time, since a failed call had kept a reply from arriving then on the wall clock."""

    seconds: float
    role: PlayerRole | None = None
    """Set if the cause is another: that all this role's turns from then on were blocked or empty."""
    is_restart: bool = False
    """Whether a model's moves are taken back with them, which counts as a restart."""


class Retries(BaseModel):
    """Calls that failed and were made again."""

    number: int


# In stored files a restart is called "replay".
_StoredAction = Annotated[
    ErrorAction,
    BeforeValidator(lambda stored: "restart" if stored == "replay" else stored),
    PlainSerializer(lambda action: "replay" if action == "restart" else action),
]


class Failure(BaseModel):
    """What cut an episode short. `role` is the seat that failed, where that is known."""

    message: Annotated[str, AfterValidator(hide)]
    remedy: _StoredAction
    role: PlayerRole | None = None


class ModuleResult(BaseModel):
    """How one module fared, and a row of the `modules` table."""

    module: str
    solved: bool = False
    strikes: int = 0
    seconds_to_solve: float | None = None
    edgework_seen: bool | None = None


class End(BaseModel):
    """The bomb's last state. The result stands from here, and only the reflections follow."""

    state: BombState
    modules: list[ModuleResult]


Event = Start | Asked | Answer | Step | Elapsed | Rewound | Retries | Failure | End


@dataclass(frozen=True)
class GameStart:
    """The first thing that a player's hooks are told. `role` is the seat that they belong to."""

    mission: KtaneMissionSpec
    role: PlayerRole


@dataclass(frozen=True)
class Message:
    """A message from either player, as it is delivered."""

    sender: PlayerRole
    text: str
    game_time: float


@dataclass(frozen=True)
class Strike:
    """A strike, with the type of module that gave it and the bomb's count so far."""

    module: str
    count: int
    game_time: float


@dataclass(frozen=True)
class GameEnd:
    """The end of the bomb. The players' reflections come after it."""

    outcome: Outcome
    strikes: int
    game_time: float


HookEvent = GameStart | Step | Message | Strike | GameEnd
