"""Word a request as the Chat Completions dialect would, for a model that someone else calls. Nothing is sent."""

from collections.abc import Hashable
from functools import partial

from pydantic_ai import Agent
from pydantic_ai.capabilities import ReinjectSystemPrompt
from pydantic_ai.messages import ModelResponse, ThinkingPart
from pydantic_ai.models import infer_model
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS
from pydantic_ai.usage import RequestUsage

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import Usage
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.agent import agent_run
from gptnt_ray.models.dialects.chat import ChatDialect, intercepted, verified_dialect
from gptnt_ray.models.pydantic_ai_internals import instructions_of, is_plain, parts_of_content
from gptnt_ray.models.request import Completion, Request, encodable
from gptnt_ray.models.sent import sent_messages
from gptnt_ray.system.blocking import run_to_end


class Wording:
    """Gives the messages that a model would be sent, and reads a text as that model's reply."""

    def __init__(self, config: ModelConfig) -> None:
        self._agent: Agent[object, object] = config.build_agent()
        self._model = infer_model(self._agent.model or "")
        self._dialects: dict[Hashable, ChatDialect | None] = {}

    def messages(self, request: Request) -> list[SentMessage]:
        """Word a request. It needs no event loop of the caller's."""
        if (kind := (request.instructions, request.output)) not in self._dialects:
            run = agent_run(self._agent, request)
            self._dialects[kind] = run_to_end(verified_dialect(self._model, run)) if is_plain(self._agent) else None
        dialect = self._dialects[kind]
        return (dialect and dialect.messages(request)) or run_to_end(self._through_agent(request))

    async def _through_agent(self, request: Request) -> list[SentMessage]:
        run = partial(agent_run(self._agent, request), capabilities=[ReinjectSystemPrompt()])
        messages, settings, parameters = await intercepted(self._model, run, request)
        _, parameters = self._model.prepare_request(settings, parameters)
        return sent_messages(self._model, messages, instructions_of(self._model, parameters, messages))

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
