"""What the fast path needs to know of each wire format. An SDK is loaded only once its format is used."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import httpx2
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters

from gptnt_ray.models import pydantic_ai_internals as internals
from gptnt_ray.models.classes import is_stock
from gptnt_ray.models.request import Block


@dataclass
class WireFormat(ABC):
    """How one model words messages and reads a reply. `settings` and `parameters` are those that it has prepared."""

    model: Any
    settings: dict[str, Any]
    parameters: ModelRequestParameters

    messages_key: ClassVar[str] = "messages"
    parts_key: ClassVar[str | None] = None
    """Set if two prompts in a row become one message, which lists the parts of both under this key."""
    lasting_details: ClassVar[frozenset[str]] = frozenset()
    """Details of a reply that change all later requests."""

    @abstractmethod
    async def worded(self, messages: list[ModelMessage]) -> list[Any]:
        """Give messages as they stand in a body, without any instructions."""

    @abstractmethod
    def read(self, body: dict[str, Any], reply: httpx2.Response) -> ModelResponse | None:
        """Read a reply as the stock client does, or give None to leave it to that client."""

    @property
    def wording_settings(self) -> dict[str, Any]:
        """The settings that can change how a message is worded."""
        return {}

    def changes(self, fields: Mapping[str, Any], history: Sequence[Block]) -> dict[str, Any]:
        """Give the fields of a body that depend on the history. `fields` are those of a request that has none."""
        return {}


class ChatCompletions(WireFormat):
    """OpenAI's chat API, which vLLM, OpenRouter and most other servers have too."""

    async def worded(self, messages: list[ModelMessage]) -> list[Any]:
        return await internals.chat_messages(self.model, messages)

    def read(self, body: dict[str, Any], reply: httpx2.Response) -> ModelResponse:
        from openai.types.chat import ChatCompletion

        return internals.read_chat(self.model, ChatCompletion.construct(**body), self.settings)


class Responses(WireFormat):
    """OpenAI's Responses API."""

    messages_key = "input"
    lasting_details = frozenset({"compaction"})

    async def worded(self, messages: list[ModelMessage]) -> list[Any]:
        return await internals.responses_messages(self.model, messages, self.settings)

    def read(self, body: dict[str, Any], reply: httpx2.Response) -> ModelResponse:
        from openai.types.responses import Response

        return internals.read_responses(self.model, Response.construct(**body), self.settings, self.parameters)

    @property
    def wording_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key.startswith(("openai_", "extra_body"))}

    def changes(self, fields: Mapping[str, Any], history: Sequence[Block]) -> dict[str, Any]:
        """Name the latest reply, so that OpenAI can say why its cache missed."""
        messages = [message for block in history for message in block.messages]
        if (latest := internals.response_to_compare_with(self.model, messages, self.settings)) is None:
            return {}
        return {"prompt_cache_options": {**fields.get("prompt_cache_options", {}), "comparison_response_id": latest}}


class AnthropicMessages(WireFormat):
    """Anthropic's Messages API."""

    parts_key = "content"
    lasting_details = frozenset({"input_transformations", "container_id"})

    async def worded(self, messages: list[ModelMessage]) -> list[Any]:
        return await internals.anthropic_messages(self.model, messages)

    def read(self, body: dict[str, Any], reply: httpx2.Response) -> ModelResponse:
        from anthropic.types.beta import BetaMessage

        message = BetaMessage.construct(**body)
        return internals.read_anthropic(self.model, message, self.settings, self.parameters)


class Gemini(WireFormat):
    """Google's Gemini API."""

    messages_key = "contents"
    parts_key = "parts"
    _CAMEL_CASE: ClassVar = {"inline_data": "inlineData", "thought_signature": "thoughtSignature"}
    # The SDK passes these on as they are. It converts others, and asks again for a reply that is to be continued.
    _REPLY_KEYS = ("candidates", "modelVersion", "promptFeedback", "responseId", "usageMetadata", "modelStatus")
    _CANDIDATE_KEYS = frozenset(
        {"content", "finishReason", "finishMessage", "index", "safetyRatings", "avgLogprobs", "logprobsResult"}
    )

    async def worded(self, messages: list[ModelMessage]) -> list[Any]:
        contents = await internals.google_messages(self.model, messages)
        for content in contents:
            parts = content["parts"]
            content["parts"] = [{self._CAMEL_CASE.get(key, key): part[key] for key in part} for part in parts]
        return contents

    def read(self, body: dict[str, Any], reply: httpx2.Response) -> ModelResponse | None:
        from google.genai.types import GenerateContentResponse

        if not all(candidate.keys() <= self._CANDIDATE_KEYS for candidate in body["candidates"]):
            return None
        known = {key: body[key] for key in self._REPLY_KEYS if key in body}
        known["sdkHttpResponse"] = {"headers": dict(reply.headers.items())}  # a gateway states the cost there
        response = GenerateContentResponse.model_validate(known, extra="ignore")
        return internals.read_google(self.model, response, self.parameters)


_FORMATS: dict[str, type[WireFormat]] = {
    "OpenAIChatModel": ChatCompletions,
    "OpenRouterModel": ChatCompletions,
    "OpenAIResponsesModel": Responses,
    "AnthropicModel": AnthropicMessages,
    "GoogleModel": Gemini,
}


def format_of(model: object) -> type[WireFormat] | None:
    """Give a model's wire format, or None if the fast path does not know its class."""
    return _FORMATS.get(type(model).__name__) if is_stock(type(model)) else None
