"""Find how many calls a server takes at once without slowing down.

The limit starts at one, and doubles while replies take no longer than under the lower limits. If they do take longer,
the cause may not be our load. So a check lowers the limit to a quarter for a few calls, and the limit stays down only
if those are quicker. From then on it rises in small steps, and only on evidence, until the slowdown is gone.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from gptnt_ray.cluster.limits.load_curve import LoadCurve
from gptnt_ray.cluster.limits.slowdown import Slowdown, slowdown
from gptnt_ray.models.limiter import Timing

_TOLERATED, _TOLERATED_ONCE_SLOW, _SUDDEN = 1.15, 1.1, 1.4
_SMALL_STEP, _FULL_STEP = 1.25, 2
_CHECK_SHARE = 1 / 4
_QUIET_SHARES = (1 / 2, _CHECK_SHARE, 1 / 16)
_FEWEST_CALLS, _FEWEST_RECENT_CALLS, _MOST_CHECK_CALLS = 3, 8, 16
# A trial's first replies are its quickest, and its last the slowest. These many rounds make up for that.
_CHECK_ROUNDS, _KEPT_ROUNDS = 4, 8
_KEPT_CALLS, _KEPT_TRIALS, _FITTED_TRIALS = 128, 24, 6
_FIRST_PATIENCE, _MOST_PATIENCE = 16, 128


@dataclass(eq=False)
class _Trial:
    """The calls that went out under one limit."""

    number: int
    limit: int
    judged_at: float
    """How many replies it must have before it is next judged."""
    checks: "_Trial | None" = None
    is_repeated: bool = False
    """Whether a check has just found no fault with this limit."""
    answered: int = 0

    def __post_init__(self) -> None:
        self.calls = deque[Timing](maxlen=max(_KEPT_CALLS, _KEPT_ROUNDS * self.limit))

    @property
    def load(self) -> int:
        """How many calls were really in flight, which is less than the limit if no more were wanted."""
        return min(self.limit, max((call.in_flight for call in self.calls), default=self.limit))

    @property
    def rounds(self) -> float:
        return self.answered / max(self.load, _FEWEST_CALLS)


class Capacity:
    """The limit under which one server's replies take about as long as they would alone."""

    def __init__(self) -> None:
        self._trials = deque([_Trial(0, limit=1, judged_at=2)], _KEPT_TRIALS)
        self.curve = LoadCurve()
        self._is_warm = False
        self._too_many = math.inf
        self._step: float = _FULL_STEP
        self._patience = _FIRST_PATIENCE
        """How many rounds pass before a settled question is asked again."""

    @property
    def limit(self) -> int:
        return self._trials[-1].limit

    @property
    def trial(self) -> int:
        """The number that the timings of calls under this limit must carry."""
        return self._trials[-1].number

    @property
    def slows_down(self) -> bool:
        """Whether more calls at once were found to slow its replies."""
        return self._too_many < math.inf

    def note(self, timings: Sequence[Timing], demand: int) -> None:
        """Take the times of some replies, and adjust the limit. `demand` is the calls in flight or waiting."""
        self.curve.note(timings if self._is_warm else timings[1:])
        by_number: dict[int | None, _Trial] = {trial.number: trial for trial in self._trials}
        for timing in timings:
            if self._is_warm and (trial := by_number.get(timing.trial)):
                trial.calls.append(timing)
                trial.answered += 1
            self._is_warm = True  # a server's first reply is often slow, and would excuse the others
        trial = self._trials[-1]
        if trial.answered < trial.judged_at:
            return
        trial.judged_at = trial.answered + min(len(trial.calls) / 4, max(trial.load, _FEWEST_RECENT_CALLS))
        if trial.checks:
            self._judge_check(trial, trial.checks)
        elif recent := self._suddenly_slower(trial):
            trial.calls.clear()
            trial.calls += recent
            self._check(trial)
        else:
            self._judge(trial, demand)

    @property
    def _tolerated(self) -> float:
        return _TOLERATED_ONCE_SLOW if self.slows_down else _TOLERATED

    def _suddenly_slower(self, trial: _Trial) -> list[Timing]:
        """Give the latest round if it took far longer than those before it, among which it would be lost."""
        calls, size = list(trial.calls), max(trial.load, _FEWEST_RECENT_CALLS)
        earlier, recent = calls[:-size], calls[-size:]
        is_slower = trial.load > 1 and len(earlier) >= size and self._slowdown(recent, earlier).bound(-2) > _SUDDEN
        return recent if is_slower else []

    def _judge(self, trial: _Trial, demand: int) -> None:
        found = self._against_lower_loads(trial)
        # A server has the benefit of the doubt until it has been seen to slow down.
        if self.slows_down:
            is_slow = any(each.bound(-1) > self._tolerated for each in found)
            is_fine = all(each.bound(0) < self._tolerated for each in found)
        else:
            is_slow = any(each.bound(-2) > self._tolerated for each in found)
            is_fine = all(each.bound(-1) < self._tolerated for each in found)
        is_certain = all(abs(each.log_ratio) + each.error < math.log(_TOLERATED) for each in found[:2])

        is_undecided = not is_fine and trial.rounds >= (self._patience if self.slows_down or trial.is_repeated else 1)
        if is_slow or is_undecided or (not found and trial.load > 1):
            self._check(trial)
        elif is_fine and demand > trial.limit:
            self._rise(trial, demand)
        elif not is_certain and trial.rounds >= 3 * self._patience:
            self._wait_longer()
            self._check(trial)

    def _rise(self, trial: _Trial, demand: int) -> None:
        if trial.limit >= self._too_many:  # what was too many no longer is
            self._step = 2 * self._step - 1
        if self._step >= _FULL_STEP:
            self._too_many, self._step, self._patience = math.inf, _FULL_STEP, _FIRST_PATIENCE
        higher = max(trial.limit + 1, round(trial.limit * self._step))
        if not self.slows_down:  # a longer step is safe while the calls that it may slow are a small share
            higher = max(higher, min(4 * trial.limit, max(4, demand // 8)))
        if not trial.limit < self._too_many <= higher or trial.rounds >= self._patience:
            self._begin(higher)

    def _check(self, trial: _Trial) -> None:
        self._begin(math.ceil(trial.load * _CHECK_SHARE), checks=trial)

    def _judge_check(self, check: _Trial, suspect: _Trial) -> None:
        older = self._latest_calls(check.load, without=check)
        drift = self._slowdown(check.calls, older) if older else None
        is_like_older = drift is not None and abs(drift.log_ratio) < 2 * drift.error
        # The older calls raised the suspicion, so they are no evidence for a first finding.
        found = self._slowdown(suspect.calls, [*(older if is_like_older and self.slows_down else ()), *check.calls])
        is_cleared = found.bound(1) < self._tolerated
        calls = max(_CHECK_ROUNDS * check.load, 0 if found.bound(-2) > self._tolerated else _MOST_CHECK_CALLS)
        if not is_cleared and check.answered < calls:
            return

        if is_cleared and not self.slows_down:  # later calls are compared with both, which is steadier
            check.calls += suspect.calls
            is_like_older = False
        if not is_like_older:
            self._trials = deque([check], _KEPT_TRIALS)
        check.checks = None
        if suspect.load > 1 and found.bound(-0.5 if self.slows_down else -1) > self._tolerated:
            self._fall(suspect.load, found.bound(0))
        else:
            if not self.slows_down:  # the server slowed by itself as our load rose, which the curve would blame on us
                self.curve = LoadCurve()
            self._begin(suspect.limit)
            self._trials[-1].is_repeated = True

    def _fall(self, load: int, ratio: float) -> None:
        """Go well below a load that was too high. To come back from below costs time, and from above accuracy."""
        if load >= self._too_many:
            self._wait_longer()
        lower = load / max(ratio**2, _SMALL_STEP if self.slows_down else 1 / _CHECK_SHARE)
        self._too_many, self._step = load, _SMALL_STEP
        self._begin(min(round(lower), load - 1))

    def _begin(self, limit: int, checks: _Trial | None = None) -> None:
        # The quickest replies come first, so a small step takes longer to judge.
        calls = 2 * max(_FEWEST_CALLS, limit) if self.slows_down and not checks else max(_FEWEST_CALLS, limit / 2)
        self._trials.append(_Trial(self.trial + 1, max(1, limit), calls, checks))

    def _wait_longer(self) -> None:
        self._patience = min(2 * self._patience, _MOST_PATIENCE)

    def _against_lower_loads(self, trial: _Trial) -> list[Slowdown]:
        """Compare with several loads, since a gradual slowdown shows only against the lowest."""
        quiet = (self._latest_calls(math.ceil(trial.load * share), without=trial) for share in _QUIET_SHARES)
        return [self._slowdown(trial.calls, calls) for calls in quiet if calls and trial.load > 1]

    def _slowdown(self, busy: Sequence[Timing], quiet: Sequence[Timing]) -> Slowdown:
        # Small sets cannot show what tokens cost, or how much is chance.
        alike = [trial.calls for trial in self._trials if trial.calls] if len(busy) + len(quiet) < _KEPT_CALLS else []
        return slowdown(busy, quiet, alike[-_FITTED_TRIALS:] or [busy, quiet])

    def _latest_calls(self, most_load: int, without: _Trial) -> list[Timing]:
        calls = list[Timing]()
        for trial in reversed(self._trials):
            if len(calls) < _KEPT_CALLS and trial is not without and trial.load <= most_load:
                calls += trial.calls
        return calls
