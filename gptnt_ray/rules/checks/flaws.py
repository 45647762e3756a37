"""A flaw is a field and what is wrong with it. These are the kinds that many tables can have."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sized

from gptnt_ray.config.errors import unknown

Flaws = Iterator[tuple[str, str]]


def not_among(field: str, kind: str, values: Iterable[object], valid: Collection[object]) -> Flaws:
    for value in values:
        if value not in valid:
            yield field, unknown(kind, value, valid)


def not_all_of(field: str, kind: str, keys: Collection[object], wanted: Collection[object]) -> Flaws:
    yield from not_among(field, kind, keys, wanted)
    for key in wanted:
        if key not in keys:
            yield field, f"there is no entry for the {kind} {key!r}."


def repeats(field: str, kind: str, values: Iterable[Hashable]) -> Flaws:
    for value, count in Counter(values).items():
        if count > 1:
            yield field, f"the {kind} {value!r} is given more than once."


def outside(field: str, value: int, low: int, high: int) -> Flaws:
    if not low <= value <= high:
        yield field, f"it must be from {low} to {high}, found {value}."


def miscounted(field: str, kind: str, items: Sized, low: int, high: int) -> Flaws:
    if not low <= len(items) <= high:
        yield field, f"it must have {low if low == high else f'{low} to {high}'} {kind}, found {len(items)}."
