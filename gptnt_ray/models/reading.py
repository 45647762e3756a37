"""Read the replies that pydantic-ai refuses for their envelope, and check those that it takes unchecked."""

from typing import Any

from pydantic_ai.messages import FinishReason, ModelResponse, ModelResponsePart, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.usage import RequestUsage

from gptnt_ray.models.counting import extracted_usage

_FINISH_REASONS: dict[str, FinishReason] = {"length": "length", "content_filter": "content_filter", "error": "error"}
_NAMES = {"model_name", "provider_response_id", "id", "signature", "tool_name", "tool_call_id"}


def read_leniently(body: Any) -> ModelResponse | None:
    """Read a chat completion whose finish reason, usage or id is not as OpenAI's. What the model wrote still counts."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            finish = str(choice.get("finish_reason") or "")
        case _:
            return None
    parts: list[ModelResponsePart]
    match message:
        case {"tool_calls": [{"function": {"name": "final_result", "arguments": str(arguments)}}, *_]}:
            parts = [ToolCallPart("final_result", arguments)]
        case {"content": str(content)} if not message.get("tool_calls"):
            thinking, _, text = content.removeprefix("<think>").rpartition("</think>")
            thinking = thinking or str(message.get("reasoning") or message.get("reasoning_content") or "")
            parts = [ThinkingPart(thinking), TextPart(text)] if thinking else [TextPart(text)]
        case _:
            return None
    return ModelResponse(
        parts,
        usage=extracted_usage(body) or RequestUsage(),
        model_name=body.get("model"),
        provider_name="openai",
        provider_details={"finish_reason": finish},
        finish_reason=_FINISH_REASONS.get(finish, "stop"),
    )


def per_token_details(body: Any) -> dict[str, list[Any]]:
    """Read a chat completion's logprobs, and the token ids that vLLM adds for `return_token_ids`."""
    match body:
        case {"choices": [dict(choice), *_]}:
            logprobs = choice.get("logprobs")
        case _:
            return {}
    found = {
        "logprobs": logprobs.get("content") if isinstance(logprobs, dict) else None,
        "token_ids": choice.get("token_ids"),
        "prompt_token_ids": body.get("prompt_token_ids"),
    }
    return {key: value for key, value in found.items() if isinstance(value, list) and value}


def well_typed(response: ModelResponse) -> ModelResponse:
    """Remove what should be text and is not. It could be neither sent back nor read from a journal."""
    response.parts = [
        part
        for part in response.parts
        if not isinstance(part, TextPart | ThinkingPart) or isinstance(part.content, str)
    ]
    for holder in (response, *response.parts):
        for name in vars(holder).keys() & _NAMES:
            if not isinstance(getattr(holder, name), str):
                setattr(holder, name, "" if name.startswith("tool") else None)
    return response
