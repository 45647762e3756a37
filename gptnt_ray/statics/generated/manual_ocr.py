"""Text to read off a crop of the manual: highlighted words, or a cell of a table."""

import json
import re
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageChops

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect
from gptnt_ray.rules.manual.typesetting import PAGE, Line
from gptnt_ray.statics.generated.items import Item, Order
from gptnt_ray.statics.generated.pages import Sheet, sheets_of

_MOST_WORDS = 6
_HIGHLIGHT = (255, 240, 90)
_STRIPS_TO_A_PAGE = 16


def item(order: Order) -> Item | None:
    """Try to make an item."""
    sheet = order.random.pick(sheets_of(order.rules, order.module))
    return (_cell if order.random.below(3) == 0 else _highlighted)(order, sheet)


def _is_scored(text: str) -> bool:
    """Say whether each word has a letter or a digit, since GPTNT's scorer drops nearly all other signs."""
    return all(re.search("[A-Za-z0-9]", word) for word in text.split(" "))


def _cell(order: Order, sheet: Sheet) -> Item | None:
    tables = [(band, cells) for table, band, cells in sheet.tables() if not table.shows_symbols]
    if not tables:
        return None
    band, cells = order.random.pick(tables)
    text = order.random.pick(list(dict.fromkeys(cell.text for cell in cells)))  # so that no text is the commonest
    cell = order.random.pick([cell for cell in cells if cell.text == text])
    question = f"Copy the text of the table's cell in {cell.place}."
    return _built(order, sheet, question, text, partial(_plain, sheet, band), cell)


def _highlighted(order: Order, sheet: Sheet) -> Item | None:
    bands = sheet.layout.bands
    block = order.random.below(len(bands))
    line = order.random.pick(sheet.lines_in(bands[block]))
    words = line.text.split(" ")
    start = order.random.below(len(words))
    end = min(len(words), start + 2 + order.random.below(_MOST_WORDS - 1))
    if len(text := " ".join(words[start:end])) < 4:
        return None
    band = Rect(0, bands[max(0, block - 1)].top, bands[0].right, bands[min(len(bands) - 1, block + 1)].bottom)
    draw = partial(_with_highlight, sheet, band, line, " ".join(words[:start]), " ".join(words[:end]))
    return _built(order, sheet, "Copy the text that is highlighted in yellow.", text, draw, (line, start, end))


def _built(
    order: Order, sheet: Sheet, question: str, text: str, draw: Callable[[], Image.Image], where: tuple[object, ...]
) -> Item | None:
    if not _is_scored(text):
        return None
    columns = {
        "question": f"{question} Answer with just that text.",
        "module": order.module,
        "manual_texts": [each.page.text for each in sheets_of(order.rules, order.module)],
        "ground_truth": list(dict.fromkeys([text, text.removesuffix(" MHz")])),
        "categories": order.tags(""),
        "metadata": json.dumps({"page_number": sheet.number}),
    }
    return Item(columns, {"image": draw}, (sheet.number, where))


def _plain(sheet: Sheet, band: Rect) -> Image.Image:
    return sheet.cropped(sheet.picture(), band)


def _with_highlight(sheet: Sheet, band: Rect, line: Line, before: str, through: str) -> Image.Image:
    left, top, _, bottom = sheet.in_pixels(line.box)
    start = _end_of(sheet, line, before) + 2 if before else left - 1
    marker = Image.new("RGB", PAGE, palette.WHITE)
    marker.paste(_HIGHLIGHT, (start, top + 1, _end_of(sheet, line, through) + 2, bottom))
    return sheet.cropped(ImageChops.multiply(sheet.picture(), marker), band)


def _end_of(sheet: Sheet, line: Line, text: str) -> int:
    """Find the pixel at which the start of a line ends, by printing it: the layout's widths are a little off."""
    width, height = sheet.layout.extent
    canvas = Canvas((width, height / _STRIPS_TO_A_PAGE), (PAGE[0], PAGE[1] // _STRIPS_TO_A_PAGE), palette.WHITE)
    canvas.write((line.box.left, 2 * line.size), text, line.size, palette.BLACK, line.weight)
    return int(np.flatnonzero((np.asarray(canvas.picture().convert("L")) < 200).any(axis=0))[-1]) + 1
