"""Questions on Morse Code."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from string import ascii_uppercase

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.morse import MorseLook
from gptnt_ray.statics.generated.answers import FREQUENCY, NUMBER
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Puzzle, Question, Target, Topic, Trait


def _shown(frequency: int) -> str:
    return f"3.{frequency} MHz"


def _questions(rules: RuleSet) -> Iterator[Question[MorseLook]]:
    yield Question("reading", "Which frequency does it show?", FREQUENCY, lambda look: [_shown(look.frequency)])


def _blinks(film: Sequence[MorseLook]) -> list[int]:
    """Give the number of frames that each blink lasts."""
    return [len(list(run)) for is_lit, run in groupby(look.is_lit for look in film) if is_lit]


_FILM_QUESTIONS: list[Question[Sequence[MorseLook]]] = [
    Question(
        "counting",
        "How many separate blinks of its amber lamp are seen, in whole or in part?",
        NUMBER,
        lambda film: [len(_blinks(film))],
    ),
    Question(
        "description",
        "For how many frames in a row is its amber lamp lit, the first time that it is seen lit?",
        NUMBER,
        lambda film: _blinks(film)[:1],
    ),
]


def _targets(rules: RuleSet) -> Iterator[Target[MorseLook] | Trait[MorseLook]]:
    yield Target("reading", "the key that reads TX", lambda look: ["TX key"])
    yield Target("position", "the arrow to the left of the frequency", lambda look: ["left arrow"])
    yield Target("position", "the arrow to the right of the frequency", lambda look: ["right arrow"])
    yield Trait("color", "whose amber lamp is glowing", lambda look: look.is_lit)
    yield from map(_tuned_to, rules.morse.stops)


def _tuned_to(frequency: int) -> Trait[MorseLook]:
    return Trait("reading", f"that shows {_shown(frequency)}", lambda look: look.frequency == frequency)


def _changes(before: MorseLook, after: MorseLook) -> Iterator[str]:
    if before.frequency != after.frequency:
        yield f"The frequency went {'up' if after.frequency > before.frequency else 'down'}"
    if before.is_lit != after.is_lit:
        yield f"The amber lamp {'lit up' if after.is_lit else 'went dark'}"


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.morse

    def code(word: str) -> str:
        return f"[{' / '.join(rules.alphabet[letter] for letter in word)}]"

    def garbled(word: str) -> str:
        place = play.random.below(len(word))
        return word[:place] + play.random.pick(ascii_uppercase).lower() + word[place + 1 :]

    frequencies = {code(word): _shown(frequency) for word, frequency in rules.frequency.items()}
    strays = [code(garbled(word)) for word in rules.frequency]
    return Puzzle(
        "The lamp of a Morse Code module blinks {code}, with a slash between letters. No blink was missed. "
        "Which frequency must be sent?",
        {"code": code(play.module.fields()["sequence"])},
        lambda facts: frequencies.get(facts["code"]),
        {"code": [*frequencies, *strays, *strays]},
        {"code": strays},
    )


TOPIC = Topic(
    "the module with a radio frequency", 15, _questions, _targets, _changes, _puzzle, film_questions=_FILM_QUESTIONS
)
