"""The tags of the two refusals, and the forms that an open answer can take."""

from collections.abc import Callable
from typing import NamedTuple

from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS

REFUSAL_TYPES = {AMBIGUOUS: "type_a", ABSENT: "type_b"}

_NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"),
    *("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen"),
)
_SHORT_ORDINALS = ("1st", "2nd", "3rd", "4th", "5th", "6th")


class Form(NamedTuple):
    """How a question asks for its open answer, and the other spellings of an answer that are accepted."""

    request: str
    variants: Callable[[str], list[str]] = lambda answer: []

    def spellings(self, answer: str) -> list[str]:
        """List every accepted spelling, with the answer itself first. Each may also end in a full stop."""
        plain = dict.fromkeys([answer, *self.variants(answer)])
        return [*plain, *(f"{spelling}." for spelling in plain)]


def _ordinal(answer: str) -> list[str]:
    index = ORDINALS.index(answer)
    return [_SHORT_ORDINALS[index], str(index + 1), f"the {answer}"]


def _colours(answer: str) -> list[str]:
    both = answer.split(" and ")
    return [joint.join(order) for order in (both, both[::-1]) for joint in (" and ", ", ", "-", "/", " ", " & ")]


def _place(answer: str) -> list[str]:
    names = (answer, answer.replace("top", "upper").replace("bottom", "lower"))
    return [spelling for name in names for spelling in (name, name.replace(" ", "-"))]


def _cell(answer: str) -> list[str]:
    row, column = answer.removeprefix("row ").split(", column ")
    return [f"row {row} column {column}", f"{row},{column}", f"{row}, {column}", f"({row}, {column})"]


def _frequency(answer: str) -> list[str]:
    number = answer.removesuffix(" MHz")
    return [number, f"{number}MHz"]


NUMBER = Form("Answer with a number.", lambda answer: [_NUMBER_WORDS[int(answer)]])
ORDINAL = Form("Answer with one word: first, second, third and so on.", _ordinal)
COLOUR = Form("Answer with one colour word.")
COLOURS = Form('Answer with its colour, or with its two colours joined by "and".', _colours)
TEXT = Form("Answer with just what is written.", lambda answer: [answer.replace("'", "\u2019")])
LETTERS = Form("Answer with just the letters, as one word.", lambda answer: [" ".join(answer)])
# As an option, a bare letter could be taken for the option's own.
LETTER = Form("Answer with the letter.", lambda answer: [answer.removeprefix("letter ")])
DIGITS = Form(
    "Answer with the digits, with spaces between them.",
    lambda answer: [answer.replace(" ", joint) for joint in ("", ",", ", ")],
)
CELL = Form('Answer in the form "row R, column C".', _cell)
FREQUENCY = Form("Answer with the number, to three decimals.", _frequency)


def one_of(*places: str) -> Form:
    """Build the form of an answer that is one of these places."""
    return Form(f"Answer with one of: {', '.join(places)}.", _place)
