"""A model that needs no provider, and gives a player's parts every kind of turn to deal with."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain, cycle
from pathlib import Path
from typing import Any

from omegaconf import DictConfig
from pydantic_ai.messages import BinaryContent, ModelMessage, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

from gptnt_ray.episode.events import HookEvent
from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput
from gptnt_ray.game.game import Game, Outcome
from gptnt_ray.game.observation import ObservationConfig
from gptnt_ray.game.seat import Reply, Turn
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.parsing.moves import Marks, reworded
from gptnt_ray.players.profile import PlayerProfile, read_profile
from gptnt_ray.usercode.code import NO_CODE

# By role: how it opens, and what it then does for ever. A letter is a mark to click.
_ROUTINES = {
    "defuser": (("talk", "garble", "left", "right", "A", "wait", "talk"), ("A", "B", "C", "D")),
    "expert": (("talk", "garble"), ("wait", "talk", "wait")),
}
_MESSAGES = {"defuser": "I see one module. What do you need to know?", "expert": "Tell me its colours, from the top."}
_GARBLED = "<action>{cut the red one"
_seat: ContextVar["MockSeat"] = ContextVar("seat")

Trace = list[tuple[str, str]]
"""Where in a game, and what was sent or done there."""


class MockModel(Model[Any]):
    """A model that answers what its MockSeat has chosen."""

    def __init__(self, model_name: str = "mock") -> None:
        """It keeps the real model's name, which other fields of a profile may refer to."""
        self._name = model_name
        super().__init__(profile=ModelProfile(supports_json_schema_output=True))

    @property
    def model_name(self) -> str:
        return self._name

    @property
    def system(self) -> str:
        return "offline"

    async def request(self, messages: list[ModelMessage], *_: object, **__: object) -> ModelResponse:
        prompt = [part for part in messages[-1].parts if isinstance(part, UserPromptPart)][-1].content
        text = await _seat.get().answer([prompt] if isinstance(prompt, str) else prompt)
        return ModelResponse([TextPart(text)], model_name=self.model_name)


def with_mock_model(profile: PlayerProfile) -> PlayerProfile:
    """Put a mock in the place of a player's model. A script stays as it is."""
    if profile.model is None:
        return profile
    config = profile.as_written()
    agent = config["player"]["action_predictor"]["agent"]
    agent["model"] = {"_target_": f"{__name__}.{MockModel.__name__}", "model_name": profile.model_name}
    (agent.get("model_settings") or {}).pop("extra_headers", None)
    mocked = read_profile({"player": Path(profile.source)}, DictConfig(config), NO_CODE)
    return replace(mocked, targets=profile.targets, overrides=profile.overrides)


class MockSeat(Seat):
    """Wraps a seat, chooses its mock's answers, keeps a trace, and lets other games run wherever a real model would."""

    def __init__(self, seat: Seat, config: PlayerConfig, game: Game, trace: Trace) -> None:
        protocol = config.protocol
        self._seat, self._role, self._capabilities, self._trace = seat, protocol.role, config.capabilities, trace
        opening, rest = _ROUTINES[protocol.role]
        steps = chain(opening, cycle(rest))
        self._steps: Iterator[str] = (step for step in steps if not (step == "talk" and protocol.is_playing_alone))
        self._game, self._turns, self._text = game, 0, ""

    async def take_turn(self, turn: Turn) -> Reply:
        self._turns += 1
        seen = turn.observation
        if seen and self._capabilities.interaction_location_method == "coordinates":  # it is shown no marks to aim by
            seen = await self._game.observe(ObservationConfig(max_frames=1))
        self._set_answer(next(self._steps), seen.marks if seen else {})
        await asyncio.sleep(0)
        reply = await self._seat.take_turn(turn)
        action = reply.move.action if reply.move else None
        self._note("did", " ".join(filter(None, (action, reply.location, reply.message))))
        return reply

    async def reflect(self, outcome: Outcome) -> Reply:
        self._set_answer("talk", {})
        return await self._seat.reflect(outcome)

    async def notify(self, events: Sequence[HookEvent]) -> None:
        await self._seat.notify(events)

    async def answer(self, prompt: Sequence[object]) -> str:
        """Note what the model is sent, and give its answer."""
        for item in prompt:
            told = f"picture {hashlib.sha256(item.data).hexdigest()[:8]}" if isinstance(item, BinaryContent) else item
            self._note("was sent", str(told))
        await asyncio.sleep(0)
        return self._text

    def _note(self, verb: str, what: str) -> None:
        self._trace.append((f"at turn {self._turns} the {self._role.title()} {verb}", what or "nothing"))

    def _set_answer(self, step: str, marks: Marks) -> None:
        reply = Reply("do_nothing")
        if step == "talk":
            reply = Reply("send_message", message=_MESSAGES[self._role])
        elif step in marks:
            move = KtaneGameplayInput(action=GameActionType.click_release, location=marks[step])
            reply = Reply("interact_game", move)
        elif step in ("left", "right"):
            reply = Reply("interact_game", KtaneGameplayInput(action=GameActionType(step)))
        self._text = _GARBLED if step == "garble" else reworded(reply, marks, self._capabilities)
        _seat.set(self)
