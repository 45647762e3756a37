from functools import lru_cache
from pathlib import Path
from typing import Literal

from PIL import ImageFont

Weight = Literal["regular", "bold"]
_FILES: dict[Weight, str] = {"regular": "DejaVuSans.ttf", "bold": "DejaVuSansCondensed-Bold.ttf"}


@lru_cache(maxsize=256)
def font(weight: Weight, pixels: int) -> ImageFont.FreeTypeFont:
    # The basic layout engine is in every build of Pillow, so text is the same on every machine.
    path = Path(__file__).parent / "font_files" / _FILES[weight]
    return ImageFont.truetype(path, max(1, pixels), layout_engine=ImageFont.Layout.BASIC)


def text_width(text: str, weight: Weight, size: float) -> float:
    return font(weight, 200).getlength(text) * size / 200
