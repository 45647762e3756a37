"""Forecast the owed games by player and suite: from a player's finished games, or else from published ones."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gptnt_ray.cluster.batch import Batch
from gptnt_ray.cluster.limits.auto_rooms import REAL_TIME_ROOMS_PER_CPU
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.records import Setup, StoredGame
from gptnt_ray.runner.forecast.guess import QUICKEST, SLOWEST, Use, Workload, guess, total, workload_of
from gptnt_ray.runner.forecast.pooling import (
    FEWEST_GAMES,
    Draws,
    Owed,
    Place,
    Played,
    draws_of,
    likely_shares,
    range_of,
)
from gptnt_ray.runner.forecast.published import Estimate, likely_use, starting_estimate

_ASSUMED_ROOMS = 128
"""The most that `rooms: auto` is taken to reach. What an endpoint can take shows only in play."""
_Seats = Mapping[tuple[Place, Workload], int]
"""How many seats there are of each kind."""


@dataclass(frozen=True)
class Part:
    """The forecast for one player's owed games in one suite."""

    player: str
    suite: str
    games: int
    measured_games: int
    """How many of the player's finished games, in any suite, it goes by. With none it goes by published games."""
    estimate: Estimate
    """Its seconds are those of all calls, added up."""


@dataclass(frozen=True)
class Forecast:
    """What the owed games may take, in all and in parts, and the players that have no price."""

    estimate: Estimate
    parts: list[Part]
    worst_case_usd: float
    unpriced: list[str]
    rooms: int
    """The games at once that its time assumes."""
    are_rooms_auto: bool

    @property
    def high(self) -> Use:
        """The high end of the range."""
        return self.estimate.high


@dataclass(frozen=True)
class Forecaster:
    """Estimates calls, tokens, cost and time."""

    batch: Batch

    def cost(self, episode: EpisodeSpec) -> tuple[float, float]:
        """Guess the least and the most that one game may cost."""
        works = [work for _, work in self._workloads(episode)]
        low, high = (sum(guess(work, scenario).usd for work in works) for scenario in (QUICKEST, SLOWEST))
        return low, high

    def forecast(self, samples: Mapping[str, Sequence[StoredGame]], plan: Plan) -> Forecast:
        """Estimate the whole batch. `samples` are finished games, by setup."""
        seats, games = Counter[tuple[Place, Workload]](), Counter[tuple[str, str]]()
        missions = defaultdict[str, set[KtaneMissionSpec]](set)
        for episode in self.batch.episodes:
            own = [*self._seats(episode, plan)]
            seats.update(own)
            games.update({(place.player, place.suite): 1 for place, _ in own})
            for place, _ in own:
                missions[place.player].add(episode.mission)
        played = [seat for each in samples.values() for game in each for seat in self._played(game, plan)]
        counts = Counter(player for player, _ in {(seat.place.player, seat.game_id) for seat in played})
        measured = {player: count for player, count in counts.items() if count >= FEWEST_GAMES}

        drawn = _drawn([seat for seat in played if seat.place.player in measured], seats)
        started = _started({seat: n for seat, n in seats.items() if seat[0].player not in measured}, missions)
        estimates = started | _estimates(drawn)
        parts = [Part(*key, games[key], measured.get(key[0], 0), estimates[key]) for key in sorted(games)]
        by_player = {player: _sum(drawn, started, {player}) for player in missions}
        whole = (
            self._with_time(use, {player: estimate[end] for player, estimate in by_player.items()})
            for end, use in enumerate(_sum(drawn, started, {*missions}))
        )
        worst = sum(count * guess(work, SLOWEST).usd for (_, work), count in seats.items())
        clients = {name: player.client for name, player in self.batch.players.items()}
        unpriced = [name for name, client in clients.items() if client and client.prices is None]
        return Forecast(Estimate(*whole), parts, worst, unpriced, self._rooms, self.batch.rooms.is_auto)

    @cached_property
    def _rooms(self) -> int:
        if not (rooms := self.batch.rooms).is_auto:
            return rooms.count
        most = REAL_TIME_ROOMS_PER_CPU * (os.cpu_count() or 1) if self.batch.is_real_time else _ASSUMED_ROOMS
        return min(rooms.count, most)

    def _workloads(self, episode: EpisodeSpec) -> Iterator[tuple[PlayerRole, Workload]]:
        for role, seat in episode.seats.items():
            if (player := self.batch.players.get(seat.player)) and player.client:
                yield role, workload_of(episode, player.configs[seat.config_key], player.client.prices)

    def _seats(self, episode: EpisodeSpec, plan: Plan) -> Iterator[tuple[Place, Workload]]:
        setup = plan.resolved[episode.setup_id].record
        return ((_place(setup, role, episode.mission), work) for role, work in self._workloads(episode))

    def _played(self, game: StoredGame, plan: Plan) -> Iterator[Played]:
        for place, work in self._seats(plan.episode(game), plan):
            if used := _used(game.plays[-1], place.role, with_reflection=work.reflects):
                yield Played(game.game_id, place, likely_use(work), used)

    def _with_time(self, whole: Use, by_player: Mapping[str, Use]) -> Use:
        """Give a run its time. The rooms share it, unless one player's limits take longer."""
        spans = [whole.seconds / self._rooms]
        for name, use in by_player.items():
            limits = self.batch.players[name].limits
            spans += [
                use.seconds / (limits.concurrency or math.inf),
                60 * use.calls / (limits.requests_per_minute or math.inf),
                60 * (use.input_tokens + use.output_tokens) / (limits.tokens_per_minute or math.inf),
            ]
        return whole._replace(seconds=max(spans))


