"""Estimate how much our own calls slow a server, so that a bomb is not charged for it.

A limit comes too late for the calls that show a slowdown, and lets a small one pass. So each of a few hundred possible
curves is taken off the latest replies' times, and the one that leaves them best explained by their tokens is believed.
"""

from collections.abc import Sequence

import numpy as np

from gptnt_ray.cluster.limits.slowdown import ASSUMED_SPREAD, RIDGE, logarithms_of
from gptnt_ray.models.limiter import Stretch, Timing

_LOADS = [2 ** (half / 2) for half in range(25)]
_CURVES = [
    Stretch(),
    *(Stretch(1, 1 / more) for more in _LOADS),
    *(Stretch(free, 1 / more, is_queue=True) for free in _LOADS for more in _LOADS if more >= free),
]
_FREE, _PER_CALL, _IS_QUEUE = np.array(_CURVES).T
_DOUBT = 1.75 * (_PER_CALL > 0) + _IS_QUEUE
"""The log likelihood that a curve must gain over the flat one, or chance would discount a healthy server's times."""
_REMEMBERED_CALLS, _REMEMBERED_ROUNDS = 192, 4
_FADED = 0.1
"""The share of one call that must be left for its load to count as remembered."""
_TERMS, _MOST_FREEDOM = 3, 128


class LoadCurve:
    """Fits one server's times to their tokens and load. Older calls fade, since a server can change."""

    def __init__(self) -> None:
        self.stretch = Stretch()
        self._terms = np.zeros((_TERMS, _TERMS))
        self._products = np.zeros((_TERMS, len(_CURVES)))
        self._squares = np.zeros(len(_CURVES))
        self._calls_within = np.zeros(len(_LOADS))
        """How many went out under each load, or a lower one."""

    def note(self, calls: Sequence[Timing]) -> None:
        """Add some calls to the sums of a least-squares fit for each curve, and choose the best."""
        if not calls:
            return
        logarithms = logarithms_of(calls)
        mean_loads = np.array([[call.mean_in_flight] for call in calls])
        loads = np.where(_IS_QUEUE, [[call.in_flight] for call in calls], mean_loads)
        terms = np.column_stack([np.ones(len(calls)), logarithms[:, 1:]])
        alone = logarithms[:, :1] - np.log1p(_PER_CALL * np.maximum(0, loads - _FREE))
        kept = np.exp(-len(calls) / max(_REMEMBERED_CALLS, _REMEMBERED_ROUNDS * loads.max()))
        self._terms = kept * self._terms + terms.T @ terms
        self._products = kept * self._products + terms.T @ alone
        self._squares = kept * self._squares + (alone**2).sum(axis=0)
        self._calls_within = kept * self._calls_within + (mean_loads.round() <= _LOADS).sum(axis=0)

        slopes = np.linalg.solve(self._terms + np.diag([0, RIDGE, RIDGE]), self._products)
        unexplained = self._squares - (slopes * self._products).sum(axis=0) + ASSUMED_SPREAD**2
        # While the load rises, slow calls see more of it than quick ones. Very many calls would take that for a curve.
        freedom = np.clip(self._terms[0, 0] - _TERMS, 0, _MOST_FREEDOM)
        best = _CURVES[np.argmin(freedom / 2 * np.log(unexplained) + _DOUBT)]
        # Below the lowest load that is remembered, the curve is a guess. A slow spell can make it a wild one.
        free = max(best.free, _LOADS[np.argmax(self._calls_within > _FADED)])
        self.stretch = best._replace(free=free, per_call=best.per_call / (1 + best.per_call * (free - best.free)))
