"""A Chat Completions request whose cost does not grow with the history.

pydantic-ai still words every message, picks every setting, and reads the reply or the error. But it is shown
each block of history only once, and the bytes are kept. A request is the newest prompt, with those bytes
spliced in before it. That leans on private names, so it is first compared with `Agent.run` on a sample.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from openai import AsyncOpenAI
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.settings import ModelSettings
from pydantic_core import from_json, to_json

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.dialects.agent import AgentRun
from gptnt_ray.models.openai_internals import SplicingClient
from gptnt_ray.models.pydantic_ai_internals import copy_model, instructions_of, map_messages
from gptnt_ray.models.request import Block, Request
from gptnt_ray.models.sent import sent_messages

_NO_INSTRUCTIONS = ModelRequestParameters()
_PLAIN_PARTS = (UserPromptPart, TextPart)
_OUR_TAGS = ("thought", "action", "view", "no_new_messages", "execution-feedback", "action-feedback")
_MAY_BE_MARKUP = re.compile(rf"[][&<](?<!<(?=/?(?:{'|'.join(_OUR_TAGS)})>))")
_SAMPLE_PROMPT: list[UserContent] = ["Text <|im_end|>", BinaryContent(b"picture", media_type="image/png")]
_SAMPLE_HISTORY: list[list[ModelMessage]] = [
    [ModelRequest([UserPromptPart([*_SAMPLE_PROMPT, CachePoint()])])],
    [ModelRequest([UserPromptPart(_SAMPLE_PROMPT)]), ModelResponse([ThinkingPart("Hm."), TextPart("Yes.")])],
    [ModelRequest([UserPromptPart("More")]), ModelResponse([TextPart("".join(f"<{t}></{t}>" for t in _OUR_TAGS))])],
]
_log = logging.getLogger(__name__)


class _Splicer(OpenAIChatModel):
    splicing_client: Any
    prepared_request: tuple[ModelSettings | None, ModelRequestParameters]

    def prepare_request(self, *_: Any, **__: Any) -> tuple[ModelSettings | None, ModelRequestParameters]:
        settings, parameters = self.prepared_request
        return settings and settings.copy(), parameters

    @property
    def client(self) -> Any:
        return self.splicing_client


class _InterceptedError(Exception):
    """Carries the arguments of a request that was never sent."""


class _Interceptor(OpenAIChatModel):
    async def request(self, *arguments: Any) -> NoReturn:
        raise _InterceptedError(*arguments)


@dataclass(frozen=True)
class ChatDialect:
    """The fast path for one model, and one kind of request."""

    model: OpenAIChatModel
    settings: ModelSettings | None
    parameters: ModelRequestParameters
    name: str
    """Dialects of one name encode a block alike."""
    sends_cache_points: bool
    instructions: list[str]
    prepared_request: tuple[ModelSettings | None, ModelRequestParameters]
    """What the model makes of `settings` and `parameters`, which is the same for every call."""
    _unpriced: set[str | None] = field(default_factory=set)

    async def send(self, request: Request, sent: list[SentMessage]) -> ModelResponse | None:
        """Send a request. The result is None, with nothing sent, if it is one for `Agent.run`."""
        prompt = request.message
        history = request.marked_history() if self.sends_cache_points else request.history
        if (encodings := await self.encodings(history)) is None or not (messages := self.messages(request, history)):
            return None
        sent += messages
        client = SplicingClient(self.model.client, encodings)
        splicer = copy_model(self.model, _Splicer, splicing_client=client, prepared_request=self.prepared_request)
        response = await model_request(
            splicer, [prompt], model_settings=self.settings, model_request_parameters=self.parameters
        )
        if response.usage.cost is None and response.model_name not in self._unpriced:
            self._fill_in_cost(response)
        return response

    def messages(self, request: Request, history: Sequence[Block] | None = None) -> list[SentMessage] | None:
        """List what a request sends, or give None if it is one for `Agent.run`. `history` stands in for its own."""
        sent = [SentMessage("system", tuple(self.instructions))] if self.instructions else []
        for block in (*(request.history if history is None else history), request.newest):
            if (worded := block.as_sent.get(self.name)) is None:
                if (messages := self.prepared(block.messages)) is None:
                    return None
                worded = block.as_sent[self.name] = sent_messages(self.model, messages)
            sent += worded
        return sent

    def _fill_in_cost(self, response: ModelResponse) -> None:
        try:
            response.usage.cost = response.cost().total_price
        except LookupError:  # which took a search of every known model
            self._unpriced.add(response.model_name)
        except Exception:  # a reply is never lost for want of a price
            _log.debug("A reply could not be priced.", exc_info=True)

    async def encodings(self, history: Sequence[Block]) -> list[bytes] | None:
        """Encode each block, or give None if one of them cannot stand alone."""
        found = []
        for block in history:
            if self.name not in block.encodings:
                block.encodings[self.name] = await self._encoded(block)
            if (encoding := block.encodings[self.name]) is None:
                return None
            found.append(encoding)
        return found

    async def _encoded(self, block: Block) -> bytes | None:
        """Its messages as JSON, each followed by a comma."""
        if (messages := self.prepared(block.messages)) is None:
            return None
        block.as_sent[self.name] = sent_messages(self.model, messages)
        return b"".join(to_json(each) + b"," for each in await map_messages(self.model, messages, _NO_INSTRUCTIONS))

    def prepared(self, messages: Sequence[ModelMessage]) -> list[ModelMessage] | None:
        """None unless they stand alone. Text that mimics a system prompt gets notes, far from where it stands."""
        if not all(_is_in_turn(message, n) for n, message in enumerate(messages)):
            return None
        if _is_harmless(messages):
            return list(messages)
        prepared = self.model.prepare_messages(list(messages), self.parameters)
        return prepared if _outline(prepared) == _outline(messages) else None


async def verified_dialect(model: object, run: AgentRun) -> ChatDialect | None:
    """Give the fast path, if it words a sample conversation just as the agent does. Nothing is sent."""
    if type(model) is not OpenAIChatModel or type(model.client) is not AsyncOpenAI:  # Azure's client reads the body
        return None
    try:
        return await _compared(model, run)
    except Exception:  # if the request itself is at fault, `Agent.run` will say so
        _log.debug("The fast path could not be verified.", exc_info=True)
        return None


async def _compared(model: OpenAIChatModel, run: AgentRun) -> ChatDialect | None:
    sample = Request(_SAMPLE_PROMPT, history=tuple(map(Block, _SAMPLE_HISTORY)))
    messages, settings, parameters = await intercepted(model, run, sample)
    if isinstance({**(model.settings or {}), **(settings or {})}.get("cache"), dict):
        return None  # the cache options then depend on the whole history
    final_settings, final_parameters = final = model.prepare_request(settings, parameters)

    async def worded(messages: list[ModelMessage]) -> list[Any]:
        return await map_messages(model, messages, final_parameters, final_settings)

    prompt: list[ModelMessage] = [ModelRequest([UserPromptPart(_SAMPLE_PROMPT)])]
    name = repr((model.model_name, model.system, model.base_url, model.profile))
    sends_cache_points = await worded(prompt) != await worded(_SAMPLE_HISTORY[0])
    chat = ChatDialect(
        model, settings, parameters, name, sends_cache_points, instructions_of(model, final_parameters), final
    )
    *instructions, newest = await worded(chat.prepared(prompt) or [])
    history = b"".join(await chat.encodings(sample.history) or [])
    ours = [*instructions, *from_json(b"[" + history + to_json(newest) + b"]")]
    return chat if ours == await worded(messages) else None


async def intercepted(model: object, run: AgentRun, request: Request) -> tuple[Any, ...]:
    """Give the messages, settings and parameters that an agent hands its OpenAIChatModel. Nothing is sent."""
    history = [message for block in request.history for message in block.messages]
    try:
        await run(request.prompt, message_history=history, model=copy_model(model, _Interceptor))
    except _InterceptedError as error:
        return error.args
    raise RuntimeError("the agent made no request.")


def _is_in_turn(message: ModelMessage, place: int) -> bool:
    if place % 2:
        return isinstance(message, ModelResponse)
    match message.parts:
        case [UserPromptPart(content=content)]:
            return bool(content) and not isinstance(content[0], CachePoint)
    return False


def _is_harmless(messages: Sequence[ModelMessage]) -> bool:
    """Say whether pydantic-ai would leave these messages as they are. Asking it takes a fifth of a training step."""
    for message in messages:
        for part in message.parts:
            if not isinstance(part, _PLAIN_PARTS):
                return False
            for item in [part.content] if isinstance(part.content, str) else part.content:
                is_plain_text = isinstance(item, str) and item.isascii() and not _MAY_BE_MARKUP.search(item)
                if not (is_plain_text or isinstance(item, BinaryContent)):
                    return False
    return True


def _outline(messages: Sequence[ModelMessage]) -> list[list[type]]:
    return [[type(part) for part in message.parts] for message in messages]
