"""The manual's pages for a module, where things are printed on them, and crops of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Rect
from gptnt_ray.rules.manual.blocks import Page, Table
from gptnt_ray.rules.manual.module_pages import MODULE_PAGES
from gptnt_ray.rules.manual.typesetting import PAGE, Layout, Line, fitted_layout, page_picture
from gptnt_ray.rules.rule_set import RuleSet

_ABOVE_A_CROP = 24


class Cell(NamedTuple):
    """A table's cell. Rows count from 1 below the header, and columns from 1."""

    row: int
    column: int
    text: str
    box: Rect

    @property
    def place(self) -> str:
        return f"row {self.row} below the header, and column {self.column} from the left"


@dataclass(frozen=True)
class Sheet:
    """A page, and its number in the manual. Its boxes are in the units of its layout."""

    number: int
    page: Page

    @cached_property
    def layout(self) -> Layout:
        return fitted_layout(self.page)

    def lines_in(self, box: Rect) -> list[Line]:
        """List the lines of text whose centres are in a box."""
        return [line for line in self.layout.lines if box.overlaps(Rect.around(line.box.centre, 0, 0))]

    def tables(self) -> Iterator[tuple[Table, Rect, list[Cell]]]:
        """Yield each table, its band of the page, and those of its cells that are not empty."""
        for block, band in zip(self.page.blocks, self.layout.bands, strict=True):
            if isinstance(block, Table):
                body = ((row, n, box) for row, n, box in self.layout.cells if row and band.overlaps(box))
                cells = (Cell(row, n + 1, block.rows[row - 1][n], box) for row, n, box in body)
                yield block, band, [cell for cell in cells if cell.text]

    def in_pixels(self, box: Rect) -> tuple[int, int, int, int]:
        """Return where a box is in the page's picture."""
        left, top, right, bottom = (
            round(side / self.layout.enlargement) for side in (box.left, box.top, box.right, box.bottom)
        )
        return left, top, right, bottom

    def picture(self) -> Image.Image:
        """Return a picture of the page to draw on."""
        return _printed(self.page).convert("RGB")

    def cropped(self, picture: Image.Image, band: Rect) -> Image.Image:
        """Put a band of the picture on a blank page, so that it keeps its shape when it is sized for a player."""
        crop = picture.crop(self.in_pixels(band))
        blank = Image.new("RGB", PAGE, palette.WHITE)
        blank.paste(crop, (0, min(_ABOVE_A_CROP, PAGE[1] - crop.height)))
        return blank


_sheets: dict[str, dict[str, list[Sheet]]] = {}


def sheets_of(rules: RuleSet, module: str) -> list[Sheet]:
    """Return a module's pages."""
    if rules.digest not in _sheets:
        numbers = count(1)
        pages = {name: [Sheet(next(numbers), page) for page in write(rules)] for name, write in MODULE_PAGES.items()}
        _sheets[rules.digest] = pages
    return _sheets[rules.digest][module]


def pictures(pages: Sequence[Page]) -> list[Image.Image]:
    """Draw whole pages, as the Expert is given them."""
    return [_printed(page).copy() for page in pages]


@lru_cache(maxsize=32)
def _printed(page: Page) -> Image.Image:
    return page_picture(page, PAGE)
