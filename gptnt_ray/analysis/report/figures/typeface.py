"""The fonts of the figures, and the room that text takes in them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import LoadFlags

from gptnt_ray.system.plain_text import one_line

_FAMILY = "DejaVu Sans"
"""It comes with Matplotlib, so it is the same on every machine."""
_BOLD_WIDTH = 1.14
_PIECE = re.compile(r"[^ ,_/-]*[ ,_/-]* *")
"""Text up to a place at which a line may end."""
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class Typeface:
    """DejaVu Sans, and the installed TrueType fonts that have the characters which it lacks.

    A PDF has to hold each character's shape, so there one that no font has is spelt out, as in `\\u6a21`.
    """

    def __init__(self, *, is_embedded: bool) -> None:
        self._is_embedded = is_embedded

    def spell(self, text: str) -> str:
        """Return text as it can be drawn."""
        is_shown = [not _NOT_XML.match(each) and (_family_of(each) or not self._is_embedded) for each in one_line(text)]
        return "".join(
            each if shown else ascii(each)[1:-1] for each, shown in zip(one_line(text), is_shown, strict=True)
        )

    def families(self, text: str) -> list[str]:
        """Return the fonts in which to look for this text's characters."""
        found = dict.fromkeys([_FAMILY, *filter(None, map(_family_of, text))])
        return [*found] if self._is_embedded else [*found, "sans-serif"]

    def width(self, text: str, size: float, *, is_bold: bool = False) -> float:
        """Return the width of a line, in points."""
        return size * sum(map(_advance, self.spell(text))) * (_BOLD_WIDTH if is_bold else 1)

    def widest(self, texts: Iterable[str], size: float) -> float:
        """Return the width of the widest line, in points."""
        return max((self.width(text, size) for text in texts), default=0)

    def wrap(self, text: str, size: float, room: float, *, is_bold: bool = False) -> list[str]:
        """Break text into lines that fit. A word is broken only if it is wider than a line."""

        def fits(line: str) -> bool:
            return self.width(line.rstrip(), size, is_bold=is_bold) <= room + 0.01

        lines = [""]
        for piece in (each for word in pieces(one_line(text)) for each in ([word] if fits(word) else word)):
            if lines[-1] and not fits(lines[-1] + piece):
                lines.append("")
            lines[-1] += piece
        return [line.rstrip() for line in lines]


def pieces(text: str) -> Iterator[str]:
    """Split text at the places where a line may end."""
    return filter(None, _PIECE.findall(text))


@cache
def _files() -> dict[str, str]:
    """Return the file of each font, by family. Matplotlib's other fonts are for mathematics, or draw only boxes."""
    own = Path(matplotlib.get_data_path())
    installed = {
        font.name: font.fname
        for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname))
        if font.fname.lower().endswith(".ttf") and not Path(font.fname).is_relative_to(own)
        if (font.weight, font.style, font.stretch) == (400, "normal", "normal") and font.name != _FAMILY
    }
    return {_FAMILY: str(own / "fonts" / "ttf" / "DejaVuSans.ttf"), **installed}


@cache
def _family_of(character: str) -> str | None:
    fonts = ((family, font_manager.get_font(file)) for family, file in _files().items())
    return next((family for family, font in fonts if font.get_char_index(ord(character))), None)


@cache
def _advance(character: str) -> float:
    """Return a character's width as a share of the type's size. One that no font has is taken to be square."""
    if (family := _family_of(character)) is None:
        return 1
    font = font_manager.get_font(_files()[family])
    return font.load_char(ord(character), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM
