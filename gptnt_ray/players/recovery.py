"""Turn what a model did wrong into a scored turn. A provider's fault is not recovered: it is raised again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

from pydantic_ai.exceptions import ContentFilterError, ModelRequestRejectedError
from pydantic_ai.messages import ModelMessage

from gptnt_ray.game.outputs import AIResponseErrorType as Flag
from gptnt_ray.game.outputs import DoNothingAction, SendMessageAction
from gptnt_ray.models.messages import encodable, usage_of
from gptnt_ray.players.call_result import AgentCallResult
from gptnt_ray.players.parsing.parsers import ReplyError

BLOCKED_NOTICE = (
    "[Automatic notice, not written by your partner] A content filter blocked your partner's turn. "
    "If you have just written to them, say it again in other words."
)
_FILTER_CODES = (
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "ResponsibleAIPolicyViolation",
)


class RecoveryStrategy(Protocol):
    def can_handle(self, exception: Exception) -> bool: ...

    def recover(
        self, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None
    ) -> AgentCallResult[Any]: ...


@dataclass(frozen=True)
class _Blocked:
    """The turn stays out of the history, where it would set the filter off again."""

    notice: str

    def can_handle(self, exception: Exception) -> bool:
        if isinstance(exception, ModelRequestRejectedError):
            return exception.provider_error_code in _FILTER_CODES
        return isinstance(exception, ContentFilterError)

    def recover(
        self, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None
    ) -> AgentCallResult[Any]:
        return AgentCallResult(
            output=SendMessageAction(message=self.notice),
            thoughts=None,
            usage=usage_of(new_messages),
            new_messages=[],
            ai_response_error=[Flag.guardrail_violation],
            raw_output=raw_model_output or encodable(getattr(exception, "message", str(exception))),
        )


@dataclass(frozen=True)
class _Unusable:
    keeps_text_as_message: bool

    def can_handle(self, exception: Exception) -> bool:
        return isinstance(exception, ReplyError)

    def recover(
        self, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None
    ) -> AgentCallResult[Any]:
        message = SendMessageAction(message=raw_model_output or "")
        return AgentCallResult(
            output=message if self.keeps_text_as_message else DoNothingAction(),
            thoughts=None,
            usage=usage_of(new_messages),
            new_messages=new_messages,
            ai_response_error=exception.flags if isinstance(exception, ReplyError) else [Flag.unknown],
            raw_output=raw_model_output,
        )


@dataclass(frozen=True)
class ExceptionRecoveryChain:
    strategies: Sequence[RecoveryStrategy]

    @classmethod
    def with_default_strategies(cls) -> Self:
        return cls([_Blocked(BLOCKED_NOTICE), _Unusable(keeps_text_as_message=False)])

    @classmethod
    def with_reflection_recovery(cls) -> Self:
        return cls([_Blocked("<error>"), _Unusable(keeps_text_as_message=True)])

    def recover(
        self, *, exception: Exception, new_messages: list[ModelMessage], raw_model_output: str | None = None
    ) -> AgentCallResult[Any]:
        """The result of the first strategy that can handle `exception`. With none, it is raised again."""
        for strategy in self.strategies:
            if strategy.can_handle(exception):
                return strategy.recover(exception, new_messages, raw_model_output)
        raise exception
