"""What a report holds. The page and the figure files are both drawn from these values, so they cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from gptnt_ray.analysis.labels import TextTable
from gptnt_ray.analysis.report.axes import Axis


class Estimate(NamedTuple):
    """A rate or a mean, with its 95% interval."""

    value: float | None
    """None while uncertain games leave it open."""
    range: tuple[float, float] | None
    """The lowest and the highest that it can become."""
    interval: tuple[float, float] | None
    is_privileged: bool = False

    @property
    def place(self) -> float:
        """Its value or, while that is open, the low end of its range."""
        return self.range[0] if self.value is None and self.range else self.value or 0


class Entry(NamedTuple):
    """One row of a leaderboard."""

    name: str
    estimate: Estimate | None
    text: str
    detail: str = ""


class Tile(NamedTuple):
    """One cell of a heat map."""

    shade: float | None
    """From 0 to 1. None while the figure is open."""
    lines: Sequence[str]
    """Its figure, and then smaller details."""


class Point(NamedTuple):
    """One point of a plot."""

    name: str
    x: float
    estimate: Estimate
    text: str


class Share(NamedTuple):
    """The games of one kind in a bar."""

    games: int
    text: str
    colour: str
    is_strikeout: bool


class Series(NamedTuple):
    """Points that belong together, from left to right."""

    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class _Chart:
    """What all charts have."""

    name: str
    """A word or two for its file's name."""
    caption: str
    """What it shows, and how to read it."""
    caveats: Sequence[str] = field(default=(), kw_only=True)
    """Those that are true of its own rows. Its section's may be about other setups."""


@dataclass(frozen=True)
class Leaderboard(_Chart):
    """A dot or a range for each setup, with its interval."""

    axis: Axis
    entries: Sequence[Entry]


@dataclass(frozen=True)
class HeatMap(_Chart):
    """Shaded figures in rows and columns."""

    down: Sequence[str]
    across: Sequence[str]
    tiles: Mapping[tuple[int, int], Tile]
    """By row and column."""


@dataclass(frozen=True)
class Scatter(_Chart):
    """A lettered point for each setup."""

    x: Axis
    y: Axis
    points: Sequence[Point]


@dataclass(frozen=True)
class Bars(_Chart):
    """A bar for each setup, split into kinds of game."""

    bars: Sequence[tuple[str, Sequence[Share]]]


@dataclass(frozen=True)
class SeriesPlot(_Chart):
    """A few series over the same values. There are no more of them than `SERIES_COLOURS`."""

    x: Axis
    y: Axis
    series: Sequence[Series]
    is_joined: bool
    """Whether `x` is a number line, on which lines join a series' points."""

    def joins(self, points: Sequence[Point]) -> list[tuple[Point, Point]]:
        """Return the neighbours that a line joins. None leads to a figure that is open."""
        pairs = pairwise(points) if self.is_joined else ()
        return [pair for pair in pairs if all(point.estimate.value is not None for point in pair)]

    def shift(self, number: int) -> float:
        """Return how many dots' widths a series is moved sideways, so that intervals do not hide each other."""
        return number - (len(self.series) - 1) / 2


SERIES_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
"""From Okabe and Ito's palette for the colour-blind. Each series also has a shape and a kind of line of its own."""


class Heading(NamedTuple):
    """The heading of a part of a section."""

    text: str


class Note(NamedTuple):
    """A paragraph."""

    text: str


class Folded(NamedTuple):
    """A table that is shown on request."""

    title: str
    table: TextTable


Chart = Leaderboard | HeatMap | Scatter | Bars | SeriesPlot
Block = Heading | Note | TextTable | Folded | Chart


class Section(NamedTuple):
    """A part of the report."""

    heading: str
    mark: str
    """What its results come from, such as `real game` or `simulated`."""
    caveats: Sequence[str]
    blocks: Sequence[Block]


class Report(NamedTuple):
    """A whole report."""

    title: str
    totals: Mapping[str, int]
    notes: Sequence[str]
    """What holds for all of its games."""
    sections: Sequence[Section]
