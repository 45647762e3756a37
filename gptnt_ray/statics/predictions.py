"""A model's reply to one item, and the answer in it."""

import re
from dataclasses import asdict

from pydantic import BaseModel
from pydantic_ai.messages import ThinkingPart

from gptnt_ray.game.actions import AIResponseErrorType as Flag
from gptnt_ray.models.request import Completion, encodable

_FLAGS = re.IGNORECASE | re.DOTALL
# A chat template may have opened <think> itself, so that a reply has only its end.
_REASONING = re.compile(r"<(thought|think)>(.*?)</\1>|\A((?:(?!<think>).)*?)</think>", _FLAGS)
_UNCLOSED_REASONING = re.compile(r"<(?:thought|think)>(.*?)(?=<action>|\Z)", _FLAGS)
_ACTION = re.compile(r"<action>(.*?)(?=</?action>|\Z)", _FLAGS)
_ACTION_TAG = re.compile(r"</?action>", _FLAGS)
_FENCE = re.compile(r"```(?:json|text|plaintext|txt|markdown)?", _FLAGS)
_LAST_LINE = re.compile(r"^[ \t]*(?:final )?answer[ \t]*[:-][ \t]*(\S.*)\Z", re.IGNORECASE | re.MULTILINE)
_BRACKETED_LETTER = re.compile(r"\A<([A-Za-z])>\Z")


class Prediction(BaseModel):
    """The contents of `prediction_<index>.json`. All keys but the last are GPTNT's."""

    index: int
    usage: dict[str, int]
    model: str
    output: str
    """The answer, without reasoning and tags."""
    thoughts: str | None
    raw_output: str
    error: Flag | None
    """The model's own fault, for which the item is wrong."""
    exception: str | None
    """A content filter's words."""
    scored_output: str
    cost_usd: float | None


def read_prediction(index: int, model: str, completion: Completion, *, is_essay: bool = False) -> Prediction:
    """Take the answer from what a call gave. As in a game, a reply that was cut off is not trusted."""
    reply = completion.text
    text, reasoning = _without_reasoning(reply)
    output = text if is_essay else _bare(text)
    parts = (part for response in completion.responses for part in response.parts)
    thoughts = [*(part.content for part in parts if isinstance(part, ThinkingPart)), *reasoning]
    faults = {
        Flag.guardrail_violation: completion.blocked is not None,
        Flag.max_output_tokens_exceeded: any(each.finish_reason == "length" for each in completion.responses[-1:]),
        Flag.action_not_present: not output,
    }
    error = next((flag for flag, holds in faults.items() if holds), None)
    return Prediction(
        index=index,
        usage={key: count for key, count in asdict(completion.usage).items() if count and key != "cost_usd"},
        model=model,
        output=output,
        thoughts="\n".join(filter(None, map(str.strip, thoughts))) or None,
        raw_output=reply,
        error=error,
        exception=completion.blocked and encodable(completion.blocked),
        scored_output="" if error else output,
        cost_usd=completion.usage.cost_usd,
    )


def _without_reasoning(reply: str) -> tuple[str, list[str]]:
    """Split a reply into its first action that is not empty, or else its untagged text, and its reasoning."""
    reasoning = [found[2] or found[3] or "" for found in _REASONING.finditer(reply)]
    reasoning += _UNCLOSED_REASONING.findall(rest := _REASONING.sub("", reply))
    rest = _UNCLOSED_REASONING.sub("", rest)
    texts = [*_ACTION.findall(rest), _ACTION_TAG.sub("", rest)]
    return next(filter(None, map(str.strip, texts)), ""), reasoning


def _bare(text: str) -> str:
    text = _FENCE.sub("", text).strip()
    if last_line := _LAST_LINE.search(text):
        text = last_line[1]
    return _BRACKETED_LETTER.sub(r"\1", text)
