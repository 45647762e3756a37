"""Lay a page out and paint it. A page that is too full is set smaller, never cut."""

import re
from collections.abc import Callable
from operator import methodcaller
from typing import NamedTuple

from PIL import Image

from gptnt_ray.drawing.canvas import Canvas, Rect, Size, Sprite, Weight, line, pixel_box, rendered, text_width
from gptnt_ray.rules.manual.blocks import Figures, Heading, Page, Paragraph, Table

PAGE: Size = (480, 640)
_MARGIN = 16
_LEADING = 1.28
_BODY = 12.5
_SYMBOL = 36
_INK, _RULE, _PAPER = 0, 150, 255  # grey levels
_BREAK = re.compile(r"(?<![A-Z]) | (?![A-Z])")  # not inside a label such as UH UH


class Line(NamedTuple):
    """One printed line of text, and the box that it fills."""

    text: str
    box: Rect
    size: float
    weight: Weight


def fitted_layout(page: Page) -> "Layout":
    """Lay a page out on the smallest sheet that holds it."""
    layout = Layout(page)
    while layout.overflows:
        layout = Layout(page, layout.enlargement * 1.04)
    return layout


def page_picture(page: Page, size: Size) -> Image.Image:
    """Paint a page at a size in pixels."""
    layout = fitted_layout(page)
    canvas = Canvas(layout.extent, size, _PAPER)
    for stroke in layout.strokes:
        stroke(canvas)
    picture = canvas.picture()
    for art, box in layout.figures:
        left, top, extent = pixel_box(box, picture.size, layout.extent)
        picture.paste(rendered(art, extent), (left, top))
    return picture


class Layout:
    """A page's strokes and figures, placed on a sheet that is `enlargement` times the standard size."""

    def __init__(self, page: Page, enlargement: float = 1) -> None:
        self.enlargement = enlargement
        self.extent = (PAGE[0] * enlargement, PAGE[1] * enlargement)
        self.strokes: list[Callable[[Canvas], None]] = []
        self.figures: list[Sprite] = []
        self.lines: list[Line] = []
        self.bands: list[Rect] = []
        """The stretch of the sheet that each block takes."""
        self.cells: list[tuple[int, int, Rect]] = []
        """The row, column and box of every table's cells. A header is row 0."""
        self._width = self.extent[0] - 2 * _MARGIN
        self._y = 8.0
        self._y += self._write(page.title, _MARGIN, self._width, 21, "bold") + 4
        for block in page.blocks:
            top = self._y
            match block:
                case Heading(text):
                    self._y += 3
                    self._y += self._write(text, _MARGIN, self._width, 14.5, "bold")
                case Paragraph(text, bullet):
                    indent = 19 if bullet else 0
                    self._write(bullet, _MARGIN, self._width, _BODY)
                    self._y += self._write(text, _MARGIN + indent, self._width - indent, _BODY) + (0 if bullet else 5)
                case Table():
                    self._table(block)
                case Figures():
                    self._figures(block)
            self.bands.append(Rect(0, top, self.extent[0], self._y))
        self.overflows = self._y > self.extent[1]

    def _write(self, text: str, x: float, width: float, size: float, weight: Weight = "regular") -> float:
        """Wrap `text` downward from the current height, and return the height that it takes."""
        lines: list[str] = []
        for word in filter(None, _BREAK.split(text)):
            if lines and text_width(f"{lines[-1]} {word}", weight, size) <= width:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        for number, words in enumerate(lines):
            start = (x, self._y + size * (1 + number * _LEADING))
            self.strokes.append(methodcaller("write", start, words, size, _INK, weight))
            top = self._y + size * number * _LEADING
            box = Rect(x, top, x + text_width(words, weight, size), top + size * _LEADING)
            self.lines.append(Line(words, box, size, weight))
        return len(lines) * size * _LEADING

    def _table(self, table: Table) -> None:
        wanted = [
            max(text_width(header, "bold", table.size), *(text_width(c, "regular", table.size) for c in cells)) + 12
            for header, *cells in zip(table.header, *table.rows, strict=True)
        ]
        spare = self._width - sum(wanted)
        widths = [width + max(0, spare) / len(wanted) for width in wanted]
        widths[wanted.index(max(wanted))] += min(0, spare)  # the widest column wraps
        lefts = [_MARGIN + sum(widths[:column]) for column in range(len(widths) + 1)]
        self._y += 3
        top = self._y
        for number, row in enumerate((table.header, *table.rows)):
            self._rule((lefts[0], self._y), (lefts[-1], self._y))
            row_top = self._y
            self._y += 1.5
            cells = list(zip(row, lefts, widths, strict=False))
            if table.shows_symbols and number:
                for symbol, left, width in cells:
                    centre = (left + width / 2, self._y + _SYMBOL * 0.75)
                    self.strokes.append(methodcaller("glyph", centre, symbol, _SYMBOL, _INK))
                self._y += _SYMBOL * 1.5
            else:
                weight: Weight = "regular" if number else "bold"
                self._y += 1.5 + max(self._write(c, x + 5, w - 9, table.size, weight) for c, x, w in cells)
            self.cells += [(number, n, Rect(x, row_top, x + w, self._y)) for n, (_, x, w) in enumerate(cells)]
        self._rule((lefts[0], self._y), (lefts[-1], self._y))
        for left in lefts:
            self._rule((left, top), (left, self._y))
        self._y += 7

    def _rule(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.strokes.append(methodcaller("fill", line(start, end, 1), _RULE))

    def _figures(self, figures: Figures) -> None:
        pitch = self._width / figures.per_row
        for start in range(0, len(figures.items), figures.per_row):
            row = list(enumerate(figures.items[start : start + figures.per_row]))
            for column, (art, _) in row:
                left = _MARGIN + column * pitch
                self.figures.append((art, Rect(left, self._y, left + art.units[0], self._y + art.units[1])))
            self._y += max(art.units[1] for _, (art, _) in row)
            self._y += 6 + max(self._write(text, _MARGIN + n * pitch + 2, pitch - 6, 11) for n, (_, text) in row)
