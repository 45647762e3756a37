"""The actors that hold seats: one for models and scripts, and one for a person.

A game actor loads this file with the handle that it is given, so heavy libraries are imported only inside.
"""

import asyncio
import os
import pickle
from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from gptnt_ray.cluster.actors.game import NAMES_REMEMBERED, Actor, CpuMeter
from gptnt_ray.cluster.actors.remote_seat import SeatId
from gptnt_ray.config.secrets import remember
from gptnt_ray.episode.events import REFLECTION, Answer, Failure
from gptnt_ray.episode.spec import SeatSpec
from gptnt_ray.episode.turns import answer_of
from gptnt_ray.game.record import TurnRecord
from gptnt_ray.game.seat import Reply, SeatError
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.limiter import Quota, RateLimiter, UsageReport
from gptnt_ray.system.open_files import allow_open_files
from gptnt_ray.system.process import freeze_heap, postpone_collection

if TYPE_CHECKING:
    from gptnt_ray.cluster.batch import PoolSpec
    from gptnt_ray.models.request import Completion, Request
    from gptnt_ray.models.session import Session
    from gptnt_ray.rules.manual.manual import Manual


class _SeatActor(Actor):
    def __init__(self) -> None:
        super().__init__()
        self._seats: dict[SeatId, Any] = {}
        self._latest: dict[SeatId, tuple[int, asyncio.Task[Reply | SeatError]]] = {}
        """Each seat's latest turn, in case its game never gets the reply."""
        self._blocks_sent = set[str]()

    async def sit(self, seat_id: SeatId, spec: SeatSpec, game_id: str | None) -> None:
        """Take a seat in a game, or raise SeatError."""
        raise NotImplementedError

    async def ask(self, seat_id: SeatId, method: str, arguments: tuple[Any, ...]) -> object:
        """Take a seat, call a method of one, or give the blocks of its latest reply. An expected fault is returned."""
        if method == "sit":
            return await _returning_faults(self.sit(seat_id, *arguments))
        if seat_id not in self._seats:
            return SeatError("its game has ended.", "pause")
        if method == "blocks":
            return cast(TurnRecord, self._latest[seat_id][1].result().record).blocks
        answering = _returning_faults(getattr(self._seats[seat_id], method)(*arguments))
        if method not in ("take_turn", "reflect"):
            return await answering
        step = arguments[0].step if method == "take_turn" else REFLECTION
        self._latest[seat_id] = step, (task := asyncio.create_task(answering))
        return given if isinstance(given := await task, SeatError) else self._without_repeats(given)

    def _without_repeats(self, reply: Reply) -> Reply:
        """Empty the blocks that have been sent before, such as the manual. A game actor that lacks one asks for it."""
        if not (reply.record and reply.record.blocks):
            return reply
        if len(self._blocks_sent) > NAMES_REMEMBERED:
            self._blocks_sent.clear()
        repeats = self._blocks_sent.intersection(reply.record.blocks).difference(reply.record.own_frames)
        self._blocks_sent.update(reply.record.blocks)
        blocks = reply.record.blocks | dict.fromkeys(repeats, b"")
        return replace(reply, record=reply.record.model_copy(update={"blocks": blocks}))

    async def last_answer(self, seat_id: SeatId) -> Answer | None:
        """Let a seat make no more calls, wait for any in flight, and give the answer to its latest turn."""
        if seat_id not in self._latest:
            return None
        self._seats.pop(seat_id).close()
        step, task = self._latest.pop(seat_id)
        return answer_of((seat_id[1], step), await task)

    async def leave(self, seat_id: SeatId) -> None:
        """Free a seat."""
        self._latest.pop(seat_id, None)
        if seat := self._seats.pop(seat_id, None):
            seat.close()


async def _returning_faults(call: Awaitable[Any]) -> Any:
    try:
        return await call
    except SeatError as fault:
        return fault


