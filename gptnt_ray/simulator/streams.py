"""The game's two random generators, bit for bit, so that a seed deals the bomb that the game deals."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
_WORD = 0xFFFFFFFF
_MANTISSA = 0x7FFFFF
_MODULUS = 2**31 - 1


class UnityRandom:
    """Unity's xorshift128. It deals the contents of modules and widgets."""

    def __init__(self, seed: int) -> None:
        self._words = [seed & _WORD]
        for _ in range(3):
            self._words.append((1812433253 * self._words[-1] + 1) & _WORD)

    def draw(self) -> int:
        """Draw 32 bits."""
        x, y, z, w = self._words
        mixed = (x ^ (x << 11)) & _WORD
        self._words = [y, z, w, w ^ (w >> 19) ^ mixed ^ (mixed >> 8)]
        return self._words[3]

    def below(self, bound: int) -> int:
        """Draw a whole number from 0 to `bound` - 1."""
        return self.draw() % bound

    def fraction(self) -> float:
        """Draw a number from 0 to 1, both included."""
        return (self.draw() & _MANTISSA) / _MANTISSA

    def pick(self, items: Sequence[T]) -> T:
        """Draw one item."""
        return items[self.below(len(items))]

    def take(self, items: list[T]) -> T:
        """Draw one item, and remove it from the list."""
        return items.pop(self.below(len(items)))

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """Return the items in a random order."""
        result = list(items)
        for index in range(len(result) - 1, 0, -1):
            other = self.below(index + 1)
            result[index], result[other] = result[other], result[index]
        return result


class MonoRandom:
    """Mono's subtractive generator. It chooses the slots."""

    def __init__(self, seed: int) -> None:
        table = [0] * 56
        table[55] = previous = (161803398 - abs(seed)) % _MODULUS
        current = 1
        for step in range(1, 55):
            table[21 * step % 55] = current
            previous, current = current, (previous - current) % _MODULUS
        for _ in range(4):
            for index in range(1, 56):
                table[index] = (table[index] - table[1 + (index + 30) % 55]) % _MODULUS
        self._table = table
        self._draws = 0

    def fraction(self) -> float:
        """Draw a number from 0 to below 1."""
        near, far = self._draws % 55 + 1, (self._draws + 31) % 55 + 1
        self._draws += 1
        self._table[near] = (self._table[near] - self._table[far]) % _MODULUS
        return self._table[near] / _MODULUS

    def skip(self, draws: int) -> None:
        """Discard some draws."""
        for _ in range(draws):
            self.fraction()

    def pick(self, items: Sequence[T]) -> T:
        """Draw one item."""
        return items[int(self.fraction() * len(items))]
