"""Say whether an answer names a keypad's symbol."""

import re
import unicodedata

from gptnt_ray.players.reference.modules.symbols import CHARACTERS, described, likeliest, symbols_like

_BY_DATASET_NAME = {
    "copyright": "©",
    "star": "★",
    "hollow-star": "☆",
    "pashto-teh": "ټ",
    "zh": "Җ",
    "omega": "Ω",
    "ot": "Ѽ",
    "ligature-iotated-e": "Ѭ",
    "kai": "ϗ",
    "lunate-sampi": "Ϭ",
    "qoppa": "Ϟ",
    "little-yus": "Ѧ",
    "ae": "ӕ",
    "ha-with-descender": "Ԇ",
    "e-with-diaeresis": "Ӭ",
    "short-i": "Ҋ",
    "ksi": "ѯ",
    "inverted-question": "¿",
    "pilcrow": "¶",
    "lunate-epsilon": "Ͼ",
    "reversed-lunate-epsilon": "Ͽ",
    "psi": "Ψ",
    "qa": "Ҩ",
    "titlo": "҂",
    "archaic-koppa": "Ϙ",
    "lambda-bar": "ƛ",
    "yat": "Ѣ",
}
_LOOKALIKES = {"ټ": "ت☺🙂", "Җ": "Ж", "ϗ": "ϰ", "Ϭ": "б", "ӕ": "æ", "Ӭ": "Э", "Ҋ": "Й", "҂": "≠", "ƛ": "λ"}  # noqa: RUF001
_BY_CHARACTER = {
    form: symbol
    for symbol in CHARACTERS
    for each in symbol + _LOOKALIKES.get(symbol, "")
    for form in (each, each.swapcase())
}
_BY_NAME = {
    **{unicodedata.name(character).casefold(): symbol for character, symbol in _BY_CHARACTER.items()},
    **{described(symbol).removeprefix(symbol).strip(" ()").casefold(): symbol for symbol in CHARACTERS},
}
_MOST_WORDS = 12
"""A longer answer may name a symbol by luck, and so may a plain letter."""


def symbol_of(truth: str) -> str | None:
    """Give the symbol that a dataset's answer stands for, which is its character or its name there."""
    return truth if truth in CHARACTERS else _BY_DATASET_NAME.get(truth)


def names_symbol(answer: str, symbol: str) -> bool:
    """Say whether an answer is the symbol, its name in Unicode, or a description that fits no other as well."""
    if named := _BY_NAME.get(answer.casefold()):
        return named == symbol
    if len(answer.split()) > _MOST_WORDS or re.fullmatch("[A-Za-z]", answer):
        return False
    return likeliest(symbols_like(answer.translate(str.maketrans(_BY_CHARACTER)), CHARACTERS)) == [symbol]
