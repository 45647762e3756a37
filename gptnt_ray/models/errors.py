"""Decide whether a failed or unfinished call is the model's doing, and what to try next."""

from http import HTTPStatus

from pydantic_ai import exceptions as ai
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from gptnt_ray.config.secrets import hide
from gptnt_ray.game.seat import ErrorAction, SeatError
from gptnt_ray.models.request import encodable

# Providers' own words, which pydantic-ai takes for an error or does not know.
_THE_MODELS_OWN = {
    *("eos", "eos_token", "end_turn", "stop_sequence"),
    *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "LANGUAGE"),
}


class BilledError:
    """A fault whose tokens are billed all the same."""

    usage: RequestUsage


class _OverflowedError(BilledError, ai.ModelContextWindowExceededError): ...


class _BrokenOffError(BilledError, ai.ModelEmptyResponseError): ...


def _billed(fault: _OverflowedError | _BrokenOffError, response: ModelResponse) -> Exception:
    fault.usage = response.usage
    return fault


def check_ending(response: ModelResponse) -> None:
    """Raise unless the model itself ended the reply, or ran into its own output limit."""
    model, stated = response.model_name or "the model", (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "content_filter":
        raise ai.ContentFilterError(f"blocked by the provider: {response.provider_details}")
    if stated == "model_context_window_exceeded":
        raise _billed(_OverflowedError(model, "the context window filled up during the reply."), response)
    if stated in _THE_MODELS_OWN:
        return
    was_broken_off = response.finish_reason == "error" or (response.finish_reason is None and stated is not None)
    never_began = stated is None and response.provider_name is not None and not (response.text or response.tool_calls)
    if was_broken_off or never_began:
        raise _billed(_BrokenOffError(model, f"the reply was not finished (finish reason: {stated})."), response)


_KINDS: tuple[tuple[type[Exception], str, ErrorAction], ...] = (
    (ai.ModelAuthenticationError, "the key was refused", "stop"),
    (ai.ModelNotFoundError, "the provider does not know this model", "stop"),
    (ai.ModelQuotaExceededError, "the account's quota is used up", "stop"),
    (ai.UserError, "the player's settings cannot be used", "stop"),
    (ai.ModelContextWindowExceededError, "the request is too long; lower input_tokens_limit", "fail"),
    (ai.ModelRequestRejectedError, "the request was rejected", "resume"),
    (ai.ModelRateLimitError, "rate limit", "retry"),
    (ai.ModelConnectionError, "no connection", "retry"),
    (TimeoutError, "no reply before the deadline (limits.deadline_s)", "retry"),
    (ai.AgentRunError, "the provider failed", "retry"),
    (Exception, "the call failed", "retry"),
)
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt", "ResponsibleAIPolicyViolation")
_LONGEST_MESSAGE = 600


def seat_error(error: Exception) -> SeatError:
    """Name a failed call by its type and status, and say what to try next. No secret is left in the message."""
    cause, action = next((cause, action) for kind, cause, action in _KINDS if isinstance(error, kind))
    detail = hide(encodable(str(error)))[:_LONGEST_MESSAGE] or type(error).__name__
    is_rate_limit = action == "retry" and isinstance(error, ai.ModelRateLimitError | ai.ModelOverloadedError)
    return SeatError(f"{cause}: {detail}", action, getattr(error, "retry_after", None), is_rate_limit)


def filter_message(error: Exception) -> str | None:
    """Give the provider's words, if the error is a content filter's. That costs the turn, and is no fault."""
    is_rejected = isinstance(error, ai.ModelRequestRejectedError) and error.provider_error_code in _FILTER_CODES
    if is_rejected or isinstance(error, ai.ContentFilterError):
        return encodable(getattr(error, "message", str(error)))
    return None


def is_overflow(error: Exception) -> bool:
    """Say whether a request was too long. pydantic-ai does not know llama-server's words, or transformers'."""
    if isinstance(error, ai.ModelContextWindowExceededError):
        return True
    return isinstance(error, ai.ModelRequestRejectedError) and (
        getattr(error, "status_code", None) == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        or error.provider_error_type == "exceed_context_size_error"
        or "but the model takes at most" in str(error.body)  # it sends nothing but this sentence
    )
