"""A model's answer as a journal holds it, and back."""

from dataclasses import replace
from typing import Any, cast

from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from pydantic_core import to_json, to_jsonable_python

from gptnt_ray.game.record import CallRecord, Entry
from gptnt_ray.models.request import Completion, encodable

_COPIED = ("blocked", "usage", "model_seconds", "waited_seconds", "calls_in_flight")


def call_record(completion: Completion, request: list[Entry]) -> CallRecord:
    """Write down a call. Addresses, a fallback's errors and what a filter said are left out: they may hold a key."""
    received = () if completion.blocked is not None else completion.received
    responses = [replace(each, provider_url=None, failed_attempts=None) for each in received]
    written = _encodable(ModelMessagesTypeAdapter.dump_python([*responses], exclude_none=True))
    return CallRecord(request=request, responses=written, **{name: getattr(completion, name) for name in _COPIED})


def completion_of(call: CallRecord) -> Completion:
    """Give back the completion that was written down."""
    responses = ModelMessagesTypeAdapter.validate_json(to_json(call.responses))
    return Completion(cast(list[ModelResponse], responses), **{name: getattr(call, name) for name in _COPIED})


def _encodable(value: Any) -> Any:
    """Turn what a provider sent into JSON data, whatever it is."""
    match value:
        case str():
            return encodable(value)
        case dict():
            return {encodable(str(key)): _encodable(inner) for key, inner in value.items()}
        case list() | tuple():
            return [*map(_encodable, value)]
        case None | int():
            return value
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings", fallback=str)
