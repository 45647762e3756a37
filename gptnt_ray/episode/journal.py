"""A game as a list of events, and the result that they add up to.

Steps and results are stored, so their fields may be added to but never changed.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainSerializer

from gptnt_ray._version import __version__
from gptnt_ray.config.secrets import hide
from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind, RelativeCoordinate
from gptnt_ray.game.game import BombState, Grade, Outcome, outcome_of
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import ErrorAction, PlayerRole, Reply

COPIED_FROM_REPLY = (
    "kind",
    "location",
    "message",
    "thoughts",
    "raw_output",
    "errors",
    "model_seconds",
    "turns_dropped",
)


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

    def as_reply(self) -> Reply:
        """Give back the reply that this step records."""
        move = None
        if self.action is not None:
            point = None if self.x is None or self.y is None else RelativeCoordinate(x_pos=self.x, y_pos=self.y)
            move = KtaneGameplayInput.model_validate({"action": self.action, "location": point})
        usage = Usage(**{name: getattr(self, name) for name in vars(Usage())})
        return Reply(**{name: getattr(self, name) for name in COPIED_FROM_REPLY}, move=move, usage=usage)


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


class ModuleChange(NamedTuple):
    """The module at this position in the state has been solved, or else has given a strike."""

    position: int
    is_solved: bool
    game_time: float


class Retries(NamedTuple):
    """Calls that failed and were made again."""

    number: int


class LastState(NamedTuple):
    """The last state that was read, and for each module whether the edges that it needs had been in view."""

    state: BombState
    edgework_seen: list[bool | None] | None


# In stored files a restart is called "replay".
_StoredAction = Annotated[
    ErrorAction,
    BeforeValidator(lambda stored: "restart" if stored == "replay" else stored),
    PlainSerializer(lambda action: "replay" if action == "restart" else action),
]


class Failure(BaseModel):
    """The fault that cut a game short. `role` is the seat that failed, where that is known."""

    message: Annotated[str, AfterValidator(hide)]
    remedy: _StoredAction
    role: PlayerRole | None = None


HookEvent = GameStart | Step | Message | Strike | GameEnd
Event = Step | Message | Strike | GameEnd | ModuleChange | Retries | LastState | Failure


class ModuleResult(BaseModel):
    """How one module fared, and a row of the `modules` table."""

    module: str
    solved: bool = False
    strikes: int = 0
    seconds_to_solve: float | None = None
    edgework_seen: bool | None = None


class EpisodeResult(BaseModel):
    """What one episode came to. It has an outcome, or else the failure that cut it short."""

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


@dataclass
class Journal:
    """All that has happened in one episode, in order. Events are only ever appended."""

    observation: ObservationConfig
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    events: list[Event] = field(default_factory=list)

    def append(self, event: Event) -> None:
        """Record an event."""
        self.events.append(event)

    def for_hooks(self, role: PlayerRole, since: int) -> list[HookEvent]:
        """List the events from position `since` that a seat's hooks may see. Its partner's steps are left out."""
        public = (event for event in self.events[since:] if isinstance(event, HookEvent))
        return [event for event in public if not isinstance(event, Step) or event.role == role]

    def result(self) -> EpisodeResult:
        """Compute the result from the events."""
        result = EpisodeResult(started_at=self.started_at, release=__version__, sight=self.observation)
        changes: list[ModuleChange] = []
        for event in self.events:
            match event:
                case Step():
                    result.steps.append(event)
                case ModuleChange():
                    changes.append(event)
                case Retries(number):
                    result.retries += number
                case Failure():
                    result.failure = event
                case LastState(state):
                    result.final_state, result.modules = state, _module_results(event, changes)
        if result.final_state and not result.failure:
            result.outcome = outcome_of(result.final_state)
        return result


def _module_results(final: LastState, changes: list[ModuleChange]) -> list[ModuleResult]:
    modules = [ModuleResult(module=each["name"], solved=each["isSolved"]) for each in final.state["modules"]]
    for module, was_seen in zip(modules, final.edgework_seen or (), strict=False):
        module.edgework_seen = was_seen
    for change in changes:
        if change.is_solved:
            modules[change.position].seconds_to_solve = change.game_time
        else:
            modules[change.position].strikes += 1
    return modules
