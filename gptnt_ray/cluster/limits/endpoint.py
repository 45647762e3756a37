"""One model at one address: how many calls it takes at once, and each actor's share of them."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic

from gptnt_ray.cluster.batch import PoolSpec
from gptnt_ray.cluster.limits.capacity import Capacity
from gptnt_ray.experiments.limits import CallLimits
from gptnt_ray.models.limiter import Quota, Stretch, UsageReport

_FIRST_RISE, _SMALLEST_RISE = 1 / 4, 1 / 256
_ROUND_REPLIES, _ROUND_S = 10, 10
# Each reply makes up for a tenth of a refusal, so that those that have nothing to do with our load do not throttle it.
_TOLERANCE_PER_REPLY, _MOST_TOLERANCE = 0.1, 3
_SILENT_FAULTS, _SILENT_S = 6, 30
_BETWEEN_GAMES_S = 5


@dataclass(eq=False)
class _Share:
    replica: Hashable
    report: UsageReport = field(default_factory=UsageReport)
    granted: float = 0
    held: float = 0
    """The most calls that the actor can have in flight, as far as we know."""
    waiting_since: float = math.inf
    """By our clock, since the actors' reports are of different ages."""

    @property
    def demand(self) -> int:
        return self.report.in_flight + self.report.waiting


class Endpoint:
    """The limits of one model at one address, which fall when it refuses calls and rise again when it does not.

    While it has timed seats, each of its servers is also held to the calls that it takes without slowing down.
    """

    def __init__(self, name: str, limits: Sequence[CallLimits], most_calls: int) -> None:
        """The strictest of `limits` holds. `most_calls` is what the rooms could ask for at once."""
        self.name = name
        self._ceiling = min(each.concurrency or math.inf for each in limits)
        self._requests_per_second = min(each.requests_per_minute or math.inf for each in limits) / 60
        self._tokens_per_second = min(each.tokens_per_minute or math.inf for each in limits) / 60
        self._most_calls = most_calls
        self._shares: dict[Hashable, _Share] = {}
        self._limit = self._ceiling
        self._rise = self._first_rise = _FIRST_RISE
        self._round, self._round_began, self._fell_to = 0, 0.0, math.inf
        self._paused_until = 0.0
        self._first_fault_at = math.inf
        self._latest_fault = ""
        self._tolerance = 0.0
        self._capacities = defaultdict[Hashable, Capacity](Capacity)
        self._timed_until = -math.inf
        self.refusal: str | None = None
        self.fault: str | None = None
        """What its latest calls have met with, if none has been answered since."""
        self.answered = self.rate_limits = self.other_faults = 0
        self.on_report: Callable[[UsageReport], None] = lambda report: None

    @property
    def limit(self) -> int | None:
        """The most calls in flight, or None for no limit."""
        limit = min(self._limit, sum(each.limit for each in self._held_to()) or math.inf)
        return None if limit == math.inf else int(limit)

    @property
    def is_held(self) -> bool:
        """Whether calls wait because more at once were found to slow its replies."""
        is_lowest = self.limit is not None and self.limit < self._limit
        return is_lowest and self.waiting > 0 and any(each.slows_down for each in self._held_to())

    @property
    def notice(self) -> str | None:
        """What to tell the user, once, if that is so."""
        if not self.is_held:
            return None
        return (
            f"{self.name} slows down under load, and a bomb would be charged for that, so it is held to about "
            f"{self.limit} at a time. Waiting costs a bomb nothing. With `clock: tokens` it would not be held."
        )

    @property
    def in_flight(self) -> int:
        return sum(share.report.in_flight for share in self._shares.values())

    @property
    def waiting(self) -> int:
        """The calls that wait for a permit."""
        return sum(share.report.waiting for share in self._shares.values())

    @property
    def servers(self) -> int:
        """How many replicas have actors beside them. A model that the run does not serve counts as one."""
        return len({share.replica for share in self._shares.values()})

    def quota_for(self, actor: Hashable, replica: Hashable = None) -> Quota:
        """Give an actor its share of the limits. `replica` names the one that a served model's actor is beside."""
        share, trial, stretch = self._shares.setdefault(actor, _Share(replica)), None, Stretch()
        others = [other for other in self._shares.values() if other is not share]
        share.granted = _portion(share, self._shares.values(), self._limit)
        if self._is_timed:
            capacity = self._capacities[replica]
            share.granted = min(share.granted, _portion(share, self._beside(replica), capacity.limit))
            trial, stretch = capacity.trial, capacity.curve.stretch
        share.held = max(share.held, share.granted)
        weight = (share.demand + 0.1) / sum(each.demand + 0.1 for each in self._shares.values())
        return Quota(
            calls=share.granted,
            requests_per_second=self._requests_per_second * weight,
            tokens_per_second=self._tokens_per_second * weight,
            calls_elsewhere=sum(other.report.in_flight for other in others),
            calls_beside=sum(other.report.in_flight for other in others if other.replica == replica),
            stray_refusals=int(self._tolerance),
            pause_s=max(0, self._paused_until - monotonic()),
            refusal=self.refusal,
            trial=trial,
            stretch=stretch,
        )

    def note_report(self, actor: Hashable, report: UsageReport) -> None:
        """Take an actor's report, and adjust the limit."""
        share = self._shares[actor]
        share.report, share.held = report, max(share.granted, report.in_flight)
        share.waiting_since = monotonic() - report.longest_wait_s if report.waiting else math.inf
        if report.has_timed_seats:
            self._timed_until = monotonic() + _BETWEEN_GAMES_S
        if timings := [timing for timing in report.timings if timing.trial is not None]:
            demand = sum(each.demand for each in self._beside(share.replica))
            self._capacities[share.replica].note(timings, demand)
        self.on_report(report)
        self.answered += report.answered
        self.rate_limits += report.rate_limits
        self.other_faults += report.other_faults
        if report.other_faults:
            self._first_fault_at, self._latest_fault = min(self._first_fault_at, monotonic()), report.latest_fault
        if report.answered:
            self.fault = None
        elif report.other_faults or report.rate_limits:
            self.fault = report.latest_fault if report.other_faults else "it is over its rate limit."
        self._tolerance += _TOLERANCE_PER_REPLY * report.answered - report.rate_limits
        if self._tolerance < 0:
            self._lower_limit(math.ceil(-self._tolerance), report.pause_s)
        elif self._limit < self._ceiling:
            self._raise_limit(report.answered)
        self._tolerance = min(max(0, self._tolerance), _MOST_TOLERANCE)
        # A wrong address looks like an outage, but is not worth waiting out. A call in flight may yet be answered.
        is_silent = not (self.answered or self.in_flight) and self.other_faults >= _SILENT_FAULTS
        if is_silent and monotonic() - self._first_fault_at > _SILENT_S:
            self.refusal = f"{self._latest_fault} (It has not answered once.)"

    def forget(self, actor: Hashable) -> None:
        """Free the share of an actor that has gone."""
        self._shares.pop(actor, None)

    @property
    def _is_timed(self) -> bool:
        return monotonic() < self._timed_until

    def _beside(self, replica: Hashable) -> list[_Share]:
        return [share for share in self._shares.values() if share.replica == replica]

    def _held_to(self) -> list[Capacity]:
        replicas = {share.replica for share in self._shares.values()} if self._is_timed else ()
        return [self._capacities[replica] for replica in replicas]

    def _lower_limit(self, refused: int, pause_s: float) -> None:
        """Lower the limit by one for each refused call, which leaves about as many as the endpoint did take."""
        peak = sum(share.report.peak for share in self._shares.values())
        if self._fell_to + 1 <= self._limit <= 2 * self._fell_to + 2:  # the same cap again, so try it less often
            self._first_rise = max(self._first_rise / 4, _SMALLEST_RISE)
        self._limit = self._fell_to = max(1, int(min(self._limit, peak)) - refused)
        self._rise, self._round, self._round_began = self._first_rise, 0, monotonic()
        self._paused_until = max(self._paused_until, monotonic() + pause_s)

    def _raise_limit(self, answered: int) -> None:
        """Raise the limit, by twice as much each round: a real cap is probed gently, and a lifted one is soon left."""
        self._round += answered
        is_long = self._round >= _ROUND_REPLIES or monotonic() - self._round_began > _ROUND_S
        if self._round >= self._limit and is_long:
            self._round, self._round_began = 0, monotonic()
            self._limit += self._rise
            self._rise = min(2 * self._rise, self._limit)
        if self._limit > min(self._most_calls, self._ceiling):
            self._limit, self._first_rise, self._fell_to = self._ceiling, _FIRST_RISE, math.inf


