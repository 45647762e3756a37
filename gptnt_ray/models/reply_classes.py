"""The classes of reply, and what each leads to. `docs/reference/faults.md` has the same table in words."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic_ai import exceptions as ai

from gptnt_ray.game.seat import ErrorAction, SeatError
from gptnt_ray.models.received import Received

ReplyClass = Literal["own", "filtered", "too large", "cannot work", "passing", "slow down", "unknown"]
_ACTIONS: dict[ReplyClass, ErrorAction] = {
    "too large": "fail",
    "cannot work": "stop",
    "passing": "retry",
    "slow down": "retry",
    "unknown": "resume",
}
"""What follows once a session's own tries have failed."""


@dataclass(frozen=True)
class Circumstances:
    """What we know of a call that its reply does not say."""

    has_answered: bool = False
    """Whether the endpoint has given this player a good reply."""
    max_tokens: int | None = None
    window: int | None = None
    is_truncated: bool = False
    """Whether the reply counts far fewer tokens than were sent."""


class Row(NamedTuple):
    """One kind of reply: its class, how it is put to the user, how it is known, and the setting that mends it."""

    name: ReplyClass
    cause: str
    fits: Callable[[Received, Circumstances], object]
    advice: str = ""

    def error(self, received: Received) -> SeatError:
        """Give the fault that a reply of this kind is."""
        message = f"{self.cause}: {received.account}" + (f" ({self.advice})" if self.advice else "")
        return SeatError(message, _ACTIONS[self.name], received.retry_after, self.name == "slow down")


def _pattern(*choices: str) -> Callable[[str], object]:
    return re.compile("|".join(choices), re.MULTILINE).search


_TOO_LARGE = _pattern(
    r"context[ _-]?(length|window|size|limit)",
    r"max(imum)?[ _-](model|sequence|seq|prompt|input)[ _-]len",
    r"(prompt|input|request|payload|conversation|messages)\b.{0,40}(?<!took )(?<!taking )too[ _](long|large)",
    r"too many (input |prompt )?tokens|token limit|model takes at most|range of input length",
    r"(prompt|input)\b.{0,60}(tokens?.{0,60}(exceed|must be <=|less than)|(exceed|longer than).{0,60}tokens?)",
)
_PICTURES = _pattern(
    r"(at most|too many|more than|up to|only|(maximum|limit) of) (\w+ )?(images?|pictures?)\b(?! (size|type))",
    r"number of images|image (count|limit)|limit[-_]mm[-_]per[-_]prompt|not a (multimodal|vision)",
    r"(not|n't|no endpoints.*) supports? (images?|vision|multimodal)",
    r"(images?|image_url)( input)? (is|are) (not|only) supported|too much media|unknown variant .image_url",
)
_FILTER = _pattern(
    r"content[ _-]?(filter|polic|moderation|management|safety)|^\w+_policy$|policy_?violation|usage polic",
    r"invalid_prompt|data_?inspection|flagged|inappropriate|safety system|prohibited[ _]content|content exists risk",
    r"(sensitive|unsafe) (content|information|words)|guardrail|content violates|usage guidelines|safety_check|censor",
)
_MAX_TOKENS = _pattern(r"max_?(completion_|output_?)?tokens.{0,60}(too large|must be|maximum|at most|less than|range)")
_ACCOUNT = _pattern(
    r"(account|access|organi[sz]ation)\b.{0,30}(terminated|suspended|flagged|banned|deactivated)|access_term"
)
_NO_MONEY = _pattern(r"insufficient[ _](credit|quota|balance|funds)|credit balance")
_BUSY = _pattern(r"rate[ _]?limit|overloaded|too many requests|queue is full|in[ _-]flight|throttl|per min|please wait")
_PASSING = _pattern(r"please (retry|try again)|temporar")
_OUTAGE = _pattern(r"unavailable|time[d ]*out")

_FILTERED_FINISH = _pattern(r"filter|safety|sensitive|guardrail|moderat|escalation|refusal|block")
_FAULTY_FINISH = _pattern(r"abort|error|cancel|timeout|resource|fail|interrupt|incomplete|missing")
_OWN_FINISH = _pattern(r"stop|eos|^end|complete|length|max_|continuation|repeti|malformed|tool|function|language")
_HAS_RUN_FINISH = _pattern(r"length|max_|malformed|tool_call")
_LENGTH_FINISH = _pattern(r"length|max_")
_SHORTEST_OWN_LIMIT = 256
RAISE_THE_WINDOW = (
    "raise the server's context window, with --max-model-len for vLLM, --context-length for SGLang, --ctx-size for "
    "llama.cpp or OLLAMA_CONTEXT_LENGTH (num_ctx) for Ollama; or lower max_tokens or input_tokens_limit"
)


def _raised(*kinds: type[Exception]) -> Callable[[Received, Circumstances], bool]:
    return lambda reply, _: isinstance(reply.exception, kinds)


def _is_too_large(reply: Received, _: Circumstances) -> object:
    if reply.status == 429 or _BUSY(reply.words):  # rate limits speak of tokens too
        return "request too large" in reply.words  # for any minute's allowance, so no wait can mend it
    is_worded = reply.status in (None, 400, 422, 500, 502) and _TOO_LARGE(reply.words)
    return is_worded or reply.status == 413 or isinstance(reply.exception, ai.ModelContextWindowExceededError)


def _is_filtered(reply: Received, _: Circumstances) -> object:
    # A gateway may pass a filter's words on in a 500 or a 502, but the filter itself can be down too.
    is_passed_on = reply.status in (500, 502) and not _OUTAGE(reply.words)
    is_worded = (reply.status in (None, 400, 403, 422) or is_passed_on) and _FILTER(reply.words)
    return is_worded or reply.status == 451 or isinstance(reply.exception, ai.ContentFilterError)


