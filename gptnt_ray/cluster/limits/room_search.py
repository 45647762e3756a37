"""Find how many games one endpoint should have in play.

Each number of games that has been in play keeps its latest replies, which say how many a second it got. The limit is
the number that got the most, less a charge for each further game. While that is also the highest number tried, a higher
one is tried. Higher numbers are forgotten after a while, and so tried again.

A cache overflows only once histories have grown, long after the games that caused it began. So an overflow sets a
ceiling, which rises no faster than games end.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from time import monotonic

from gptnt_ray.cluster.batch import RoomLimit
from gptnt_ray.cluster.limits.slowdown import mean_times
from gptnt_ray.models.limiter import Timing

FIRST_LIMIT = 8
_SMALL_STEP, _FULL_STEP = 1.2, 1.5
_LEAST_GAIN, _FULL_GAIN = 0.2, 0.75
"""A gain is the relative rise in replies a second, over that in games."""
_LEVEL_WIDTH = 1.12
_FEWEST_CALLS, _MOST_CALLS, _SHORTEST_ROUND_S = 8, 64, 1
_DOUBTFUL_ROUNDS, _LEVEL_ROUNDS, _FORGOTTEN_AFTER = 4, 6, 40
_NOTABLE_WAITING = 0.1
_FEWER_HITS, _FEWER_REPLIES = 0.1, 0.75
_FIRST_FALL, _LATER_FALL, _ROOMS_PER_ENDED_GAME = 0.6, 0.8, 0.2
_OVERFLOW = "more overflow its cache"


@dataclass
class _Round:
    """About one reply for each game in play. Its seconds are added up over its games, or over its calls."""

    number: int
    calls: list[Timing] = field(default_factory=list)
    seconds: float = 0
    game_seconds: float = 0
    waiting_seconds: float = 0
    model_seconds: float = 0

    @property
    def games(self) -> float:
        return self.game_seconds / self.seconds

    @property
    def load(self) -> float:
        """Its games, less the share of them that limits held back."""
        return self.games / (1 + self.waiting_seconds / self.model_seconds) if self.model_seconds else self.games


@dataclass(frozen=True)
class _Level:
    """What the latest rounds under one load have shown."""

    load: float
    rounds: int
    log_rate: float
    """The logarithm of the replies a second, give or take a term that all levels share."""
    error: float
    cached_share: float

    @property
    def worth(self) -> float:
        return self.log_rate - _LEAST_GAIN * math.log(self.load)


class RoomSearch:
    """Keeps one endpoint's limit on games near the lowest that gets the most replies a second."""

    def __init__(self, name: str) -> None:
        self.rooms = RoomLimit(name, FIRST_LIMIT, "to begin with")
        self._round, self._noted_at = _Round(0), monotonic()
        self._latest = deque[_Round](maxlen=2)
        self._servers = 1
        self._forget()

    @property
    def open_calls(self) -> float:
        """How many calls are with the model or wait for a permit, on average. Time in our own code does not count."""
        if not self._latest:
            return self.rooms.playing
        spent = sum(each.model_seconds + each.waiting_seconds for each in self._latest)
        return min(self.rooms.playing, spent / sum(each.seconds for each in self._latest))

    def note(self, timings: Sequence[Timing], waiting: int, servers: int) -> None:
        """Take the times of some replies, the calls that wait for a permit and the replicas, and adjust the limit."""
        if servers > self._servers:
            self._forget()
        self._servers = servers
        current, games, now = self._round, self.rooms.playing, monotonic()
        seconds, self._noted_at = now - self._noted_at, now
        if not games:
            return
        current.calls += timings
        current.seconds += seconds
        current.game_seconds += seconds * games
        current.waiting_seconds += seconds * waiting
        current.model_seconds += sum(call.seconds for call in timings)
        if len(current.calls) < max(games, _FEWEST_CALLS) or current.seconds < _SHORTEST_ROUND_S:
            return
        # Just after a change, the replies are to calls that were made before it.
        is_settled = not self._latest or abs(math.log(current.games / self._latest[-1].games, _LEVEL_WIDTH)) < 1
        del current.calls[:-_MOST_CALLS]
        self._latest.append(current)
        self._round = _Round(current.number + 1)
        if is_settled and self.rooms.ended >= self._ceiling_as_of:
            self._judge(current)

    def _forget(self) -> None:
        self._rounds = defaultdict[int, list[_Round]](list)
        """By level of load."""
        self._ceiling, self._ceiling_as_of = math.inf, 0
        """The most games, and how many must have ended before that moves."""

    def _judge(self, latest: _Round) -> None:
        rooms, levels = self.rooms, self._levels_with(latest)
        present = levels[_level_of(latest)]
        if any(_has_overflowed(present, other) for other in levels.values()):
            self._fall()
            return
        if rooms.limit + 1 >= self._ceiling:
            self._ceiling += _ROOMS_PER_ENDED_GAME * (rooms.ended - self._ceiling_as_of)
        self._ceiling_as_of = rooms.ended
        wanted, rooms.reason = _choose(present, [*levels.values()])
        if latest.waiting_seconds > _NOTABLE_WAITING * latest.model_seconds and wanted * _LEVEL_WIDTH > latest.load:
            wanted, rooms.reason = math.inf, "calls wait for its limits"
        wanted = min(wanted, _FULL_STEP * latest.load)
        if wanted > self._ceiling:
            wanted, rooms.reason = self._ceiling, _OVERFLOW
        rooms.limit = max(1, math.ceil(wanted - 0.2))

    def _fall(self) -> None:
        """Set the ceiling, and keep it until half of the games under it are new: the last old ones are the longest."""
        rooms = self.rooms
        self._ceiling = max(1, rooms.playing * (_FIRST_FALL if self._ceiling == math.inf else _LATER_FALL))
        rooms.limit, rooms.reason = round(self._ceiling), _OVERFLOW
        self._ceiling_as_of = rooms.ended + rooms.playing - rooms.limit // 2

    def _levels_with(self, latest: _Round) -> dict[int, _Level]:
        """Add a round to its level, and give all levels, from the lowest."""
        level = _level_of(latest)
        recent = [each for each in self._rounds[level] if each.number > latest.number - _LEVEL_ROUNDS]
        self._rounds[level] = [*recent, latest]
        for key, rounds in [*self._rounds.items()]:
            if key > level and rounds[-1].number < latest.number - _FORGOTTEN_AFTER:
                del self._rounds[key]
        calls = {key: [call for each in self._rounds[key] for call in each.calls] for key in sorted(self._rounds)}
        levels = {}
        for (key, own), time in zip(calls.items(), mean_times([*calls.values()]), strict=True):
            load, tokens = fmean(each.load for each in self._rounds[key]), sum(call.input_tokens for call in own)
            cached = sum(call.cached_tokens for call in own) / max(1, tokens)
            levels[key] = _Level(load, len(self._rounds[key]), math.log(load) - time.log_ratio, time.error, cached)
        return levels


