"""A game as a list of events that only grows, and the results that they add up to."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Protocol, get_args

from pydantic import BaseModel

from gptnt_ray.episode.events import (
    REFLECTION,
    Answer,
    Asked,
    Elapsed,
    End,
    Event,
    Failure,
    ModuleResult,
    Paid,
    Retries,
    Rewound,
    Start,
    Step,
    TurnId,
)
from gptnt_ray.game.game import BombState, Outcome, outcome_of
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.record import TurnRecord
from gptnt_ray.game.seat import PlayerRole


class StepRecord(BaseModel):
    """What lies behind one step: the frames that the game gave, and what the seat made of them."""

    role: PlayerRole
    step: int
    frames: tuple[str, ...] = ()
    record: TurnRecord | None = None


class EpisodeResult(BaseModel):
    """What one episode has come to. It is stored, so its fields may be added to but never changed."""

    outcome: Outcome | None = None
    failure: Failure | None = None
    started_at: datetime | None = None
    release: str | None = None
    retries: int = 0
    resumes: int = 0
    restarts: int = 0
    """How often moves were taken back within it."""
    sight: ObservationConfig | None = None
    """How the Defuser was shown the bomb, so that its frames can be drawn again."""
    steps: list[Step] = []
    modules: list[ModuleResult] = []
    final_state: BombState | None = None
    records: list[StepRecord] = []
    without_step: list[Paid] = []
    """The calls of the user's parts, and replies that have not taken effect yet."""
    abandoned: list[Paid] = []
    """Replies that could not be used, or were taken back."""

    @property
    def cost_usd(self) -> float:
        """What its calls are known to have cost."""
        return sum(step.cost_usd or 0 for step in self.steps) + self.cost_beside_steps

    @property
    def cost_beside_steps(self) -> float:
        return sum(paid.cost_usd or 0 for paid in (*self.without_step, *self.abandoned))


@dataclass
class Episode:
    """How one go at a game stands, after the events so far."""

    start: Start | None = None
    resumes: int = 0
    restarts: int = 0
    retries: int = 0
    elapsed: float = 0
    """The latest game time that is known."""
    asked: dict[TurnId, Asked] = field(default_factory=dict)
    answers: dict[TurnId, Answer] = field(default_factory=dict)
    steps: dict[TurnId, Step] = field(default_factory=dict)
    rewound: list[Paid] = field(default_factory=list)
    withdrawn: set[TurnId] = field(default_factory=set)
    """The turns that were taken back with the wall clock before their replies came."""
    end: End | None = None
    failure: Failure | None = None
    is_lost: bool = False

    def add(self, event: Event) -> None:
        """Take one more event into account."""
        match event:
            case Start():
                self.resumes += bool(self.start and self.asked)
                self.start, self.failure = self.start or event, None
                self.withdrawn.clear()
            case Asked():
                # Unlike a turn, a reflection that was cut short begins anew, so its next record lacks these costs.
                if event.step == REFLECTION and self.awaits(turn := (event.role, REFLECTION)) and turn in self.answers:
                    self.rewound += self.answers.pop(turn).paid
                self.asked[event.role, event.step] = event
                self.elapsed = max(self.elapsed, event.observed_at)
            case Answer() if (event.role, event.step) in self.withdrawn:
                self.withdrawn.remove((event.role, event.step))
                self.rewound += event.paid
            case Answer():
                self.answers[event.role, event.step] = event
            case Step():
                self.steps[event.turn_id] = event
                self.elapsed = max(self.elapsed, event.game_time)
            case Elapsed():
                self.elapsed = event.seconds
            case Rewound():
                self.restarts += event.is_restart
                self._rewind(event.seconds)
            case Retries():
                self.retries += event.number
            case Failure():
                self.failure, self.is_lost = event, self.is_lost or event.remedy == "restart"
            case End():
                self.end = event

    def awaits(self, turn: TurnId) -> bool:
        """Say whether a turn has begun and has no reply."""
        return turn in self.asked and (turn not in self.answers or self.answers[turn].reply is None)

    def has_reflected(self, role: PlayerRole) -> bool:
        """Say whether a player has given its reflection."""
        return (role, REFLECTION) in self.asked and not self.awaits((role, REFLECTION))

    @property
    def in_flight(self) -> set[TurnId]:
        """The turns whose calls may still be answered and billed."""
        return {turn for turn in self.asked if self.awaits(turn)} | self.withdrawn

    def result(self) -> EpisodeResult:
        """Give its result. A fault after the end of the bomb does not change it."""
        pending = [paid for turn, answer in self.answers.items() if turn not in self.steps for paid in answer.own]
        result = EpisodeResult(
            failure=None if self.end else self.failure,
            retries=self.retries,
            resumes=self.resumes,
            restarts=self.restarts,
            steps=list(self.steps.values()),
            records=list(self._records()),
            without_step=[*pending, *(paid for answer in self.answers.values() for paid in answer.of_parts)],
            abandoned=[*self.rewound, *(paid for answer in self.answers.values() for paid in answer.discarded)],
        )
        if start := self.start:
            result.started_at, result.release, result.sight = start.at, start.release, start.sight
        if end := self.end:
            result.outcome, result.final_state, result.modules = outcome_of(end.state), end.state, end.modules
        return result

    def _records(self) -> Iterator[StepRecord]:
        for turn, step in self.steps.items():
            frames = self.asked[turn].frames if turn in self.asked else ()
            record = self.answers[turn].record if turn in self.answers else None
            if frames or record:
                yield StepRecord(role=step.role, step=step.step, frames=frames, record=record)

    def _rewind(self, seconds: float) -> None:
        self.elapsed = max(0, seconds)
        self.steps = {turn: step for turn, step in self.steps.items() if step.game_time <= seconds}
        for turn in [turn for turn, asked in self.asked.items() if asked.observed_at > seconds]:
            del self.asked[turn]
            if answer := self.answers.pop(turn, None):
                self.rewound += answer.paid
            else:
                self.withdrawn.add(turn)


