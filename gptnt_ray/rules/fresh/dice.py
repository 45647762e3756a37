"""Random draws that depend on nothing but a key and SHA-256, so that no machine or release can change them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    def __init__(self, key: str) -> None:
        self._key = key
        self._draws = 0

    def below(self, bound: int) -> int:
        self._draws += 1
        return int.from_bytes(hashlib.sha256(f"{self._key}/{self._draws}".encode()).digest(), "big") % bound

    def chance(self, percent: int) -> bool:
        return self.below(100) < percent

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def deck(self, items: Sequence[T]) -> Iterator[T]:
        """Without end, and no item comes again before all have come."""
        while True:
            yield from self.shuffled(items)


def redrawn(draw: Callable[[], T], *, until: Callable[[T], bool]) -> T:
    while not until(drawn := draw()):
        pass
    return drawn
