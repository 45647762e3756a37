"""Word a request as the Chat Completions dialect would, for a model that someone else calls. Nothing is sent."""

from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NoReturn

from pydantic_ai import Agent
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS
from pydantic_ai.usage import RequestUsage

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import Usage
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.agent import agent_run
from gptnt_ray.models.dialects.standalone import NotFastError, prepared, sample_request
from gptnt_ray.models.pydantic_ai_internals import copy_model, instructions_of, is_plain, parts_of_content
from gptnt_ray.models.request import Completion, Request, encodable
from gptnt_ray.models.sent import sent_messages
from gptnt_ray.system.blocking import run_to_end


class _InterceptedError(Exception):
    """Carries the arguments of a request that was never sent."""


class _Interceptor(OpenAIChatModel):
    async def request(self, *arguments: Any) -> NoReturn:
        raise _InterceptedError(*arguments)


class Wording:
    """Gives the messages that a model would be sent, and reads a text as that model's reply."""

    def __init__(self, config: ModelConfig) -> None:
        self._agent: Agent[object, object] = config.build_agent()
        self._model = infer_model(self._agent.model or "")
        self._name = repr(("unsent", self._model.model_id, self._model.profile, self._agent.model_settings))
        self._kinds: dict[Hashable, tuple[ModelRequestParameters, list[str]] | None] = {}

    def messages(self, request: Request) -> list[SentMessage]:
        """Word a request. It needs no event loop of the caller's."""
        if (kind := (request.instructions, request.output)) not in self._kinds:
            self._kinds[kind] = run_to_end(self._verified(request)) if is_plain(self._agent) else None
        if known := self._kinds[kind]:
            with suppress(NotFastError):
                return self._block_by_block(request, *known)
        return run_to_end(self._through_agent(request))

    def _block_by_block(
        self, request: Request, parameters: ModelRequestParameters, instructions: list[str]
    ) -> list[SentMessage]:
        sent = [SentMessage("system", tuple(instructions))] if instructions else []
        name = self._name, bool(parameters.instruction_parts)
        for block in (*request.history, request.newest):
            if (worded := block.encodings.get(name)) is None:
                messages = prepared(self._model, parameters, block.messages)
                worded = block.encodings[name] = sent_messages(self._model, messages)
            sent += worded
        return sent

    async def _verified(self, kind: Request) -> tuple[ModelRequestParameters, list[str]] | None:
        """Give what wording by blocks needs, if that words a sample conversation as the agent does."""
        _, settings, parameters = await self._intercepted(kind)
        sample = sample_request(self._model, parameters, kind)
        known = parameters, instructions_of(self._model, self._model.prepare_request(settings, parameters)[1])
        with suppress(NotFastError):
            return known if self._block_by_block(sample, *known) == await self._through_agent(sample) else None
        return None

    async def _through_agent(self, request: Request) -> list[SentMessage]:
        messages, settings, parameters = await self._intercepted(request)
        _, parameters = self._model.prepare_request(settings, parameters)
        return sent_messages(self._model, messages, instructions_of(self._model, parameters, messages))

    async def _intercepted(self, request: Request) -> tuple[Any, ...]:
        """Give the messages, settings and parameters that the agent hands its model."""
        history = [message for block in request.history for message in block.messages]
        run, model = agent_run(self._agent, request), copy_model(self._model, _Interceptor)
        try:
            await run(request.prompt, message_history=history, model=model, capabilities=[ReinjectSystemPrompt()])
        except _InterceptedError as error:
            return error.args
        raise RuntimeError("the agent made no request.")

    def completion(self, text: str, reasoning: str | None, usage: Usage, *, is_cut_off: bool = False) -> Completion:
        """Read a reply as if a server had sent it, with `reasoning` in a field of its own."""
        parts = [ThinkingPart(encodable(reasoning), id="reasoning")] if reasoning else []
        response = ModelResponse(
            [*parts, *parts_of_content(self._model, encodable(text))],
            usage=RequestUsage(input_tokens=usage.input_tokens or 0, output_tokens=usage.output_tokens or 0),
            provider_name=self._model.system,
            finish_reason="length" if is_cut_off else "stop",
        )
        for part in response.parts:
            if isinstance(part, ThinkingPart):
                part.id, part.provider_name = part.id or "content", response.provider_name
        return Completion([response], usage=usage)

    def split_reasoning(self, text: str) -> tuple[str, str | None]:
        """Take the reasoning out of a sampled text, as a server's parser does. A chat template may have opened it."""
        opening, closing = self._model.profile.get("thinking_tags", DEFAULT_THINKING_TAGS)
        reasoning, is_closed, rest = text.partition(closing)
        return (rest, reasoning.lstrip().removeprefix(opening)) if is_closed else (text, None)

    def reply(self, completion: Completion) -> SentMessage:
        """Give a reply as a message."""
        return sent_messages(self._model, completion.responses)[-1]