def _place(setup: Setup, role: PlayerRole, mission: KtaneMissionSpec) -> Place:
    player, partner = (setup.defuser, setup.expert) if role == "defuser" else (str(setup.expert), setup.defuser)
    suite = f"{setup.suite}@{setup.suite_revision}"
    return Place(player, role, suite, partner, setup.condition, tuple(sorted(mission.components)))


def _used(result: EpisodeResult, role: str, *, with_reflection: bool) -> Use | None:
    """Add up all of a seat's calls. One whose tokens were not counted is taken to be like the others."""
    steps = [step for step in result.steps if step.role == role and (with_reflection or not step.is_reflection)]
    calls = [*(step.usage for step in steps), *(p for p in (*result.without_step, *result.abandoned) if p.role == role)]
    if not (counted := [call for call in calls if call.is_counted]):
        return None
    use = total(Use(1, call.input_tokens or 0, call.output_tokens or 0, call.cost_usd or 0) for call in counted)
    seconds = sum(step.model_seconds + step.harness_seconds for step in steps)
    return _times(use, len(calls) / len(counted))._replace(seconds=seconds)


def _drawn(played: Sequence[Played], seats: _Seats) -> dict[tuple[str, str], Draws]:
    """Draw what the players of these finished games will take, by player and suite."""
    players, numbers = {seat.place.player for seat in played}, dict[tuple[str, str], int]()
    owed = [Owed(place, likely_use(work), count) for (place, work), count in seats.items() if place.player in players]
    parts = [numbers.setdefault((each.place.player, each.place.suite), len(numbers)) for each in owed]
    return dict(zip(numbers, draws_of(played, owed, parts), strict=True)) if owed else {}


def _estimates(drawn: Mapping[tuple[str, str], Draws]) -> dict[tuple[str, str], Estimate]:
    """Give each part its range, and its share of the likely total."""
    shares = likely_shares(np.stack([*drawn.values()])) if drawn else []
    return {
        key: Estimate(*range_of(draws))._replace(likely=share)
        for (key, draws), share in zip(drawn.items(), shares, strict=True)
    }


def _started(seats: _Seats, missions: Mapping[str, set[KtaneMissionSpec]]) -> dict[tuple[str, str], Estimate]:
    """Estimate these seats from published games, by player and suite."""
    found = defaultdict[tuple[str, str], list[Estimate]](list)
    for (place, work), count in seats.items():
        estimate = starting_estimate(work, len(missions[place.player]))
        found[place.player, place.suite].append(Estimate(*(_times(use, count) for use in estimate)))
    return {key: Estimate(*map(total, zip(*each, strict=True))) for key, each in found.items()}


def _sum(
    drawn: Mapping[tuple[str, str], Draws], started: Mapping[tuple[str, str], Estimate], players: set[str]
) -> Estimate:
    """Add up some players' parts. Draws are added before their range is taken, since their errors partly cancel."""
    estimates = [Estimate(Use(), Use(), Use()), *(each for (player, _), each in started.items() if player in players)]
    if draws := [each for (player, _), each in drawn.items() if player in players]:
        estimates.append(Estimate(*range_of(sum(draws[1:], draws[0]))))
    return Estimate(*map(total, zip(*estimates, strict=True)))


def _times(use: Use, factor: float) -> Use:
    return Use(*(factor * each for each in use))
