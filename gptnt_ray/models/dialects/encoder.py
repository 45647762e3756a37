"""Turn a conversation into pieces of JSON. A block of history is encoded once, and its bytes are kept with it."""

import sys
from typing import NamedTuple

from pydantic_ai.messages import CachePoint, ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import to_json

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.dialects.formats import WireFormat
from gptnt_ray.models.dialects.standalone import NotFastError, prepared, sample_turn
from gptnt_ray.models.request import Block, Request
from gptnt_ray.models.sent import sent_messages

_MOST_CACHE_POINTS = 2
"""As in the sample. Providers allow only a few, and the stock client takes out those that are too many."""
_END_OF_PROMPT = b"]}"


class _Encoded(NamedTuple):
    """A block on the wire."""

    json: bytes
    """Its messages, with a comma after each."""
    sent: list[SentMessage]
    cache_points: int
    is_open: bool
    """Whether its last message stops after its parts, since the next prompt is to join it."""


class Encoder:
    """Encodes conversations for one model."""

    def __init__(
        self,
        wire: WireFormat,
        parameters: ModelRequestParameters,
        announcement: str | None,
        *,
        sends_cache_points: bool,
    ) -> None:
        """`parameters` are those that the agent gives the model, and `announcement` is one that the envelope holds."""
        self._wire, self._parameters, self._announcement = wire, parameters, announcement
        self._sends_cache_points = sends_cache_points
        self._start_of_prompt = len(b'{"role":"user","%b":[' % (wire.parts_key or "").encode())
        model, notes = wire.model, (bool(parameters.instruction_parts), wire.settings.get("framing_announcement"))
        identity = (type(model), model.model_name, model.system, model.base_url, model.profile)
        self._name = sys.intern(repr((identity, notes, announcement, wire.wording_settings)))
        """Encoders of one name encode a block alike, and so share the manual's bytes."""

    async def encode(self, request: Request) -> tuple[list[bytes], list[SentMessage]]:
        """Give a request's history and prompt as JSON and as messages, or raise NotFastError."""
        blocks: list[_Encoded] = []
        for block in request.marked_history() if self._shows_cache_point(request) else request.history:
            if (encoded := block.encodings.get(self._name)) is None and block.messages:
                encoded = block.encodings[self._name] = await self._encoded(block)
            if encoded:
                blocks.append(encoded)
        blocks.append(await self._encoded(request.newest))
        pieces, sent, cache_points, is_open = [], [], 0, False
        for encoded in blocks:
            pieces.append(encoded.json[self._start_of_prompt :] if is_open else encoded.json)
            sent += encoded.sent
            cache_points += encoded.cache_points
            is_open = encoded.is_open
        # One that ends the prompt takes the place of Anthropic's automatic one, which the envelope may hold.
        if self._sends_cache_points and (cache_points > _MOST_CACHE_POINTS or blocks[-1].cache_points):
            raise NotFastError("a conversation has cache points of its own")
        pieces[-1] = pieces[-1].removesuffix(b",") + (_END_OF_PROMPT if is_open else b"")
        return pieces, sent

    def _shows_cache_point(self, request: Request) -> bool:
        """Say whether the cache point changes the body. One that is not sent still turns a bare text into a list."""
        if request.cache_point is None:
            return False
        prompts = (_prompt(message) for message in request.history[request.cache_point].messages)
        return self._sends_cache_points or any(isinstance(prompt, str) for prompt in prompts)

    async def _encoded(self, block: Block) -> _Encoded:
        wire = self._wire
        messages = prepared(wire.model, self._parameters, block.messages, self._announcement)
        replies = (message for message in messages if isinstance(message, ModelResponse))
        if any(wire.lasting_details.intersection(reply.provider_details or ()) for reply in replies):
            raise NotFastError("a reply has changed how the requests after it are worded")
        lists = (prompt for prompt in map(_prompt, messages) if isinstance(prompt, list | tuple))
        cache_points = sum(isinstance(item, CachePoint) for prompt in lists for item in prompt)
        worded = await wire.worded(messages)
        if wire.parts_key:  # so that every prompt starts with the same bytes
            worded = [{"role": each["role"], **each} for each in worded]
        json = to_json(worded, bytes_mode="base64")[1:-1]
        is_open = wire.parts_key is not None and isinstance(messages[-1], ModelRequest)
        json = json.removesuffix(_END_OF_PROMPT) if is_open else json
        return _Encoded(json + b",", sent_messages(wire.model, messages), cache_points, is_open)


async def sends_cache_points(wire: WireFormat) -> bool:
    """Say whether a model puts a cache point on the wire."""
    plain = sample_turn(wire.model, ["Hello."], TextPart("Yes."))  # some leave out one that ends the request
    return await wire.worded([*plain.messages]) != await wire.worded([*plain.with_cache_point().messages])


def _prompt(message: ModelMessage) -> object:
    return message.parts[0].content if message.parts and isinstance(message.parts[0], UserPromptPart) else None
