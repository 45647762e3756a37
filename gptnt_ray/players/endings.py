"""How a response ended decides whose doing it is. Only an ending that we know to be the model's is scored."""

from pydantic_ai.exceptions import ContentFilterError, ModelContextWindowExceededError, ModelEmptyResponseError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

# Providers' own words, which pydantic-ai takes for an error or does not know.
_THE_MODELS_OWN = {
    *("eos", "eos_token", "end_turn", "stop_sequence"),
    *("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "LANGUAGE"),
}


class Unfinished:
    """A fault that was billed."""

    usage: RequestUsage


class _OverflowedError(Unfinished, ModelContextWindowExceededError): ...


class _BrokenOffError(Unfinished, ModelEmptyResponseError): ...


def _billed(fault: _OverflowedError | _BrokenOffError, response: ModelResponse) -> Exception:
    fault.usage = response.usage
    return fault


def check_ending(response: ModelResponse) -> None:
    """Raise unless the model itself ended the reply, or ran into its own output limit."""
    model, stated = response.model_name or "the model", (response.provider_details or {}).get("finish_reason")
    if response.finish_reason == "content_filter":
        raise ContentFilterError(f"blocked by the provider: {response.provider_details}")
    if stated == "model_context_window_exceeded":
        raise _billed(_OverflowedError(model, "the context window filled up during the reply."), response)
    if stated in _THE_MODELS_OWN:
        return
    was_broken_off = response.finish_reason == "error" or (response.finish_reason is None and stated is not None)
    never_began = stated is None and response.provider_name is not None and not (response.text or response.tool_calls)
    if was_broken_off or never_began:
        raise _billed(_BrokenOffError(model, f"the reply was not finished (finish reason: {stated})."), response)
