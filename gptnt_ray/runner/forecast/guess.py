"""Work out what one model takes in one game, from its prompts, the timer, and a scenario of how the game goes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS, Latency
from gptnt_ray.episode.spec import EpisodeSpec
from gptnt_ray.experiments.limits import Prices
from gptnt_ray.game.record import Usage
from gptnt_ray.players.config import PlayerConfig

_BLINK_FRAMES = 16
_USUAL_LONGEST_REPLY = 4000


class Use(NamedTuple):
    """What some games take."""

    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    usd: float = 0
    seconds: float = 0


class Scenario(NamedTuple):
    """How a game goes."""

    timer_share: float
    reply_tokens: float
    history_tokens: float | None
    """What each turn adds to later requests. None for the replies of all seats."""
    cached_share: float
    async_turn_s: float
    token_density: float
    """The provider's count of a prompt, over our estimate."""
    blinking_share: float
    """On a bomb with a blinking light, the share of turns that are sent its frames."""
    call_s: float
    turns_per_module: float = math.inf


QUICKEST = Scenario(1, 20, None, 0.9, 30, token_density=0.8, blinking_share=0, call_s=1, turns_per_module=1)
SLOWEST = Scenario(1, math.inf, None, 0, 2, token_density=1.3, blinking_share=1, call_s=20)


class Workload(NamedTuple):
    """All that is known of a model's seat in a game before it is played."""

    time_limit: float
    modules: int
    step_s: float | None
    """None in an async game."""
    has_manual: bool
    opening_tokens: float
    prices: Prices | None
    seats: int = 2
    frame_tokens: float = 0
    blinking_tokens: float = 0
    max_tokens: float = _USUAL_LONGEST_REPLY
    context_tokens: float = math.inf
    reflects: bool = True
    reasons: bool = False
    latency: Latency | None = None


def workload_of(episode: EpisodeSpec, config: PlayerConfig, prices: Prices | None) -> Workload:
    """Describe one model's seat in a game."""
    capabilities, mission = config.capabilities, episode.mission
    per_frame = capabilities.tokens_per_image if config.protocol.role == "defuser" else 0
    frames = _BLINK_FRAMES if mission.requires_multiple_images_per_observation else 1
    return Workload(
        time_limit=mission.time_limit,
        modules=len(mission.components),
        step_s=mission.time_step_size / 1000 if episode.clock == "step" else None,
        has_manual=config.protocol.include_manual,
        opening_tokens=config.opening_tokens,
        prices=prices,
        seats=len(episode.seats),
        frame_tokens=(1 + capabilities.preserve_last_frame_for_n_turns) * per_frame,
        blinking_tokens=(min(frames, capabilities.max_observations_per_request) - 1) * per_frame,
        max_tokens=capabilities.max_tokens or _USUAL_LONGEST_REPLY,
        context_tokens=capabilities.usage_limits.input_tokens_limit or math.inf,
        reflects=episode.asks_reflections,
        reasons=capabilities.thinking_method == "inner-monologue" or bool(config.model_settings.get("thinking")),
        latency=episode.latency,
    )


def guess(work: Workload, scenario: Scenario) -> Use:
    """Give what a seat takes if its game goes as the scenario says."""
    reply = min(scenario.reply_tokens, work.max_tokens)
    first = scenario.token_density * work.opening_tokens
    first += work.frame_tokens + scenario.blinking_share * work.blinking_tokens
    turn_s = work.step_s or scenario.async_turn_s
    if work.latency and scenario not in (QUICKEST, SLOWEST):
        turn_s = BETWEEN_TURNS_MS / 1000 + work.latency.seconds(Usage(round(first), round(reply)))
    turns = math.ceil(min(scenario.turns_per_module * work.modules, scenario.timer_share * work.time_limit / turn_s))
    calls = turns + work.reflects
    last = first + turns * (scenario.history_tokens or reply * work.seats)
    read = calls * min((first + last) / 2, work.context_tokens)
    usage = Usage(round(read), round(calls * reply), cached_input_tokens=round(read * scenario.cached_share))
    # At the expensive end of an async game, many quick turns fill the same timer.
    seconds = min(calls * scenario.call_s, math.inf if work.step_s else work.time_limit)
    return Use(calls, round(read), round(calls * reply), work.prices.cost(usage) if work.prices else 0, seconds)


def total(uses: Iterable[Use]) -> Use:
    """Add up uses."""
    return Use(*map(sum, zip(*uses, strict=True)))
