"""What came back from one attempt at a call, in the same terms for every provider."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from traceback import format_exception_only
from typing import Any

import httpx2
from pydantic_ai.exceptions import ModelHTTPError, ModelInvalidResponseError
from pydantic_ai.messages import ModelResponse

from gptnt_ray.config.secrets import hide
from gptnt_ray.game.record import Usage
from gptnt_ray.models.counting import counted
from gptnt_ray.models.reading import per_token_details, read_leniently, well_typed
from gptnt_ray.models.request import encodable, plain_response, text_of

_REPLY_KEYS = {"choices", "candidates", "content", "output", "usage", "usageMetadata"}
_ECHO_KEYS = {"input", "flagged_input", "prompt", "messages", "content"}
"""An error may repeat our request under these, and its words must not be taken for the provider's."""
_LONGEST_MESSAGE = 600


@dataclass
class Received:
    """The responses that pydantic-ai read, any exception that it raised, and the HTTP replies behind both.

    The HTTP replies say more: pydantic-ai drops an error beside a reply, and the usage of a reply that it cannot read.
    """

    responses: Sequence[ModelResponse] = ()
    exception: Exception | None = None
    replies: Sequence[httpx2.Response] = ()
    usual_model: str | None = None
    """What earlier replies named. It has been searched for secrets already."""
    bodies: list[Any] = field(init=False)

    def __post_init__(self) -> None:
        self.bodies = [_body_of(reply) for reply in self.replies]
        is_refused = isinstance(self.exception, ModelInvalidResponseError) and self.bodies
        if is_refused and (response := read_leniently(self.bodies[-1])):
            self.responses, self.exception = [response], None
        self.responses = [*map(well_typed, self.responses)]
        if self.responses and self.bodies and (details := per_token_details(self.bodies[-1])):
            self.responses[-1].provider_details = details | self.details

    @cached_property
    def usage(self) -> Usage:
        """What it says that it used. Counts that are missing or absurd are None."""
        return counted(self.responses, [body for body in self.bodies if isinstance(body, dict)])

    @cached_property
    def text(self) -> str:
        """What the model wrote for us, without white space around it."""
        return text_of(plain_response(self.responses[-1])).strip() if self.responses else ""

    @property
    def thinking(self) -> str:
        return (self.responses[-1].thinking or "").strip() if self.responses else ""

    @property
    def details(self) -> dict[str, Any]:
        return (self.responses[-1].provider_details or {}) if self.responses else {}

    @cached_property
    def finish(self) -> str:
        """Why the reply ended, in the provider's own word and in lower case. It is empty if there is none."""
        mapped = self.responses[-1].finish_reason if self.responses else None
        assumed = mapped if mapped != "stop" else None  # pydantic-ai takes silence for "stop"
        return str(self.details.get("finish_reason") or assumed or "").lower()

    @cached_property
    def model(self) -> str | None:
        """The model that the reply names."""
        match self.bodies[-1:]:
            case [{"model": str(name)} | {"modelVersion": str(name)}]:
                pass
            case [dict()]:  # pydantic-ai would fill in the name that we asked for
                name = ""
            case _:
                name = (self.responses[-1].model_name or "") if self.responses else ""
        return name if name == self.usual_model else hide(encodable(name[:_LONGEST_MESSAGE])) or None

    @cached_property
    def error(self) -> Any:
        """The provider's account of what went wrong, whatever the status. None if there is none."""
        if self.replies and self.replies[-1].is_error:
            return self.bodies[-1]
        match self.bodies[-1:]:
            case [{"error": error}] if error:
                return error
            case [{"choices": [{"error": error}, *_]}] if error:
                return error
            case [dict(body)] if body and not self.responses and _REPLY_KEYS.isdisjoint(body):
                return body
        return getattr(self.exception, "body", None) if isinstance(self.exception, ModelHTTPError) else None

    @cached_property
    def status(self) -> int | None:
        """The error's HTTP status. Gateways that have begun a 200 give it in the body."""
        if self.replies and self.replies[-1].is_error:
            return self.replies[-1].status_code
        match self.error:
            case {"code": code} if str(code) in map(str, range(400, 600)):
                return int(code)
        return getattr(self.exception, "status_code", None)

    @property
    def is_from_gateway(self) -> bool:
        """Whether an error came with no JSON, as from a proxy in front of the provider."""
        return bool(self.replies) and self.replies[-1].is_error and not (self.error and type(self.error) is not str)

    @property
    def may_be_from_proxy(self) -> bool:
        """Whether a call failed in a way in which a proxy can fail it."""
        is_providers_own = isinstance(self.error, dict | list) and self.status not in (403, 407, 502, 503, 504)
        return not (self.responses or is_providers_own)

    @cached_property
    def words(self) -> str:
        """The error's keys, codes and messages in lower case, one on each line. A web page has none."""
        if isinstance(self.error, str) and self.error.lstrip().startswith("<"):
            return ""
        return "\n".join(_words(self.error)).lower()

    @property
    def retry_after(self) -> float | None:
        """The seconds for which it asks us to wait."""
        stated: float | None = getattr(self.exception, "retry_after", None)
        if stated is None and self.replies:
            return ModelHTTPError(429, "", headers=self.replies[-1].headers).retry_after
        return stated

    @property
    def account(self) -> str:
        """The provider's words for a user to read, with no secret in them."""
        if self.error is not None:
            said = (
                self.error if isinstance(self.error, str) else json.dumps(self.error, ensure_ascii=False, default=str)
            )
            text = f"{self.status or ''} {said}".strip()
        elif self.exception:
            kind, _, said = "".join(format_exception_only(self.exception)).strip().partition(": ")
            text = said or kind
        else:
            reasons = (
                self.details.get(key) for key in ("finish_reason", "block_reason", "refusal_category", "refusal")
            )
            counts = f"{self.usage.input_tokens or 'no'} tokens in and {self.usage.output_tokens or 'no'} out"
            said = ", ".join(str(reason) for reason in reasons if reason)
            text = f"it ended with {said or 'no finish reason'}, after {counts}"
        return hide(encodable(text))[:_LONGEST_MESSAGE]


def _body_of(reply: httpx2.Response) -> Any:
    try:
        return reply.json()
    except httpx2.ResponseNotRead:  # a stream, or a reply that was cut off
        return None
    except (ValueError, RecursionError):
        return reply.text


def _words(value: Any, depth: int = 8) -> Iterator[str]:
    if isinstance(value, str):
        yield value[: 2 * _LONGEST_MESSAGE]
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            if inner:
                yield str(key)
                yield from () if key in _ECHO_KEYS else _words(inner, depth - 1)
    elif isinstance(value, list) and depth:
        for inner in value:
            yield from _words(inner, depth - 1)
