"""The one way to call a model."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from time import perf_counter
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, infer_model

from gptnt_ray.config.secrets import hide
from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.config import ModelConfig
from gptnt_ray.models.dialects.choice import send
from gptnt_ray.models.errors import BilledError, check_ending, filter_message, is_overflow, seat_error
from gptnt_ray.models.limiter import RateLimiter, Replica
from gptnt_ray.models.pricing import counted, listed_prices
from gptnt_ray.models.request import Completion, Request, plain_response, text_of, usage_of
from gptnt_ray.models.sent import SentMessage
from gptnt_ray.models.session import Session
from gptnt_ray.models.wire_time import WireTime, wire_time

_log = logging.getLogger(__name__)


class ModelClient:
    """Calls one model. It owns the deadline, retries, limits, routing, the classes of error, usage and price."""

    def __init__(
        self, config: ModelConfig, limiter: RateLimiter | None = None, needs_tokens_for: str | None = None
    ) -> None:
        """Build the model, or raise InputError. With no `limiter`, calls have no limit and no budget.

        `needs_tokens_for` names a setting that cannot work unless replies count their tokens.
        """
        self._config, self._needs_tokens_for = config, needs_tokens_for
        self._limiter = limiter or RateLimiter.unlimited()
        self._agent = config.build_agent()
        self._replica_agents: dict[Replica, Agent[Any, Any]] = {}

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
        if has_cost or not usage.input_tokens or self.prices is None:
            return usage
        return replace(usage, cost_usd=self.prices.cost(usage))

    def session(self, episode_id: str = "", expected_tokens: int = 0) -> Session:
        """Begin a conversation, whose calls are charged to `episode_id`."""
        return Session(self._limiter, self._config.limits.retries, episode_id, self.priced(Usage(expected_tokens)))

    async def complete(
        self,
        request: Request,
        session: Session | None = None,
        *,
        shorten: Callable[[], Request | None] = lambda: None,
        is_live: bool = False,
    ) -> Completion:
        """Get the model's reply, or raise SeatError. `shorten` gives a shorter request, or None, for one too long."""
        session = session or self.session()

        async def attempt() -> Completion:
            nonlocal request
            while True:
                agent = self._agent_at(session.replica()) if self._config.is_served else self._agent
                try:
                    completion = await self._call(agent, request)
                    break
                except Exception as error:
                    if isinstance(error, BilledError):
                        session.charge(self.priced(counted(error.usage)))
                    if not (is_overflow(error) and (shorter := shorten())):
                        raise seat_error(error) from None
                    request = shorter
            if self._needs_tokens_for and not completion.usage.input_tokens and completion.blocked is None:
                raise SeatError(f"its replies count no tokens, and {self._needs_tokens_for} needs them.", "stop")
            return completion

        return await session.call(attempt, is_live=is_live)

    async def send_once(self, request: Request) -> list[ModelResponse]:
        """Send a request once, with no deadline, and raise the provider's errors as they come."""
        return [plain_response(each) for each in await send(self._agent, request, [])]

    async def _call(self, agent: Agent[Any, Any], request: Request) -> Completion:
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug("%s is sent the blocks %s.", self._config.source, " ".join(name[:6] for name in request.digests))
        began, responses, blocked = perf_counter(), [], None
        sent: list[SentMessage] = []
        try:
            async with asyncio.timeout(self._config.limits.deadline_s):
                with wire_time() as wire:
                    responses = await send(agent, request, sent)
            check_ending(responses[-1])
        except Exception as error:
            if (message := filter_message(error)) is None:
                raise
            blocked = hide((text_of(plain_response(responses[-1])) if responses else "") or message)
        seconds = _model_seconds(agent.model, wire, responses, perf_counter() - began)
        return Completion(responses, blocked, self.priced(counted(usage_of(responses))), seconds, sent=sent)

    def _agent_at(self, replica: Replica) -> Agent[Any, Any]:
        if replica not in self._replica_agents:
            self._replica_agents[replica] = self._config.at(replica).build_agent()
        return self._replica_agents[replica]


def _model_seconds(model: object, wire: WireTime, responses: list[ModelResponse], elapsed: float) -> float:
    """Give a call's time on the wire. A user's own class may do part of its work elsewhere, so all of that counts."""
    if wire.spans and type(model).__module__.startswith("pydantic_ai."):
        return wire.seconds
    durations = [response.duration.total_seconds() for response in responses if response.duration is not None]
    return max(wire.seconds, (sum(durations) if durations else elapsed) - wire.unread_s)
