"""The report's charts, as inline SVG whose words are text."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from gptnt_ray.analysis.labels import Row, begun, counts_beside, rate_with_span, solved_of
from gptnt_ray.system.plain_text import one_line

_Tile = tuple[float | None, str]
_TEXT, _GRID, _ACCENT = "#1f2933", "#dde2e7", "#1d5fa8"
_WIDTH, _LETTER, _LINE, _LONGEST = 10.5, 0.074, 0.3, 60
"""In inches, but for the longest name, in letters."""
_RANGE: dict[str, Any] = {"color": _ACCENT, "alpha": 0.35, "linewidth": 10, "solid_capstyle": "butt"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _TEXT,
    "axes.edgecolor": _GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": _GRID,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


@contextmanager
def chart_style() -> Iterator[None]:
    """Draw in the report's style, and not with the user's own settings, which might hand names to LaTeX."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the browser draws the text
        yield


def leaderboard(names: Sequence[str], rows: Sequence[Row]) -> Markup:
    """Draw each setup's solve rate as a dot, or its range as a bar, with its interval."""
    scores = [f"{rate_with_span(row)}, {solved_of(row, begun(row))}" if begun(row) else "No games" for row in rows]
    texts = [
        score + counts_beside(row).replace(", ", "\n" if begun(row) else ", ", 1)
        for score, row in zip(scores, rows, strict=True)
    ]
    longest = max(len(line) for text in texts for line in text.splitlines())
    height = _LINE + 0.12 * any("\n" in text for text in texts)
    axes = _with_rows(names, height, right=max(2.1, 0.3 + 0.068 * longest))
    for place, (row, text) in enumerate(zip(rows, texts, strict=True)):
        if begun(row):
            axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=_ACCENT, linewidth=2, clip_on=False)
            if row["rate"] is None:
                axes.plot([row["rate_low"], row["rate_high"]], [place, place], **_RANGE)
            else:
                axes.plot(row["rate"], place, "o", color=_ACCENT, mfc=_fill(row), clip_on=False)
        axes.text(1.02, place, text, va="center", fontsize=8.5)
    _percent_across(axes, "Bombs solved, with 95% interval")
    return _svg(axes)


def heat_map(down: Sequence[str], across: Sequence[str], tiles: Mapping[tuple[int, int], _Tile]) -> Markup:
    """Draw a (rate, text) tile at each (row, column). Colours always span 0 to 100%, so that maps are comparable.

    A tile without a rate is left white, inside a dashed line.
    """
    room = _WIDTH - _margin(down) - 0.1
    width = min(room / len(across), 1.8)
    is_slanted = _margin(across) > width + 0.35
    lines = 1 + max(text.count("\n") for _, text in tiles.values())
    above = 0.3 + _margin(across) / 2 if is_slanted else 0.3
    axes = _with_rows(down, 0.16 * lines + 0.16, right=0.1 + room - width * len(across), above=above, below=0.1)
    for (row, column), (rate, text) in tiles.items():
        if rate is None:
            axes.bar(column, 0.9, 0.95, row - 0.45, fill=False, edgecolor=_ACCENT, linestyle="--", linewidth=0.7)
        else:
            axes.bar(column, 0.94, 0.97, row - 0.47, color=colormaps["Blues"](0.04 + 0.9 * rate))
        colour = "white" if rate and rate > 0.55 else _TEXT
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8 if width > 0.85 else 7)
    axes.set_xlim(-0.5, len(across) - 0.5)
    axes.xaxis.tick_top()
    slant: dict[str, Any] = {"rotation": -30, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
    axes.set_xticks(range(len(across)), [_short(name) for name in across], **slant)
    axes.spines[:].set_visible(False)
    return _svg(axes)


def cost_against_success(points: Mapping[int, tuple[float, Row]], unit: str) -> Markup:
    """Plot solve rate against the cost of a game. Each point is labelled with its place on the leaderboard."""
    axes = _axes(3.2, left=0.8, right=0.3, above=0.2, below=0.55)
    for place, (cost, row) in points.items():
        axes.plot([cost, cost], [row["ci_low"], row["ci_high"]], color=_ACCENT, alpha=0.4, linewidth=1.5)
        if row["rate"] is None:
            axes.plot([cost, cost], [row["rate_low"], row["rate_high"]], **_RANGE)
            axes.annotate(str(place), (cost, row["rate_low"]), (8, 0), textcoords="offset points", fontsize=8)
            continue
        axes.plot(cost, row["rate"], "o", color=_ACCENT, mfc=_fill(row), markersize=14, clip_on=False, zorder=3)
        colour = _ACCENT if row["privileged"] else "white"
        axes.text(cost, row["rate"], str(place), ha="center", va="center_baseline", color=colour, fontsize=8, zorder=3)
    top = min(1.0, 1.1 * max(row["ci_high"] for _, row in points.values()))
    axes.set(xlim=(0, 1.08 * max(cost for cost, _ in points.values())), ylim=(-0.04 * top, top))
    axes.set(xlabel=f"{unit} for one game", ylabel="Bombs solved")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    if axes.get_xlim()[1] >= 1000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()
    return _svg(axes)


def stacked_shares(names: Sequence[str], counts: Sequence[Mapping[str, int]], colours: Mapping[str, str]) -> Markup:
    """Draw one bar for each setup, split into kinds of game in the order of `colours`."""
    kinds = [kind for kind in colours if any(count.get(kind) for count in counts)]
    axes = _with_rows(names, _LINE, right=0.3, above=0.15 + 0.25 * math.ceil(len(kinds) / 5))
    starts = [0.0] * len(names)
    for kind in kinds:
        shares = [count.get(kind, 0) / sum(count.values()) for count in counts]
        bars = axes.barh(range(len(names)), shares, 0.8, starts, color=colours[kind], label=kind.replace("_", " "))
        labels = [str(count[kind]) if share > 0.035 else "" for count, share in zip(counts, shares, strict=True)]
        axes.bar_label(bars, labels, label_type="center", fontsize=8)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, borderaxespad=0.2, handlelength=1)
    _percent_across(axes, "Games begun")
    return _svg(axes)


def _fill(row: Row) -> str:
    return "white" if row["privileged"] else _ACCENT


def _short(name: str) -> str:
    """Shorten a long name. The end is kept, since it holds the id tag and the privilege mark."""
    text = one_line(name)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 21]}…{text[-20:]}"


def _margin(names: Sequence[str]) -> float:
    return 0.2 + _LETTER * max(len(_short(name)) for name in names)


def _axes(height: float, *, left: float, right: float, above: float, below: float) -> Axes:
    whole = above + height + below
    place = (left / _WIDTH, below / whole, 1 - (left + right) / _WIDTH, height / whole)
    return Figure((_WIDTH, whole)).add_axes(place)


def _with_rows(names: Sequence[str], line: float, *, right: float, above: float = 0.1, below: float = 0.5) -> Axes:
    axes = _axes(line * len(names), left=_margin(names), right=right, above=above, below=below)
    axes.set_yticks(range(len(names)), [_short(name) for name in names])
    axes.tick_params(axis="y", pad=7)
    axes.set_ylim(len(names) - 0.5, -0.5)
    return axes


def _percent_across(axes: Axes, label: str) -> None:
    axes.set(xlim=(0, 1), xlabel=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")


def _svg(axes: Axes) -> Markup:
    drawing = io.StringIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup(drawing.getvalue()[drawing.getvalue().index("<svg") :])
