"""The axes of charts: where a value stands, and which values are labelled."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Axis:
    """A number line."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        """Return how far along the axis a value stands, from 0 to 1. One beyond an end stands at that end."""
        return min(1, max(0, (value - self.low) / (self.high - self.low)))


def percent_axis(title: str, highest: float | None) -> Axis:
    """Return an axis from 0% to a round value that is at least `highest`, or else to 100%."""
    values = _round_values(0, min(highest, 1), steps=5) if highest else [0, 0.25, 0.5, 0.75, 1]
    return Axis(title, 0, values[-1], [(value, f"{100 * value:g}%") for value in values])


def number_axis(title: str, values: Iterable[float]) -> Axis:
    """Return an axis between round values, which holds 0 and all of these."""
    held = [0, *values]
    ticks = _round_values(min(held), max(held) if any(held) else 1, steps=4)
    return Axis(title, ticks[0], ticks[-1], [(value, amount(value)) for value in ticks])


def padded_axis(title: str, low: float, high: float) -> Axis:
    """Return an axis that reaches a little beyond both values, so that no point stands on its edge."""
    margin = 0.08 * (high - low)
    start, end = low - margin, high + margin
    values = [value for value in _round_values(low, high, steps=5) if start <= value <= end]
    digits = max(3, 2 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))))
    return Axis(title, start, end, [(value, amount(value, digits)) for value in values])


def category_axis(title: str, names: Sequence[str]) -> Axis:
    """Return an axis on which the names stand at 0, 1, 2 and so on."""
    return Axis(title, -0.5, len(names) - 0.5, list(enumerate(names)))


def amount(value: float, digits: int = 3) -> str:
    """Format a number to a few significant digits, as in `0.0125` or `1.25M`."""
    size, suffix = next(((size, suffix) for size, suffix in ((1e6, "M"), (1e3, "k")) if abs(value) >= size), (1, ""))
    return np.format_float_positional(value / size, precision=digits, fractional=False, trim="-") + suffix


def rounded_outwards(low: float, high: float) -> tuple[str, str]:
    """Format the ends of an interval with two digits of its width, and never so as to narrow it."""
    step = 10.0 ** (math.floor(math.log10(high - low or 1)) - 1)
    return amount(math.floor(low / step) * step, digits=12), amount(math.ceil(high / step) * step, digits=12)


def _round_values(low: float, high: float, steps: int) -> list[float]:
    """Return evenly spaced round values that reach from `low` to `high`, in about this many steps."""
    power = 10.0 ** math.floor(math.log10((high - low) / steps))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power * steps >= high - low)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
