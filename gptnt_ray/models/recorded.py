"""A model's answer as a journal holds it, and back."""

from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from pydantic_core import to_json, to_jsonable_python

from gptnt_ray.game.record import CallRecord, name_of_block
from gptnt_ray.models.request import Completion, encodable
from gptnt_ray.models.sent import RequestLog

_COPIED = ("blocked", "usage", "model_seconds", "waited_seconds", "calls_in_flight")


def call_record(completion: Completion, log: RequestLog, blocks: dict[str, bytes]) -> CallRecord:
    """Write down a call, and put its pictures, long prompts and logprobs in `blocks`."""
    # Addresses, a fallback's errors and what a filter said are left out, since they may hold a key.
    received = () if completion.blocked is not None else completion.received
    responses = [replace(each, provider_url=None, failed_attempts=None) for each in received]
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
    written = [{**each, "usage": {**each["usage"], "details": {}}} for each in call.responses]
    responses = ModelMessagesTypeAdapter.validate_json(to_json(written))
    return Completion(cast(list[ModelResponse], responses), **{name: getattr(call, name) for name in _COPIED})


def _stored(value: Any, blocks: dict[str, bytes]) -> Any:
    """Turn what a provider sent into JSON data, whatever it is. Logprobs can be far larger than all the rest."""
    match value:
        case str():
            return encodable(value)
        case {"logprobs": [_, *_] as logprobs, **rest}:
            block = to_json(_stored(logprobs, blocks), inf_nan_mode="constants")
            blocks[name := name_of_block(block)] = block
            return {**_stored(rest, blocks), "logprobs_block": name}
        case dict():
            return {encodable(str(key)): _stored(inner, blocks) for key, inner in value.items()}
        case list() | tuple():
            return [_stored(inner, blocks) for inner in value]
        case None | int() | float():
            return value
    return to_jsonable_python(value, bytes_mode="base64", fallback=str)