class PlayerActor(_SeatActor):
    """Holds the seats of one model or script in many games."""

    def __init__(self, pickled_spec: bytes) -> None:
        super().__init__()
        postpone_collection()
        allow_open_files()
        from gptnt_ray.players.seat import SeatFactory

        spec: PoolSpec = pickle.loads(pickled_spec)
        os.environ.update(spec.environment)
        for name in os.environ.keys() & spec.secret_names:
            remember(os.environ[name], name)
        self._configs, self._limiter = spec.configs, RateLimiter()
        self._facts, self._is_served = EndpointFacts(spec.served), spec.server is not None
        self._has_facts, self._has_quota = asyncio.Event(), asyncio.Event()
        self._sessions: set[Session] = set()
        self._factory = SeatFactory(self._limiter, spec.needs_tokens_for, self._facts)
        for config in spec.configs.values():
            self._factory.prepare(config)
        freeze_heap()
        self._cpu = CpuMeter()

    async def learn(self, facts: EndpointFacts) -> None:
        """Take what the preflight found. No seat of a model is taken before that."""
        self._facts.add(facts)
        self._has_facts.set()

    async def exchange(self, quota: Quota) -> UsageReport:
        """Take a new quota from the driver, and report on the time since the last."""
        report = self._limiter.exchange(quota)
        report.cpu_share, report.fallback = self._cpu.share(), self._facts.fallback
        self._has_quota.set()
        return report

    async def preflight(self, config_keys: list[str], pictures: int) -> tuple[EndpointFacts, list[str]] | SeatError:
        """Try the largest of these configs, and give what was found, with any cautions."""
        from gptnt_ray.players.preflight import largest_config, preflight

        config = largest_config([self._configs[key] for key in config_keys])
        assert config.model is not None
        await self._hear_of_replica()
        await self._has_quota.wait()
        found = await _returning_faults(preflight(config, self._factory.client(config.model), pictures))
        return found if isinstance(found, SeatError) else (self._facts, found)

    async def complete(self, request: "Request", call_id: str) -> tuple["Completion", EndpointFacts] | SeatError:
        """Make one call that belongs to no game, and give its reply with what is now known of the endpoint."""
        (config,) = self._configs.values()
        assert config.model is not None
        await self._hear_of_replica()
        await self._has_quota.wait()
        client = self._factory.client(config.model)
        self._sessions.add(session := client.session(call_id, config.capabilities.tokens_per_image))
        try:
            if not self._facts.has_answered:
                await client.read_listing(session)
            return replace(await client.complete(request, session), sent=()), replace(self._facts)
        except SeatError as fault:
            return fault if session in self._sessions else SeatError("it was stopped.", "pause")
        finally:
            self._sessions.discard(session)

    async def end_calls(self) -> None:
        """Refuse such calls as have not gone out, and make none of the others again."""
        while self._sessions:
            self._sessions.pop().close()

    async def sit(self, seat_id: SeatId, spec: SeatSpec, game_id: str | None) -> None:
        from gptnt_ray.players.module_types import add_packed_module_types

        config = self._configs[spec.config_key]
        add_packed_module_types(config.own_modules)
        if config.model is not None:
            await self._has_facts.wait()
        await self._hear_of_replica()
        self._seats[seat_id] = self._factory.seat(config, episode_id=seat_id[0])
        if spec.is_timed:
            self._limiter.timed_seats.add(seat_id)

    async def leave(self, seat_id: SeatId) -> None:
        self._limiter.timed_seats.discard(seat_id)
        await super().leave(seat_id)

    async def _hear_of_replica(self) -> None:
        """If our replica was down at the last quota, wait for the next. The driver may know that it is back."""
        if self._is_served and self._limiter.quota.replica is None:
            self._has_quota.clear()
            await self._has_quota.wait()


class HumanActor(_SeatActor):
    """Holds one person's seat, and serves their page."""

    def __init__(self, name: str, manuals: dict[str, "Manual"]) -> None:
        """`manuals` are by a SeatSpec's `config_key`."""
        from gptnt_ray.human.app import person_app
        from gptnt_ray.human.player import HumanPlayer
        from gptnt_ray.system.loopback import PageServer

        super().__init__()
        self._digests = {key: manual.digest for key, manual in manuals.items()}
        self._person = HumanPlayer(name, {manual.digest: manual for manual in manuals.values()})
        self._page = PageServer(person_app(self._person))
        self._stopped = asyncio.Event()

    async def address(self) -> str:
        """Give the address of the page, with its token."""
        return self._page.address

    async def live(self) -> None:
        await self._page.server.serve(self._page.listeners)
        self._stopped.set()

    async def close(self) -> None:
        """Tell every open page that the run is over."""
        self._person.close()
        self._page.server.should_exit = True
        await self._stopped.wait()

    async def sit(self, seat_id: SeatId, spec: SeatSpec, game_id: str | None) -> None:
        """Offer the person a game, and return when they press Start. No bomb is dealt until then."""
        manual_digest = self._digests.get(spec.config_key)
        seat = self._person.seat(spec.protocol, spec.observation.dimensions, manual_digest, game_id)
        self._seats[seat_id] = seat
        await seat.started.wait()

    async def interrupt(self, seat_id: SeatId, failure: Failure) -> None:
        """Tell the person that their game has been cut short, and by what."""
        if seat := self._seats.get(seat_id):
            seat.interrupt(failure)
