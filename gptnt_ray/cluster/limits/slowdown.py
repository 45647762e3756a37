"""How much longer one set of calls took than another, once their lengths are allowed for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gptnt_ray.models.limiter import Timing

_NEGLIGIBLE_S = 0.02  # added to every time, so that the clock's own steps are no slowdown
_OUTLIER = math.log(3)
RIDGE = 0.1
ASSUMED_SPREAD = 0.1
_BORROWED_CALLS = 2
"""A small set's own spread says little, so it is mixed with this many calls' worth of the common one."""


@dataclass(frozen=True)
class Slowdown:
    """The logarithm of a ratio of mean times, and its standard error."""

    log_ratio: float
    error: float

    def bound(self, errors: float) -> float:
        """Give the ratio, moved up by this many standard errors."""
        return math.exp(self.log_ratio + errors * self.error)


def slowdown(busy: Sequence[Timing], quiet: Sequence[Timing], fitted: Sequence[Sequence[Timing]]) -> Slowdown:
    """Compare two sets of calls. What tokens cost is found within each `fitted` set, whose calls had one load."""
    centred = np.vstack([each - each.mean(axis=0) for each in map(logarithms_of, fitted)])
    seconds, tokens = centred[:, 0], centred[:, 1:]
    inverse = np.linalg.inv(tokens.T @ tokens + RIDGE * np.eye(2))
    slopes = inverse @ tokens.T @ seconds
    freedom = len(centred) - len(fitted) - np.trace(inverse @ tokens.T @ tokens)
    common = (np.sum(_clipped(seconds - tokens @ slopes) ** 2) + ASSUMED_SPREAD**2) / max(freedom, 0.5)

    sets = [logarithms_of(busy), logarithms_of(quiet)]
    rests = [_clipped(each[:, 0] - each[:, 1:] @ slopes) for each in sets]
    gap = sets[0][:, 1:].mean(axis=0) - sets[1][:, 1:].mean(axis=0)
    variance = common * gap @ inverse @ gap
    for rest in rests:
        variance += (rest.var() + _BORROWED_CALLS * common / len(rest)) / (len(rest) - 1 + _BORROWED_CALLS)
    return Slowdown(math.log(np.exp(rests[0]).mean() / np.exp(rests[1]).mean()), math.sqrt(variance))


def mean_times(sets: Sequence[Sequence[Timing]]) -> list[Slowdown]:
    """Compare each set's calls with one second, as if all replies were equally long. Longer inputs count as slower."""
    logarithms = [logarithms_of(calls)[:, ::2] for calls in sets]
    seconds, tokens = np.vstack([each - each.mean(axis=0) for each in logarithms]).T
    slope = seconds @ tokens / (tokens @ tokens + RIDGE)
    spread = np.std(seconds - slope * tokens)
    rests = (each[:, 0] - slope * each[:, 1] for each in logarithms)
    return [Slowdown(math.log(np.exp(rest).mean()), spread / math.sqrt(len(rest))) for rest in rests]


def logarithms_of(calls: Iterable[Timing]) -> NDArray[np.float64]:
    """Give a row for each call, of its time, its input tokens and its output tokens."""
    return np.log([(call.seconds + _NEGLIGIBLE_S, call.input_tokens + 1, call.output_tokens + 1) for call in calls])


def _clipped(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
    middle = np.median(logarithms)
    return np.clip(logarithms, middle - _OUTLIER, middle + _OUTLIER)
