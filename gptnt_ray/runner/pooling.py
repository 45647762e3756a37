"""Forecast owed games from finished ones, pooled across each player's setups.

What a seat takes is modelled as its guess, times a factor for its player, times a factor for each group that it is in,
such as its suite or its condition. A group's factor is the mean of its games and a prior: the more games it has, the
less the prior counts. The model is fitted many times, each time with random weights on the games (a Bayesian
bootstrap) and random priors. So the fits differ most where the games are few, or differ much, or say nothing.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gptnt_ray.runner.guess import Use

FEWEST_GAMES = 5
_FITS, _ROUNDS = 400, 6
_GAME_SPREAD = 0.6
"""The standard deviation of a published seat's tokens in a suite, over their mean. It is mostly 0.5 to 0.9."""
_TAIL = 0.01
Draws = NDArray[np.float64]
"""Its last two axes are the fields of `Use`, and the fits."""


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
    luck, found = random.normal(size=(max(parts) + 1, _FITS)), []
    guessed = np.array([each.guessed for each in played] + [each.guessed for each in owed], np.float64)
    used = np.array([each.used for each in played], np.float64)
    for field in range(len(Use._fields)):
        means, scatter = model.fit(guessed[:, [field]], used[:, [field]])
        # The owed games have their own luck, which evens out as they grow in number. A game's two seats share it.
        sums, variances = by_part @ (seats * means), by_part @ (2 * seats * scatter * means**2)
        spread = np.sqrt(np.log1p(_ratio(variances, sums**2)))
        found.append(sums * np.exp(spread * luck - spread**2 / 2))
    return np.stack(found, axis=1)


def range_of(draws: Draws) -> tuple[Use, Use, Use]:
    """Give the low end, the median and the high end of some draws."""
    low, likely, high = (Use(*each.tolist()) for each in np.quantile(draws, [_TAIL, 0.5, 1 - _TAIL], axis=-1))
    return low, likely, high


class _Model:
    """The groups of all seats, played ones first, and each fit's weights and priors."""

    def __init__(self, played: Sequence[Played], owed: Sequence[Owed], random: np.random.Generator) -> None:
        places = [each.place for each in played] + [each.place for each in owed]
        games = _numbered([each.game_id for each in played])
        self._players = _numbered([place.player for place in places])
        self._groups = [_numbered([key(place) for place in places]) for key, _ in _GROUPINGS]
        self._priors = [
            random.lognormal(0, spread, (group.max() + 1, _FITS))
            for group, (_, spread) in zip(self._groups, _GROUPINGS, strict=True)
        ]
        self._weights = random.exponential(size=(games.max() + 1, _FITS))[games]
        # A bootstrap of few games is too sure of itself. This gives it the variance of Student's t.
        counts = np.bincount([player for player, _ in {*zip(self._players[: len(played)], games, strict=True)}])
        self._widening = np.sqrt((counts + 1) / (counts - 3))[self._players[len(played) :], None]

    def fit(self, guessed: Draws, used: Draws) -> tuple[Draws, float]:
        """Give each owed seat's mean in each fit, and the relative variance of the played seats around theirs."""
        count = len(used)
        players = self._players[:count]
        by_player = _summing(players, self._players.max() + 1)
        weights = self._weights * ((by_player @ used)[players] > 0) * (guessed[:count] > 0)
        groups = [group[:count] for group in self._groups]
        by_group = [_summing(group, len(prior)) for group, prior in zip(groups, self._priors, strict=True)]
        factors = [*self._priors]
        means = guessed[:count] * _product(factors, groups)
        for _ in range(_ROUNDS):
            means *= _ratio(by_player @ (weights * _ratio(used, means)), by_player @ weights)[players]
            for number, (_, spread) in enumerate(_GROUPINGS):
                old, prior_games = factors[number], (_GAME_SPREAD / spread) ** 2
                seen = old * (by_group[number] @ (weights * _ratio(used, means)))
                factors[number] = (seen + prior_games * self._priors[number]) / (
                    by_group[number] @ weights + prior_games
                )
                means *= (factors[number] / old)[groups[number]]
        # Dear games make the bill, so each player's last factor makes its total what its games really took.
        means = guessed * _product(factors, self._groups)
        means *= _ratio(by_player @ (weights * used), by_player @ (weights * means[:count]))[self._players]
        known, owed = means[:count], means[count:]
        centre, residuals = np.median(owed, axis=1, keepdims=True), _ratio(used - known, known)
        scatter = float(np.sum(residuals**2)) / max(1, int(np.count_nonzero(known)))
        return centre * _ratio(owed, centre) ** self._widening, scatter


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
