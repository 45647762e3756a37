"""What has been spent, and whether the budget can pay for one more game."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from fractions import Fraction

from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.models.limiter import UsageReport
from gptnt_ray.results.finished import GameCost

_LONE_MARGIN = 2
_FEWEST_TO_GO_BY = 5


@dataclass
class _Costs:
    """What one setup's games have cost."""

    games: int = 0
    """How many have ended with none that began before them still in play. The first to end are the cheap ones."""
    has_ended: dict[str, bool] = field(default_factory=dict)
    """For the games after those, in the order in which they began."""
    highest: float = 0
    at_full_length: dict[int, float] = field(default_factory=dict)
    """By time limit."""

    def add(self, game_id: str, time_limit: int, cost: GameCost | None) -> None:
        """Count a game that has ended. One that has failed has no `cost`."""
        if cost:
            self.has_ended[game_id] = True
            self.highest = max(self.highest, cost.usd)
            self.at_full_length[time_limit] = max(self.at_full_length.get(time_limit, 0), cost.at_full_length)
        else:
            del self.has_ended[game_id]
        while self.has_ended and self.has_ended[first := next(iter(self.has_ended))]:
            del self.has_ended[first]
            self.games += 1


@dataclass
class _Allowance:
    """One actor's part of the money that is left."""

    granted: float = 0
    held: float = 0
    """The most that it can have spent or set aside since its last report, as far as we know."""
    report: UsageReport = field(default_factory=UsageReport)


