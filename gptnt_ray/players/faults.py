"""Name a failed model call, and say what is worth trying next. It is matched by type and status."""

from http import HTTPStatus

from pydantic_ai import exceptions as ai

from gptnt_ray.game.seat import Remedy, SeatError
from gptnt_ray.players.messages import encodable
from gptnt_ray.project.secrets import hide

_KINDS: tuple[tuple[type[Exception], str, Remedy], ...] = (
    (ai.ModelAuthenticationError, "the key was refused", "stop"),
    (ai.ModelNotFoundError, "the provider does not know this model", "stop"),
    (ai.ModelQuotaExceededError, "the account's quota is used up", "stop"),
    (ai.UserError, "the player's settings cannot be used", "stop"),
    (ai.ModelContextWindowExceededError, "the request is too long; lower input_tokens_limit", "replay"),
    (ai.ModelRequestRejectedError, "the request was rejected", "replay"),
    (ai.ModelRateLimitError, "rate limit", "retry"),
    (ai.ModelConnectionError, "no connection", "retry"),
    (TimeoutError, "no reply before the deadline (limits.deadline_s)", "retry"),
    (ai.AgentRunError, "the provider failed", "retry"),
    (Exception, "the call failed", "retry"),
)
_LONGEST_MESSAGE = 600


def seat_error(error: Exception) -> SeatError:
    cause, remedy = next((cause, remedy) for kind, cause, remedy in _KINDS if isinstance(error, kind))
    detail = hide(encodable(str(error)))[:_LONGEST_MESSAGE] or type(error).__name__
    is_rate_limit = remedy == "retry" and isinstance(error, ai.ModelRateLimitError | ai.ModelOverloadedError)
    return SeatError(f"{cause}: {detail}", remedy, getattr(error, "retry_after", None), is_rate_limit)


def is_overflow(error: Exception) -> bool:
    """pydantic-ai knows the large providers' way of saying it, but not llama-server's or `transformers serve`'s."""
    if isinstance(error, ai.ModelContextWindowExceededError):
        return True
    return isinstance(error, ai.ModelRequestRejectedError) and (
        getattr(error, "status_code", None) == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        or error.provider_error_type == "exceed_context_size_error"
        or "but the model takes at most" in str(error.body)  # it sends nothing but this sentence
    )
