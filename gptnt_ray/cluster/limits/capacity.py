"""Find how many calls a server takes at once without slowing down.

The limit starts at one and doubles while replies take no longer than under the lower limits. If they do take longer,
the cause may not be our load. So a check lowers the limit to a quarter for a few calls, and the limit stays down only
if those are quicker. From then on it rises in small steps, and only on evidence, until the slowdown is gone.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean

from gptnt_ray.cluster.limits.slowdown import Slowdown, slowdown
from gptnt_ray.models.limiter import Timing

_TOLERATED = 1.13
_SMALL_STEP = 1.25
_CHECK_SHARE = 1 / 4
_QUIET_SHARES = (1 / 2, _CHECK_SHARE, 1 / 16)
_FEWEST_CALLS, _CHECK_CALLS, _KEPT_CALLS, _KEPT_TRIALS = 4, 16, 128, 24
_FIRST_PATIENCE, _MOST_PATIENCE = 16, 128
_numbers = count()


@dataclass
class _Trial:
    """The calls that went out under one limit."""

    limit: int
    number: int = field(default_factory=_numbers.__next__)
    calls: deque[Timing] = field(default_factory=lambda: deque(maxlen=_KEPT_CALLS))
    answered: int = 0

    @property
    def load(self) -> float:
        """How many calls were really in flight."""
        return min(self.limit, max((call.in_flight for call in self.calls), default=self.limit))


class Capacity:
    """The limit under which one server's replies take about as long as they would alone."""

    def __init__(self) -> None:
        self._trials = deque([_Trial(1)], _KEPT_TRIALS)
        self._suspect: _Trial | None = None
        self._is_warm = False
        self._too_many = math.inf
        self._step = 2.0
        self._patience = _FIRST_PATIENCE

    @property
    def limit(self) -> int:
        return self._trials[-1].limit

    @property
    def trial(self) -> int:
        """The number that calls under this limit carry."""
        return self._trials[-1].number

    @property
    def slows_down(self) -> bool:
        return self._too_many < math.inf

    def note(self, timings: Iterable[Timing], demand: int) -> None:
        trial, before = self._trials[-1], self._trials[-1].answered
        by_number = {each.number: each for each in self._trials}
        for timing in timings:
            if self._is_warm and (its := by_number.get(timing.trial)):
                its.calls.append(timing)
                its.answered += 1
            self._is_warm = True
        fewest = 2 if len(self._trials) == 1 and trial.limit == 1 else max(_FEWEST_CALLS, trial.load / 2)
        if trial.answered == before or trial.answered < fewest:
            return
        if self._suspect:
            self._judge_check(trial, self._suspect)
        else:
            self._judge(trial, demand)

    def _judge(self, trial: _Trial, demand: int) -> None:
        found = self._against_quieter(trial)
        rounds = trial.answered / max(trial.load, _FEWEST_CALLS)
        if self.slows_down:
            is_slow = any(each.bound(-0.5) > _TOLERATED for each in found)
            is_fine = all(each.bound(0) < _TOLERATED for each in found) and all(each.bound(1) < _TOLERATED for each in found[:1])
        else:
            is_slow = any(each.bound(-2) > _TOLERATED for each in found)
            is_fine = all(each.bound(-1) < _TOLERATED for each in found)
        is_sure = all(abs(each.log_ratio) + each.error < math.log(_TOLERATED) for each in found[:2])
        higher = max(trial.limit + 1, round(trial.limit * self._step))
        if not self.slows_down:
            higher = max(higher, min(4 * trial.limit, demand // 8))
        is_due = rounds >= self._patience
        if is_slow:
            self._check(trial)
        elif is_fine and demand > trial.limit and (higher < self._too_many or is_due or trial.limit >= self._too_many):
            if trial.limit >= self._too_many:
                self._step = 2 * self._step - 1
                if self._step >= 2:
                    self._too_many, self._patience = math.inf, _FIRST_PATIENCE
            self._trials.append(_Trial(higher))
        elif not is_fine and rounds >= (self._patience if self.slows_down else 2):
            self._check(trial)
        elif not is_sure and rounds >= 3 * self._patience:
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
            self._check(trial)

    def _check(self, trial: _Trial) -> None:
        self._suspect = trial
        self._trials.append(_Trial(math.ceil(trial.load * _CHECK_SHARE)))

    def _judge_check(self, check: _Trial, suspect: _Trial) -> None:
        fresh = slowdown(suspect.calls, check.calls)
        older = [call for each in self._trials if each is not check and each.load <= check.load for call in each.calls]
        drift = slowdown(check.calls, older[-_KEPT_CALLS:]) if older else None
        has_drifted = drift is not None and abs(drift.log_ratio) > 2 * drift.error
        if self.slows_down:
            found = fresh if has_drifted else slowdown(suspect.calls, [*older[-_KEPT_CALLS:], *check.calls])
        else:
            found = fresh
        is_clear = found.bound(-2) > _TOLERATED or found.bound(1) < _TOLERATED
        if not is_clear and check.answered < _CHECK_CALLS:
            return
        is_ours = found.bound(0 if self.slows_down else -1) > _TOLERATED
        if has_drifted or not (is_ours or self.slows_down):
            self._trials = deque([check], _KEPT_TRIALS)
        self._suspect = None
        if not is_ours or suspect.load == 1:
            self._trials.append(_Trial(suspect.limit))
            return
        if self.slows_down and suspect.load >= self._too_many:
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        self._too_many, self._step = suspect.load, _SMALL_STEP
        lower = round(suspect.load / max(found.bound(0), _SMALL_STEP))
        self._trials.append(_Trial(max(1, min(lower, int(suspect.load) - 1))))

    def _against_quieter(self, trial: _Trial) -> list[Slowdown]:
        found = []
        for share in _QUIET_SHARES:
            most = math.ceil(trial.load * share)
            quiet = [call for each in self._trials if each.load <= most < trial.load for call in each.calls]
            if quiet:
                found.append(slowdown(trial.calls, quiet[-_KEPT_CALLS:]))
        return found
