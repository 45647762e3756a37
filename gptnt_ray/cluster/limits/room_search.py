"""Find how many games one endpoint should have in play.

Each number of games that has been in play keeps its latest replies, which say how many a second it got. The limit is
the number that got the most, less a charge for each further game. While that is also the highest number tried, a higher
one is tried. Higher numbers are forgotten after a while, and so tried again.

A cache overflows only once histories have grown, long after the games that caused it began. So an overflow sets a
ceiling, which rises only as games end.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from statistics import fmean, median
from time import monotonic

from gptnt_ray.cluster.batch import RoomLimit
from gptnt_ray.cluster.limits.slowdown import mean_times
from gptnt_ray.models.limiter import Timing, UsageReport

FIRST_LIMIT = 8
_SMALL_STEP, _FULL_STEP = 1.2, 1.5
_LEAST_GAIN, _EARLY_GAIN, _FULL_GAIN = 0.2, 0.45, 0.85
"""A gain is the relative rise in replies a second, over that in games."""
_LEVEL_WIDTH = 1.12
"""Loads within this ratio count as one level."""
_FEWEST_CALLS, _MOST_CALLS, _SHORTEST_ROUND_S = 8, 64, 1
_DOUBTFUL_ROUNDS, _LEVEL_ROUNDS, _FORGOTTEN_AFTER = 4, 6, 40
_NOTABLE_WAITING, _NOTABLE_FAULTS = 0.1, 0.05
_FEWER_HITS, _FEWER_REPLIES = 0.1, 0.75
_FALL, _ROOMS_PER_ENDED_GAME = 0.7, 0.1
_OVERFLOW = "more games overflow the cache"
_LEVEL = attrgetter("level")


@dataclass
class _Round:
    """About one reply for each game in play. Its seconds are added up over its games, or over its calls."""

    number: int
    calls: list[Timing] = field(default_factory=list)
    replies: int = 0
    faults: int = 0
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

    @property
    def answering(self) -> float:
        """How many calls were being answered at once."""
        return self.model_seconds / self.seconds or self.games

    @property
    def level(self) -> int:
        return round(math.log(self.load, _LEVEL_WIDTH))

    @property
    def is_held_up(self) -> bool:
        return self.waiting_seconds > _NOTABLE_WAITING * self.model_seconds

    @property
    def is_failing(self) -> bool:
        return self.faults > 1 + _NOTABLE_FAULTS * self.games

    def is_outdated_by(self, latest: "_Round") -> bool:
        """Say whether newer rounds have had about its load, or it had a higher one and that is due another try."""
        age, gap = latest.number - self.number, abs(self.load - latest.load)
        if gap < max(1, (_LEVEL_WIDTH - 1) * min(self.load, latest.load)):
            return age >= _LEVEL_ROUNDS
        return self.load > latest.load and age >= _FORGOTTEN_AFTER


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
        """Its replies a second, less the charge for its games."""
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
    def pace(self) -> float:
        """How many replies each game has lately had in a second."""
        game_seconds = sum(each.game_seconds for each in self._latest)
        return sum(each.replies for each in self._latest) / game_seconds if game_seconds else 0

    @property
    def open_calls(self) -> float:
        """How many calls are with the model or wait for a permit, on average. Time in our own code does not count."""
        if not self._latest:
            return self.rooms.playing
        spent = sum(each.model_seconds + each.waiting_seconds for each in self._latest)
        return min(self.rooms.playing, spent / sum(each.seconds for each in self._latest))

    def note(self, report: UsageReport, waiting: int, servers: int) -> None:
        """Take an actor's report, and the endpoint's waiting calls and replicas, and adjust the limit."""
        if servers > self._servers:
            self._forget()
        self._servers = servers
        current, games, now = self._round, self.rooms.playing, monotonic()
        seconds, self._noted_at = now - self._noted_at, now
        if not games:
            return
        current.calls += report.timings
        current.replies += len(report.timings)
        current.faults += report.other_faults
        current.seconds += seconds
        current.game_seconds += seconds * games
        current.waiting_seconds += seconds * waiting
        current.model_seconds += sum(call.seconds for call in report.timings)
        if len(current.calls) < max(games, _FEWEST_CALLS) or current.seconds < _SHORTEST_ROUND_S:
            return
        # Just after a change, the replies are to calls that were made before it.
        is_settled = not self._latest or abs(math.log(current.games / self._latest[-1].games, _LEVEL_WIDTH)) < 1
        del current.calls[:-_MOST_CALLS]
        self._latest.append(current)
        self._round = _Round(current.number + 1)
        if is_settled and self.rooms.ended >= self._judged_from:
            self._judge(current)

    def _forget(self) -> None:
        self._rounds: list[_Round] = []
        self._ceiling = self._fell_to = math.inf
        self._judged_from = 0
        """How many games must have ended before a round is judged."""

    def _judge(self, latest: _Round) -> None:
        self._rounds = [*(each for each in self._rounds if not each.is_outdated_by(latest)), latest]
        rooms, levels = self.rooms, _levels(self._rounds)
        present = levels[latest.level]
        if any(_has_overflowed(present, other) for other in levels.values()):
            self._fall()
            return
        if rooms.limit + 1 >= self._ceiling:  # ever faster, since the cause may have passed, or not have been ours
            pace = _ROOMS_PER_ENDED_GAME * (self._ceiling / self._fell_to) ** 2
            self._ceiling += pace * (rooms.ended - self._judged_from)
        self._judged_from = rooms.ended
        wanted, reason = _choose(present, [*levels.values()], is_early=not rooms.ended)
        if latest.is_held_up and (wanted + 1) * _LEVEL_WIDTH > latest.load:
            wanted, reason = math.inf, "calls are queueing at a limit"
        wanted = min(wanted, math.ceil(_FULL_STEP * latest.load))
        if wanted > self._ceiling:
            wanted, reason = self._ceiling, _OVERFLOW
        # A limit that is not reached, as at a batch's end, changes only if the games in play are too many already.
        if rooms.limit <= latest.games * _LEVEL_WIDTH or wanted * _SMALL_STEP < rooms.playing:
            rooms.limit, rooms.reason = max(1, round(wanted)), reason

    def _fall(self) -> None:
        """Set the ceiling, and keep it until half of the games under it are new: the last old ones are the longest."""
        rooms = self.rooms
        rooms.limit, rooms.reason = round(rooms.playing * _FALL), _OVERFLOW
        self._ceiling = self._fell_to = rooms.limit
        self._judged_from = rooms.ended + rooms.playing - rooms.limit // 2


def _levels(rounds: Sequence[_Round]) -> dict[int, _Level]:
    """Sum up the rounds of each level, from the lowest."""
    groups = [[*group] for _, group in groupby(sorted(rounds, key=_LEVEL), _LEVEL)]
    calls = [[call for each in group for call in each.calls] for group in groups]
    levels, keeps_failing = {}, sum(each.is_failing for each in rounds) > 1  # one round may have been an outage
    for group, own, time in zip(groups, calls, mean_times(calls), strict=True):
        load = fmean(each.load for each in group)
        cached = sum(call.cached_tokens for call in own) / max(1, sum(call.input_tokens for call in own))
        at_once, error = load, time.error
        if keeps_failing:  # `load` is more exact, but counts the games that only wait to try again
            at_once, error = median(each.answering for each in group), math.hypot(error, 1 / math.sqrt(len(own)))
        levels[group[0].level] = _Level(load, len(group), math.log(at_once) - time.log_ratio, error, cached)
    return levels


def _has_overflowed(present: _Level, other: _Level) -> bool:
    """Say whether fewer games did better, and had more of their input cached, or far better if no count is given."""
    if other.load >= present.load:
        return False
    error = math.hypot(present.error, other.error)
    if other.cached_share:
        return present.cached_share < other.cached_share - _FEWER_HITS and present.worth + error < other.worth
    return present.log_rate + 2 * error < other.log_rate + math.log(_FEWER_REPLIES)


def _choose(present: _Level, levels: Sequence[_Level], *, is_early: bool) -> tuple[float, str]:
    """Give the load to have next, and the reason. A level that was left must be clearly better to be gone back to."""
    best = max(levels, key=lambda level: level.worth - (0 if level is present else level.error))
    if best is present is levels[-1]:
        return math.ceil(round(best.load) * _step_up(best, levels, is_early=is_early)), "throughput is still rising"
    if best is present is levels[0]:
        return min(best.load / _SMALL_STEP, best.load - 1), "trying fewer games"
    return best.load, "throughput has levelled off"


def _step_up(top: _Level, levels: Sequence[_Level], *, is_early: bool) -> float:
    """Give the factor to rise by. It is 1 while the last gain may be chance, and grows while gains are full."""
    lower = [each for each in levels if each.load * _LEVEL_WIDTH < top.load]
    if not lower:
        return _FULL_STEP
    other = max(lower, key=lambda level: level.worth)
    span = math.log(top.load / other.load)
    gain, error = (top.log_rate - other.log_rate) / span, math.hypot(top.error, other.error) / span
    if gain - error < _LEAST_GAIN and top.rounds < _DOUBTFUL_ROUNDS:
        return 1
    if is_early and gain < _EARLY_GAIN:  # until a game has ended, no history has been seen at its full length
        return 1
    return _SMALL_STEP if gain < _FULL_GAIN else min(_FULL_STEP, (top.load / other.load) ** 1.5)