def _level_of(each: _Round) -> int:
    return round(math.log(each.load, _LEVEL_WIDTH))


def _has_overflowed(present: _Level, other: _Level) -> bool:
    """Say whether fewer games did better, and had more of their input cached, or far better if no count is given."""
    if other.load >= present.load:
        return False
    error = math.hypot(present.error, other.error)
    if other.cached_share:
        return present.cached_share < other.cached_share - _FEWER_HITS and present.worth + error < other.worth
    return present.log_rate + 2 * error < other.log_rate + math.log(_FEWER_REPLIES)


def _choose(present: _Level, levels: Sequence[_Level]) -> tuple[float, str]:
    """Give the load to have next, and the reason. A level that was left must be clearly better to be gone back to."""
    best = max(levels, key=lambda level: level.worth - (0 if level is present else level.error))
    if best is levels[-1]:
        return best.load * _step_up(best, levels), "more get more replies a second"
    is_lower_untried = best is present is levels[0]
    return best.load / (_SMALL_STEP if is_lower_untried else 1), "more get no more replies a second"


def _step_up(top: _Level, levels: Sequence[_Level]) -> float:
    lower = [each for each in levels if each.load * _LEVEL_WIDTH < top.load]
    if not lower:
        return _FULL_STEP
    other = max(lower, key=lambda level: level.worth)
    span = math.log(top.load / other.load)
    gain, error = (top.log_rate - other.log_rate) / span, math.hypot(top.error, other.error) / span
    if gain - error < _LEAST_GAIN and top.rounds < _DOUBTFUL_ROUNDS:
        return 1
    return _SMALL_STEP if gain < _FULL_GAIN else min(_FULL_STEP, (top.load / other.load) ** 1.5)
