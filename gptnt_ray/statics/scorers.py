"""Score an answer by GPTNT's rules."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError

from gptnt_ray.drawing.canvas import Size
from gptnt_ray.players.parsing.text import first_object
from gptnt_ray.players.reference.modules.symbols import CHARACTERS
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS, Item
from gptnt_ray.statics.keypad_names import names_symbol, symbol_of
from gptnt_ray.statics.module_names import module_ids
from gptnt_ray.statics.tasks import AnswerKind

Validity = Literal["valid_format", "invalid_format", "out_of_bounds"]
_REFUSALS = (AMBIGUOUS.lower(), ABSENT.lower())
_KEPT_IN_TRANSCRIPT = re.compile(rf"\d\.\d{{3}}|what\?|[a-z\d\s{''.join(CHARACTERS).lower()}]")


class _Point(BaseModel):
    x: int
    y: int


@dataclass(frozen=True)
class Score:
    """How good one answer is."""

    is_right: bool
    validity: Validity = "valid_format"
    euclidean: float = 0
    """From a point to its target, as a share of the picture's diagonal."""
    manhattan: float = 0
    """The same along the axes, as a share of the picture's width plus its height."""


def score_text(kind: AnswerKind, item: Item, answer: str) -> Score:
    """Score a letter, a phrase or a transcript. An empty answer is never right."""
    modules = [name for tag in item.tagged("module") for name in module_ids(tag)]
    given, truths = _plain(answer), [_plain(each) for each in item.answers]
    if kind in ("letter", "mark"):
        is_letter = re.fullmatch(f"[{item.options.lower() or 'a-z'}]", given)
        is_valid = given in truths or is_letter or (kind == "mark" and given in _REFUSALS)
        return Score(given in truths, "valid_format" if is_valid else "invalid_format")
    if "Morse" in modules:
        given, *truths = (each.replace("mhz", "").strip() for each in (given, *truths))
    if kind == "transcript":
        is_right = any(_is_same_transcript(given, truth) for truth in truths)
    else:
        symbols = filter(None, map(symbol_of, item.answers)) if "Keypad" in modules else ()
        is_right = given in truths or any(names_symbol(answer, symbol) for symbol in symbols)
    return Score(is_right and bool(answer))


def score_point(item: Item, answer: str, size: Size, scale: int | None) -> Score:
    """Score a point on a picture of this size. It is in pixels, or else from 0 to `scale`. A refusal outweighs it."""
    found = first_object(answer).value
    words = _plain(str(found.get("answer") or "") if isinstance(found, dict) else answer)
    if words and words in map(_plain, item.answers):
        return Score(True)
    if words in _REFUSALS:
        return _miss("valid_format")
    try:
        point = _Point.model_validate(found)
    except ValidationError:
        return _miss("invalid_format")
    width, height = size
    if not (0 <= point.x <= (scale or width) and 0 <= point.y <= (scale or height)):
        return _miss("out_of_bounds")
    if item.target is None:
        return _miss("valid_format")
    x = min(point.x * width // (scale or width), width - 1)
    y = min(point.y * height // (scale or height), height - 1)
    rows, columns = np.nonzero(np.asarray(Image.fromarray(item.target()).resize(size, Image.Resampling.NEAREST)))
    if not rows.size:
        return _miss("valid_format")
    across, down = abs(columns - x), abs(rows - y)
    euclidean, manhattan = float(np.hypot(across, down).min()), int((across + down).min())
    return Score(manhattan == 0, "valid_format", euclidean / math.hypot(*size), manhattan / sum(size))


def _miss(validity: Validity) -> Score:
    return Score(False, validity, 1, 1)


def _plain(text: str) -> str:
    return text.lower().strip()


def _is_same_transcript(given: str, truth: str) -> bool:
    """Compare texts without their layout and punctuation, unless that is all that the truth has."""
    given_words, true_words = (
        "".join(_KEPT_IN_TRANSCRIPT.findall(text.replace("<br>", " "))).split() for text in (given, truth)
    )
    return given_words == true_words if true_words else given.split() == truth.split()