def _is_cut_by_server(reply: Received, call: Circumstances) -> bool:
    """Say whether a reply ended for its length before it had used what `max_tokens` allows."""
    read, written = reply.usage.input_tokens, reply.usage.output_tokens
    if reply.finish in ("model_context_window_exceeded", "model_length"):
        return True
    allowed = call.max_tokens or _SHORTEST_OWN_LIMIT
    if read is None or written is None or written >= allowed or not _LENGTH_FINISH(reply.finish):
        return False
    if call.window and read + written >= call.window - 1:
        return True
    # Only `length` does not say which limit it was. A round count is the most that this model ever writes.
    is_round = written >= 1000 and 0 in (written % 1000, written % 1024)
    return reply.finish == "length" and written < 0.9 * allowed and not is_round


def _is_empty(reply: Received, _: Circumstances) -> bool:
    """Say whether nothing shows that the model ran. A user's own model need count no tokens."""
    has_run = reply.thinking or (reply.usage.output_tokens and reply.finish) or _HAS_RUN_FINISH(reply.finish)
    return not (reply.text or has_run) and reply.responses[-1].provider_name is not None


def _is_broken_off(reply: Received, _: Circumstances) -> object:
    if not reply.finish or _FAULTY_FINISH(reply.finish):
        return reply.finish
    return not (_OWN_FINISH(reply.finish) or reply.text.endswith(("}", "</action>", "```")))


ERRORS = (
    Row("too large", "the request is too long", _is_too_large, RAISE_THE_WINDOW),
    Row(
        "cannot work",
        "the server does not take this many pictures",
        lambda reply, _: reply.status in (None, 400, 404, 422, 500) and _PICTURES(reply.words),
        "raise its limit, with --limit-mm-per-prompt for vLLM; or lower max_observations_per_request",
    ),
    Row("cannot work", "the provider has limited this account", lambda reply, _: _ACCOUNT(reply.words)),
    Row("filtered", "a content filter blocked it", _is_filtered),
    Row(
        "cannot work",
        "max_tokens is refused",
        lambda reply, _: reply.status in (400, 422) and _MAX_TOKENS(reply.words),
        "lower it",
    ),
    Row(
        "slow down",
        "too many calls are in flight",
        lambda reply, _: reply.status == 402 and (reply.retry_after is not None or _BUSY(reply.words)),
    ),
    Row(
        "passing",
        "a gateway failed",
        lambda reply, call: (
            reply.is_from_gateway and (reply.status == 400 or (call.has_answered and reply.status in (401, 403, 404)))
        ),
    ),
    Row("cannot work", "the account's quota is used up", _raised(ai.ModelQuotaExceededError)),
    Row(
        "cannot work", "the account's quota is used up", lambda reply, _: reply.status == 402 or _NO_MONEY(reply.words)
    ),
    Row("cannot work", "the key was refused", _raised(ai.ModelAuthenticationError)),
    Row("cannot work", "the key was refused", lambda reply, _: reply.status in (401, 403)),
    Row("cannot work", "the provider does not know this model", _raised(ai.ModelNotFoundError)),
    Row("cannot work", "the provider does not know this model", lambda reply, _: reply.status == 404),
    Row("cannot work", "the player's settings cannot be used", _raised(ai.UserError)),
    Row("slow down", "rate limit", _raised(ai.ModelRateLimitError)),
    Row("slow down", "rate limit", lambda reply, _: reply.status == 429),
    Row("slow down", "the server is busy", lambda reply, _: reply.status in (503, 529) or _BUSY(reply.words)),
    Row("passing", "the provider failed", lambda reply, _: reply.status in (408, 409, 499) or _PASSING(reply.words)),
    Row("unknown", "the request was rejected", lambda reply, _: 400 <= (reply.status or 0) < 500),
    Row("unknown", "the request was rejected", _raised(ai.ModelRequestRejectedError)),
    Row("passing", "no connection", _raised(ai.ModelConnectionError)),
    Row("passing", "no reply before the deadline (limits.deadline_s)", _raised(TimeoutError)),
    Row("passing", "the provider failed", lambda reply, _: reply.replies or reply.status),
    Row("passing", "the call failed", lambda *_: True),
)
"""For a call that gave an error. The first that fits holds."""

RESPONSES = (
    Row(
        "cannot work",
        "the provider refuses to put reasoning in a reply",
        lambda reply, _: reply.details.get("refusal_category") == "reasoning_extraction",
        "set thinking_method to inner-monologue",
    ),
    Row("cannot work", "the provider has limited this account", lambda reply, _: "limited_disabled" in reply.finish),
    Row(
        "filtered",
        "a content filter blocked it",
        lambda reply, _: reply.responses[-1].finish_reason == "content_filter" or _FILTERED_FINISH(reply.finish),
    ),
    Row(
        "too large",
        "the server silently dropped part of the request",
        lambda _, call: call.is_truncated,
        RAISE_THE_WINDOW,
    ),
    Row("too large", "the server cut the reply short of max_tokens", _is_cut_by_server, RAISE_THE_WINDOW),
    Row("passing", "the reply was empty", _is_empty),
    Row("passing", "the reply was not finished", _is_broken_off),
    Row("own", "the model answered", lambda *_: True),
)
"""For a call that gave a response. The first that fits holds."""


def class_of(reply: Received, call: Circumstances | None = None) -> Row:
    """Find the row for what came back."""
    is_error = not reply.responses or (reply.error is not None and not (reply.text and _OWN_FINISH(reply.finish)))
    call = call or Circumstances()
    return next(each for each in (ERRORS if is_error else RESPONSES) if each.fits(reply, call))
