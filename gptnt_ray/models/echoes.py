"""Take out of a reply the keys that a provider or a gateway has repeated in it, before anything reads it."""

from collections.abc import Collection
from typing import Any

from pydantic_ai.messages import ModelResponse, ThinkingPart

from gptnt_ray.config.secrets import hide_only, unmistakable_secrets
from gptnt_ray.game.record import PER_TOKEN

_DEEPEST = 100


def without_keys(response: ModelResponse) -> ModelResponse:
    """Change a response in place, so that the game, the history and the journal all have the same text."""
    secrets = unmistakable_secrets()
    for part in response.parts:
        if (hidden := _hidden(vars(part), secrets)) != vars(part):
            vars(part).update(hidden)
            if isinstance(part, ThinkingPart):
                part.signature = None  # it no longer fits, and the provider would refuse it
            for holder in (response, part):  # its tokens would spell the key out
                details = holder.provider_details or {}
                holder.provider_details = {name: each for name, each in details.items() if name not in PER_TOKEN}
    for fields in (vars(response), vars(response.usage)):
        fields.update(_hidden(fields, secrets))
    return response


def _hidden(value: Any, secrets: Collection[str], depth: int = _DEEPEST) -> Any:
    if isinstance(value, str):
        return hide_only(value, secrets)
    if isinstance(value, dict) and depth:
        # What a reply has for each token is long, and each piece too short to hold a key.
        return {key: each if key in PER_TOKEN else _hidden(each, secrets, depth - 1) for key, each in value.items()}
    if isinstance(value, list) and depth:
        return [_hidden(each, secrets, depth - 1) for each in value]
    return value
