from dataclasses import dataclass
from typing import Generic, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, field_validator
from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    BinaryContent,
    ModelMessage,
    ModelResponse,
)
from pydantic_ai.usage import RunUsage
from whenever import Instant

from gptnt_ray.game.outputs import AIResponseErrorType
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.players.capabilities import PlayerCapabilities

OutputT = TypeVar("OutputT")
AgentMessageInput = str | list[str | BinaryContent]


@dataclass(frozen=True)
class PlayerDeps:
    """What an agent's own instructions and tools are given as `ctx.deps`."""

    capabilities: PlayerCapabilities
    protocol: PlayerProtocol


class AgentCallResult(BaseModel, Generic[OutputT]):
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
    def check_no_tools_in_messages(cls, messages: list[ModelMessage]) -> list[ModelMessage]:
        parts = (part for message in messages for part in message.parts)
        if any(isinstance(part, BaseToolCallPart | BaseToolReturnPart) for part in parts):
            raise ValueError("new_messages must hold no tool call or tool return.")
        return messages

    @field_validator("new_messages")
    @classmethod
    def check_final_message_is_model_response(cls, messages: list[ModelMessage]) -> list[ModelMessage]:
        if messages and not isinstance(messages[-1], ModelResponse):
            raise ValueError("new_messages must end with the model's response.")
        return messages


class DispatchedAgentCallResult(AgentCallResult[OutputT], Generic[OutputT]):
    dispatched_at: Instant

    @classmethod
    def from_agent_call(cls, agent_call_result: AgentCallResult[OutputT]) -> Self:
        return cast(Self, cls.model_construct(**{**dict(agent_call_result), "dispatched_at": Instant.now()}))
