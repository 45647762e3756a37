"""One conversation's calls: each waits for the rate limiter, and is made again if it fails."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from time import monotonic

from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import RetryPendingError, SeatError
from gptnt_ray.models.limiter import LONGEST_RETRY_AFTER_S, OUT_OF_MONEY, Permit, RateLimiter, Replica
from gptnt_ray.models.request import Completion

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 60
_RETRIES_IF_REJECTED = 2
_log = logging.getLogger(__name__)


class Session:
    """What a ModelClient keeps between the calls of one conversation: its permit, its retries and its replica."""

    def __init__(self, limiter: RateLimiter, retries: int, episode_id: str = "", expected: Usage | None = None) -> None:
        """`expected` is what its first call may use. Each later one is expected to be like the one before."""
        self._limiter, self._allowed_retries, self._episode_id = limiter, retries, episode_id
        self._expected = expected or Usage()
        self._permit: Permit | None = None
        self._replica: Replica | None = None
        self._failures = 0
        self._backoff_s: float | None = None
        self._backoff: asyncio.Task[None] | None = None
        self._is_closed = False

    async def admit(self, wait: bool) -> bool:
        """Queue for the next call, wait if told to, and say whether it can now go out at once."""
        if wait:
            await self._wait_for_permit()
            return True
        return self._backoff_s is None and self._queued().answered.is_set()

    async def call(self, attempt: Callable[[], Awaitable[Completion]], *, is_live: bool = False) -> Completion:
        """Make attempts until one succeeds. With `is_live`, each retry waits for the caller to stop its clock."""
        began, retries = monotonic(), 0
        while True:
            permit = await self._wait_for_permit()
            waited = monotonic() - began
            try:
                return replace(await self._attempt(attempt, permit), waited_seconds=waited, retries=retries)
            except SeatError as fault:
                # Gateways reject a few requests that they take the next time.
                allowed = {"retry": self._allowed_retries, "resume": min(self._allowed_retries, _RETRIES_IF_REJECTED)}
                if self._failures >= allowed.get(fault.action, 0) or self._is_closed:
                    self._failures, fault.retries = 0, retries
                    raise
                self._backoff_s = _backoff(fault, self._failures)
                self._failures += 1
                _log.debug("A call is made again in %.1f s: %s", self._backoff_s, fault)
                if is_live:
                    raise RetryPendingError(fault.message, "retry") from None
            retries += 1

    def charge(self, usage: Usage) -> None:
        """Charge for a call that gave no usable reply."""
        self._limiter.charge(self._episode_id, usage)

    def expect(self, usage: Usage) -> None:
        """Expect the next call to be like this one, which was made before a pause."""
        self._expected = usage

    def replica(self) -> Replica:
        """Choose a served model's replica. A conversation stays where its prefix is cached, while that one lives."""
        quota = self._limiter.quota
        if not quota.replicas:
            raise SeatError("no replica is up.", "retry")
        if self._replica is None or self._replica not in quota.replicas:
            self._replica = quota.home or random.choice(quota.replicas)
        return self._replica

    def close(self) -> None:
        """Give up its place in the queue. A call in flight is not made again."""
        self._is_closed = True
        if self._backoff:
            self._backoff.cancel()
        if self._permit:
            self._limiter.release(self._permit)
        self._permit = None

    def _queued(self) -> Permit:
        if self._is_closed:
            raise SeatError("its game has ended.", "stop")
        if self._permit is None:
            like = self._expected
            self._permit = Permit(self._episode_id, like.input_tokens + like.output_tokens, like.cost_usd or 0)
            self._limiter.queue(self._permit)
        return self._permit

    async def _wait_for_permit(self) -> Permit:
        if self._backoff_s is not None:
            self._backoff = asyncio.create_task(asyncio.sleep(self._backoff_s))
            await asyncio.wait([self._backoff])  # `close` cuts it short
            self._backoff_s = None
        permit = self._queued()
        await permit.answered.wait()
        return permit

    async def _attempt(self, attempt: Callable[[], Awaitable[Completion]], permit: Permit) -> Completion:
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
            self._expected, self._failures = completion.usage, 0
            limiter.note_reply(permit, completion.usage)
            limiter.note_time(permit, completion.usage, completion.model_seconds)
            return replace(completion, calls_in_flight=permit.in_flight)
        finally:
            limiter.release(permit)


def _backoff(fault: SeatError, failures: int) -> float:
    growth = 2.0 ** min(failures, 16)
    if fault.retry_after is None:
        # Jitter keeps many rooms from coming back at the same instant.
        return min(_FIRST_WAIT_S * growth, _LONGEST_WAIT_S) * random.uniform(0.75, 1.25)
    # It grows too, or a server that always says one second would use up the retries in a short outage.
    grown = min(fault.retry_after * growth, _LONGEST_WAIT_S)
    return min(max(fault.retry_after, grown), LONGEST_RETRY_AFTER_S)
