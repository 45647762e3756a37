"""A model's seat whose calls pass the gate, go to one replica, and are priced."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING, Any

from gptnt_ray.cluster.batch import SeatSpec
from gptnt_ray.episode.journal import Event
from gptnt_ray.game.seat import Reply, SeatError, Turn, Usage
from gptnt_ray.game.state import Outcome
from gptnt_ray.models.limiter import Permit, RateLimiter, Replica

if TYPE_CHECKING:
    from pydantic_ai import Agent

    from gptnt_ray.players.host import PlayerHost


class MeteredSeat:
    def __init__(self, host: "PlayerHost", order: SeatSpec, gate: RateLimiter, play_id: str) -> None:
        self._kit = host.kit
        self._gate = gate
        self._play_id = play_id
        self._replica: Replica | None = None
        self._ticket: Permit | None = None
        self._latest_usage = self._kit.priced(Usage(host.opening_tokens(order.protocol, order.manual_digest)))

        def agent_now() -> "Agent[Any, Any]":
            replica = self._choose_replica()
            return host.agent_at(replica.url, replica.key)

        def charge(usage: Usage) -> None:
            gate.charge(play_id, self._kit.priced(usage))

        route = agent_now if self._kit.recipe.is_served else None
        self._seat = host.seat(order.protocol, order.rules, order.manual_digest, route, charge)

    async def take_turn(self, turn: Turn) -> Reply:
        return await self._call(lambda: self._seat.take_turn(turn))

    async def reflect(self, outcome: Outcome) -> Reply:
        return await self._call(lambda: self._seat.reflect(outcome))

    async def notice(self, events: Sequence[Event]) -> None:
        await self._seat.notice(events)

    async def admit(self, wait: bool) -> bool:
        """Take a place in the queue for the next call, and say whether its turn has come."""
        ticket = self._queued()
        if wait:
            await ticket.called.wait()
        return ticket.called.is_set()

    def leave(self) -> None:
        if self._ticket:
            self._gate.hand_back(self._ticket)
        self._ticket = None

    def _queued(self) -> Permit:
        if self._ticket is None:
            like = self._latest_usage
            self._ticket = Permit(self._play_id, like.input_tokens + like.output_tokens, like.cost_usd or 0)
            self._gate.queue(self._ticket)
        return self._ticket

    async def _call(self, request: Callable[[], Awaitable[Reply]]) -> Reply:
        began, ticket = monotonic(), self._queued()
        await ticket.called.wait()
        self._ticket = None  # from here it is this call's to hand back, even if the seat is left
        try:
            if ticket.refusal:
                raise SeatError(ticket.refusal, "stop")
            waited, calls = monotonic() - began, self._gate.calls_in_flight + self._gate.allowance.calls_elsewhere
            try:
                reply = await request()
            except SeatError as fault:
                self._gate.note_fault(ticket, fault)
                raise
            usage = self._latest_usage = self._priced(reply)
            self._gate.note_reply(ticket, usage)
            return replace(reply, usage=usage, waited_seconds=waited, calls_in_flight=calls)
        finally:
            self._gate.hand_back(ticket)

    def _priced(self, reply: Reply) -> Usage:
        need = self._kit.needs_tokens_for
        if need and not reply.usage.input_tokens and "guardrail_violation" not in reply.errors:
            raise SeatError(f"its replies count no tokens, and {need} needs them.", "stop")
        return self._kit.priced(reply.usage)

    def _choose_replica(self) -> Replica:
        """A conversation stays where its prefix is cached, for as long as that replica lives."""
        allowance = self._gate.allowance
        if not allowance.replicas:
            raise SeatError("no replica is up.", "retry")
        if self._replica is None or self._replica not in allowance.replicas:
            self._replica = allowance.home or random.choice(allowance.replicas)
        return self._replica
