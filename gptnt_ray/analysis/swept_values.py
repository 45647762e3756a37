"""Write swept values for a reader: in full, or as letters that a legend explains."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, product
from string import ascii_uppercase
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` loads this file
    from gptnt_ray.results.records import SweptValue

_Values = Mapping[str, "SweptValue"]
_CUT_SHORT = re.compile(r"~[0-9a-f]{6}$")


def spelled(value: "SweptValue") -> str:
    """Spell a value in full. Text that could be taken for another kind of value, or for one line, is quoted."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_plain = (
        isinstance(value, str) and value.isprintable() and not re.fullmatch(r"true|false|null|[-+.\de\s]*", value)
    )
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)


def letters() -> Iterator[str]:
    """Yield A to Z, then AA, AB and so on."""
    return ("".join(each) for length in count(1) for each in product(ascii_uppercase, repeat=length))


def value_letters(setups: Iterable[_Values], key: str) -> dict[str, str]:
    """Give the letter of each `spelled` value of a key. Pass all a study's setups, so that tables and plots agree."""
    texts = dict.fromkeys(spelled(values[key]) for values in setups if key in values)
    return dict(zip(texts, letters(), strict=False))


def legend(key: str, lettered: Mapping[str, str], shown: Iterable[str]) -> list[str]:
    """Return a sentence that explains the letter of each value that is shown."""
    texts = set(shown)
    return [f"{key} {letter}: {_in_quotes(text)}" for text, letter in lettered.items() if text in texts]


def names_in_full(condition: str | None, swept: _Values) -> list[str]:
    """Return a sentence for each value that the name of a sweep's cell cuts short. It ends with them, by their keys."""
    parts = zip(reversed((condition or "").split(",")), sorted(swept, reverse=True), strict=False)
    return [f"{part} stands for {_in_quotes(spelled(swept[key]))}" for part, key in parts if _CUT_SHORT.search(part)][
        ::-1
    ]


def _in_quotes(text: str) -> str:
    return text if text.startswith('"') and text.endswith('"') else f"“{text}”"
