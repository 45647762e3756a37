"""Choose a pilot: a repeatable sample of a plan's games, spread evenly over its conditions, suites and players."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.records import PlannedGame

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Stratum(NamedTuple):
    """The games that are alike for a pilot."""

    condition: str
    suite: str
    defuser: str
    expert: str
    modules: str


def pilot_size(text: str, argument: str = "--pilot") -> Fraction | int:
    """Read a pilot's size, which is a share of the games such as 5%, or a number of them."""
    if (share := re.fullmatch(r"(\d{0,3}\.?\d{1,9}) ?%", text.strip())) and 0 < Fraction(share[1]) <= 100:
        return Fraction(share[1]) / 100
    if re.fullmatch(r"0*[1-9]\d{0,9}", text.strip()):
        return int(text)
    raise InputError(
        f"{argument}: expected a share above 0 and up to 100%, such as 5%, or a number of games, found {text!r}."
    )


def pilot_of(plan: Plan, size: Fraction | int, seed: int = 0) -> Plan:
    """Give the plan with only a pilot's games to play. A larger pilot holds all the games of a smaller one."""
    count = size if isinstance(size, int) else math.ceil(size * len(plan.games))
    chosen = set(sampling_order({key: _stratum(game) for key, game in plan.games.items()}, seed)[:count])
    return replace(
        plan,
        games={key: game for key, game in plan.games.items() if key in chosen},
        held_back={key: game for key, game in plan.games.items() if key not in chosen},
    )


def sampling_order(strata: Mapping[str, Stratum], seed: int = 0) -> list[str]:
    """Order game ids so that the first N, for any N, are a systematic sample in which all games have the same chance.

    The games are lined up by stratum. Multiples of the golden ratio then pick places that lie evenly along the line.
    """
    # Each setup has its modules in another order, or neighbouring setups would be given the same ones.
    shuffled = {stratum: (*stratum[:-1], digest([seed, *stratum])) for stratum in {*strata.values()}}
    line = sorted(strata, key=lambda key: (shuffled[strata[key]], digest([seed, key])))
    start = int(digest(seed), 16) / 2**128
    return [line[place] for place in sorted(range(len(line)), key=lambda place: (start + place * _GOLDEN_RATIO) % 1)]


def _stratum(game: PlannedGame) -> Stratum:
    setup, modules = game.setup, " ".join(sorted(game.mission.components))
    suite = f"{setup.suite}@{setup.suite_revision}"
    return Stratum(setup.condition or "", suite, setup.defuser, setup.expert or "", modules)
