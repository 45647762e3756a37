"""The one way to call a model."""

import asyncio
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from time import monotonic, perf_counter
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, infer_model
from pydantic_ai.usage import RequestUsage

from gptnt_ray.config.secrets import hide, remembered
from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.chat import SentMessage
from gptnt_ray.game.record import Served, Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.classes import is_stock
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.choice import send
from gptnt_ray.models.echoes import without_keys
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.limiter import RateLimiter, Replica
from gptnt_ray.models.listing import listing_of
from gptnt_ray.models.pricing import listed_prices
from gptnt_ray.models.received import Received
from gptnt_ray.models.reply_classes import Circumstances, Row, class_of
from gptnt_ray.models.request import Completion, Request, RequestSize, plain_response, tokens_in
from gptnt_ray.models.sdk_clients import proxy_note
from gptnt_ray.models.session import Expectation, ReplicaFaultError, Session
from gptnt_ray.models.wire_time import WireTime, wire_time

_LISTING_LASTS_S = 10
_NOT_BILLED = Usage(cost_usd=0)
_log = logging.getLogger(__name__)


class ModelClient:
    """Calls one model. It owns the deadline, retries, limits, routing, the classes of reply, usage and price."""

    def __init__(
        self,
        config: ModelConfig,
        limiter: RateLimiter | None = None,
        needs_tokens_for: str | None = None,
        facts: EndpointFacts | None = None,
    ) -> None:
        """Build the model, or raise InputError. With no `limiter`, calls have no limit and no budget.

        `needs_tokens_for` names a setting that cannot work unless replies count their tokens.
        """
        self._config, self._needs_tokens_for = config, needs_tokens_for
        self._limiter, self.facts = limiter or RateLimiter.unlimited(), facts or EndpointFacts()
        self._agent = config.build_agent()
        remembered()  # the environment's keys, so that each reply need not look for them
        self._replica_agents: dict[Replica, Agent[Any, Any]] = {}
        self._weights: str | None = None
        self._listed_at = -math.inf

    @property
    def model(self) -> Model:
        """The pydantic-ai model that is called."""
        assert self._agent.model is not None
        return infer_model(self._agent.model)

    @cached_property
    def prices(self) -> Prices | None:
        """The user's prices, or else the listed ones of a hosted model."""
        return self._config.prices or (None if self._config.is_served else listed_prices(self.model))

    def priced(self, usage: Usage) -> Usage:
        """Fill in the cost. The user's prices replace the provider's figure, and listed ones only a missing one."""
        has_cost = usage.cost_usd is not None and self._config.prices is None
        if has_cost or not (usage.is_counted and usage.input_tokens) or self.prices is None:
            return usage
        return replace(usage, cost_usd=self.prices.cost(usage))

    def session(self, episode_id: str = "", tokens_per_image: int = 0) -> Session:
        """Begin a conversation, whose calls are charged to `episode_id`."""
        self._listed_at = -math.inf
        return Session(self._limiter, self._config.limits.retries, episode_id, self.facts, tokens_per_image)

    def expectation(self, session: Session, size: RequestSize, max_tokens: int | None = None) -> Expectation:
        """Say what a request of this size is likely to use, and what to set aside for it."""
        likely, most = session.predictor.likely(size), session.predictor.most(size, max_tokens or self._max_tokens)
        costs = (self.prices.most(each) * self.facts.markup if self.prices else 0 for each in (most, likely))
        return Expectation(likely.tokens or 0, *costs)

    async def complete(
        self,
        request: Request,
        session: Session | None = None,
        *,
        shorten: Callable[[], Request | None] = lambda: None,
        discard: Callable[[Usage], None] = lambda _: None,
        is_live: bool = False,
    ) -> Completion:
        """Get the model's reply, or raise SeatError.

        `shorten` gives a shorter request, or None. `discard` is given the usage of each billed reply that is not used.
        """
        session = session or self.session()
        max_tokens = request.settings.get("max_tokens", self._max_tokens)

        def shortened() -> bool:
            nonlocal request
            request = (shorter := shorten()) or request
            return shorter is not None

        room = min((self.facts.window or math.inf) - (max_tokens or 0), session.predictor.most_that_fits)
        while session.predictor.input_tokens(request.size) > room and shortened():
            pass
        return await session.call(
            lambda: self._attempt(request, session, max_tokens, discard),
            self.expectation(session, request.size, max_tokens),
            shorten=shortened,
            is_live=is_live,
        )

    async def send_once(self, request: Request) -> list[ModelResponse]:
        """Send a request once, with no deadline, and raise the provider's errors as they come."""
        return [plain_response(each) for each in await send(self._agent, request, [])]

    async def read_listing(self, session: Session) -> None:
        """Ask the server for the model's context window and weights."""
        self._listed_at = monotonic()
        listing = await listing_of(infer_model(self._agent_for(session).model or ""))
        self.facts.window, self._weights = listing.window or self.facts.window, listing.weights or self._weights

    @cached_property
    def _max_tokens(self) -> int | None:
        own = self._agent.model_settings
        stated: dict[str, Any] = {**(self.model.settings or {}), **(own if isinstance(own, dict) else {})}
        body = extra if isinstance(extra := stated.get("extra_body"), dict) else {}
        limits = (stated.get("max_tokens"), body.get("max_tokens"), body.get("max_completion_tokens"))
        return min((each for each in limits if isinstance(each, int)), default=None)

    async def _attempt(
        self, request: Request, session: Session, max_tokens: int | None, discard: Callable[[Usage], None]
    ) -> Completion:
        facts, size, agent = self.facts, request.size, self._agent_for(session)
        if facts.served.weights and monotonic() - self._listed_at > _LISTING_LASTS_S:
            await self.read_listing(session)
        sent: list[SentMessage] = []
        received, seconds = await self._send(agent, request, sent)
        is_truncated = session.predictor.is_truncated(request, received.usage.input_tokens)
        kind = class_of(received, Circumstances(facts.has_answered, max_tokens, facts.window, is_truncated))
        usage = self._charge(received, session, size, is_used=kind.name == "own")
        is_taken = kind.name in ("own", "filtered")
        if fault := self._objection(received) if is_taken else self._fault(kind, received, agent):
            self._listed_at = -math.inf  # a server that was restarted may have other weights
            if usage != _NOT_BILLED:
                discard(usage)
            raise fault
        blocked = None if kind.name == "own" else hide(received.text) or received.account
        if blocked is None:
            facts.has_answered, facts.counts_tokens = True, facts.counts_tokens or usage.is_counted
            session.predictor.note(request, usage)
        responses = _mended(received, usage)
        return Completion(responses, blocked, usage, seconds, sent=sent, served_model=received.model)

    async def _send(self, agent: Agent[Any, Any], request: Request, sent: list[SentMessage]) -> tuple[Received, float]:
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("%s is sent the blocks %s.", self._config.source, " ".join(name[:6] for name in request.digests))
        began, responses, exception = perf_counter(), [], None
        with wire_time() as wire:
            try:
                async with asyncio.timeout(self._config.limits.deadline_s) as deadline:
                    responses = await send(agent, request, sent, self.facts, deadline)
            except Exception as error:
                exception = error
        seconds = _model_seconds(agent.model, wire, responses, perf_counter() - began)
        return Received(responses, exception, wire.replies, self.facts.served.model), seconds

    def _charge(self, received: Received, session: Session, size: RequestSize, *, is_used: bool) -> Usage:
        """Put a call on the bill, and give its usage. Where the model ran and no count came, the bill has a guess."""
        usage, facts = self.priced(received.usage), self.facts
        if not (is_used or received.text or received.thinking or usage.input_tokens or usage.cost_usd):
            if isinstance(received.exception, TimeoutError):
                session.charge(self.expectation(session, size).likely_usd)  # a provider bills it though we gave up
            return _NOT_BILLED
        facts.longest_output = max(facts.longest_output, usage.output_tokens or 0)
        if usage.is_counted and usage.cost_usd and self.prices and (listed := self.prices.most(usage)):
            facts.markup = max(facts.markup, usage.cost_usd / listed)
        likely = session.predictor.likely(size)
        seen = tokens_in(received.text + received.thinking)
        guess = Usage(usage.input_tokens or likely.input_tokens, max(seen, likely.output_tokens or 0))
        is_known = usage.is_counted or usage.cost_usd is not None
        session.charge((usage if is_known else self.priced(guess)).cost_usd or 0)
        return usage

    def _fault(self, kind: Row, received: Received, agent: Agent[Any, Any]) -> SeatError:
        fault = kind.error(received)
        is_unwell = not (received.responses or isinstance(received.exception, TimeoutError))
        if self._config.is_served and fault.action == "retry" and is_unwell:
            return ReplicaFaultError(fault.message, "retry", fault.retry_after, fault.is_rate_limit)
        if received.may_be_from_proxy and (note := proxy_note(agent.model)):
            return SeatError(f"{fault.message} ({note})", fault.action, fault.retry_after, fault.is_rate_limit)
        return fault

    def _objection(self, received: Received) -> SeatError | None:
        """Give the reason why a reply that could be scored must not be."""
        if not received.responses:
            return None
        # A fallback, or a user's own model, may choose among several.
        is_one_model = getattr(self.model, "provider", None) is not None and not hasattr(self.model, "models")
        if is_one_model and (fault := self.facts.note_served(Served(received.model, self._weights))):
            return fault
        if self._needs_tokens_for and received.text and not (received.usage.is_counted or self.facts.counts_tokens):
            return SeatError(f"its replies count no tokens, and {self._needs_tokens_for} needs them.", "stop")
        return None

    def _agent_for(self, session: Session) -> Agent[Any, Any]:
        if not self._config.is_served:
            return self._agent
        if (replica := session.replica()) not in self._replica_agents:
            self._replica_agents[replica] = self._config.at(replica).build_agent()
        return self._replica_agents[replica]


def _mended(received: Received, usage: Usage) -> list[ModelResponse]:
    """Give the responses, without keys or counts that cannot be true, and with any word for a length stop known."""
    for response in received.responses if not usage.is_counted else ():
        response.usage = RequestUsage()
    if received.responses and received.finish == "max_tokens":
        received.responses[-1].finish_reason = "length"
    return [*map(without_keys, received.responses)]


def _model_seconds(model: object, wire: WireTime, responses: list[ModelResponse], elapsed: float) -> float:
    """Give a call's time on the wire. A user's own class may do part of its work elsewhere, so all of that counts."""
    if wire.spans and is_stock(type(model)):
        return wire.seconds
    durations = [response.duration.total_seconds() for response in responses if response.duration is not None]
    return max(wire.seconds, (sum(durations) if durations else elapsed) - sum(wire.unread_s))
