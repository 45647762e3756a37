import asyncio
from collections.abc import Awaitable, Callable, Sequence
from decimal import Decimal
from functools import partial
from time import perf_counter
from typing import Any, Protocol

from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.usage import RequestUsage, RunUsage

from gptnt_ray.config.secrets import hide
from gptnt_ray.game.observation import View
from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import SendMessageAction
from gptnt_ray.game.seat import Usage
from gptnt_ray.models.errors import Unfinished, is_overflow, seat_error
from gptnt_ray.players.call_result import AgentCallResult, PlayerDeps
from gptnt_ray.players.parsing.parsers import ReactStyleReasoningParser
from gptnt_ray.players.predictor import REFLECTION_TOKENS, ActionPredictor
from gptnt_ray.players.seat import Prompt, Spoken, counted

_FREE = Decimal(0)


class Script(Protocol):
    def reply(self, messages: Sequence[str], view: View | None) -> str:
        """A thinking-out-loud reply, as a model would write it."""


class ScriptPolicy:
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


Route = Callable[[], Agent[Any, Any]]
"""Gives the agent for the next call, where a model has several servers."""
Charge = Callable[[Usage], None]
"""Is told of a reply that was billed, but is no turn."""


class ModelPolicy:
    """A model and its history. Every call has a deadline, and every failure becomes a `SeatError`."""

    def __init__(
        self,
        predictor: ActionPredictor,
        deadline_s: float,
        route: Route | None = None,
        charge: Charge | None = None,
    ) -> None:
        self._route, self._charge = route, charge
        self._predictor = predictor
        self._deadline_s = deadline_s
        self._was_blocked = False

    async def answer(self, prompt: Prompt) -> Spoken:
        predictor = self._predictor
        spoken = await self._call(partial(predictor.send_request_to_agent, message_input=prompt.content))
        is_blocked = Flag.guardrail_violation in spoken.result.ai_response_error
        if is_blocked and self._was_blocked:  # so the cause is in the history, and would block every turn
            predictor.conversation.forget_newest()
        self._was_blocked = is_blocked
        predictor.conversation.record(spoken.result.new_messages)
        predictor.conversation.evict_observations(predictor.capabilities.preserve_last_frame_for_n_turns)
        return spoken

    def recall(self, prompt: Prompt, text: str, usage: Usage) -> None:
        conversation, capabilities = self._predictor.conversation, self._predictor.capabilities
        conversation.make_room(capabilities, [item for item in prompt.content if isinstance(item, str)])
        counted = RequestUsage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
        asked = ModelRequest([UserPromptPart(prompt.content)])
        conversation.record([asked, ModelResponse([TextPart(text)], usage=counted)])
        conversation.evict_observations(capabilities.preserve_last_frame_for_n_turns)

    def forget(self) -> None:
        self._predictor.conversation.forget_all()

    async def reflect(self, outcome_sentence: str) -> Spoken:
        usual = (self._predictor.capabilities.model_settings or {}).get("max_tokens")
        limit = max(REFLECTION_TOKENS, usual if isinstance(usual, int) else 0)
        request = self._predictor.send_reflection_request
        return await self._call(partial(request, reflection_message=outcome_sentence, max_tokens_override=limit))

    async def _call(self, request: Callable[[], Awaitable[AgentCallResult[Any]]]) -> Spoken:
        conversation, capabilities = self._predictor.conversation, self._predictor.capabilities
        if self._route:
            self._predictor.agent = self._route()
        began = perf_counter()
        try:
            async with asyncio.timeout(self._deadline_s):
                result = await request()
        except Exception as error:
            if self._charge and isinstance(error, Unfinished):
                self._charge(counted(error.usage))
            if is_overflow(error) and conversation.drop_older_half(capabilities):
                return await self._call(request)
            raise seat_error(error) from None
        if not result.new_messages and result.raw_output:  # the provider's words, not the model's
            result.raw_output = hide(result.raw_output)
        timed = [m.duration for m in result.new_messages if isinstance(m, ModelResponse) and m.duration is not None]
        seconds = sum(duration.total_seconds() for duration in timed) if timed else perf_counter() - began
        return Spoken(result, seconds, conversation.num_entries_dropped(capabilities))
