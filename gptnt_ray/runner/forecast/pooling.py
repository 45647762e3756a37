"""Forecast owed games from finished ones, pooled across each player's setups.

What a seat takes is modelled as its guess, times a factor for its player, times a factor for each group that it is in,
such as its suite or its condition. A group's factor is the mean of its games and a prior of 1: the more games it has,
the less the prior counts.

The range is a parametric bootstrap. Many times over, factors are drawn from their priors, the finished games are drawn
from those, and the model is fitted again. Its errors are largest where the games are few, or differ much, or are none.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gptnt_ray.runner.forecast.guess import Use

FEWEST_GAMES = 5
_DRAWS, _ROUNDS = 400, 6
_GAME_SPREAD = 0.6
"""The standard deviation of a published seat's tokens in a suite, over their mean. It is mostly 0.5 to 0.9."""
_TAIL = 0.01
Draws = NDArray[np.float64]
"""Its last two axes are the fields of `Use`, and the draws."""


class Place(NamedTuple):
    """The groups that a seat is in."""

    player: str
    role: str
    suite: str
    partner: str | None
    condition: str | None
    modules: Hashable


class Played(NamedTuple):
    """One seat of a finished game."""

    game_id: str
    place: Place
    guessed: Use
    used: Use


class Owed(NamedTuple):
    """Seats that are alike, and what each is guessed to take."""

    place: Place
    guessed: Use
    seats: int


# Each grouping, with the standard deviation of the log of its factors before any game is seen.
_GROUPINGS: tuple[tuple[Callable[[Place], Hashable], float], ...] = (
    (lambda at: (at.player, at.role), 0.5),
    (lambda at: at.condition, 0.8),
    (lambda at: (at.player, at.condition), 0.4),
    (lambda at: (at.player, at.role, at.condition), 0.25),
    (lambda at: (at.player, at.role, at.suite), 0.35),
    (lambda at: (at.player, at.partner), 0.2),
    (lambda at: at.modules, 0.25),
    (lambda at: at._replace(modules=None), 0.15),
)


def draws_of(played: Sequence[Played], owed: Sequence[Owed], parts: Sequence[int]) -> Draws:
    """Draw what the owed seats will take, summed by the part that each is in. Each player needs `FEWEST_GAMES`."""
    random = np.random.default_rng(0)
    model = _Model(played, owed, random)
    seats, by_part = np.array([[each.seats] for each in owed]), _summing(np.array(parts), max(parts) + 1)
    luck, found = random.normal(size=(max(parts) + 1, _DRAWS)), []
    guessed = np.array([each.guessed for each in played] + [each.guessed for each in owed], np.float64)
    used = np.array([each.used for each in played], np.float64)
    for field in range(len(Use._fields)):
        means, scatter = model.draw(guessed[:, [field]], used[:, [field]])
        # The owed games have their own luck, which evens out as they grow in number. A game's two seats share it.
        sums, variances = by_part @ (seats * means), by_part @ (2 * seats * scatter * means**2)
        spread = np.sqrt(np.log1p(_ratio(variances, sums**2)))
        found.append(sums * np.exp(spread * luck - spread**2 / 2))
    return np.stack(found, axis=1)


def range_of(draws: Draws) -> tuple[Use, Use, Use]:
    """Give the low end, the median and the high end of some draws."""
    low, likely, high = (Use(*each.tolist()) for each in np.quantile(draws, [_TAIL, 0.5, 1 - _TAIL], axis=-1))
    return low, likely, high


def likely_shares(draws: Draws) -> list[Use]:
    """Split the median of a sum among its parts, which are the first axis.

    The parts' own medians add up to less, since each can be far dearer but only a little cheaper. So all are taken at
    the one quantile at which they add up to the median of the sum.
    """
    ranked, medians = np.sort(draws, axis=-1), np.median(draws.sum(axis=0), axis=-1)
    sums = ranked.sum(axis=0)
    return [Use(*(float(np.interp(*field)) for field in zip(medians, sums, part, strict=True))) for part in ranked]


class _Model:
    """The groups of all seats, played ones first, and the chance in each draw."""

    def __init__(self, played: Sequence[Played], owed: Sequence[Owed], random: np.random.Generator) -> None:
        places = [each.place for each in played] + [each.place for each in owed]
        games = _numbered([each.game_id for each in played])
        self._players = _numbered([place.player for place in places])
        self._groups = [_numbered([key(place) for place in places]) for key, _ in _GROUPINGS]
        self._priors = [
            random.lognormal(0, spread, (group.max() + 1, _DRAWS))
            for group, (_, spread) in zip(self._groups, _GROUPINGS, strict=True)
        ]
        count = int(games.max()) + 1
        # Few games also leave their scatter in doubt, as in Student's t. The fit takes about a fifth of their freedom.
        self._doubt = count / random.chisquare(count - count // 5, _DRAWS)
        self._luck = random.normal(size=(count, _DRAWS))[games]  # a game's two seats share it

    def draw(self, guessed: Draws, used: Draws) -> tuple[Draws, Draws]:
        """Draw each owed seat's mean, and the relative variance of a seat around its mean."""
        count = len(used)
        best = self._fit(guessed, used)
        residuals = _ratio(used - best[:count], best[:count])
        scatter = self._doubt * np.sum(residuals**2) / max(1, int(np.count_nonzero(best[:count])))
        spread = np.sqrt(np.log1p(scatter))
        truth = best * _product(self._priors, self._groups)
        again = truth[:count] * np.exp(spread * self._luck - spread**2 / 2)
        refitted = self._fit(best, again)
        return (best * _ratio(truth, refitted))[count:], scatter

    def _fit(self, guessed: Draws, used: Draws) -> Draws:
        """Give each seat's mean. `used` is for the played seats, and has a column for each fit."""
        count, players = len(used), self._players[: len(used)]
        factors = [np.ones((len(each), 1)) for each in self._priors]
        by_player, groups = _summing(players, self._players.max() + 1), [group[:count] for group in self._groups]
        by_group = [_summing(group, len(each)) for group, each in zip(groups, factors, strict=True)]
        counted = 1.0 * ((by_player @ used)[players] > 0) * (guessed[:count] > 0)
        means = guessed[:count] * counted * np.ones_like(used)
        for _ in range(_ROUNDS):
            means *= _ratio(by_player @ _ratio(used, means), by_player @ counted)[players]
            for number, (_, spread) in enumerate(_GROUPINGS):
                old, prior_games = factors[number], (_GAME_SPREAD / spread) ** 2
                seen = old * (by_group[number] @ _ratio(used, means))
                factors[number] = (seen + prior_games) / (by_group[number] @ counted + prior_games)
                means *= (factors[number] / old)[groups[number]]
        # Dear games make the bill, so each player's last factor makes its total what its games really took.
        means = guessed * _product(factors, self._groups)
        return means * _ratio(by_player @ used, by_player @ means[:count])[self._players]


def _numbered(keys: Sequence[Hashable]) -> NDArray[np.int64]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _summing(group: NDArray[np.int64], groups: int) -> Any:
    """Make the sparse matrix that sums rows by their group."""
    from scipy.sparse import csr_array  # a run that forecasts nothing need not load it

    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape=(groups, len(group)))


def _product(factors: Sequence[Draws], groups: Sequence[NDArray[np.int64]]) -> Draws:
    return reduce(mul, (factor[group] for factor, group in zip(factors, groups, strict=True)))


def _ratio(above: Draws, below: Draws) -> Draws:
    """Divide, giving 0 where there is nothing to divide by, as with the cost of a free model."""
    return above / np.where(below > 0, below, np.inf)
