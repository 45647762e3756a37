"""A Chat Completions request whose cost does not grow with the history.

pydantic-ai still words every message, picks every setting, and reads the reply or the error. But it is shown
each passage of history only once, and the bytes are kept. A request is the newest prompt, with those bytes
spliced in before it. That leans on protected names, so it is first rehearsed beside `Agent.run`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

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

from gptnt_ray.models.dialects.agent import AgentRun
from gptnt_ray.models.openai_internals import SplicingClient
from gptnt_ray.models.request import Block

_NO_INSTRUCTIONS = ModelRequestParameters()
_SAMPLE_PROMPT: list[UserContent] = ["Text <|im_end|>", BinaryContent(b"picture", media_type="image/png")]
_SAMPLE_HISTORY: list[list[ModelMessage]] = [
    [ModelRequest([UserPromptPart([*_SAMPLE_PROMPT, CachePoint()])])],
    [ModelRequest([UserPromptPart(_SAMPLE_PROMPT)]), ModelResponse([ThinkingPart("Hm."), TextPart("Yes.")])],
    [ModelRequest([UserPromptPart("More")]), ModelResponse([TextPart("No.")])],
]
_log = logging.getLogger(__name__)


class _Twin(OpenAIChatModel):
    @classmethod
    def of(cls, model: OpenAIChatModel, **changes: Any) -> Self:
        twin = object.__new__(cls)
        vars(twin).update(vars(model), **changes)
        return twin


class _Splicer(_Twin):
    splicing_client: Any

    @property
    def client(self) -> Any:
        return self.splicing_client


class _OverheardError(Exception):
    """Carries the arguments of a request that was never sent."""


class _Listener(_Twin):
    async def request(self, *arguments: Any) -> NoReturn:
        raise _OverheardError(*arguments)


@dataclass(frozen=True)
class FastChat:
    model: OpenAIChatModel
    settings: ModelSettings | None
    parameters: ModelRequestParameters
    dialect: str
    """Models of one dialect word a passage alike."""
    sends_cache_points: bool
    _unpriced: set[str | None] = field(default_factory=set)

    async def request(self, history: Sequence[Block], prompt: ModelRequest) -> ModelResponse | None:
        """None, with nothing sent, if this request is one for `Agent.run`."""
        encodings = await self.encodings(history)
        if encodings is None or self._prepared([prompt]) is None:
            return None
        splicer = _Splicer.of(self.model, splicing_client=SplicingClient(self.model.client, encodings))
        response = await model_request(
            splicer, [prompt], model_settings=self.settings, model_request_parameters=self.parameters
        )
        if response.usage.cost is None and response.model_name not in self._unpriced:
            self._fill_in_cost(response)
        return response

    def _fill_in_cost(self, response: ModelResponse) -> None:
        try:
            response.usage.cost = response.cost().total_price
        except LookupError:  # which took a search of every known model
            self._unpriced.add(response.model_name)
        except Exception:  # a reply is never lost for want of a price
            _log.debug("A reply could not be priced.", exc_info=True)

    async def encodings(self, history: Sequence[Block]) -> list[bytes] | None:
        found = []
        for passage in history:
            if self.dialect not in passage.encodings:
                passage.encodings[self.dialect] = await self._encoded(passage)
            if (encoding := passage.encodings[self.dialect]) is None:
                return None
            found.append(encoding)
        return found

    async def _encoded(self, passage: Block) -> bytes | None:
        """Its messages as JSON, each followed by a comma."""
        if (messages := self._prepared(passage.messages)) is None:
            return None
        return b"".join(to_json(each) + b"," for each in await self.model._map_messages(messages, _NO_INSTRUCTIONS))

    def _prepared(self, messages: Sequence[ModelMessage]) -> list[ModelMessage] | None:
        """None unless they stand alone. Text that mimics a system prompt gets notes, far from where it stands."""
        if not all(_is_in_turn(message, n) for n, message in enumerate(messages)):
            return None
        prepared = self.model.prepare_messages(list(messages), self.parameters)
        return prepared if _outline(prepared) == _outline(messages) else None


async def rehearsed(model: object, run: AgentRun) -> FastChat | None:
    """The fast path, if it words a sample conversation just as the agent does. Nothing is sent."""
    if type(model) is not OpenAIChatModel or type(model.client) is not AsyncOpenAI:  # Azure's client reads the body
        return None
    try:
        return await _compared(model, run)
    except Exception:  # if the request itself is at fault, `Agent.run` will say so
        _log.debug("The fast path could not be rehearsed.", exc_info=True)
        return None


async def _compared(model: OpenAIChatModel, run: AgentRun) -> FastChat | None:
    messages, settings, parameters = await _overheard(model, run)
    if isinstance({**(model.settings or {}), **(settings or {})}.get("cache"), dict):
        return None  # the cache options then depend on the whole history
    final_settings, final_parameters = model.prepare_request(settings, parameters)

    async def worded(messages: list[ModelMessage]) -> list[Any]:
        return await model._map_messages(messages, final_parameters, model_settings=final_settings)

    prompt: list[ModelMessage] = [ModelRequest([UserPromptPart(_SAMPLE_PROMPT)])]
    dialect = repr((model.model_name, model.system, model.base_url, model.profile))
    chat = FastChat(model, settings, parameters, dialect, await worded(prompt) != await worded(_SAMPLE_HISTORY[0]))
    *instructions, newest = await worded(chat._prepared(prompt) or [])
    history = b"".join(await chat.encodings([Block(each) for each in _SAMPLE_HISTORY]) or [])
    ours = [*instructions, *from_json(b"[" + history + to_json(newest) + b"]")]
    return chat if ours == await worded(messages) else None


async def _overheard(model: OpenAIChatModel, run: AgentRun) -> tuple[Any, ...]:
    try:
        await run(
            _SAMPLE_PROMPT, message_history=[m for each in _SAMPLE_HISTORY for m in each], model=_Listener.of(model)
        )
    except _OverheardError as overheard:
        return overheard.args
    raise RuntimeError("the agent made no request.")


def _is_in_turn(message: ModelMessage, place: int) -> bool:
    if place % 2:
        return isinstance(message, ModelResponse)
    match message.parts:
        case [UserPromptPart(content=content)]:
            return bool(content) and not isinstance(content[0], CachePoint)
    return False


def _outline(messages: Sequence[ModelMessage]) -> list[list[type]]:
    return [[type(part) for part in message.parts] for message in messages]
