"""One model at one address: how many calls it takes at once, and each actor's share of them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic

from gptnt_ray.cluster.limiter.terms import Allowance, Traffic
from gptnt_ray.cluster.orders import PlayerOrder
from gptnt_ray.experiments.limits import CallLimits

_FIRST_RISE = 0.25
_SHORTEST_ROUND = 10
_SILENT_FAULTS, _SILENT_S = 6, 30


@dataclass
class _Share:
    traffic: Traffic = field(default_factory=Traffic)
    granted: float = 0
    held: float = 0
    """The most calls that the actor can have in flight, as far as we know."""

    @property
    def demand(self) -> int:
        return self.traffic.in_flight + self.traffic.waiting


class Endpoint:
    def __init__(self, name: str, limits: Sequence[CallLimits], most_calls: int) -> None:
        """The strictest of `limits` holds. `most_calls` is what the rooms could ask for at once."""
        self.name = name
        self._ceiling = min(each.concurrency or math.inf for each in limits)
        self._requests_per_second = min(each.requests_per_minute or math.inf for each in limits) / 60
        self._tokens_per_second = min(each.tokens_per_minute or math.inf for each in limits) / 60
        self._most_calls = most_calls
        self._shares: dict[Hashable, _Share] = {}
        self._limit = self._ceiling
        self._rise, self._round = _FIRST_RISE, 0.0
        self._paused_until = 0.0
        self._first_fault_at = math.inf
        self._latest_fault = ""
        self.answered = self.rate_limits = self.other_faults = 0

    @property
    def limit(self) -> int | None:
        return None if self._limit == math.inf else int(self._limit)

    @property
    def in_flight(self) -> int:
        return sum(share.traffic.in_flight for share in self._shares.values())

    @property
    def waiting(self) -> int:
        return sum(share.traffic.waiting for share in self._shares.values())

    @property
    def refusal(self) -> str | None:
        """A wrong address looks like an outage, but is not worth waiting out."""
        if self.answered or self.other_faults < _SILENT_FAULTS or monotonic() - self._first_fault_at < _SILENT_S:
            return None
        return f"{self._latest_fault} (It has not answered once.)"

    def allow(self, actor: Hashable) -> Allowance:
        """An actor is given only what no other may still be using, so the sum never passes the limit."""
        share = self._shares.setdefault(actor, _Share())
        others = [other for other in self._shares.values() if other is not share]
        if self.limit is None:
            share.granted = math.inf
        else:
            share.granted = max(0, min(self._fair_share(share, self.limit), self.limit - sum(o.held for o in others)))
        share.held = max(share.held, share.granted)
        weight = (share.demand + 0.1) / sum(each.demand + 0.1 for each in self._shares.values())
        return Allowance(
            calls=share.granted,
            requests_per_second=self._requests_per_second * weight,
            tokens_per_second=self._tokens_per_second * weight,
            calls_elsewhere=sum(other.traffic.in_flight for other in others),
            pause_s=max(0, self._paused_until - monotonic()),
            refusal=self.refusal,
        )

    def hear(self, actor: Hashable, traffic: Traffic) -> None:
        share = self._shares[actor]
        share.traffic, share.held = traffic, max(share.granted, traffic.in_flight)
        self.answered += traffic.answered
        self.rate_limits += traffic.rate_limits
        self.other_faults += traffic.other_faults
        if traffic.other_faults:
            self._first_fault_at, self._latest_fault = min(self._first_fault_at, monotonic()), traffic.latest_fault
        if traffic.rate_limits:
            self._fall(traffic)
        elif self._limit < self._ceiling:
            self._recover(traffic.answered)

    def forget(self, actor: Hashable) -> None:
        self._shares.pop(actor, None)

    def _fall(self, traffic: Traffic) -> None:
        """By one for each refused call, which leaves about as many as the endpoint did take."""
        peak = sum(share.traffic.peak for share in self._shares.values())
        self._limit = max(1, min(self._limit, peak) - traffic.rate_limits)
        self._rise, self._round = _FIRST_RISE, 0
        self._paused_until = max(self._paused_until, monotonic() + traffic.pause_s)

    def _recover(self, answered: int) -> None:
        """Each round of replies doubles the rise: a real cap is probed gently, and a lifted one soon forgotten."""
        self._round += answered
        while self._round >= (length := max(self._limit, _SHORTEST_ROUND)):
            self._round -= length
            self._limit = min(self._limit + self._rise, self._ceiling)
            self._rise = min(2 * self._rise, self._limit)
        if self._limit > self._most_calls:
            self._limit = self._ceiling

    def _fair_share(self, wanted: _Share, limit: int) -> int:
        """Small demands are met in full, and odd places go to whoever has waited longest."""
        shares = list(self._shares.values())
        spare = max(0, limit - sum(share.demand for share in shares))
        asks = {id(share): share.demand + math.ceil(spare / len(shares)) for share in shares}
        shares.sort(key=lambda share: share.traffic.longest_wait_s if limit < len(shares) else asks[id(share)])
        for position, share in enumerate(shares):
            portion = min(asks[id(share)], limit // (len(shares) - position))
            if share is wanted:
                break
            limit -= portion
        return portion


def endpoints_of(players: Mapping[str, PlayerOrder], most_calls: int) -> dict[str, Endpoint]:
    """By player."""
    endpoints = {}
    for address in {order.address for order in players.values()}:
        names = [name for name, order in players.items() if order.address == address]
        endpoint = Endpoint(", ".join(names), [players[name].limits for name in names], most_calls)
        endpoints.update(dict.fromkeys(names, endpoint))
    return endpoints
