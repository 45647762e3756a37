"""Turn a dataset's row into an item: what is shown, what is asked and what is right."""

import io
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gptnt_ray.config.errors import LONGEST_PICTURE_SIDE, InputError
from gptnt_ray.config.validation import listed
from gptnt_ray.statics.module_names import module_id
from gptnt_ray.statics.tasks import STATE_RECOGNITION, Task

AMBIGUOUS, ABSENT = "More information needed", "None"
"""The answers to a question that has no other: several things fit its words, or nothing does."""
Row = Mapping[str, Any]
Shown = Sequence[str | Image.Image]
_OPTION_LINE = re.compile(r"^\s*\(?([A-Z])[.):]\s", re.MULTILINE)


@dataclass(frozen=True)
class Item:
    """One question. Its pictures are read only when they are wanted."""

    question: str
    answers: tuple[str, ...] = ()
    """Any of them is right."""
    shown: Callable[[], Shown] = tuple
    """What comes before the question."""
    target: Callable[[], NDArray[np.bool_]] | None = None
    """Where a click is right, if the answer is a point."""
    options: str = ""
    """The letters to choose from, where they are known."""
    chance: float | None = None
    """How often a guess among its options is right."""
    tags: tuple[tuple[str, str], ...] = ()

    def tagged(self, key: str) -> list[str]:
        """Give the values of its tags with this key."""
        return [value for name, value in self.tags if name == key]

    @property
    def is_unanswerable(self) -> bool:
        return not {"type_a", "type_b"}.isdisjoint(self.tagged("hallucination_type"))


def read_item(task: Task, row: Row, pages: Mapping[str, Sequence[str]] | None = None) -> Item:
    """Read a row of a task's dataset. `pages` has the texts of the user's manual, by module."""
    item = _with_page_texts(row, pages) if task.command == "expert-ocr-with-text" else _READERS[task.command](row)
    if task.answer == "letter" and (options := item.options or _letters_in(item.question)):
        item = replace(item, options=options, chance=len({each.upper() for each in item.answers}) / len(options))
    tags = (str(tag).partition("=") for tag in listed(row.get("categories") or []))
    return replace(item, tags=tuple(dict.fromkeys((key, value) for key, _, value in tags if value)))


def _coordinates(row: Row) -> Item:
    question = _order_to_click(row)

    def shown() -> Shown:
        return _pictures(row, "frames")[-1:]

    if row.get("hallucination") in (None, "None"):
        return Item(question, (), shown, lambda: _target(row))
    return Item(question, _answers(row), shown)


def _marks(row: Row) -> Item:
    if any(each.isdigit() for each in _answers(row)):
        raise InputError("ground_truth is not a mark's letter. Is this the split for coordinates?")
    marks = row.get("option_count")  # only a generated set has it
    chance = len(_answers(row)) / (marks + len((AMBIGUOUS, ABSENT))) if isinstance(marks, int) else None
    return Item(_order_to_click(row), _answers(row), lambda: _pictures(row, "som_image"), chance=chance)


def _open_question(row: Row) -> Item:
    return Item(_text(row, "model_input"), _answers(row), lambda: _pictures(row, "input_images"))


def _choice(row: Row) -> Item:
    item, texts = _open_question(row), _texts(row, "options")
    if len(texts) > len(string.ascii_uppercase):
        raise InputError(f"there are {len(texts)} options, and only {len(string.ascii_uppercase)} letters.")
    options = dict(zip(string.ascii_uppercase, texts, strict=False))
    if not (right := tuple(letter for letter, text in options.items() if text in item.answers)):
        raise InputError(f"ground_truth {item.answers[0]!r} is not among the options.")
    lines = "\n".join(f"{letter}. {text}" for letter, text in options.items())
    return replace(item, question=f"{item.question}\n\n{lines}", answers=right, options="".join(options))


def _rule_question(row: Row) -> Item:
    return Item(_text(row, "model_input"), _answers(row))


