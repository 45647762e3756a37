"""What has been spent, and whether the budget can pay for one more game."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.models.limiter import UsageReport

_LONE_MARGIN = 2
_LAST_TURN_S = 3


@dataclass
class _Costs:
    """What one setup's finished games have cost."""

    games: int = 0
    highest: float = 0
    at_full_length: dict[int, float] = field(default_factory=dict)
    """By time limit."""


class Budget:
    """Counts a run's spending, from its actors' reports and its games' results."""

    def __init__(self, cap: float | None, spent: float, guess: Callable[[EpisodeSpec], tuple[float, float]]) -> None:
        """`guess` gives the least and the most that a game of an untried setup may cost."""
        self.cap = math.inf if cap is None else cap
        self.spent = spent
        self._guess = guess
        self._costs = defaultdict[str, _Costs](_Costs)
        self._reserved: dict[str, float] = {}
        self._reported = defaultdict[str, float](float)
        self._recorded: dict[str, float] = {}
        self._in_flight: dict[Hashable, float] = {}
        self._unreported = 0.0
        """What `spent` holds from records alone. An actor takes that off its quota by itself."""

    def can_start(self, episode: EpisodeSpec) -> bool:
        """Say whether a game could be paid for, even if it and every game in play ran out its timer."""
        if self.cap == math.inf:
            return True
        promised = sum(max(0, usd - self._reported[episode_id]) for episode_id, usd in self._reserved.items())
        left = max(0, self.cap - self.spent - promised)
        # When no game is running, one may start on its likely cost, or a tight budget would buy none.
        return self._worst_case(episode) <= left or (not self._reserved and self._likely_cost(episode) <= left)

    def open(self, episode_id: str, episode: EpisodeSpec) -> None:
        """Set money aside for an episode that begins."""
        self._reserved[episode_id] = 0 if self.cap == math.inf else self._worst_case(episode)

    def close(self, episode_id: str, episode: EpisodeSpec, result: EpisodeResult) -> None:
        """Settle an episode. Its result has what a dead player actor did not report, and the reports the reverse."""
        del self._reserved[episode_id]
        self._recorded[episode_id] = _cost(result)
        unreported = max(0, self._recorded[episode_id] - self._reported[episode_id])
        self.spent += unreported
        self._unreported += unreported
        self.learn(episode.setup_id, episode.mission, result)

    def learn(self, setup_id: str, mission: KtaneMissionSpec, result: EpisodeResult) -> None:
        """Use a finished game to judge what its setup's games cost."""
        if result.outcome:
            known, limit = self._costs[setup_id], mission.time_limit
            known.games += 1
            known.highest = max(known.highest, _cost(result))
            known.at_full_length[limit] = max(known.at_full_length.get(limit, 0), _at_full_length(result, limit))

    def note_report(self, actor: Hashable, report: UsageReport) -> None:
        """Count what an actor has spent."""
        self._in_flight[actor] = report.usd_in_flight
        for episode_id, usd in report.usd_by_episode.items():
            counted = max(self._reported[episode_id], self._recorded.get(episode_id, 0))
            self._reported[episode_id] += usd
            new = max(0, self._reported[episode_id] - counted)
            self.spent += new
            self._unreported = max(0, self._unreported - (usd - new))

    def forget(self, actor: Hashable) -> None:
        """Stop waiting for the reports of an actor that has gone."""
        self._in_flight.pop(actor, None)
        self._unreported = 0  # it may never be reported now

    def left_for(self, actor: Hashable) -> float:
        """Give what one actor may still spend."""
        elsewhere = sum(usd for other, usd in self._in_flight.items() if other is not actor)
        return self.cap - self.spent + self._unreported - elsewhere

    def _worst_case(self, episode: EpisodeSpec) -> float:
        known = self._costs[episode.setup_id]
        if not known.games:
            return self._guess(episode)[1]
        # A longer game has more turns, and each of them more history.
        stretches = ((usd, episode.mission.time_limit / limit) for limit, usd in known.at_full_length.items())
        return max(usd * max(ratio, ratio**2) for usd, ratio in stretches) * (1 + 1 / math.sqrt(known.games))

    def _likely_cost(self, episode: EpisodeSpec) -> float:
        known = self._costs[episode.setup_id]
        return _LONE_MARGIN * known.highest if known.games else self._guess(episode)[0]


def _cost(result: EpisodeResult) -> float:
    return sum(step.cost_usd or 0 for step in result.steps)


def _at_full_length(result: EpisodeResult, time_limit: int) -> float:
    """What the game would have cost had it gone on until the timer ran out, with its requests growing as they did."""
    total = sum(step.cost_usd or 0 for step in result.steps if step.is_reflection)
    for role in ("defuser", "expert"):
        turns = [step for step in result.steps if step.role == role and step.input_tokens and not step.is_reflection]
        if turns:
            stretch = max(1, time_limit / (max(step.game_time for step in result.steps) + _LAST_TURN_S))
            growth = max(step.input_tokens for step in turns) / turns[0].input_tokens
            total += sum(step.cost_usd or 0 for step in turns) * stretch * (2 + (growth - 1) * stretch) / (1 + growth)
    return total
