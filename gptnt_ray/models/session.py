"""One conversation's calls: each waits for the rate limiter, and is made again if it fails."""

import asyncio
import logging
import math
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from time import monotonic
from typing import NamedTuple

from gptnt_ray.game.seat import ErrorAction, RetryPendingError, SeatError
from gptnt_ray.models.facts import EndpointFacts
from gptnt_ray.models.limiter import (
    LONGEST_RETRY_AFTER_S,
    OUT_OF_MONEY,
    REPLICA_GONE,
    Permit,
    RateLimiter,
    Replica,
    ReplicaGoneError,
)
from gptnt_ray.models.request import Completion
from gptnt_ray.models.sizes import TokenPredictor

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 60
_REPEATS: dict[ErrorAction, float] = {"retry": math.inf, "resume": 2, "stop": 2}
"""How often the same call is made again, within `limits.retries`. Gateways refuse a few that they take next time."""
_SMALLER: dict[ErrorAction, float] = {"fail": math.inf, "resume": 1}
"""How many smaller requests are tried after that."""
_REPLICA_REPEATS = 5
"""However few retries are allowed. They span 15 s, and vLLM goes on failing calls for 5 s after its engine has died."""
_log = logging.getLogger(__name__)


class Expectation(NamedTuple):
    """The tokens that a call is likely to use, the most that it may cost, and what it is likely to."""

    tokens: int = 0
    usd: float = 0
    likely_usd: float = 0


class ReplicaFaultError(SeatError):
    """A call to one of our own replicas has failed as it would if that had just died."""


class Session:
    """What a ModelClient keeps between the calls of one conversation: its permit, its retries and its replica."""

    def __init__(
        self,
        limiter: RateLimiter,
        retries: int,
        episode_id: str = "",
        facts: EndpointFacts | None = None,
        tokens_per_image: int = 0,
    ) -> None:
        self._limiter, self._allowed_retries, self._episode_id = limiter, retries, episode_id
        self._facts = facts or EndpointFacts()
        self.predictor = TokenPredictor(self._facts, tokens_per_image)
        self._permit: Permit | None = None
        self._replica: Replica | None = None
        self._repeats, self._smaller = Counter[ErrorAction](), Counter[ErrorAction]()
        self._backoff_s: float | None = None
        self._backoff: asyncio.Task[None] | None = None
        self._is_closed = False

    async def admit(self, wait: bool, expected: Expectation) -> bool:
        """Queue for the next call, wait if told to, and say whether it can now go out at once."""
        if wait:
            await self._wait_for_permit(expected)
            return True
        permit = self._queued(expected) if self._backoff_s is None else None
        return permit is not None and permit.answered.is_set() and permit.refusal != REPLICA_GONE

    async def call(
        self,
        attempt: Callable[[], Awaitable[Completion]],
        expected: Expectation,
        *,
        shorten: Callable[[], bool] = lambda: False,
        is_live: bool = False,
    ) -> Completion:
        """Make attempts until one succeeds. With `is_live`, each retry waits for the caller to stop its clock."""
        began, retries = monotonic(), 0
        if self._permit and not self._limiter.top_up(self._permit, expected.usd):
            self.leave_queue()
        while True:
            permit = await self._wait_for_permit(expected, retries)
            waited = monotonic() - began
            try:
                completion, alone = await self._attempt(attempt, permit)
                if not is_live:  # what our other calls added counts as a wait. A running clock has charged it already
                    waited += completion.model_seconds - alone
                    completion = replace(completion, model_seconds=alone)
                return replace(completion, calls_in_flight=permit.in_flight, waited_seconds=waited, retries=retries)
            except SeatError as fault:
                if permit.refusal or self._is_closed or not self._tries_again(fault, shorten):
                    self._forget_failures()
                    fault.retries = retries
                    raise
                _log.debug("A call is made again in %.1f s: %s", self._backoff_s or 0, fault)
                if is_live:
                    raise RetryPendingError(fault.message, "retry") from None
            retries += 1

    def charge(self, usd: float) -> None:
        """Put a call on the bill."""
        self._limiter.charge(self._episode_id, usd)

    def replica(self) -> Replica:
        """Give a served model's replica. What failed on an earlier one is not held against it."""
        if (replica := self._limiter.quota.replica) is None:
            raise ReplicaFaultError("its replica is not up.", "retry")
        if replica != self._replica:
            self._replica = replica
            self._forget_failures()
        return replica

    def leave_queue(self) -> None:
        """Give up a permit that has not been used."""
        if self._permit:
            self._limiter.release(self._permit)
        self._permit = None

    def close(self) -> None:
        """End it. A call in flight is not made again."""
        self._is_closed = True
        if self._backoff:
            self._backoff.cancel()
        self.leave_queue()

    def _tries_again(self, fault: SeatError, shorten: Callable[[], bool]) -> bool:
        action = fault.action
        repeats = _REPEATS.get(action, 0) if action != "stop" or self._facts.has_answered else 0
        allowed = max(self._allowed_retries, _REPLICA_REPEATS if isinstance(fault, ReplicaFaultError) else 0)
        if self._repeats[action] < min(repeats, allowed):
            self._backoff_s = _backoff(fault, self._repeats[action])
            self._repeats[action] += 1
            return True
        self._smaller[action] += 1
        return self._smaller[action] <= _SMALLER.get(action, 0) and shorten()

    def _forget_failures(self) -> None:
        self._repeats.clear()
        self._smaller.clear()

    def _queued(self, expected: Expectation) -> Permit:
        if self._is_closed:
            raise SeatError("its game has ended.", "stop")
        if self._permit is None:
            self._permit = Permit(self._episode_id, expected.tokens, expected.usd, likely_usd=expected.likely_usd)
            self._limiter.queue(self._permit)
        return self._permit

    async def _wait_for_permit(self, expected: Expectation, retries: int = 0) -> Permit:
        if self._backoff_s is not None:
            self._backoff = asyncio.create_task(asyncio.sleep(self._backoff_s))
            await asyncio.wait([self._backoff])  # `close` cuts it short
            self._backoff_s = None
        permit = self._queued(expected)
        await permit.answered.wait()
        if permit.refusal == REPLICA_GONE:
            self.leave_queue()
            fault = ReplicaGoneError(REPLICA_GONE, "pause")
            fault.retries = retries
            raise fault
        return permit

    async def _attempt(self, attempt: Callable[[], Awaitable[Completion]], permit: Permit) -> tuple[Completion, float]:
        """Make one attempt, and give its reply with the time that it would have taken alone."""
        self._permit = None  # from here it is this call's to release, even if the session is closed
        limiter = self._limiter
        try:
            if permit.refusal:
                raise SeatError(permit.refusal, "pause" if permit.refusal == OUT_OF_MONEY else "stop")
            try:
                completion = await attempt()
            except SeatError as fault:
                limiter.note_fault(permit, fault)
                raise
            self._forget_failures()
            limiter.note_reply(permit, completion.usage)
            return completion, limiter.note_time(permit, completion.usage, completion.model_seconds)
        finally:
            limiter.release(permit)


def _backoff(fault: SeatError, failures: int) -> float:
    """Give a wait that grows whatever Retry-After says, or a server that says 0 would use up the retries at once."""
    asked = min(fault.retry_after or 0, LONGEST_RETRY_AFTER_S)
    # Jitter keeps many rooms from coming back at the same instant.
    first = max(asked, _FIRST_WAIT_S * random.uniform(0.75, 1.25))
    return max(asked, min(first * 2.0 ** min(failures, 16), _LONGEST_WAIT_S))
