"""Find a described line, cell, symbol or maze among five lettered boxes on a crop of the manual."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

from PIL import Image, ImageDraw

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Rect, font
from gptnt_ray.players.reference.modules.symbols import described
from gptnt_ray.rules.manual.blocks import Figures, Heading, Paragraph
from gptnt_ray.statics.generated.expert_vqa import lettered
from gptnt_ray.statics.generated.items import Item, Order
from gptnt_ray.statics.generated.pages import Sheet, sheets_of

_BOXES = 5
_LABEL = 14
_CAPTION = 17
_QUOTED_WORDS = 3
_RED = palette.NAMED["red"]


class _Element(NamedTuple):
    """Something on a page. It can be boxed beside others if its `clue` is not in their `text`."""

    description: str
    box: Rect
    label_left: float
    clue: str
    text: str


_Found = tuple[Rect, list[_Element]]
"""A band of a page, and elements of one kind in it."""


def _lines(order: Order, sheet: Sheet) -> list[_Found]:
    blocks = zip(sheet.page.blocks, sheet.layout.bands, strict=True)
    bands = [band for block, band in blocks if isinstance(block, Paragraph | Heading)]
    elements = []
    for line in (line for band in bands for line in sheet.lines_in(band)):
        if len(words := line.text.split(" ")) >= _QUOTED_WORDS:
            start = order.random.below(len(words) - _QUOTED_WORDS + 1)
            clue = " ".join(words[start : start + _QUOTED_WORDS]).strip(".,:;")
            box = Rect(_LABEL * sheet.layout.enlargement, line.box.top + 1, bands[0].right - 2, line.box.bottom)
            elements.append(_Element(f'the line with the words "{clue}"', box, 0, clue.lower(), line.text.lower()))
    return [(Rect(0, bands[0].top, bands[0].right, bands[-1].bottom), elements)]


def _cells(order: Order, sheet: Sheet) -> list[_Found]:
    found = []
    for table, band, cells in sheet.tables():
        by_text, by_place = [], []
        for cell in cells:
            left = cell.box.right - (_LABEL + 1) * sheet.layout.enlargement
            if all(line.box.right < left - 6 for line in sheet.lines_in(cell.box)):  # the label must hide no text
                what = f"the symbol {described(cell.text)}" if table.shows_symbols else f'just the text "{cell.text}"'
                by_text.append(_Element(what, cell.box, left, f"[{cell.text}]", f"[{cell.text}]"))
                by_place.append(_Element(f"the table's cell in {cell.place}", cell.box, left, cell.place, cell.place))
        found += [(band, by_text), (band, by_place)]
    return found


def _mazes(order: Order, sheet: Sheet) -> list[_Found]:
    found = []
    for block, band in zip(sheet.page.blocks, sheet.layout.bands, strict=True):
        if isinstance(block, Figures):
            elements = []
            for maze, (_, box) in zip(order.rules.maze.mazes, sheet.layout.figures, strict=True):
                row, column = order.random.pick(maze.markers)
                ring = f"the maze with a ring in row {row + 1}, column {column + 1}"
                whole = Rect(box.left - 1, box.top - 1, box.right + 1, box.bottom + _CAPTION)
                elements.append(_Element(ring, whole, whole.right - _LABEL * sheet.layout.enlargement, ring, ring))
            found.append((Rect(0, band.top - 3, band.right, band.bottom), elements))
    return found


_FINDERS: Sequence[Callable[[Order, Sheet], list[_Found]]] = (_lines, _cells, _cells, _mazes)


def item(order: Order) -> Item | None:
    """Try to make an item. The boxes are placed before it is drawn which one is asked for."""
    random = order.random
    sheet = random.pick(sheets_of(order.rules, order.module))
    if not (found := random.pick(_FINDERS)(order, sheet)):
        return None
    band, elements = random.pick(found)
    boxed: list[_Element] = []
    for element in random.shuffled(elements):
        if len(boxed) < _BOXES and not any(element.clue in each.text or each.clue in element.text for each in boxed):
            boxed.append(element)
    if len(boxed) < _BOXES:
        return None
    boxed = random.shuffled(boxed)
    place = order.right_place(_BOXES)
    question = f"Five red boxes are drawn on the picture, each with a letter. Which holds {boxed[place].description}?"
    columns = {
        "question": lettered(question, [f"Box {letter}" for letter in ascii_uppercase[:_BOXES]]),
        "module": order.module,
        "ground_truth": ascii_uppercase[place],
        "option_count": _BOXES,
        "categories": order.tags(""),
        "metadata": json.dumps({"page_number": sheet.number}),
    }
    key = (sheet.number, question, frozenset(element.box for element in boxed))
    return Item(columns, {"image": partial(_boxed, sheet, band, boxed)}, key)


def _boxed(sheet: Sheet, band: Rect, elements: Sequence[_Element]) -> Image.Image:
    picture = sheet.picture()
    draw = ImageDraw.Draw(picture)
    for letter, element in zip(ascii_uppercase, elements, strict=False):
        left, top, right, bottom = sheet.in_pixels(element.box)
        draw.rectangle((left, top, right - 1, bottom - 1), outline=_RED)
        x = round(element.label_left / sheet.layout.enlargement)
        draw.rectangle((x, bottom - _LABEL, x + _LABEL, bottom - 1), _RED)
        draw.text((x + _LABEL / 2, bottom - _LABEL / 2), letter, palette.WHITE, font("bold", _LABEL), "mm")
    return sheet.cropped(picture, band)