def _portion(wanted: _Share, shares: Collection[_Share], limit: float) -> float:
    """Give an actor only what no other may still be using, so that the sum never passes the limit."""
    if limit == math.inf:
        return limit
    free = int(limit) - sum(share.held for share in shares if share is not wanted)
    return max(0, min(_fair_share(wanted, shares, int(limit)), free))


def _fair_share(wanted: _Share, shares: Collection[_Share], limit: int) -> int:
    """Share out the limit. Small demands are met in full, and what is left over goes to the longest wait."""
    spare = max(0, limit - sum(share.demand for share in shares))
    asks = {share: share.demand + math.ceil(spare / len(shares)) for share in shares}
    is_scarce = limit < len(shares)
    ranked = sorted(shares, key=lambda share: -share.waiting_since if is_scarce else asks[share])
    for position, share in enumerate(ranked):
        portion = min(asks[share], limit // (len(shares) - position))
        if share is wanted:
            break
        limit -= portion
    return portion


def endpoints_of(players: Mapping[str, PoolSpec], most_calls: int) -> dict[str, Endpoint]:
    """Give each player its endpoint. Players at one address share one."""
    endpoints = {}
    for address in {spec.endpoint for spec in players.values()}:
        names = [name for name, spec in players.items() if spec.endpoint == address]
        endpoint = Endpoint(", ".join(names), [players[name].limits for name in names], most_calls)
        endpoints.update(dict.fromkeys(names, endpoint))
    return endpoints
