"""Hold one process's model calls to the quota that the driver has given it."""

import asyncio
import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from time import monotonic

from gptnt_ray.episode.retrying import LONGEST_RETRY_AFTER_S
from gptnt_ray.game.seat import SeatError, Usage


@dataclass(frozen=True)
class Replica:
    url: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Quota:
    """One actor's share, until the next one comes."""

    calls: float = math.inf
    requests_per_second: float = math.inf
    tokens_per_second: float = math.inf
    calls_elsewhere: int = 0
    stray_refusals: int = 0
    """How many rate limits are no reason to slow down."""
    pause_s: float = 0
    usd: float = math.inf
    replicas: tuple[Replica, ...] = ()
    """Those that are up, for a served model."""
    home: Replica | None = None
    """The one beside this actor, if it is up."""
    refusal: str | None = None
    """Why no more calls may be made."""


@dataclass
class UsageReport:
    """How one actor's calls stand, and what has happened since it last said."""

    in_flight: int = 0
    usd_in_flight: float = 0
    waiting: int = 0
    longest_wait_s: float = 0
    peak: int = 0
    answered: int = 0
    rate_limits: int = 0
    other_faults: int = 0
    latest_fault: str = ""
    pause_s: float = 0
    usd_by_play: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    cpu_share: float = 0


OUT_OF_MONEY = "budget_usd is used up."
_BURST_S = 0.1  # enough to make up for a late timer


@dataclass(eq=False)
class Permit:
    """One call, and what it is expected to use."""

    play_id: str
    tokens: int
    usd: float
    issued_at: float = field(default_factory=monotonic)
    called: asyncio.Event = field(default_factory=asyncio.Event)
    refusal: str | None = None


class _Pace:
    """What has been used beyond a rate. Nothing starts until time has paid it off."""

    def __init__(self) -> None:
        self.rate = math.inf
        self._debt = 0.0
        self._as_of = monotonic()

    def use(self, amount: float) -> None:
        self.wait_s()
        self._debt += amount

    def wait_s(self) -> float:
        now = monotonic()
        is_free = self.rate == math.inf
        self._debt = 0 if is_free else max(self._debt - (now - self._as_of) * self.rate, -_BURST_S * self.rate)
        self._as_of = now
        return self._debt / self.rate


class RateLimiter:
    def __init__(self) -> None:
        self.allowance = Quota(calls=0)
        self._calls = 0.0
        self._usd_left = math.inf
        self._requests, self._tokens = _Pace(), _Pace()
        self._paused_until = 0.0
        self._waiting = deque[Permit]()
        self._in_flight = set[Permit]()
        self._timer: asyncio.TimerHandle | None = None
        self._traffic = UsageReport()

    def exchange(self, allowance: Quota) -> UsageReport:
        traffic, self._traffic = self._traffic, UsageReport(peak=len(self._in_flight))
        # The allowance was worked out before the driver heard of this traffic.
        has_slowed = traffic.rate_limits > self.allowance.stray_refusals
        self._calls = min(allowance.calls, self._calls) if has_slowed else allowance.calls
        self._usd_left = allowance.usd - sum(traffic.usd_by_play.values())
        self._requests.rate, self._tokens.rate = allowance.requests_per_second, allowance.tokens_per_second
        self._paused_until = max(self._paused_until, monotonic() + allowance.pause_s)
        self.allowance = allowance
        self._call_next()
        traffic.in_flight, traffic.waiting = len(self._in_flight), len(self._waiting)
        traffic.usd_in_flight = self._usd_in_flight()
        traffic.longest_wait_s = monotonic() - self._waiting[0].issued_at if self._waiting else 0
        return traffic

    @property
    def calls_in_flight(self) -> int:
        return len(self._in_flight)

    def queue(self, ticket: Permit) -> None:
        """Its `called` is set when its turn comes. It must be handed back, whatever happens."""
        self._waiting.append(ticket)
        self._call_next()

    def note_reply(self, ticket: Permit, usage: Usage) -> None:
        self._traffic.answered += 1
        self._tokens.use(usage.input_tokens + usage.output_tokens - ticket.tokens)
        self.charge(ticket.play_id, usage)

    def charge(self, play_id: str, usage: Usage) -> None:
        if usage.cost_usd:
            self._traffic.usd_by_play[play_id] += usage.cost_usd
            self._usd_left -= usage.cost_usd

    def note_fault(self, ticket: Permit, fault: SeatError) -> None:
        traffic = self._traffic
        traffic.latest_fault = fault.message
        if not fault.is_rate_limit:
            traffic.other_faults += 1
            return
        traffic.rate_limits += 1
        self._tokens.use(-ticket.tokens)
        traffic.pause_s = max(traffic.pause_s, pause_s := min(fault.retry_after or 0, LONGEST_RETRY_AFTER_S))
        if traffic.rate_limits > self.allowance.stray_refusals:
            self._calls = min(self._calls, max(1, len(self._in_flight) - 1))
            self._paused_until = max(self._paused_until, monotonic() + pause_s)

    def hand_back(self, ticket: Permit) -> None:
        self._in_flight.discard(ticket)
        if not ticket.called.is_set():
            self._waiting.remove(ticket)
            ticket.refusal = "its game has ended."
            ticket.called.set()
        self._call_next()

    def _call_next(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting:
            ticket = self._waiting[0]
            ticket.refusal = self.allowance.refusal or (None if self._can_pay_for(ticket) else OUT_OF_MONEY)
            if ticket.refusal is None and not self._let_in(ticket):
                return
            self._waiting.popleft().called.set()

    def _let_in(self, ticket: Permit) -> bool:
        if len(self._in_flight) >= self._calls:
            return False
        wait_s = max(self._paused_until - monotonic(), self._requests.wait_s(), self._tokens.wait_s())
        if wait_s > 0:
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._call_next)
            return False
        self._in_flight.add(ticket)
        self._requests.use(1)
        self._tokens.use(ticket.tokens)
        self._traffic.peak = max(self._traffic.peak, len(self._in_flight))
        return True

    def _can_pay_for(self, ticket: Permit) -> bool:
        return self._usd_left == math.inf or not ticket.usd or self._usd_in_flight() + ticket.usd <= self._usd_left

    def _usd_in_flight(self) -> float:
        return sum(ticket.usd for ticket in self._in_flight)
