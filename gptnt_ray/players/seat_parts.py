"""A seat with the user's own parts. What those raise fails the game, and is never a move."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from pydantic import BaseModel

from gptnt_ray.config.secrets import hide
from gptnt_ray.episode.journal import Event
from gptnt_ray.game.observation import Observation
from gptnt_ray.game.outputs import DoNothingAction, SendMessageAction
from gptnt_ray.game.seat import Reply, SeatError, Turn, Usage
from gptnt_ray.models.messages import encodable
from gptnt_ray.players.call_result import PlayerDeps
from gptnt_ray.players.config import Manner
from gptnt_ray.players.parsing.commands import Commands
from gptnt_ray.players.parsing.moves import command_of
from gptnt_ray.players.parts import HOOK_NAMES, PART_METHODS, Command, PastTurn, Situation
from gptnt_ray.players.prompts.text_view import in_words
from gptnt_ray.players.seat import PlayerSeat, Policy, Prompt, counted
from gptnt_ray.usercode.code import users_traceback
from gptnt_ray.usercode.objects import UserObject

_PNG = b"\x89PNG"


class OwnSeat(PlayerSeat):
    def __init__(
        self,
        deps: PlayerDeps,
        voice: Policy,
        manner: Manner,
        deadline_s: float,
        charge: Callable[[Usage], None] | None,
    ) -> None:
        super().__init__(deps, voice)
        self._fitted, self._reads_words = manner.fitted, manner.reads_words
        self._deadline_s, self._charge = deadline_s, charge
        self._objects: dict[UserObject, Any] = {}
        for piece in self._fitted.pieces:
            with self._answerable(piece):
                self._objects[piece] = piece.new()
        self._past: list[PastTurn] = []
        self._prepared: tuple[Turn, Prompt] | None = None
        self._replaced_by: Command | None = None

    async def take_turn(self, turn: Turn) -> Reply:
        # A retry after a provider's fault is the very same request, and the parts see each turn once.
        turn, prompt = self._prepared = self._prepared or await self._prepare(turn)
        spoken = await self._voice.answer(prompt)
        self._prepared = None
        try:
            command = await self._decide(spoken.result.output, turn)
        except SeatError:
            if self._charge:
                self._charge(counted(spoken.result.usage))
            raise
        self._replaced_by = None if command.text_part_dump() == spoken.result.output.text_part_dump() else command
        spoken.result.output = command
        self._remember(turn, spoken.result.thoughts, command)
        return self._dispatch(turn, spoken)

    async def recall(self, turn: Turn, reply: Reply, *, is_own: bool) -> None:
        turn = await self._observed(turn)
        await super().recall(turn, reply, is_own=is_own)
        marks = turn.observation.marks if turn.observation else {}
        self._remember(turn, reply.thoughts, command_of(reply, marks, self._deps.capabilities))

    async def notice(self, events: Sequence[Event]) -> None:
        for event in events:
            for hook in self._fitted.hooks:
                if method := getattr(self._objects[hook], HOOK_NAMES[type(event)], None):
                    await self._call(hook, method, [event], lambda result: result)

    async def _prepare(self, turn: Turn) -> tuple[Turn, Prompt]:
        turn, notes = await self._observed(turn), []
        if "memory" in self._fitted.parts:
            text = await self._ask("memory", [tuple(self._past)], _text)
            notes += [f"<memory>\n{text}\n</memory>"] if text else []
            self._voice.forget()
        if self._replaced_by:
            done = self._replaced_by.text_part_dump()
            notes.append(f"<execution-feedback>In place of your command, this was done: {done}</execution-feedback>")
        prompt = self._prompt(turn)
        return turn, replace(prompt, content=[*notes, *prompt.content])

    async def _observed(self, turn: Turn) -> Turn:
        if (observation := turn.observation) is None:
            return turn
        if self._reads_words:
            observation = in_words(observation)
        if "observer" in self._fitted.parts:
            observation = await self._ask("observer", [observation], _observation)
        return replace(turn, observation=observation)

    async def _decide(self, command: Command, turn: Turn) -> Command:
        situation = Situation(self._deps.protocol.role, len(self._past) + 1, turn.messages, turn.observation)
        if "actor" in self._fitted.parts:
            command = await self._ask("actor", [command.model_copy(deep=True), situation], self._allowed)
        if "speaker" in self._fitted.parts and isinstance(command, SendMessageAction):
            said = await self._ask("speaker", [command.message, situation], lambda s: None if s is None else _text(s))
            command = DoNothingAction() if said is None else SendMessageAction(message=said)
        return command

    def _remember(self, turn: Turn, thoughts: str | None, command: Command) -> None:
        description = turn.observation.description if turn.observation else None
        self._past.append(PastTurn(turn.messages, description, thoughts, command))

    async def _ask(self, slot: str, arguments: list[Any], checked: Callable[[Any], Any]) -> Any:
        piece = self._fitted.parts[slot]
        part = self._objects[piece]
        return await self._call(piece, getattr(part, PART_METHODS[slot].__name__, part), arguments, checked)

    async def _call(self, piece: UserObject, method: Any, arguments: list[Any], checked: Callable[[Any], Any]) -> Any:
        with self._answerable(piece):
            async with asyncio.timeout(self._deadline_s):
                return checked(await piece.call(method, *arguments))

    @contextmanager
    def _answerable(self, piece: UserObject) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            story = hide(encodable(users_traceback(error)))
            raise SeatError(f"{piece.name} failed: {story.splitlines()[-1]}\n{story}", "fail") from error

    def _allowed(self, command: Any) -> Command:
        if not isinstance(command, BaseModel) or not hasattr(command, "text_part_dump"):
            names = ", ".join(kind.__name__.partition("[")[0] for kind in get_args(Command))
            raise TypeError(f"it must return one of {names}, and returned {command!r:.200}.")
        return Commands(self._deps).read(json.loads(command.text_part_dump()), bare_data=False)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"it must return text, and returned {value!r:.200}.")
    return encodable(value)


def _observation(value: Any) -> Observation:
    if not isinstance(value, Observation):
        raise TypeError(f"it must return an Observation, and returned {value!r:.200}.")
    if not all(isinstance(frame, bytes) and frame.startswith(_PNG) for frame in value.frames):
        raise TypeError("each of an Observation's frames must be the bytes of a PNG file.")
    if not value.frames and not value.description:
        raise ValueError("an Observation needs frames or a description.")
    return replace(value, description=_text(value.description)) if value.description else value
