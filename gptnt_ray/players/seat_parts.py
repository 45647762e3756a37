"""Call a user's parts and hooks in one game. What they raise fails the game, and is never a move."""

import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from pydantic import BaseModel

from gptnt_ray.config.secrets import hide
from gptnt_ray.episode.events import HookEvent
from gptnt_ray.game.actions import DoNothingAction, RelativeCoordinate, SendMessageAction
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.record import TurnRecord, name_of_block
from gptnt_ray.game.seat import SeatError, Turn
from gptnt_ray.models.request import encodable
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.parsing.parsers import ParsedReply
from gptnt_ray.players.part_calls import CallAside, PartDeadline, offering_the_model
from gptnt_ray.players.parts import HOOK_NAMES, PART_METHODS, Command, PastTurn, Situation
from gptnt_ray.players.prompts.text_view import in_words
from gptnt_ray.usercode.code import users_traceback
from gptnt_ray.usercode.objects import UserObject

_PNG = b"\x89PNG"


class SeatParts:
    """One seat's instances of the user's parts. Where there are none, turns and commands pass through unchanged.

    What they return is written to the turn's record. What the record already has is used in its place.
    """

    def __init__(self, config: PlayerConfig, call_model: CallAside | None = None) -> None:
        self._config, self._slots, self._call_model = config, config.parts.by_slot, call_model
        self._instances: dict[UserObject, Any] = {}
        for part in config.parts.objects:
            with _failing_the_game(part):
                self._instances[part] = part.new()
        self._past: list[PastTurn] = []
        self._turns_taken = 0
        self._replacement: Command | None = None

    async def observe(self, turn: Turn, record: TurnRecord) -> Turn:
        """Give a turn as the text view and the observer leave it."""
        if (observation := turn.observation) is None:
            return turn
        if self._config.has_text_view:
            observation = in_words(observation)
        if "observer" in self._slots:
            observation = await self._observed(observation, record)
        return turn if observation is turn.observation else replace(turn, observation=observation)

    async def prepare(self, turn: Turn, record: TurnRecord) -> Turn:
        """Observe a turn, and add the memory's text and word of a command that was replaced."""
        turn, notes = await self.observe(turn, record), []
        if "memory" in self._slots and (text := await self._recorded("memory", [tuple(self._past)], _text, record)):
            notes.append(f"<memory>\n{text}\n</memory>")
        if self._replacement:
            done = self._replacement.text_part_dump()
            notes.append(f"<execution-feedback>In place of your command, this was done: {done}</execution-feedback>")
        return replace(turn, notes=tuple(notes)) if notes else turn

    async def decide(self, parsed: ParsedReply, turn: Turn, record: TurnRecord) -> Command:
        """Give the command as the actor and the speaker leave it."""
        command = parsed.output
        situation = Situation(self._config.protocol.role, self._turns_taken + 1, turn.messages, turn.observation)
        if "actor" in self._slots:
            written = await self._recorded("actor", [command.model_copy(deep=True), situation], self._allowed, record)
            command = Commands(self._config.deps).read(written, bare_data=False)
        if "speaker" in self._slots and isinstance(command, SendMessageAction):
            spoken = await self._recorded("speaker", [command.message, situation], _spoken, record)
            command = DoNothingAction() if spoken is None else SendMessageAction(message=spoken)
        is_same = command is parsed.output or command.text_part_dump() == parsed.output.text_part_dump()
        self._replacement = None if is_same else command
        self.remember(turn, parsed.thoughts, command)
        return command

    def remember(self, turn: Turn, thoughts: str | None, command: Command) -> None:
        """Count a turn, and keep it if there is a memory part."""
        self._turns_taken += 1
        if "memory" in self._slots:
            description = turn.observation.description if turn.observation else None
            self._past.append(PastTurn(turn.messages, description, thoughts, command))

    async def notify(self, events: Sequence[HookEvent]) -> None:
        """Call the hooks."""
        for event in events:
            for hook in self._config.parts.hooks:
                if method := getattr(self._instances[hook], HOOK_NAMES[type(event)], None):
                    await self._call(hook, method, [event], lambda result: result, "hooks", TurnRecord())

    async def _observed(self, given: Observation, record: TurnRecord) -> Observation:
        frames = {name_of_block(frame): frame for frame in given.frames}
        known = frames | record.blocks
        written = record.returned.get("observer")
        if written and known.keys() >= set(written["frames"]):
            if "observer" in record.stateful:
                await self._ask("observer", [given], _observation, record)
            marks = {letter: RelativeCoordinate(x_pos=x, y_pos=y) for letter, (x, y) in written["marks"].items()}
            view = given.view if written["has_view"] else None
            return Observation(tuple(map(known.__getitem__, written["frames"])), marks, view, written["description"])
        seen: Observation = await self._ask("observer", [given], _observation, record)
        if seen.view is None or seen.view is given.view:  # a view of its own making cannot be stored
            own = {name_of_block(frame): frame for frame in seen.frames}
            record.blocks |= {name: frame for name, frame in own.items() if name not in frames}
            record.returned["observer"] = {
                "frames": [name_of_block(frame) for frame in seen.frames],
                "marks": {letter: (point.x_pos, point.y_pos) for letter, point in seen.marks.items()},
                "has_view": seen.view is not None,
                "description": seen.description,
            }
        return seen

    async def _recorded(self, slot: str, arguments: list[Any], check: Callable[[Any], Any], record: TurnRecord) -> Any:
        if slot not in record.returned or slot in record.stateful:
            record.returned.setdefault(slot, await self._ask(slot, arguments, check, record))
        return record.returned[slot]

    async def _ask(self, slot: str, arguments: list[Any], check: Callable[[Any], Any], record: TurnRecord) -> Any:
        instance = self._instances[self._slots[slot]]
        method = getattr(instance, PART_METHODS[slot].__name__, instance)
        value = await self._call(self._slots[slot], method, arguments, check, slot, record)
        if slot not in record.stateful and _may_keep_state(instance):
            record.stateful.append(slot)
        return value

    async def _call(
        self,
        part: UserObject,
        method: Any,
        arguments: list[Any],
        check: Callable[[Any], Any],
        slot: str,
        record: TurnRecord,
    ) -> Any:
        deadline = PartDeadline(self._config.parts.deadline_s)
        with offering_the_model(deadline.sparing(self._call_model), slot, record), _failing_the_game(part):
            async with deadline.timeout:
                return check(await part.call(method, *arguments))

    def _allowed(self, command: Any) -> Any:
        if not isinstance(command, BaseModel) or not hasattr(command, "text_part_dump"):
            names = ", ".join(kind.__name__.partition("[")[0] for kind in get_args(Command))
            raise TypeError(f"it must return one of {names}, and returned {command!r:.200}.")
        written = json.loads(command.text_part_dump())
        return json.loads(Commands(self._config.deps).read(written, bare_data=False).text_part_dump())


def _may_keep_state(part: object) -> bool:
    if inspect.isfunction(part):
        return bool(part.__closure__ or part.__defaults__ or vars(part))
    return inspect.ismethod(part) or isinstance(part, partial) or bool(getattr(part, "__dict__", True))


@contextmanager
def _failing_the_game(part: UserObject) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        traceback = hide(encodable(users_traceback(error)))
        raise SeatError(f"{part.name} failed: {traceback.splitlines()[-1]}\n{traceback}", "fail") from error


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"it must return text, and returned {value!r:.200}.")
    return encodable(value)


def _spoken(value: Any) -> str | None:
    return None if value is None else _text(value)


def _observation(value: Any) -> Observation:
    if not isinstance(value, Observation):
        raise TypeError(f"it must return an Observation, and returned {value!r:.200}.")
    if not all(isinstance(frame, bytes) and frame.startswith(_PNG) for frame in value.frames):
        raise TypeError("each of an Observation's frames must be the bytes of a PNG file.")
    if not value.frames and not value.description:
        raise ValueError("an Observation needs frames or a description.")
    return replace(value, description=_text(value.description)) if value.description else value
