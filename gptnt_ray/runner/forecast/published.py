"""Forecast a model that has played no game here, from how published games went.

The figures are derived by `scripts/published_games.py` from 12 bundles of GPTNT (Parekh et al., 2026), at
github.com/GPTNT/submissions, commit d1c8edc, under the MIT licence.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from gptnt_ray.runner.forecast.guess import QUICKEST, SLOWEST, Scenario, Use, Workload, guess


class Habits(NamedTuple):
    """How a model plays a seat, on average. The fields are those of a `Scenario`."""

    timer_share: float
    reply_tokens: float
    history_tokens: float
    cached_share: float
    async_turn_s: float


Figures = Mapping[bool, tuple[Habits, Habits, Habits]]
"""By whether a seat has the manual: the cheapest, the median and the dearest value of each figure."""

PUBLISHED: Figures = {
    False: (Habits(0.58, 39, 24, 0.87, 3.9), Habits(0.73, 85, 75, 0.68, 3.7), Habits(0.94, 240, 200, 0.33, 3)),
    True: (Habits(0.6, 37, 24, 0.99, 3.3), Habits(0.73, 66, 68, 0.89, 3), Habits(0.94, 210, 230, 0, 2.7)),
}
_REPLY_MARGIN = 2
"""Models differ so much in the length of their replies that five of them do not span it."""


class Estimate(NamedTuple):
    """A range, and the likely figure within it."""

    low: Use
    likely: Use
    high: Use


def likely_use(work: Workload, figures: Figures = PUBLISHED) -> Use:
    """Give what a seat takes if it is played as the median published one was."""
    _, median, dearest = figures[work.has_manual]
    habits = median._replace(reply_tokens=dearest.reply_tokens) if work.reasons else median
    return guess(work, Scenario(*habits, token_density=1, blinking_share=0.5, call_s=3))


def starting_estimate(work: Workload, missions: int, figures: Figures = PUBLISHED) -> Estimate:
    """Estimate one seat of a player that has this many missions to play.

    The published figures are means over many games, and one game can go any way. So the fewer the missions, the
    nearer the ends come to the quickest and the slowest game.
    """
    cheapest, _, dearest = figures[work.has_manual]
    longest = dearest.reply_tokens * _REPLY_MARGIN
    if work.reasons:  # no published model did, so this is a guess: midway to max_tokens, on a log scale
        longest = max(longest, math.sqrt(dearest.reply_tokens * work.max_tokens))
    cheapest = cheapest._replace(reply_tokens=cheapest.reply_tokens / _REPLY_MARGIN)
    dearest = dearest._replace(reply_tokens=longest)
    low, high = (
        _towards(
            guess(work, extreme._replace(**habits._asdict(), turns_per_module=math.inf)),
            guess(work, extreme),
            1 / missions,
        )
        for habits, extreme in ((cheapest, QUICKEST), (dearest, SLOWEST))
    )
    likely = likely_use(work, figures)
    return Estimate(Use(*map(min, low, likely)), likely, Use(*map(max, high, likely)))


def _towards(start: Use, end: Use, share: float) -> Use:
    return Use(*(one ** (1 - share) * other**share for one, other in zip(start, end, strict=True)))
