"""The parts of a player that can be swapped. Each may also be a plain function, and each may be async."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

from gptnt_ray.game.observation import Observation
from gptnt_ray.game.outputs import PlayerOutputType
from gptnt_ray.game.protocol import PlayerRole
from gptnt_ray.match.events import GameEnd, GameStart, Message, Strike
from gptnt_ray.match.records import Step

T = TypeVar("T")
Given: TypeAlias = T | Awaitable[T]
Command = PlayerOutputType


@dataclass(frozen=True)
class Situation:
    """What the player knows at one turn."""

    role: PlayerRole
    turn: int
    """From 1."""
    messages: tuple[str, ...]
    observation: Observation | None
    """As the observer left it. An Expert has none."""


@dataclass(frozen=True)
class PastTurn:
    messages: tuple[str, ...]
    description: str | None
    thoughts: str | None
    command: Command


class Observer(Protocol):
    def observe(self, observation: Observation) -> Given[Observation]:
        """What the Defuser is shown in its place: other frames, a description, or both."""


class Speaker(Protocol):
    def speak(self, message: str, situation: Situation) -> Given[str | None]:
        """What the partner is sent in its place. With None, the turn passes in silence."""


class Actor(Protocol):
    def act(self, command: Command, situation: Situation) -> Given[Command]:
        """What is done in place of the command that the model or the script gave."""


class Memory(Protocol):
    def recall(self, past: Sequence[PastTurn]) -> Given[str]:
        """The text that a model is given in place of its history."""


class Hooks:
    """Override any of these. They watch the game, and cannot change it."""

    def on_start(self, start: GameStart) -> Given[None]:
        return None

    def on_step(self, step: Step) -> Given[None]:
        """One of this player's own turns, once it has been carried out."""
        return None

    def on_message(self, message: Message) -> Given[None]:
        """From either player."""
        return None

    def on_strike(self, strike: Strike) -> Given[None]:
        return None

    def on_end(self, end: GameEnd) -> Given[None]:
        return None


PART_METHODS = {
    "observer": Observer.observe,
    "speaker": Speaker.speak,
    "actor": Actor.act,
    "memory": Memory.recall,
}
HOOK_NAMES = {GameStart: "on_start", Step: "on_step", Message: "on_message", Strike: "on_strike", GameEnd: "on_end"}
