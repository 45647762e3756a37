"""GPTNT's own classes for asking a model, over our requests, client and parsers. The product does not use them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar, cast

from pydantic import UUID4, BaseModel, ConfigDict, field_validator
from pydantic_ai import Agent
from pydantic_ai.exceptions import ContentFilterError, ModelEmptyResponseError
from pydantic_ai.messages import BaseToolCallPart, BaseToolReturnPart, ModelMessage, ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RunUsage
from whenever import Instant

from gptnt_ray.experiments.spec import ExperimentSpec
from gptnt_ray.game.actions import AIResponseErrorType, DoNothingAction, PlayerOutputType, SendMessageAction
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.received import Received
from gptnt_ray.models.reply_classes import class_of
from gptnt_ray.models.request import Request, text_of, usage_of
from gptnt_ray.players.capabilities import PlayerCapabilities, PlayerDeps
from gptnt_ray.players.config import PlayerConfig
from gptnt_ray.players.conversation import Conversation
from gptnt_ray.players.parsing.parsers import (
    ParsedReply,
    ReasoningParser,
    ReplyError,
    blocked_reply,
    parse_reflection,
    parser_for,
    unusable_reply,
)
from gptnt_ray.players.prompts.instructions import Prompts, built_in_prompts
from gptnt_ray.players.prompts.requests import (
    REFLECTION_TOKENS,
    AgentMessageInput,
    build_reflection_request,
    build_request,
)

OutputT = TypeVar("OutputT")


class AgentCallResult(BaseModel, Generic[OutputT]):
    """A command, with the messages and the usage of the call that gave it."""

    # The schema of a message is large, and would be built at import for each variant that an annotation names.
    model_config = ConfigDict(defer_build=True)

    output: OutputT
    thoughts: str | None
    usage: RunUsage
    new_messages: list[ModelMessage]
    ai_response_error: list[AIResponseErrorType] = []
    raw_output: str | None = None

    @field_validator("new_messages")
    @classmethod
    def _check_messages(cls, messages: list[ModelMessage]) -> list[ModelMessage]:
        parts = (part for message in messages for part in message.parts)
        if any(isinstance(part, BaseToolCallPart | BaseToolReturnPart) for part in parts):
            raise ValueError("new_messages must hold no tool call or tool return.")
        if messages and not isinstance(messages[-1], ModelResponse):
            raise ValueError("new_messages must end with the model's response.")
        return messages


class DispatchedAgentCallResult(AgentCallResult[OutputT], Generic[OutputT]):
    """A call's result, with the time at which it was carried out."""

    dispatched_at: Instant

    @classmethod
    def from_agent_call(cls, agent_call_result: "AgentCallResult[OutputT]") -> Self:
        """Copy a result, and stamp it with the present time."""
        return cast(Self, cls.model_construct(**{**dict(agent_call_result), "dispatched_at": Instant.now()}))


class ExperimentInstance(ExperimentSpec):
    """GPTNT's record of one execution of a spec. It is here, and not with the spec, since it holds capabilities."""

    session_id: UUID4
    defuser_uuid: UUID4
    expert_uuid: UUID4 | None
    game_uuid: UUID4
    defuser_capabilities: PlayerCapabilities
    expert_capabilities: PlayerCapabilities | None
    start_time: Instant


class _RecoveryStrategy(Protocol):
    def can_handle(self, exception: Exception) -> bool: ...

    def recover(
        self, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None
    ) -> "AgentCallResult[Any]": ...


@dataclass(frozen=True)
class _LostTurn:
    """Recovers from what costs the model its turn: a content filter, or a reply that cannot be used."""

    is_reflection: bool

    def can_handle(self, exception: Exception) -> bool:
        return isinstance(exception, ReplyError) or class_of(Received(exception=exception)).name == "filtered"

    def recover(
        self, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None
    ) -> "AgentCallResult[Any]":
        if isinstance(exception, ReplyError):
            return _result(unusable_reply(exception, raw_model_output, self.is_reflection), new_messages)
        parsed = blocked_reply(raw_model_output or Received(exception=exception).account, self.is_reflection)
        return _result(parsed, new_messages).model_copy(update={"new_messages": []})


