"""Forecast the owed games as a range: from the run folder's own games where it has enough, or else by guess."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from gptnt_ray.cluster.batch import Batch
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.episode.spec import EpisodeSpec, SeatSpec
from gptnt_ray.game.record import Usage
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.records import StoredGame

_FEWEST_TO_GO_BY = 5
_BLINK_FRAMES = 16
_USUAL_LONGEST_REPLY = 4000


class _Scenario(NamedTuple):
    """How a game goes at one end of the range."""

    turns_per_module: float
    reply_tokens: float
    token_density: float
    cached_share: float
    call_s: float
    async_turn_s: float


_QUICK = _Scenario(turns_per_module=1, reply_tokens=20, token_density=0.8, cached_share=0.9, call_s=1, async_turn_s=30)
_SLOW = _Scenario(math.inf, reply_tokens=math.inf, token_density=1.3, cached_share=0, call_s=20, async_turn_s=2)


class Use(NamedTuple):
    """What some games take."""

    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    usd: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Forecast:
    """The least and the most that the owed games may take, and the players that have no price."""

    low: Use
    high: Use
    unpriced: list[str]
    measured_games: int
    """How many of the owed games are forecast from games like them."""


@dataclass(frozen=True)
class Forecaster:
    """Estimates calls, tokens, cost and time."""

    batch: Batch

    def cost(self, episode: EpisodeSpec) -> tuple[float, float]:
        """Guess the least and the most that one game may cost."""
        seats = episode.seats.values()
        low, high = (_total(self._guess(episode, seat, scenario) for seat in seats) for scenario in (_QUICK, _SLOW))
        return low.usd, high.usd

    def forecast(self, samples: Mapping[str, Sequence[StoredGame]], plan: Plan) -> Forecast:
        """Estimate the whole batch. `samples` are finished games, by setup."""
        by_setup, measured = defaultdict[str, list[EpisodeSpec]](list), 0
        for episode in self.batch.episodes:
            by_setup[episode.setup_id].append(episode)
        lows, highs = defaultdict[str, list[Use]](list), defaultdict[str, list[Use]](list)
        for setup_id, episodes in by_setup.items():
            has_enough = len(plays := [game.plays[-1] for game in samples.get(setup_id, ())]) >= _FEWEST_TO_GO_BY
            measured += len(episodes) if has_enough else 0
            for role, seat in episodes[0].seats.items():
                if seat.player not in self.batch.players:
                    continue
                for uses, sign, scenario in ((lows, -1, _QUICK), (highs, 1, _SLOW)):
                    if has_enough:
                        used = [_used(result, role, episodes[0].asks_reflections) for result in plays]
                        uses[seat.player].append(_extended(used, len(episodes), sign))
                    else:
                        uses[seat.player].append(_total(self._guess(episode, seat, scenario) for episode in episodes))
        clients = {name: player.client for name, player in self.batch.players.items()}
        unpriced = [name for name, client in clients.items() if client and client.prices is None]
        return Forecast(self._whole_run(lows), self._whole_run(highs), unpriced, measured)

    def _whole_run(self, uses: Mapping[str, list[Use]]) -> Use:
        """Add up a run. The rooms share the time, unless one player's limits take longer."""
        totals = {name: _total(each) for name, each in uses.items()}
        total = _total(totals.values())
        spans = [total.seconds / self.batch.rooms.count]
        for name, use in totals.items():
            limits = self.batch.players[name].limits
            spans += [
                use.seconds / (limits.concurrency or math.inf),
                60 * use.calls / (limits.requests_per_minute or math.inf),
                60 * (use.input_tokens + use.output_tokens) / (limits.tokens_per_minute or math.inf),
            ]
        return total._replace(seconds=max(spans))

    def _guess(self, episode: EpisodeSpec, seat: SeatSpec, scenario: _Scenario) -> Use:
        player = self.batch.players.get(seat.player)
        if player is None or player.client is None:
            return Use()
        config, prices = player.configs[seat.config_key], player.client.prices
        capabilities, mission = config.capabilities, episode.mission
        turn_s = mission.time_step_size / 1000 if episode.clock == "step" else scenario.async_turn_s
        turns = math.ceil(min(scenario.turns_per_module * len(mission.components), mission.time_limit / turn_s))
        calls = turns + episode.asks_reflections
        reply = min(scenario.reply_tokens, capabilities.max_tokens or _USUAL_LONGEST_REPLY)
        first = scenario.token_density * config.opening_tokens
        if seat.protocol.role == "defuser":
            blinks = scenario is _SLOW and mission.requires_multiple_images_per_observation
            frames = min(_BLINK_FRAMES, capabilities.max_observations_per_request) if blinks else 1
            first += (frames + capabilities.preserve_last_frame_for_n_turns) * capabilities.tokens_per_image
        last = first + turns * reply * len(episode.seats)  # the history holds its own replies and its partner's
        read = calls * min((first + last) / 2, capabilities.usage_limits.input_tokens_limit or math.inf)
        usage = Usage(round(read), round(calls * reply), cached_input_tokens=round(read * scenario.cached_share))
        # At the expensive end of an async game, many quick turns fill the same timer.
        seconds = min(calls * scenario.call_s, math.inf if episode.clock == "step" else mission.time_limit)
        return Use(calls, round(read), round(calls * reply), prices.cost(usage) if prices else 0, seconds)


def _used(result: EpisodeResult, role: str, with_reflection: bool) -> Use:
    steps = (step for step in result.steps if step.role == role and (with_reflection or not step.is_reflection))
    return _total(
        Use(1, s.input_tokens or 0, s.output_tokens or 0, s.cost_usd or 0, s.model_seconds + s.harness_seconds)
        for s in steps
    )


def _extended(samples: Sequence[Use], games: int, sign: int) -> Use:
    """One end of a prediction interval for the sum of `games` more like these. It is wide, since they are few."""
    spread = 3 * math.sqrt(1 / len(samples) + 1 / games)
    return Use(*(games * max(0, fmean(each) + sign * spread * stdev(each)) for each in zip(*samples, strict=True)))


def _total(uses: Iterable[Use]) -> Use:
    return Use(*map(sum, zip(*uses, strict=True)))
