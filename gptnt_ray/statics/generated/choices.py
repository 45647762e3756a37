"""Choose a question's options first, and only then a case in which the wanted one is right.

Every option could have been the right one, so neither the wording nor the options say which it is.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from gptnt_ray.statics.generated.answers import REFUSAL_TYPES
from gptnt_ray.statics.generated.items import Order
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS

T = TypeVar("T")


class Case(NamedTuple, Generic[T]):
    """Something that a question can be asked about, and the different answers that fit it."""

    about: T
    fits: Sequence[str]
    plausible: Collection[str] | None = None
    """The only options that may be offered, if others could be ruled out at a glance."""

    @property
    def answer(self) -> str:
        return AMBIGUOUS if len(self.fits) > 1 else self.fits[0] if self.fits else ABSENT


class Choice(NamedTuple, Generic[T]):
    """A case, its options in order, and the right one."""

    about: T
    options: list[str]
    answer: str


def by_answer(cases: Iterable[Case[T]]) -> dict[str, list[Case[T]]]:
    """Group cases by their answer."""
    groups = defaultdict(list)
    for case in cases:
        groups[case.answer].append(case)
    return dict(groups)


def values_of(groups: Iterable[str]) -> list[str]:
    """List the answers that are not refusals."""
    return [answer for answer in groups if answer not in REFUSAL_TYPES]


def choose(
    order: Order, groups: dict[str, list[Case[T]]], key: Callable[[T], Hashable], *, refusals: bool
) -> Choice[T] | None:
    """Offer three values and the refusals, or four values. Each must be right in a case whose `key` is not taken."""
    count = 3 if refusals else 4
    values = order.random.shuffled(values_of(groups))[:count]
    if len(values) < count:
        return None
    cases = {}
    for option in (*values, *(REFUSAL_TYPES if refusals else ())):
        fitting = order.random.shuffled(_cases_for(option, values, groups))
        if (case := next((case for case in fitting if key(case.about) not in order.taken), None)) is None:
            return None
        cases[option] = case
    answer = (refusals and order.refusal) or values[0]
    options = order.random.shuffled([option for option in cases if option != answer])
    options.insert(order.right_place(len(cases)), answer)
    return Choice(cases[answer].about, options, answer)


def _cases_for(option: str, values: list[str], groups: dict[str, list[Case[T]]]) -> list[Case[T]]:
    cases = groups.get(option, [])
    if option == AMBIGUOUS:  # if no option fitted, "None" would be right too
        cases = [case for case in cases if any(value in case.fits for value in values)]
    elif option == ABSENT and not cases:  # something always fits, so it is left out of the options
        cases = [case for other in values_of(groups) if other not in values for case in groups[other]]
    return [case for case in cases if case.plausible is None or all(value in case.plausible for value in values)]
