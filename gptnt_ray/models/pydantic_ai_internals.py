"""Every private name of pydantic-ai that we use. A test fails when one of them changes."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar, cast

from pydantic_ai import Agent
from pydantic_ai._special_tokens import restore_special_tokens_in_response
from pydantic_ai._thinking_part import split_content_into_text_and_thinking
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS

M = TypeVar("M")
_NO_INSTRUCTIONS = ModelRequestParameters()

# Everything else must be as in a bare agent, so a feature that pydantic-ai gains later counts against plainness.
_WITHOUT_EFFECT = {
    *("_model", "model_settings", "_name", "_description", "_deps_type", "end_strategy"),
    *("_output_type", "_output_schema", "_output_toolset", "_max_tool_retries", "_max_output_retries"),
    *("_entered_count", "_exit_stack", "_entered_model_ids", "_entered_models_by_name", "_selected_models"),
    "_enter_lock",
}


def is_plain(agent: Agent[Any, Any]) -> bool:
    """Say whether an agent is only a model and its settings, with no tools, instructions, hooks or tracing."""
    is_traced = getattr(Agent, "_instrument_default", True)
    return type(agent) is Agent and not (is_traced or callable(agent.model_settings)) and _traits(agent) == _bare()


async def chat_messages(model: Any, messages: object) -> list[Any]:
    """Word messages as an OpenAIChatModel puts them in a request."""
    return list(await model._map_messages(messages, _NO_INSTRUCTIONS))


async def responses_messages(model: Any, messages: object, settings: object) -> list[Any]:
    """Word messages as an OpenAIResponsesModel puts them in a request."""
    return list((await model._map_messages(messages, settings, _NO_INSTRUCTIONS))[1])


async def anthropic_messages(model: Any, messages: object) -> list[Any]:
    """Word messages as an AnthropicModel puts them in a request."""
    return list((await model._map_message(messages, _NO_INSTRUCTIONS, {}))[1])


async def google_messages(model: Any, messages: object) -> list[Any]:
    """Word messages as a GoogleModel gives them to its SDK."""
    return list((await model._map_messages(messages, _NO_INSTRUCTIONS))[1])


def response_to_compare_with(model: Any, messages: object, settings: object) -> str | None:
    """Give the id that an OpenAIResponsesModel sends for the diagnostics of the prompt cache."""
    return cast("str | None", model._prompt_cache_comparison_response_id(messages, settings))


def read_chat(model: Any, reply: object, settings: Mapping[str, Any]) -> ModelResponse:
    """Read what OpenAI's SDK has parsed, as an OpenAIChatModel does."""
    extras = ("include_raw_annotations", "include_unmapped_response_data")
    response = model._process_response(reply, **{name: bool(settings.get(f"openai_{name}")) for name in extras})
    return cast(ModelResponse, response)


def read_responses(model: Any, reply: object, settings: object, parameters: object) -> ModelResponse:
    """Read what OpenAI's SDK has parsed, as an OpenAIResponsesModel does."""
    return cast(ModelResponse, model._process_response(reply, settings, parameters))


def read_anthropic(model: Any, reply: object, settings: object, parameters: object) -> ModelResponse:
    """Read what Anthropic's SDK has parsed, as an AnthropicModel does."""
    return cast(ModelResponse, model._process_response(reply, parameters, settings))


def read_google(model: Any, reply: object, parameters: object) -> ModelResponse:
    """Read what Google's SDK has parsed, as a GoogleModel does."""
    return cast(ModelResponse, model._process_response(reply, parameters))


def with_special_tokens_restored(model: Model, response: ModelResponse) -> ModelResponse:
    """Take pydantic-ai's joiners out of a reply's tokens such as `<|im_end|>`, as `Model.request` does."""
    return restore_special_tokens_in_response(response) if model._restores_special_tokens else response


def instructions_of(model: Any, parameters: object, messages: object = ()) -> list[str]:
    """Give the instructions that a model sends, with pydantic-ai's own, such as a schema. `parameters` are prepared."""
    return [part.content for part in model._get_instruction_parts(messages, parameters) or ()]


def chat_reply(model: Any, response: object) -> dict[str, Any]:
    """Word a past response as an OpenAIChatModel puts it in a request."""
    return dict(model._map_model_response(response) or {})


def parts_of_content(model: Model, content: str) -> list[ModelResponsePart]:
    """Split the content of a Chat Completions reply into text and reasoning, as an OpenAIChatModel does."""
    tags = model.profile.get("thinking_tags", DEFAULT_THINKING_TAGS)
    return [*split_content_into_text_and_thinking(content, tags)] if tags[0] in content else [TextPart(content)]


def copy_model(model: object, subclass: type[M], **changes: Any) -> M:
    """Copy a model, with all its private state, as an instance of a subclass."""
    copied = object.__new__(subclass)
    vars(copied).update(vars(model), **changes)
    return copied


def refresh_http_client(model: Model) -> None:
    """Have a model's provider make a new HTTP client, if the one that it made belongs to another event loop."""
    model._refresh_http_client()


def own_http_client(model: Model) -> object:
    """Give the HTTP client that a model's provider has made for itself, or None if it was given one."""
    return getattr(model.provider, "_own_http_client", None)


@cache
def _bare() -> dict[str, Any]:
    return _traits(Agent())


def _traits(agent: Agent[Any, Any]) -> dict[str, Any]:
    traits = {
        name: value.get() if type(value) is ContextVar else value
        for name, value in vars(agent).items()
        if name not in _WITHOUT_EFFECT
    }
    return traits | {"_function_toolset": getattr(traits.get("_function_toolset"), "tools", agent)}
