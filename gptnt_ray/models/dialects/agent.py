"""Send a request through pydantic-ai's `Agent.run`, which speaks every wire format."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple, NoReturn, cast

import httpx2
from pydantic_ai import Agent, NativeOutput, PromptedOutput, StructuredDict, ToolOutput, capture_run_messages
from pydantic_ai import exceptions as ai
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt
from pydantic_ai.messages import ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.settings import ModelSettings

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.dialects.diversion import diverted
from gptnt_ray.models.pydantic_ai_internals import instructions_of
from gptnt_ray.models.request import OutputFormat, Request
from gptnt_ray.models.sent import sent_messages

AgentRun = Callable[..., Awaitable[Any]]
_OUTPUT_MODES: dict[str, Any] = {"prompted": PromptedOutput, "native": NativeOutput, "tool": ToolOutput}
# pydantic-ai raises these about a response that did arrive. Our parsers judge it, so all modes are judged alike.
_ABOUT_A_RESPONSE = (
    ai.ContentFilterError,
    ai.OutputRetriesExceeded,
    ai.OutputTokenLimitExceeded,
    ai.ToolRetriesExceeded,
)


def agent_run(agent: Agent[Any, Any], request: Request) -> AgentRun:
    """Give `Agent.run`, with all but the prompt, the history and the model filled in."""
    return partial(
        agent.run,
        output_type=_output_type(request.output) if request.output else str,
        instructions=request.instructions,
        deps=request.deps,
        model_settings=cast(ModelSettings, dict(request.settings)),
        retries={"output": 0},
        infer_name=False,
    )


def settings_of(agent: Agent[Any, Any], request: Request) -> dict[str, Any]:
    """Give the settings of a request: its own, over the agent's, over the model's."""
    model: Any = agent.model
    own: Any = agent.model_settings
    return {**(model.settings or {}), **(own or {}), **request.settings}


@dataclass
class _NoteRequest(AbstractCapability[Any]):
    """Puts the messages of a run's first request in `sent`, as the agent and its model have left them."""

    sent: list[SentMessage]

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: ModelResponse) -> ModelResponse:
        self._note(request_context)
        return response

    async def on_model_request_error(self, ctx: Any, *, request_context: Any, error: Exception) -> NoReturn:
        if isinstance(error, ai.ModelAPIError | ai.ContentFilterError):  # it may yet count as the turn's reply
            self._note(request_context)
        raise error

    def _note(self, context: ModelRequestContext) -> None:
        if not self.sent:
            _, parameters = context.model.prepare_request(context.model_settings, context.model_request_parameters)
            self.sent += sent_messages(
                context.model, context.messages, instructions_of(context.model, parameters, context.messages)
            )


async def send_through_agent(agent: Agent[Any, Any], request: Request, sent: list[SentMessage]) -> list[ModelResponse]:
    """Give the responses to a request, also those that pydantic-ai rejects."""
    history = [message for block in request.marked_history() for message in block.messages]
    complaint = None
    with capture_run_messages() as messages:
        try:
            # The system prompt is an agent's own, which our history does not hold.
            await agent_run(agent, request)(
                request.prompt, message_history=history, capabilities=[ReinjectSystemPrompt(), _NoteRequest(sent)]
            )
        except _ABOUT_A_RESPONSE as error:
            complaint = error
    prompts = (n for n, message in enumerate(messages) if any(isinstance(p, UserPromptPart) for p in message.parts))
    responses = [message for message in messages[max(prompts) :] if isinstance(message, ModelResponse)]
    if not responses:
        name = getattr(agent.model, "model_name", str(agent.model))
        raise complaint or ai.ModelEmptyResponseError(name, "the provider sent no reply.")
    return responses


class Unsent(NamedTuple):
    """A request as the stock client would have sent it."""

    request: httpx2.Request
    options: dict[str, Any]
    """What the SDK gives the HTTP client beside it."""
    context: ModelRequestContext
    """What the agent gave the model."""


@dataclass
class _KeepContext(AbstractCapability[Any]):
    """Keeps what the agent gave the model for a request that failed."""

    contexts: list[ModelRequestContext]

    async def on_model_request_error(self, ctx: Any, *, request_context: Any, error: Exception) -> NoReturn:
        self.contexts.append(request_context)
        raise error


async def unsent_request(agent: Agent[Any, Any], request: Request, client: httpx2.AsyncClient) -> Unsent:
    """Run the agent as far as `client`, which must be its model's HTTP client. Nothing is sent."""
    if settings_of(agent, request).get("openai_transport") == "websocket":
        raise ValueError("a request over a WebSocket does not pass the HTTP client, and so would be sent.")
    history = [message for block in request.marked_history() for message in block.messages]
    contexts: list[ModelRequestContext] = []
    with diverted(client) as diversion:
        try:
            capabilities = [ReinjectSystemPrompt(), _KeepContext(contexts)]
            await agent_run(agent, request)(request.prompt, message_history=history, capabilities=capabilities)
        except Exception:
            if not diversion.requests:
                raise
    return Unsent(diversion.requests[0], diversion.options, contexts[0])


@cache
def _output_type(output: OutputFormat) -> Any:
    return _OUTPUT_MODES[output.mode](StructuredDict(json.loads(output.schema), name=output.name))
