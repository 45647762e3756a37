"""Questions on Password."""

from collections.abc import Iterator
from itertools import combinations
from string import ascii_uppercase

from gptnt_ray.drawing.canvas import Direction
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.password import SUBMIT, WHEEL_SIZE, Password, PasswordLook, turn_name
from gptnt_ray.statics.generated.answers import LETTER, LETTERS, NUMBER, ORDINAL
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, Topic

_WHEELS = range(5)
_SIDES: dict[str, Direction] = {"above": "up", "below": "down"}


def _places(look: PasswordLook, letter: str) -> list[int]:
    return [index for index in _WHEELS if look.letters[index] == letter]


def _questions(rules: RuleSet) -> Iterator[Question[PasswordLook]]:
    yield Question("description", "Which five letters does it show?", LETTERS, lambda look: [look.letters])
    yield Question(
        "counting",
        "How many of the five letters on its screen are A, E, I, O or U?",
        NUMBER,
        lambda look: [sum(letter in "AEIOU" for letter in look.letters)],
    )
    yield from map(_letter_at, _WHEELS)
    yield from map(_place_of, ascii_uppercase)


def _letter_at(index: int) -> Question[PasswordLook]:
    text = f"What is the {ORDINALS[index]} letter on its screen?"
    return Question("reading", text, LETTER, lambda look: [f"letter {look.letters[index]}"])


def _place_of(letter: str) -> Question[PasswordLook]:
    text = f"Counting the letters on its screen from the left, which one is the {letter}?"
    return Question("coordinates", text, ORDINAL, lambda look: [ORDINALS[n] for n in _places(look, letter)])


def _targets(rules: RuleSet) -> Iterator[Target[PasswordLook]]:
    yield Target("recognition", "the key that submits the word", lambda look: [SUBMIT])
    for side, way in _SIDES.items():
        yield from (_by_letter(side, way, letter) for letter in ascii_uppercase)
        yield from (_by_place(side, way, index) for index in _WHEELS)


def _by_letter(side: str, way: Direction, letter: str) -> Target[PasswordLook]:
    phrase = f"the arrow key just {side} the letter {letter} of the screen"
    return Target("reading", phrase, lambda look: [turn_name(index, way) for index in _places(look, letter)])


def _by_place(side: str, way: Direction, index: int) -> Target[PasswordLook]:
    phrase = f"the arrow key just {side} the {ORDINALS[index]} letter of the screen"
    return Target("counting", phrase, lambda look: [turn_name(index, way)])


def _changes(before: PasswordLook, after: PasswordLook) -> list[str]:
    return [f"The {ORDINALS[n]} letter changed" for n in _WHEELS if before.letters[n] != after.letters[n]]


def _puzzle(play: Play) -> Puzzle:
    assert isinstance(play.module, Password)
    words = [word.upper() for word in play.bomb.rules.password.words]
    wheels = {ORDINALS[index]: "-".join(wheel) for index, wheel in enumerate(play.module.wheels)}
    asked = play.random.pick(_WHEELS)

    def solve(facts: Facts) -> str | None:
        spelt = [word for word in words if all(word[n] in facts[ORDINALS[n]] for n in _WHEELS)]
        places = {facts[ORDINALS[asked]].split("-").index(word[asked]) for word in spelt}
        return f"its {ORDINALS[places.pop()]} letter" if places else None

    def swapped(one: int, other: int) -> str:
        letters = wheels[ORDINALS[asked]].split("-")
        letters[one], letters[other] = letters[other], letters[one]
        return "-".join(letters)

    # A slip only takes a letter away, so that no second word can be spelt.
    unused = {n: [letter for letter in ascii_uppercase if all(word[n] != letter for word in words)] for n in _WHEELS}
    goal = play.module.fields()["goalWord"]
    slips = {
        name: [wheel.replace(goal[n], letter) for letter in unused[n] if letter not in wheel]
        for n, (name, wheel) in enumerate(wheels.items())
        if n != asked
    }
    lists = "; ".join(f"{name}: {{{name}}}" for name in wheels)
    return Puzzle(
        f"The five places of a Password module cycle through these lists of letters. The {lists}. "
        f"Which letter of its list must the {ORDINALS[asked]} place be set to?",
        wheels,
        solve,
        {ORDINALS[asked]: [swapped(*pair) for pair in combinations(range(WHEEL_SIZE), 2)]},
        slips,
    )


TOPIC = Topic("the module with five letters on a green screen", 2, _questions, _targets, _changes, _puzzle)