@dataclass(frozen=True)
class ExceptionRecoveryChain:
    """Turns what a model did wrong into a scored turn. A provider's fault is raised again."""

    strategies: Sequence[_RecoveryStrategy]

    @classmethod
    def with_default_strategies(cls) -> Self:
        """Make the chain for turns."""
        return cls([_LostTurn(is_reflection=False)])

    @classmethod
    def with_reflection_recovery(cls) -> Self:
        """Make the chain for reflections, which keeps any text as the message."""
        return cls([_LostTurn(is_reflection=True)])

    def recover(
        self, *, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None = None
    ) -> "AgentCallResult[Any]":
        """Give the result of the first strategy that can handle `exception`. With none, it is raised again."""
        for strategy in self.strategies:
            if strategy.can_handle(exception):
                return strategy.recover(exception, new_messages, raw_model_output)
        raise exception


@dataclass(kw_only=True)
class ActionPredictor:
    """Asks an agent for one command. The model is never asked twice, and the caller records the turn."""

    agent: Agent[PlayerDeps, Any]
    capabilities: PlayerCapabilities
    exception_recovery: ExceptionRecoveryChain = field(default_factory=ExceptionRecoveryChain.with_default_strategies)
    reflection_exception_recovery: ExceptionRecoveryChain = field(
        default_factory=ExceptionRecoveryChain.with_reflection_recovery
    )
    prompts: Prompts = field(default_factory=built_in_prompts)
    reasoning_parser: ReasoningParser = field(init=False)
    protocol: PlayerProtocol = field(init=False, repr=False)
    conversation: Conversation = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.reasoning_parser = parser_for(self.capabilities)

    @property
    def model_name(self) -> str:
        """The name of the agent's model."""
        model = self.agent.model
        if model is None:
            raise ValueError("the agent has no model.")
        return model.model_name if isinstance(model, Model) else model

    def configure_for_experiment(self, *, protocol: PlayerProtocol, conversation: Conversation) -> None:
        """Set the role and the history of the next game."""
        self.protocol, self.conversation = protocol, conversation
        self._config = PlayerConfig(self.capabilities, protocol, prompts=self.prompts)

    async def send_request_to_agent(self, *, message_input: AgentMessageInput) -> "AgentCallResult[PlayerOutputType]":
        """Ask for one command."""
        build = partial(build_request, self._config, self.conversation, message_input)
        result = await self._ask(build, self.reasoning_parser.parse, self.exception_recovery)
        if self.protocol.is_playing_alone and isinstance(result.output, SendMessageAction):
            result.output = DoNothingAction()  # a recovery's notice, with nobody to read it
        return result

    async def send_reflection_request(
        self, *, reflection_message: str, max_tokens_override: int = REFLECTION_TOKENS
    ) -> "AgentCallResult[SendMessageAction]":
        """Ask how the game went. `reflection_message` says how it ended."""
        ending, parse = reflection_message, partial(parse_reflection, self.reasoning_parser)
        build = partial(build_reflection_request, self._config, self.conversation, ending, max_tokens_override)
        return await self._ask(build, parse, self.reflection_exception_recovery)

    async def _ask(
        self,
        build: Callable[[], Request],
        parse: Callable[[ModelResponse, PlayerDeps], ParsedReply],
        recovery: ExceptionRecoveryChain,
    ) -> "AgentCallResult[Any]":
        self.conversation.make_room(self.capabilities, build())
        request, text = build(), None
        exchange: list[ModelMessage] = [request.message]
        try:
            responses = await ModelClient(ModelConfig("the agent", self.agent)).send_once(request)
            exchange += responses
            text = text_of(responses[-1])
            _check_ending(Received(responses))
            return _result(parse(responses[-1], self._config.deps), exchange)
        except Exception as exception:
            return recovery.recover(exception=exception, new_messages=exchange, raw_model_output=text)


def _check_ending(received: Received) -> None:
    """Raise pydantic-ai's own errors, as GPTNT's recovery expects, unless the reply is the model's own."""
    kind = class_of(received)
    if kind.name == "filtered":
        raise ContentFilterError(received.account)
    if kind.name != "own":
        raise ModelEmptyResponseError(received.model or "the model", kind.error(received).message)


def _result(parsed: ParsedReply, messages: list[ModelMessage]) -> "AgentCallResult[Any]":
    return AgentCallResult(
        output=parsed.output,
        thoughts=parsed.thoughts,
        usage=usage_of(messages),
        new_messages=messages if messages and isinstance(messages[-1], ModelResponse) else [],
        ai_response_error=parsed.flags,
        raw_output=parsed.raw_output,
    )
