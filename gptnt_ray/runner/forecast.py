"""What the owed games may take, as a range: from the run folder's own games where it has enough, or else by guess."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import NamedTuple

from gptnt_ray.cluster.batch import Batch, EpisodeSpec, SeatSpec
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.game.seat import Usage
from gptnt_ray.players.host import PlayerKit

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


_BRISK = _Scenario(turns_per_module=1, reply_tokens=20, token_density=0.8, cached_share=0.9, call_s=1, async_turn_s=30)
_LABOURED = _Scenario(math.inf, reply_tokens=math.inf, token_density=1.3, cached_share=0, call_s=20, async_turn_s=2)


class Use(NamedTuple):
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    usd: float = 0
    seconds: float = 0


@dataclass(frozen=True)
class Forecast:
    low: Use
    high: Use
    unpriced: list[str]
    measured_games: int
    """How many of the owed games are forecast from games like them."""


class Forecaster:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._briefings: dict[tuple[str, str], int] = {}

    def cost(self, order: EpisodeSpec) -> tuple[float, float]:
        low, high = (_total(self._guess(order, seat, m) for seat in order.seats.values()) for m in (_BRISK, _LABOURED))
        return low.usd, high.usd

    def forecast(self, samples: Mapping[str, Sequence[EpisodeResult]]) -> Forecast:
        """`samples` are finished games, by setup."""
        by_setup, measured = defaultdict[str, list[EpisodeSpec]](list), 0
        for order in self._batch.orders:
            by_setup[order.setup_id].append(order)
        lows, highs = defaultdict[str, list[Use]](list), defaultdict[str, list[Use]](list)
        for setup_id, orders in by_setup.items():
            has_enough = len(plays := samples.get(setup_id, ())) >= _FEWEST_TO_GO_BY
            measured += has_enough * len(orders)
            for role, seat in orders[0].seats.items():
                if seat.is_human:
                    continue
                for uses, sign, manner in ((lows, -1, _BRISK), (highs, 1, _LABOURED)):
                    if has_enough:
                        uses[seat.player].append(_extended([_used(play, role) for play in plays], len(orders), sign))
                    else:
                        uses[seat.player].append(_total(self._guess(order, seat, manner) for order in orders))
        kits = {name: player.kit for name, player in self._batch.players.items()}
        unpriced = [name for name, kit in kits.items() if kit.prices is None and not kit.recipe.is_scripted]
        return Forecast(self._whole_run(lows), self._whole_run(highs), unpriced, measured)

    def _whole_run(self, uses: Mapping[str, list[Use]]) -> Use:
        """The rooms share the time, unless one player's limits take longer."""
        totals = {name: _total(each) for name, each in uses.items()}
        total = _total(totals.values())
        spans = [total.seconds / self._batch.rooms.count]
        for name, use in totals.items():
            limits = self._batch.players[name].limits
            spans += [
                use.seconds / (limits.concurrency or math.inf),
                60 * use.calls / (limits.requests_per_minute or math.inf),
                60 * (use.input_tokens + use.output_tokens) / (limits.tokens_per_minute or math.inf),
            ]
        return total._replace(seconds=max(spans))

    def _guess(self, order: EpisodeSpec, seat: SeatSpec, manner: _Scenario) -> Use:
        if seat.is_human or (kit := self._batch.players[seat.player].kit.variant(seat.variant)).recipe.is_scripted:
            return Use()
        capabilities, mission = kit.recipe.capabilities, order.mission
        turn_s = mission.time_step_size / 1000 if order.clock == "step" else manner.async_turn_s
        turns = math.ceil(min(manner.turns_per_module * len(mission.components), mission.time_limit / turn_s))
        calls = turns + 1  # with the reflection
        longest = (capabilities.model_settings or {}).get("max_tokens")
        reply = min(manner.reply_tokens, longest if isinstance(longest, int) else _USUAL_LONGEST_REPLY)
        first = manner.token_density * self._briefing(order, seat, kit)
        if seat.protocol.role == "defuser":
            blinks = manner is _LABOURED and mission.requires_multiple_images_per_observation
            frames = min(_BLINK_FRAMES, capabilities.max_observations_per_request) if blinks else 1
            first += (frames + capabilities.preserve_last_frame_for_n_turns) * capabilities.tokens_per_image
        last = first + turns * reply * len(order.seats)  # the history holds its own replies and its partner's
        read = calls * min((first + last) / 2, capabilities.usage_limits.input_tokens_limit or math.inf)
        usage = Usage(round(read), round(calls * reply), cached_input_tokens=round(read * manner.cached_share))
        # At the dear end of an async game, many quick turns fill the same timer.
        seconds = calls * manner.call_s if order.clock == "step" else min(calls * manner.call_s, mission.time_limit)
        return Use(calls, usage.input_tokens, usage.output_tokens, kit.prices.cost(usage) if kit.prices else 0, seconds)

    def _briefing(self, order: EpisodeSpec, seat: SeatSpec, kit: PlayerKit) -> int:
        if (key := (order.setup_id, seat.protocol.role)) not in self._briefings:
            self._briefings[key] = kit.opening_tokens(seat.protocol, seat.manual_digest)
        return self._briefings[key]


def _used(play: EpisodeResult, role: str) -> Use:
    steps = (step for step in play.steps if step.role == role)
    return _total(
        Use(1, s.input_tokens, s.output_tokens, s.cost_usd or 0, s.model_seconds + s.harness_seconds) for s in steps
    )


def _extended(samples: Sequence[Use], games: int, sign: int) -> Use:
    """One end of a prediction interval for the sum of `games` more like these. It is wide, since they are few."""
    spread = 3 * math.sqrt(1 / len(samples) + 1 / games)
    return Use(*(games * max(0, fmean(each) + sign * spread * stdev(each)) for each in zip(*samples, strict=True)))


def _total(uses: Iterable[Use]) -> Use:
    return Use(*map(sum, zip(*uses, strict=True)))
