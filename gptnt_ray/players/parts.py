"""The parts of a player that can be swapped. Each may also be a plain function, and each may be async."""

import inspect
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeAlias, TypeVar

from gptnt_ray.config.digest import name_of
from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.episode.events import GameEnd, GameStart, Message, Step, Strike
from gptnt_ray.experiments.overrides import Parts
from gptnt_ray.game.actions import PlayerOutputType
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.usercode.objects import Origin, UserObject, imported, portable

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
    """One earlier turn, as a memory part is given it."""

    messages: tuple[str, ...]
    description: str | None
    thoughts: str | None
    command: Command


class Observer(Protocol):
    """A part that changes what the Defuser sees."""

    def observe(self, observation: Observation) -> Given[Observation]:
        """Give what the Defuser is shown in its place: other frames, a description, or both."""


class Speaker(Protocol):
    """A part that changes what the partner is told."""

    def speak(self, message: str, situation: Situation) -> Given[str | None]:
        """Give what the partner is sent in its place. With None, the turn passes in silence."""


class Actor(Protocol):
    """A part that changes what is done."""

    def act(self, command: Command, situation: Situation) -> Given[Command]:
        """Give what is done in place of the command that the model or the script gave."""


class Memory(Protocol):
    """A part that takes the place of a model's history."""

    def recall(self, past: Sequence[PastTurn]) -> Given[str]:
        """Give the text that a model gets in place of its history."""


class Hooks:
    """Methods that watch a game, and cannot change it. Override any of them."""

    def on_start(self, start: GameStart) -> Given[None]:
        """Handle the start of the game."""
        return None

    def on_step(self, step: Step) -> Given[None]:
        """Handle one of this player's own turns, once it has been carried out."""
        return None

    def on_message(self, message: Message) -> Given[None]:
        """Handle a message from either player."""
        return None

    def on_strike(self, strike: Strike) -> Given[None]:
        """Handle a strike."""
        return None

    def on_end(self, end: GameEnd) -> Given[None]:
        """Handle the end of the bomb."""
        return None


PART_METHODS = {"observer": Observer.observe, "speaker": Speaker.speak, "actor": Actor.act, "memory": Memory.recall}
HOOK_NAMES = {GameStart: "on_start", Step: "on_step", Message: "on_message", Strike: "on_strike", GameEnd: "on_end"}


class PartsError(InputError):
    """Some parts cannot be found, or do not fit their protocols. The message names them all."""


@dataclass(frozen=True)
class LoadedParts:
    """A player's parts and hooks, found and checked against their protocols."""

    by_slot: Mapping[str, UserObject] = field(default_factory=dict)
    hooks: tuple[UserObject, ...] = ()
    needs_view: frozenset[str] = frozenset()
    """The slots whose parts ask to be told what is in view."""
    deadline_s: float | None = None
    """For each call of one of them."""

    @property
    def objects(self) -> list[UserObject]:
        """Each of them once, though one may fill several slots."""
        return list(dict.fromkeys((*self.by_slot.values(), *self.hooks)))

    @property
    def is_privileged(self) -> bool:
        """Whether a part knows more than the pictures show. One that is a hook too is told the true state."""
        return bool(self.needs_view) or any(part in self.hooks for part in self.by_slot.values())

    def overridden_by(self, later: "LoadedParts") -> "LoadedParts":
        """Replace the parts that `later` has, and add its hooks."""
        needs_view = (self.needs_view - later.by_slot.keys()) | later.needs_view
        return LoadedParts({**self.by_slot, **later.by_slot}, self.hooks + later.hooks, needs_view)

    def without(self, *slots: str) -> "LoadedParts":
        """Leave out the parts in these slots."""
        by_slot = {slot: part for slot, part in self.by_slot.items() if slot not in slots}
        return LoadedParts(by_slot, self.hooks, self.needs_view - {*slots})


def load_parts(stated: Parts, origin: Origin) -> LoadedParts:
    """Import and check the stated parts. One object that is given in several places stays one object in a game."""
    modules, problems = list(origin.modules), []

    def found(place: str, given: Any) -> Any:
        try:
            value, module = imported(given, origin) if isinstance(given, str) else (given, None)
            if place == "hooks":
                _check_hooks(value)
            else:
                _check_part(value, PART_METHODS[place])
        except InputError as error:
            problems.append(f"parts.{place}: {error}")
            return None
        if module:
            modules.append(module)
        return value

    parts = {slot: found(slot, given) for slot in PART_METHODS if (given := getattr(stated, slot)) is not None}
    hooks = [found("hooks", given) for given in stated.hooks]
    if problems:
        raise PartsError("\n".join(problems))
    origin, playing = replace(origin, modules=modules), {id(part) for part in parts.values()}
    values = {id(value): value for value in (*parts.values(), *hooks)}
    try:
        packed = {
            key: portable(each, origin, stated.files, only_watches=key not in playing) for key, each in values.items()
        }
    except InputError as error:
        raise PartsError(f"parts.{error}") from None
    return LoadedParts(
        {slot: packed[id(part)] for slot, part in parts.items()},
        tuple(packed[id(hook)] for hook in hooks),
        frozenset(slot for slot, part in parts.items() if getattr(part, "needs_view", False)),
    )


def _check_part(value: Any, wanted: Any) -> None:
    if not hasattr(value, wanted.__name__) and (isinstance(value, type) or not callable(value)):
        raise InputError(f"{name_of(value)} has no method {wanted.__name__}({', '.join(_arguments(wanted))}).")
    _check_call(value, wanted)


def _check_hooks(value: Any) -> None:
    names = [name for name in dir(value) if name.startswith("on_")]
    for name in names:
        if name not in HOOK_NAMES.values():
            raise InputError(f"{name_of(value)}: {unknown('hook', name, HOOK_NAMES.values())}")
        _check_call(value, getattr(Hooks, name))
    if not names:
        raise InputError(f"{name_of(value)} has none of the methods {', '.join(HOOK_NAMES.values())}.")


def _check_call(value: Any, wanted: Any) -> None:
    name, arguments = wanted.__name__, _arguments(wanted)
    needs_self = isinstance(value, type) and inspect.isfunction(inspect.getattr_static(value, name))
    if not _takes(getattr(value, name, value), len(arguments) + needs_self):
        raise InputError(f"{name_of(value)} must be callable as {name}({', '.join(arguments)}).")
    if isinstance(value, type) and not _takes(value, 0):
        raise InputError(f"{name_of(value)} needs arguments. Give an instance of it in place of the class.")


def _arguments(method: Any) -> list[str]:
    return list(inspect.signature(method).parameters)[1:]


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # written in C, and has no signature to go by
        return True
    return True
