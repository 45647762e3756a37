"""Name a failed model call, and say what is worth trying next. It is matched by type and status."""

import os
import re
from collections.abc import Iterable, Iterator
from http import HTTPStatus

from pydantic_ai import exceptions as ai

from gptnt_ray.game.seat import Remedy, SeatError
from gptnt_ray.players.messages import encodable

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
_SECRET_NAME = re.compile(r"key|token|secret|password|authorization", re.IGNORECASE)
_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 600


def seat_error(error: Exception, secrets: Iterable[str]) -> SeatError:
    cause, remedy = next((cause, remedy) for kind, cause, remedy in _KINDS if isinstance(error, kind))
    detail = redacted(encodable(str(error)), secrets)[:_LONGEST_MESSAGE] or type(error).__name__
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


def redacted(text: str, secrets: Iterable[str]) -> str:
    """Providers echo keys in their errors, and errors are stored."""
    for secret in secrets:
        text = text.replace(secret, "[hidden]")
    return text


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and len(value) >= _SHORTEST_SECRET


def secrets_in(settings: object) -> tuple[str, ...]:
    """Values with a secret-sounding name, in `settings` or in the environment. The longest come first."""

    def found(value: object, name: str) -> Iterator[str]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from found(inner, str(key))
        elif isinstance(value, list):
            for inner in value:
                yield from found(inner, name)
        elif isinstance(value, str) and is_secret(name, value):
            yield from (value, value.strip().removeprefix("Bearer "))

    return tuple(sorted({*found(settings, ""), *found(dict(os.environ), "")}, key=len, reverse=True))
