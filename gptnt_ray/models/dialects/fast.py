"""The fast path: a request whose cost does not grow with the history, in any of the wire formats.

pydantic-ai still words every message and reads every reply. But it is shown each block of history only once, and the
bytes are kept. A request is those bytes inside the envelope that the stock client made for a first, unsent request.
That leans on private names, so the result is compared with the stock client's on a sample before it is used.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, cast

import httpx2
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ThinkingPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters, check_allow_model_requests
from pydantic_ai.settings import ModelSettings
from pydantic_core import from_json

from gptnt_ray.game.chat import SentMessage
from gptnt_ray.models.dialects.agent import send_through_agent, unsent_request
from gptnt_ray.models.dialects.diversion import Outcome, diverted
from gptnt_ray.models.dialects.encoder import Encoder, sends_cache_points
from gptnt_ray.models.dialects.envelope import Envelope
from gptnt_ray.models.dialects.formats import WireFormat
from gptnt_ray.models.dialects.pacing import one_at_a_time
from gptnt_ray.models.dialects.standalone import NotFastError, announcement_in, prepared, sample_request, sample_turn
from gptnt_ray.models.pydantic_ai_internals import instructions_of, with_special_tokens_restored
from gptnt_ray.models.request import Request
from gptnt_ray.models.sent import sent_messages

_GREETING = "Hello."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dialect:
    """The fast path for one model, and one kind of request."""

    wire: WireFormat
    encoder: Encoder
    envelope: Envelope
    instructions: list[SentMessage]
    send_options: dict[str, Any]
    """What the SDK gives the HTTP client beside a request."""
    settings: ModelSettings | None
    parameters: ModelRequestParameters
    """These two are what the agent gives the model."""
    _unpriced: set[str | None] = field(default_factory=set)

    async def http_request(
        self, request: Request, client: httpx2.AsyncClient, sent: list[SentMessage]
    ) -> httpx2.Request:
        """Make a request's HTTP request and put its messages in `sent`, or raise NotFastError."""
        pieces, messages = await self.encoder.encode(request)
        http_request = self.envelope.around(pieces, self.wire.changes(self.envelope.fields, request.history), client)
        sent += self.instructions + messages
        return http_request

    async def send(
        self,
        agent: Agent[Any, Any],
        request: Request,
        http_request: httpx2.Request,
        client: httpx2.AsyncClient,
        deadline: asyncio.Timeout | None,
    ) -> list[ModelResponse]:
        """Send what `http_request` has made of a request, and give the responses."""
        check_allow_model_requests()
        began = datetime.now(UTC)
        try:
            outcome: Outcome = await client.send(http_request, **self.send_options)
        except Exception as error:
            outcome = error
        duration = datetime.now(UTC) - began
        response = await self._read(outcome, deadline) or await self._read_by_stock_client(outcome, client)
        if response is None or not self._ends_the_run(response):
            with diverted(client, outcome, lets_others_out=True):  # any further request needs the whole conversation
                once = replace(request, settings={**request.settings, "max_retries": 0})
                return await send_through_agent(agent, once, [])
        response.request_timestamp, response.duration = began, duration
        response.model_id = self.wire.model.model_id
        self._fill_in_cost(response)
        return [response]

    async def _read(self, outcome: Outcome, deadline: asyncio.Timeout | None) -> ModelResponse | None:
        """Read an ordinary reply. Whatever is amiss is left to the stock client, so that errors are its own."""
        if isinstance(outcome, httpx2.Response) and outcome.status_code == 200:
            async with one_at_a_time("read", deadline):
                with suppress(Exception):
                    if response := self.wire.read(outcome.json(), outcome):
                        return with_special_tokens_restored(self.wire.model, response)
        return None

    async def _read_by_stock_client(self, outcome: Outcome, client: httpx2.AsyncClient) -> ModelResponse | None:
        """Have the stock client take this for the outcome of a short request. None means that it would ask again."""
        prompt, settings = ModelRequest.user_text_prompt(_GREETING), {**(self.settings or {}), "max_retries": 0}
        with diverted(client, outcome) as diversion:
            try:
                return cast(ModelResponse, await self.wire.model.request([prompt], settings, self.parameters))
            except Exception:
                if len(diversion.requests) == 1:
                    raise
        return None

    def _ends_the_run(self, response: ModelResponse) -> bool:
        """Say whether an agent would do nothing more about a response than pass it on."""
        output_tools = [tool.name for tool in self.wire.parameters.output_tools]
        return response.state != "suspended" and all(
            isinstance(part.content, str)
            if isinstance(part, TextPart | ThinkingPart)
            else isinstance(part, ToolCallPart) and part.tool_name in output_tools
            for part in response.parts
        )

    def _fill_in_cost(self, response: ModelResponse) -> None:
        try:
            if response.usage.cost is None and response.model_name not in self._unpriced:
                response.usage.cost = response.cost().total_price
        except LookupError:  # which took a search of every known model
            self._unpriced.add(response.model_name)
        except Exception:  # a reply is never lost for want of a price
            _log.debug("A reply could not be priced.", exc_info=True)


async def verified_dialect(
    wire_format: type[WireFormat], agent: Agent[Any, Any], kind: Request, client: httpx2.AsyncClient, *, is_noted: bool
) -> Dialect:
    """Make the fast path for requests with the instructions, output and settings of `kind`. Nothing is sent.

    `is_noted` makes it for conversations whose unsigned reasoning pydantic-ai announces, as it does to Claude 5.5.
    Raises NotFastError unless a sample conversation, and its start, give the very requests that the stock client makes.
    """
    model: Any = agent.model
    history = (sample_turn(model, _GREETING, ThinkingPart("Hm."), TextPart("Yes.")),) if is_noted else ()
    try:
        first = await unsent_request(agent, replace(kind, prompt=_GREETING, history=history, cache_point=None), client)
    except Exception as error:
        raise NotFastError from error
    settings, parameters = first.context.model_settings, first.context.model_request_parameters
    final_settings, final_parameters = model.prepare_request(settings, parameters)
    wire = wire_format(model, dict(final_settings or {}), final_parameters)
    announcement = announcement_in(first.context.messages)
    past = [message for block in history for message in prepared(model, parameters, block.messages, announcement)]
    sent = sent_messages(model, first.context.messages, instructions_of(model, final_parameters))
    dialect = Dialect(
        wire,
        Encoder(wire, parameters, announcement, sends_cache_points=await sends_cache_points(wire)),
        Envelope(first.request, wire.messages_key, len(await wire.worded(past)) + 1 if past else 1, client),
        [message for message in sent if message.role == "system"],
        {**first.options, "stream": False},
        settings,
        parameters,
    )
    sample = sample_request(model, parameters, kind, announcement)
    # Some models keep only the last cache point, which is the manual's at first and a turn's later.
    for each in (replace(sample, history=(*sample.history[:1], *history), cache_point=None), sample):
        theirs = (await unsent_request(agent, each, client)).request
        await _check_alike(await dialect.http_request(each, client, []), theirs)
    return dialect


async def _check_alike(ours: httpx2.Request, theirs: httpx2.Request) -> None:
    if from_json(await ours.aread()) != from_json(theirs.content):
        raise NotFastError("the wording of a message depends on the rest of the conversation")
    if (ours.url, _lasting_headers(ours)) != (theirs.url, _lasting_headers(theirs)):
        raise NotFastError("its address or headers change from call to call")


def _lasting_headers(request: httpx2.Request) -> list[tuple[str, str]]:
    return sorted(each for each in request.headers.multi_items() if each[0] not in ("content-length", "cookie"))
