"""What a player must be able to see: every symbol and word on the bomb, and every page of the manual."""

import re
import unicodedata
from functools import lru_cache
from itertools import combinations

import numpy as np
import numpy.typing as npt

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, font, text_width
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.rules.checks.flaws import Flaws
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.typesetting import Layout
from gptnt_ray.rules.rule_set import RuleSet

_NO_CHARACTER = "\U0010ffff"
_SEPARATORS = ",.|"
_GLYPH_PIXELS = 30
_LEAST_DIFFERENCE = 0.11
"""The share of their pixels in which two symbols must differ. An o and an O, which fill a key alike, differ in 0.10."""
_WORD = re.compile(r"[A-Z0-9'?!-]+(?: [A-Z0-9'?!-]+)*")
_WIDEST_LABEL, _WIDEST_DISPLAY = "NOTHING?", "THEY ARE NOT"
_MOST_SHRINKING = 1.2


def symbols(rules: RuleSet) -> Flaws:
    drawn = {}
    for name, character in rules.keypad.symbols.items():
        if len(character) != 1 or character in _SEPARATORS:
            yield f"Keypad.symbols.{name}", f"it must be one character, and none of {_SEPARATORS} Found {character!r}."
        elif not _is_in_font(character):
            yield f"Keypad.symbols.{name}", f"{character!r} cannot be drawn: DejaVu Sans has no picture for it."
        else:
            drawn[name] = _ink(character)
    for one, other in combinations(drawn, 2):
        if np.mean(drawn[one] != drawn[other]) < _LEAST_DIFFERENCE:
            yield f"Keypad.symbols.{other}", f"on a key it looks the same as {one!r}."


def words(rules: RuleSet) -> Flaws:
    tables = rules.whos_on_first
    places = [
        ("read_position", filter(None, tables.read_position), _WIDEST_DISPLAY),
        *((f"label_groups.{index}", group, _WIDEST_LABEL) for index, group in enumerate(tables.label_groups)),
    ]
    for key, texts, widest in places:
        for text in texts:
            if not _WORD.fullmatch(text):
                yield f"WhosOnFirst.{key}", f"{text!r} may hold only A to Z, digits, single spaces and ' ? ! -"
            elif text_width(text, "bold", 1) > text_width(widest, "bold", 1):
                yield f"WhosOnFirst.{key}", f"{text!r} is too wide to be read. {widest!r} just fits."


def pages(rules: RuleSet) -> Flaws:
    for module in MODULE_IDS:
        for page in BuiltInManual(rules, [module]).pages:
            if Layout(page, _MOST_SHRINKING).overflows:
                yield module, f"the manual's page {page.title!r} would be too full to read. Shorten these rules."


def _is_in_font(character: str) -> bool:
    if unicodedata.category(character)[0] in "CZ":
        return False
    ink, missing = (bytes(font("regular", 40).getmask(each)) for each in (character, _NO_CHARACTER))
    return any(ink) and ink != missing


@lru_cache(maxsize=256)
def _ink(character: str) -> npt.NDArray[np.bool_]:
    side = _GLYPH_PIXELS
    canvas = Canvas((side, side), (side, side), palette.WHITE)
    canvas.glyph((side / 2, side / 2), character, side, palette.BLACK)
    return np.asarray(canvas.picture().convert("L")) < 128
