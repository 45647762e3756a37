"""A drawing of a fixed width that grows downwards. Places are in points from its top left."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from gptnt_ray._version import __version__
from gptnt_ray.analysis.report.figures.typeface import Typeface

Form = Literal["pdf", "svg"]
Place = tuple[float, float]
TEXT, SMALL = 7, 6
"""The sizes of type, in points."""
INK, FAINT, GRID, BLUE = "#000000", "#444444", "#d9d9d9", "#1d5fa8"
LEADING = 1.25
_MARGIN = 2
_POINTS_PER_INCH = 72
_METADATA: dict[Form, dict[str, str | None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Sheet:
    """One figure file. `top` is where the next thing goes."""

    def __init__(self, inches: float, form: Form) -> None:
        self.width, self.top = inches * _POINTS_PER_INCH - 2 * _MARGIN, 0.0
        self.typeface = Typeface(is_embedded=form == "pdf")
        self._inches, self._form, self._figure = inches, form, Figure()
        self._to_inches = Affine2D()
        self._transform = self._to_inches + self._figure.dpi_scale_trans

    def text(self, place: Place, text: str, size: float = TEXT, align: str = "left", **look: Any) -> None:
        """Write one line, with its middle at this height."""
        if text := self.typeface.spell(text):
            look |= {"family": self.typeface.families(text), "size": size, "ha": align, "rotation_mode": "anchor"}
            self._figure.text(place[0], place[1] + 0.33 * size, text, transform=self._transform, zorder=2, **look)

    def lines(self, place: Place, lines: Sequence[str], size: float = TEXT, align: str = "left", **look: Any) -> float:
        """Write lines downwards from this height, and return the height at which they end."""
        for number, line in enumerate(lines):
            self.text((place[0], place[1] + (number + 0.5) * LEADING * size), line, size, align, **look)
        return place[1] + len(lines) * LEADING * size

    def paragraph(self, text: str, size: float = TEXT, **look: Any) -> None:
        """Write text across the sheet, and move `top` below it."""
        lines = self.typeface.wrap(text, size, self.width, is_bold="weight" in look)
        self.top = self.lines((0, self.top), lines, size, **look)

    def line(self, places: Sequence[Place], colour: str, width: float = 0.8, **look: Any) -> None:
        """Draw a line through these places."""
        xs, ys = zip(*places, strict=True)
        plain: dict[str, Any] = {"color": colour, "linewidth": width, "solid_capstyle": "butt", "zorder": 1}
        self._figure.add_artist(Line2D(xs, ys, transform=self._transform, **plain | look))

    def dot(self, place: Place, colour: str, shape: str = "o", size: float = 4, *, is_hollow: bool = False) -> None:
        """Draw a marker."""
        fill = "white" if is_hollow else colour
        self.line([place], colour, marker=shape, markersize=size, markerfacecolor=fill, markeredgewidth=size**-0.3)

    def box(self, place: Place, width: float, height: float, fill: str | tuple[float, ...], **look: Any) -> None:
        """Draw a rectangle from its top left corner."""
        look = {"facecolor": fill, "edgecolor": "none", "linewidth": 0.4, "zorder": 1} | look
        self._figure.add_artist(Rectangle(place, width, height, transform=self._transform, **look))

    def saved(self) -> bytes:
        """Cut the sheet off at `top`, and return its file."""
        self._to_inches.scale(1, -1).translate(_MARGIN, self.top + _MARGIN).scale(1 / _POINTS_PER_INCH)
        self._figure.set_size_inches(self._inches, (self.top + 2 * _MARGIN) / _POINTS_PER_INCH)
        file, metadata = io.BytesIO(), {"Creator": f"gptnt_ray {__version__}", **_METADATA[self._form]}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # an SVG's reader draws it with their fonts
            self._figure.savefig(file, format=self._form, metadata=metadata)
        return file.getvalue()
