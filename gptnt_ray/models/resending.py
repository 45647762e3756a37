"""Make a model's past replies fit to be sent back to its provider."""

from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ThinkingPart

from gptnt_ray.game.record import PER_TOKEN
from gptnt_ray.models.request import Block

_NO_TEXT = "(No reply was given.)"


def fit_to_resend(message: ModelMessage) -> ModelMessage:
    """Put a placeholder for a reply with no text. Providers refuse blank text, and reasoning that no text follows."""
    if not isinstance(message, ModelResponse):
        return message
    parts = [part for part in message.parts if not isinstance(part, TextPart) or part.content.strip()]
    while parts and not isinstance(parts[-1], TextPart):
        parts.pop()
    if not parts:
        return ModelResponse([TextPart(_NO_TEXT)], usage=message.usage)
    if len(parts) == len(message.parts) and not message.provider_details:
        return message
    # These are never sent, and a history that held each turn's prompt as ids would fill the actor's memory.
    details = {key: value for key, value in (message.provider_details or {}).items() if key not in PER_TOKEN}
    return replace(message, parts=parts, provider_details=details or None)


def unsigned(block: Block) -> Block:
    """Give a block without Claude's signed reasoning, which is refused once anything before it has changed.

    Other providers' signatures hold whatever comes before them, and their models do better with them.
    """
    messages = [_unsigned(each) if isinstance(each, ModelResponse) else each for each in block.messages]
    return block if all(new is old for new, old in zip(messages, block.messages, strict=True)) else Block(messages)


def _unsigned(response: ModelResponse) -> ModelResponse:
    is_claudes = response.provider_name == "anthropic" or "claude" in (response.model_name or "").lower()
    parts = [part for part in response.parts if not (isinstance(part, ThinkingPart) and part.signature)]
    return replace(response, parts=parts) if is_claudes and len(parts) < len(response.parts) else response