class Sink(Protocol):
    """Takes what is new in a journal, to be stored."""

    def append(self, event: Event) -> None:
        """Take an event."""

    def keep(self, blocks: Mapping[str, bytes]) -> None:
        """Take pictures and long messages, by name."""


class Journal:
    """All that has happened in one game. It has one episode, unless the game was lost and had to start over."""

    def __init__(self, events: Iterable[Event] = (), sink: Sink | None = None) -> None:
        """`events` are those from before a pause. Only later ones go to `sink`."""
        self.events: list[Event] = []
        self.episode = Episode()
        self.sink: Sink | None = None
        self._lost: list[Episode] = []
        for event in events:
            self.append(event)
        self.sink = sink

    def append(self, event: Event) -> None:
        """Record an event."""
        if self.sink:
            self.sink.append(event)
        self.events.append(event)
        if isinstance(event, Start) and event.is_restart:
            lost = self.episode
            # With no reply, no sample was lost.
            has_replies = bool(lost.answers or lost.rewound)
            self._lost += [lost] if has_replies else []
            self.episode = Episode(retries=0 if has_replies else lost.retries)
        self.episode.add(event)

    def answer(self, answer: Answer) -> None:
        """Record an answer, and pass on the blocks that came with it."""
        if answer.record:
            if self.sink:
                self.sink.keep(answer.record.blocks)
            answer.record.blocks = {}
        self.append(answer)

    @property
    def cost_usd(self) -> float:
        """What its replies are known to have cost."""
        episodes = (*self._lost, self.episode)
        answered = (paid for each in episodes for answer in each.answers.values() for paid in answer.paid)
        return sum(paid.cost_usd or 0 for paid in chain(answered, *(each.rewound for each in episodes)))

    @property
    def replies(self) -> int:
        """How many replies it has been given."""
        return sum(isinstance(event, Answer) and event.reply is not None for event in self.events)

    def results(self) -> list[EpisodeResult]:
        """Give the result of each episode. Only the last one counts."""
        return [episode.result() for episode in (*self._lost, self.episode)]


_KINDS: dict[bytes, type[Event]] = {kind.__name__.lower().encode(): kind for kind in get_args(Event)}


def line_of(event: Event) -> bytes:
    """Write an event as a line of JSON, such as `{"retries":{"number":1}}`."""
    written = event.__pydantic_serializer__.to_json(event, exclude_defaults=True)
    return b'{"%s":%s}\n' % (type(event).__name__.lower().encode(), written)


def event_of(line: bytes) -> Event:
    """Read a line. Raises ValueError if it is torn."""
    name, _, written = line.rstrip().removeprefix(b'{"').partition(b'":')
    if name not in _KINDS or not written.endswith(b"}"):
        raise ValueError("the line is torn.")
    return _KINDS[name].model_validate_json(written[:-1])
