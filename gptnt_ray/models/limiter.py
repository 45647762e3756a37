"""Hold one process's model calls to the quota that the driver has given it."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import SeatError


@dataclass(frozen=True)
class Replica:
    """One running server of a served model."""

    url: str
    key: str = field(repr=False)


class ReplicaGoneError(SeatError):
    """A seat must move to an actor beside another replica. It is a pause, which counts against no game or player."""


class Stretch(NamedTuple):
    """How load slows a server: each call in flight beyond `free` adds `per_call` of the time that one takes alone."""

    free: float = 1
    per_call: float = 0
    is_queue: bool = False
    """A queue holds a call up only for those that came before it. Otherwise later ones slow it too."""

    def alone(self, call: "Timing") -> float:
        """Give the time that a call would have taken with no other."""
        load = call.in_flight if self.is_queue else call.mean_in_flight
        return call.seconds / (1 + self.per_call * max(0, load - self.free))


@dataclass(frozen=True)
class Quota:
    """One actor's share of an endpoint's limits and of the budget, until the driver sends the next."""

    calls: float = math.inf
    requests_per_second: float = math.inf
    tokens_per_second: float = math.inf
    calls_elsewhere: int = 0
    calls_beside: int = 0
    """Those of them that are at this actor's own replica."""
    stray_refusals: float = 0
    """How many rate limits are no reason to slow down."""
    pause_s: float = 0
    usd: float = math.inf
    """What it may spend and have in flight. No other actor is given the same money."""
    usd_in_all: float = math.inf
    """What the whole run has left. A call that may cost more is refused, and any other waits for `usd`."""
    replica: Replica | None = None
    """The one beside this actor, if its model is served and that one is up. It calls no other."""
    refusal: str | None = None
    """Why no more calls may be made."""
    trial: int | None = None
    """Set while `calls` is held to what the server takes without slowing down. Each new limit has a new number."""
    stretch: Stretch = field(default_factory=Stretch)
    """Estimated only while there is a `trial`."""
    lasts_s: float = math.inf
    """With no newer quota by then, no call starts: the driver may be dead, and its reply would be paid for and lost."""


class Timing(NamedTuple):
    """How long one call took, and under what load."""

    trial: int | None
    in_flight: int
    """At its replica, when it went out."""
    mean_in_flight: float
    seconds: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int


@dataclass
class UsageReport:
    """What an actor tells the driver: how its calls stand, and what has happened since its last report."""

    in_flight: int = 0
    usd_in_flight: float = 0
    """The most that its calls in flight may cost."""
    likely_usd_in_flight: float = 0
    usd_wanted: float = 0
    """The most that its next call may cost, if that call waits for money."""
    waiting: int = 0
    longest_wait_s: float = 0
    peak: int = 0
    answered: int = 0
    rate_limits: int = 0
    other_faults: int = 0
    latest_fault: str = ""
    fallback: str | None = None
    """Why a call of the actor's could not take the fast path, if one could not."""
    pause_s: float = 0
    usd_by_episode: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    cpu_share: float = 0
    has_timed_seats: bool = False
    timings: list[Timing] = field(default_factory=list)

    @property
    def usd(self) -> float:
        """What was spent."""
        return sum(self.usd_by_episode.values())


LONGEST_RETRY_AFTER_S = 600
OUT_OF_MONEY = "budget_usd is used up."
REPLICA_GONE = "its replica has died, and another is up."
_BURST_S = 0.1  # enough to make up for a late timer
_MOST_TIMINGS = 1000  # more than one process has replies between reports, unless no driver collects them


