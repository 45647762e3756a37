"""Give each of a report's charts a PDF and an SVG file. The same report gives the same bytes."""

import re
from collections.abc import Iterator
from itertools import count
from typing import get_args

import matplotlib
import matplotlib.style

from gptnt_ray.analysis.report import contents
from gptnt_ray.analysis.report.figures import plots, rows
from gptnt_ray.analysis.report.figures.sheet import FAINT, SMALL, Form, Sheet

_STYLE = {
    "pdf.fonttype": 42,  # TrueType, since many venues refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "gptnt_ray",
    "hatch.linewidth": 0.3,
    "text.parse_math": False,
    "font.sans-serif": ["DejaVu Sans"],
}
_LONGEST_NAME = 90
"""For each of the two parts of a file's name."""
_GAP = 4


def figure_files(report: contents.Report, inches: float) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file. The user's own settings for Matplotlib are not used."""
    taken: set[str] = set()
    for section in report.sections:
        for chart in (block for block in section.blocks if isinstance(block, contents.Chart)):
            stem = f"{_slug(section.heading)}-{_slug(chart.name)}"
            name = next(each for n in count(1) if (each := f"{stem}-{n}" if n > 1 else stem) not in taken)
            taken.add(name)
            for form in get_args(Form):
                with matplotlib.style.context(["default", _STYLE]):
                    content = _figure(Sheet(inches, form), section, chart)
                yield f"{name}.{form}", content


def _figure(sheet: Sheet, section: contents.Section, chart: contents.Chart) -> bytes:
    """Draw a chart with all that a reader must know of it, since it will stand apart from the report."""
    sheet.paragraph(f"{section.heading} ({section.mark})", weight="bold")
    sheet.top += _GAP
    match chart:
        case contents.Leaderboard():
            rows.leaderboard(sheet, chart)
        case contents.HeatMap():
            rows.heat_map(sheet, chart)
        case contents.Bars():
            rows.bars(sheet, chart)
        case contents.Scatter():
            plots.scatter(sheet, chart)
        case contents.SeriesPlot():
            plots.series_plot(sheet, chart)
    sheet.top += _GAP
    sheet.paragraph(" ".join([chart.caption, *chart.caveats]), SMALL, color=FAINT)
    return sheet.saved()


def _slug(text: str) -> str:
    """Keep only what any file system and LaTeX's `includegraphics` take."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_LONGEST_NAME] or "figure"
