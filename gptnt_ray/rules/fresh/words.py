"""The words of Morse and Password: some at random, and the rest chosen to be mistaken for those."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise
from operator import eq
from pathlib import Path
from typing import Any

from gptnt_ray.rules.fresh.dice import Dice, redrawn
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import MOST_LETTERS_IN_A_PLACE

_FREQUENCIES = (*(500 + 10 * tens + last for tens in range(10) for last in (2, 5)), 600)


def morse(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    words = _with_look_alikes(dice, _pool(), at_random=8, total=16, most_for_one=3, likeness=_heard_alike)
    return {"frequency": dict(zip(dice.shuffled(words), sorted(dice.sample(_FREQUENCIES, len(words))), strict=True))}


def password(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    pool = [word for word in _pool() if len(word) == 5]
    words = redrawn(
        lambda: _with_look_alikes(dice, pool, at_random=17, total=35, most_for_one=4, likeness=_spelt_alike),
        until=lambda words: all(len(set(place)) <= MOST_LETTERS_IN_A_PLACE for place in zip(*words, strict=True)),
    )
    return {"words": sorted(words)}


def _with_look_alikes(
    dice: Dice,
    pool: Sequence[str],
    *,
    at_random: int,
    total: int,
    most_for_one: int,
    likeness: Callable[[str, str], int],
) -> list[str]:
    words = dice.sample(pool, at_random)
    models = iter(words)  # it goes on into the look-alikes, should the first words not bring enough
    while len(words) < total:
        model = next(models)
        nearest = sorted((word for word in pool if word not in words), key=lambda word: -likeness(model, word))
        words += dice.sample(nearest[: most_for_one + 2], 1 + dice.below(most_for_one))
    return words[:total]


def _spelt_alike(one: str, other: str) -> int:
    return sum(map(eq, one, other))


def _heard_alike(one: str, other: str) -> int:
    """The lamp repeats its word, so a listener may begin at any letter."""
    return len(_pairs_in_loop(one) & _pairs_in_loop(other))


@cache
def _pairs_in_loop(word: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(word + word[0]))


@cache
def _pool() -> list[str]:
    return Path(__file__).with_name("words.txt").read_text(encoding="ascii").split()