@dataclass(eq=False)
class Permit:
    """The right to make one call, with its likely tokens and the most that it may cost. It is granted or refused."""

    episode_id: str
    tokens: int
    usd: float
    issued_at: float = field(default_factory=monotonic)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    likely_usd: float = 0
    refusal: str | None = None
    trial: int | None = None
    in_flight: int = 0
    """The calls at its endpoint when it was granted, itself included."""
    load: int = 0
    """Those of them that were at its own replica."""
    granted_at: float = 0
    call_seconds: float = 0
    """The load that the limiter had added up by then."""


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
    """Lets calls through in order of arrival, as far as the quota goes. None goes until there is a quota."""

    def __init__(self) -> None:
        self.quota = Quota(calls=0)
        self.timed_seats = set[Hashable]()
        """The seats whose bombs are charged for their calls' time. Any call can slow theirs, so all are held."""
        self._calls = 0.0
        self._usd_left = self._usd_left_in_all = math.inf
        self._requests, self._tokens = _Pace(), _Pace()
        self._paused_until = self._expires_at = 0.0
        self._waiting = deque[Permit]()
        self._in_flight = set[Permit]()
        self._call_seconds = self._counted_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._report = UsageReport()

    @classmethod
    def unlimited(cls, usd: float = math.inf) -> "RateLimiter":
        """Make one for calls that no driver hears of. They have no limit but `usd`."""
        limiter = cls()
        limiter.exchange(Quota(stray_refusals=math.inf, usd=usd, usd_in_all=usd))
        return limiter

    def exchange(self, quota: Quota) -> UsageReport:
        """Take a new quota, and report on the time since the last."""
        self._count_load()
        report, self._report = self._report, UsageReport(peak=len(self._in_flight))
        # The quota was worked out before the driver had this report.
        has_slowed = report.rate_limits > self.quota.stray_refusals
        self._calls = min(quota.calls, self._calls) if has_slowed else quota.calls
        self._usd_left, self._usd_left_in_all = quota.usd - report.usd, quota.usd_in_all - report.usd
        self._requests.rate, self._tokens.rate = quota.requests_per_second, quota.tokens_per_second
        self._paused_until = max(self._paused_until, monotonic() + quota.pause_s)
        self.quota, self._expires_at = quota, monotonic() + quota.lasts_s
        self._grant_next()
        report.in_flight, report.waiting = len(self._in_flight), len(self._waiting)
        report.usd_in_flight, report.has_timed_seats = self._usd_in_flight(), bool(self.timed_seats)
        report.likely_usd_in_flight = sum(permit.likely_usd for permit in self._in_flight)
        if self._waiting and not self._can_pay(self._waiting[0].usd):
            report.usd_wanted = self._waiting[0].usd
        report.longest_wait_s = monotonic() - self._waiting[0].issued_at if self._waiting else 0
        return report

    @property
    def calls_in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def unreported_usd(self) -> float:
        """What has been spent since the last exchange."""
        return self._report.usd

    def top_up(self, permit: Permit, usd: float) -> bool:
        """Set more money aside for a permit that was asked for before its request was known, if there is more."""
        if usd > permit.usd and permit in self._in_flight and not self._can_pay(usd - permit.usd):
            return False
        permit.usd = max(permit.usd, usd)
        return True

    def queue(self, permit: Permit) -> None:
        """Ask for a permit. Its `answered` is set when its turn comes. It must be released, whatever happens."""
        self._waiting.append(permit)
        self._grant_next()

    def note_reply(self, permit: Permit, usage: Usage) -> None:
        """Count a reply, and correct the permit's estimate of its tokens."""
        self._report.answered += 1
        self._tokens.use((usage.tokens or permit.tokens) - permit.tokens)

    def note_time(self, permit: Permit, usage: Usage, seconds: float) -> float:
        """Record how long a reply took, since the driver watches for a slowdown, and give its time less that."""
        self._count_load()
        span = self._counted_at - permit.granted_at
        mean_load = (self._call_seconds - permit.call_seconds) / span if span else permit.load
        tokens = usage.input_tokens or 0, usage.output_tokens or 0, usage.cached_input_tokens or 0
        timing = Timing(permit.trial, permit.load, mean_load, seconds, *tokens)
        if len(self._report.timings) < _MOST_TIMINGS:
            self._report.timings.append(timing)
        return self.quota.stretch.alone(timing)

    def charge(self, episode_id: str, usd: float) -> None:
        """Take a call's cost off the budget."""
        if usd:
            self._report.usd_by_episode[episode_id] += usd
            self._usd_left -= usd
            self._usd_left_in_all -= usd

    def note_fault(self, permit: Permit, fault: SeatError) -> None:
        """Count a failed call, and slow down at once if the provider asks for that."""
        report = self._report
        report.latest_fault = fault.message
        if not fault.is_rate_limit:
            report.other_faults += 1
            return
        report.rate_limits += 1
        self._tokens.use(-permit.tokens)
        report.pause_s = max(report.pause_s, pause_s := min(fault.retry_after or 0, LONGEST_RETRY_AFTER_S))
        if report.rate_limits > self.quota.stray_refusals:
            self._calls = min(self._calls, max(1, len(self._in_flight) - 1))
            self._paused_until = max(self._paused_until, monotonic() + pause_s)

    def release(self, permit: Permit) -> None:
        """Give a permit back, whether or not it was used."""
        self._count_load()
        self._in_flight.discard(permit)
        if not permit.answered.is_set():
            self._waiting.remove(permit)
            permit.refusal = "its game has ended."
            permit.answered.set()
        self._grant_next()

    def _grant_next(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting:
            permit = self._waiting[0]
            permit.refusal = self.quota.refusal or (
                OUT_OF_MONEY if permit.usd > max(0, self._usd_left_in_all) else None
            )
            if permit.refusal is None and not self._grant(permit):
                return
            self._waiting.popleft().answered.set()

    def _grant(self, permit: Permit) -> bool:
        if len(self._in_flight) >= self._calls or (self.timed_seats and self.quota.trial is None):
            return False
        if monotonic() > self._expires_at or not self._can_pay(permit.usd):
            return False
        wait_s = max(self._paused_until - monotonic(), self._requests.wait_s(), self._tokens.wait_s())
        if wait_s > 0:
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._grant_next)
            return False
        self._count_load()
        self._in_flight.add(permit)
        permit.granted_at, permit.call_seconds = self._counted_at, self._call_seconds
        permit.trial, permit.in_flight = self.quota.trial, len(self._in_flight) + self.quota.calls_elsewhere
        permit.load = len(self._in_flight) + self.quota.calls_beside
        self._requests.use(1)
        self._tokens.use(permit.tokens)
        self._report.peak = max(self._report.peak, len(self._in_flight))
        return True

    def _count_load(self) -> None:
        """Add up the calls at our replica over time. It must be done before their number changes."""
        now = monotonic()
        self._call_seconds += (now - self._counted_at) * (len(self._in_flight) + self.quota.calls_beside)
        self._counted_at = now

    def _can_pay(self, usd: float) -> bool:
        return self._usd_left == math.inf or not usd or self._usd_in_flight() + usd <= self._usd_left

    def _usd_in_flight(self) -> float:
        return sum(permit.usd for permit in self._in_flight)
