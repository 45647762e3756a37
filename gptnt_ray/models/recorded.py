"""A model's answer as a journal holds it, and back."""

import json
from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, ModelResponsePart, ToolCallPart
from pydantic_core import to_json, to_jsonable_python

from gptnt_ray.game.record import PER_TOKEN, CallRecord, name_of_block
from gptnt_ray.models.request import Completion, encodable
from gptnt_ray.models.sent import RequestLog

_COPIED = ("blocked", "usage", "model_seconds", "waited_seconds", "calls_in_flight", "served_model")
_COUNTS = ("input_tokens", "output_tokens")
_DEEPEST = 100  # pydantic reads no JSON that is nested over 200 deep


def call_record(completion: Completion, log: RequestLog, blocks: dict[str, bytes]) -> CallRecord:
    """Write down a call, and put its pictures, long prompts, logprobs and token ids in `blocks`."""
    # Addresses, a fallback's errors and what a filter said are left out, since they may hold a key.
    received = () if completion.blocked is not None else completion.received
    responses = [
        replace(each, parts=[*map(_with_text_arguments, each.parts)], provider_url=None, failed_attempts=None)
        for each in received
    ]
    return CallRecord(
        request=log.entries(completion.sent, blocks),
        responses=_stored(
            ModelMessagesTypeAdapter.dump_python([*responses], exclude_none=True, warnings=False), blocks
        ),
        **{name: getattr(completion, name) for name in _COPIED},
    )


def completion_of(call: CallRecord) -> Completion:
    """Give back the completion that was written down."""
    # pydantic-ai does not check a provider's further counts when they come, and would refuse odd ones now.
    written = [{**each, "usage": {name: each["usage"][name] for name in _COUNTS}} for each in call.responses]
    responses = ModelMessagesTypeAdapter.validate_json(to_json(written))
    return Completion(cast(list[ModelResponse], responses), **{name: getattr(call, name) for name in _COPIED})


def _with_text_arguments(part: ModelResponsePart) -> ModelResponsePart:
    """Write a tool call's arguments as the history does. As data, a NaN or half an emoji would come back changed."""
    if isinstance(part, ToolCallPart) and isinstance(part.args, dict):
        return replace(part, args=json.dumps(part.args))
    return part


def _stored(value: Any, blocks: dict[str, bytes], depth: int = 0) -> Any:
    """Turn what a provider sent into JSON data, whatever it is. What it has for each token goes into `blocks`."""
    match value:
        case str():
            return encodable(value)
        case None | int() | float():
            return value
        case _ if depth > _DEEPEST:
            return json.dumps(value, default=str)
        case dict():
            stored = {encodable(str(key)): _stored(inner, blocks, depth + 1) for key, inner in value.items()}
            for key in PER_TOKEN:
                if isinstance(stored.get(key), list) and stored[key]:
                    block = to_json(stored.pop(key), inf_nan_mode="constants")
                    blocks[name := name_of_block(block)] = block
                    stored[f"{key}_block"] = name
            return stored
        case list() | tuple():
            return [_stored(inner, blocks, depth + 1) for inner in value]
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
