from collections.abc import Sequence
from decimal import Decimal
from typing import Protocol

from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.usage import RunUsage

from gptnt_ray.game.observation import View
from gptnt_ray.game.outputs import SendMessageAction
from gptnt_ray.game.seat import Usage
from gptnt_ray.players.call_result import AgentCallResult, PlayerDeps
from gptnt_ray.players.parsers import ReactStyleReasoningParser
from gptnt_ray.players.seat import Prompt, Spoken

_FREE = Decimal(0)


class Script(Protocol):
    def reply(self, messages: Sequence[str], view: View | None) -> str:
        """A thinking-out-loud reply, as a model would write it."""


class ScriptVoice:
    """A script's text, read by the same parser as a model's. It makes no request, so it takes no time."""

    def __init__(self, script: Script, deps: PlayerDeps) -> None:
        self._script = script
        self._deps = deps

    async def answer(self, prompt: Prompt) -> Spoken:
        response = ModelResponse([TextPart(self._script.reply(prompt.messages, prompt.view))])
        reply = ReactStyleReasoningParser().parse(response, self._deps)
        return Spoken(
            AgentCallResult(
                output=reply.output,
                thoughts=reply.thoughts,
                usage=RunUsage(cost=_FREE),
                new_messages=[],
                ai_response_error=reply.flags,
                raw_output=reply.raw_output,
            )
        )

    def recall(self, prompt: Prompt, text: str, usage: Usage) -> None:
        self._script.reply(prompt.messages, prompt.view)

    def forget(self) -> None:
        """A script has no history."""

    async def reflect(self, outcome_sentence: str) -> Spoken:
        output = SendMessageAction(message=outcome_sentence)
        return Spoken(AgentCallResult(output=output, thoughts=None, usage=RunUsage(cost=_FREE), new_messages=[]))