def _with_pages(row: Row) -> Item:
    def shown() -> Shown:
        numbers, texts = listed(_column(row, "page_number")), _texts(row, "manual_texts")
        if not len(numbers) == len(texts) == len(pictures := _pictures(row, "images")):
            raise InputError("page_number, manual_texts and images differ in length.")
        return [part for n in sorted(range(len(numbers)), key=numbers.__getitem__) for part in (texts[n], pictures[n])]

    return replace(_rule_question(row), shown=shown)


def _manual_picture(row: Row) -> Item:
    return Item(_text(row, "question"), _answers(row), lambda: _pictures(row, "image"))


def _with_page_texts(row: Row, pages: Mapping[str, Sequence[str]] | None) -> Item:
    if pages is None and "manual_texts" not in row:
        raise InputError("this task shows the text of the manual's pages. Give the manual with --manual-artifact.")
    texts = _texts(row, "manual_texts") if pages is None else pages.get(module_id(_text(row, "module")))
    if not texts:
        raise InputError(f"no page of the manual has {row['module']} in its heading.")
    item = _manual_picture(row)
    return replace(item, shown=lambda: [*texts, *item.shown()])


_READERS: dict[str, Callable[[Row], Item]] = {
    "defuser-grounding-coordinates": _coordinates,
    "defuser-grounding-som": _marks,
    "defuser-vqa-oe": _open_question,
    "defuser-vqa-mcq": _choice,
    STATE_RECOGNITION: _choice,
    "expert-vqa": _with_pages,
    "expert-vqa-no-manual": _rule_question,
    "expert-ocr": _manual_picture,
    "expert-element-grounding": _manual_picture,
}


def _order_to_click(row: Row) -> str:
    return f"Where would you click for this: {_text(row, 'model_input')}"


def _letters_in(question: str) -> str:
    """Give the letters of the options that a question lists, one a line, from A."""
    letters = "".join(_OPTION_LINE.findall(question))
    return letters if len(letters) > 1 and string.ascii_uppercase.startswith(letters) else ""


def _target(row: Row) -> NDArray[np.bool_]:
    (width, height), truth = _pictures(row, "segmentation_mask")[0].size, _column(row, "ground_truth")
    values = np.frombuffer(truth.encode(), np.uint8) - ord("0") if isinstance(truth, str) else np.asarray(truth)
    if values.size != width * height or values.dtype.kind not in "biuf" or not np.isin(values, (0, 1)).all():
        raise InputError(f"ground_truth is not a 0 or a 1 for each pixel of the {width}x{height} segmentation_mask.")
    return values.astype(bool).reshape(height, width)


def _answers(row: Row) -> tuple[str, ...]:
    return tuple(_texts(row, "ground_truth"))


def _text(row: Row, name: str) -> str:
    if not isinstance(text := _column(row, name), str):
        raise InputError(f"{name}: expected text, found {type(text).__name__}.")
    return text


def _texts(row: Row, name: str) -> list[str]:
    return [str(each) for each in listed(_column(row, name))]


def _pictures(row: Row, name: str) -> list[Image.Image]:
    """Open a column's pictures. They are decoded only when they are used."""
    try:
        pictures = [p if isinstance(p, Image.Image) else Image.open(io.BytesIO(p)) for p in listed(_column(row, name))]
    except (OSError, TypeError, Image.DecompressionBombError):
        raise InputError(f"{name} holds something that is not a picture.") from None
    if any(max(picture.size) > LONGEST_PICTURE_SIDE for picture in pictures):
        raise InputError(f"{name}: a picture is larger than the limit of {LONGEST_PICTURE_SIDE:,} pixels a side.")
    return pictures


def _column(row: Row, name: str) -> Any:
    if name not in row:
        raise InputError(f"this task needs the column {name}. There are: {', '.join(row)}.")
    if (value := row[name]) is None or (isinstance(value, list) and not value):
        raise InputError(f"{name} is empty.")
    return value