class Budget:
    """Counts a run's spending, from its actors' reports and from the replies that reach the driver."""

    def __init__(self, cap: float | None, spent: float, guess: Callable[[EpisodeSpec], tuple[float, float]]) -> None:
        """`guess` gives the least and the most that a game of an untried setup may cost."""
        self.cap = math.inf if cap is None else cap
        self.spent = spent
        self.is_used_up = False
        """Whether a call has been refused for want of money."""
        self.paused = set[str]()
        """The ids of the games that earlier runs began."""
        self._guess = guess
        self._costs = defaultdict[str, _Costs](_Costs)
        self._reserved: dict[str, float] = {}
        self._promised = 0.0
        """What the games in play have not yet spent of that."""
        self._reported = defaultdict[str, float](float)
        self._recorded: dict[str, float] = {}
        self._allowances = defaultdict[Hashable, _Allowance](_Allowance)
        self._held = Fraction()
        """What they hold together. A rounding error could keep the last money from a call that waits for it."""
        self._wanting = set[Hashable]()
        """The actors with a call that waits for money."""
        self._unreported = 0.0
        """What `spent` holds from records alone. An actor takes that off its quota by itself."""

    def can_start(self, episode: EpisodeSpec) -> bool:
        """Say whether a game could be paid for, even if it and every game in play ran out its timer."""
        if self.cap == math.inf or not self._guess(episode)[1]:
            return True
        if self.is_used_up:
            return False
        left = max(0, self.cap - self.spent - self._promised)
        # When no game is running, one may start on less, or a tight budget would buy none.
        return self._worst_case(episode) <= left or (not self._reserved and self._least_to_start(episode) <= left)

    def open(self, episode_id: str, episode: EpisodeSpec) -> None:
        """Set money aside for an episode that begins."""
        self._reserved[episode_id] = 0 if self.cap == math.inf else self._worst_case(episode)
        self._promised += self._unspent(episode_id)
        self._costs[episode.setup_id].has_ended.setdefault(episode.game_id, False)

    def close(self, episode_id: str, episode: EpisodeSpec, usd: float, result: EpisodeResult) -> None:
        """Settle an episode. Its journal's `usd` has what a dead player actor did not report, and the reverse."""
        self.settle(episode_id, usd)
        if result.outcome or (result.failure and result.failure.remedy == "fail"):
            self.learn(episode.game_id, episode.setup_id, episode.mission, result)
        else:
            self.paused.add(episode.game_id)

    def finish(self, episode_id: str, episode: EpisodeSpec, usd: float, cost: GameCost) -> None:
        """Do the same for an episode that has finished its game."""
        self.settle(episode_id, usd)
        self._costs[episode.setup_id].add(episode.game_id, episode.mission.time_limit, cost)

    def settle(self, episode_id: str, usd: float) -> None:
        """Count what the replies of an episode or a single call have cost, unless their actors have reported it."""
        self._promised -= self._unspent(episode_id)
        self._reserved.pop(episode_id, None)
        self._recorded[episode_id] = usd
        unreported = max(0, usd - self._reported[episode_id])
        self.spent += unreported
        self._unreported += unreported

    def learn(self, game_id: str, setup_id: str, mission: KtaneMissionSpec, result: EpisodeResult) -> None:
        """Use a game that has ended to judge what its setup's games cost."""
        cost = GameCost.of(result, mission.time_limit) if result.outcome else None
        self._costs[setup_id].add(game_id, mission.time_limit, cost)

    def note_report(self, actor: Hashable, report: UsageReport) -> None:
        """Count what an actor has spent."""
        own = self._allowances[actor]
        own.report = report
        self._hold(own, max(own.granted - report.usd, report.usd_in_flight))
        if report.usd_wanted:
            self._wanting.add(actor)
        else:
            self._wanting.discard(actor)
        for episode_id, usd in report.usd_by_episode.items():
            counted = max(self._reported[episode_id], self._recorded.get(episode_id, 0))
            self._promised -= min(usd, self._unspent(episode_id))
            self._reported[episode_id] += usd
            new = max(0, self._reported[episode_id] - counted)
            self.spent += new
            self._unreported = max(0, self._unreported - (usd - new))

    def forget(self, actor: Hashable) -> None:
        """Stop waiting for the reports of an actor that has gone. Its calls in flight count as billed."""
        gone = self._allowances.pop(actor, _Allowance())
        self._hold(gone, 0)
        self._wanting.discard(actor)
        self.spent += gone.report.likely_usd_in_flight
        self._unreported = 0  # it may never be reported now

    @property
    def in_flight(self) -> float:
        """What the calls in flight will count as if they are lost."""
        return sum(each.report.likely_usd_in_flight for each in self._allowances.values())

    @property
    def left(self) -> float:
        """What the actors may still spend between them."""
        return self.cap - self.spent + self._unreported

    def allow(self, actor: Hashable) -> float:
        """Give an actor money that no other may still be using, so that together they never pass the cap."""
        if self.cap == math.inf:
            return math.inf
        own = self._allowances[actor]
        free, report = self.left - float(self._held - Fraction(own.held)), own.report
        if report.usd_wanted and report.usd_in_flight + report.usd_wanted <= free:
            own.granted = free
        elif self._wanting:  # the rest goes back, so that one of them has enough
            own.granted = min(free, report.usd_in_flight)
        else:
            own.granted = min(free, max(report.usd_in_flight, self.left / len(self._allowances)))
        self._hold(own, max(own.held, own.granted))
        return own.granted

    def _hold(self, own: _Allowance, usd: float) -> None:
        self._held += Fraction(usd) - Fraction(own.held)
        own.held = usd

    def _unspent(self, episode_id: str) -> float:
        return max(0, self._reserved.get(episode_id, 0) - self._reported[episode_id])

    def _worst_case(self, episode: EpisodeSpec) -> float:
        known = self._costs[episode.setup_id]
        if known.games < _FEWEST_TO_GO_BY:
            return max(self._guess(episode)[1], known.highest)
        # A longer game has more turns, and each of them more history.
        stretches = ((usd, episode.mission.time_limit / limit) for limit, usd in known.at_full_length.items())
        return max(usd * max(ratio, ratio**2) for usd, ratio in stretches) * (1 + 1 / math.sqrt(known.games))

    def _least_to_start(self, episode: EpisodeSpec) -> float:
        """The cap only pauses a simulated game, but it would lose a real one."""
        if not episode.is_restorable:
            return _LONE_MARGIN * self._costs[episode.setup_id].highest or self._guess(episode)[1]
        return 0 if episode.game_id in self.paused else self._guess(episode)[0]
