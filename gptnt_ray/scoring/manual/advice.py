"""What the manual calls for, and how the answers for several possible bombs are joined into one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from gptnt_ray.rules.conditions import Moment

_SECONDS = [f":{seconds:02}" for seconds in range(60)]


@dataclass(frozen=True)
class Move:
    """One move, in each of the ways that it can be named, and the moment on the timer that it waits for."""

    names: tuple[str, ...]
    when: Moment | None = None

    @classmethod
    def named(cls, *names: str) -> "Move":
        """Make a move that can be made at any moment."""
        return cls(names)

    def __str__(self) -> str:
        return f"{self.names[0]} when {self.when.phrase()}" if self.when else self.names[0]

    def is_same(self, other: "Move") -> bool:
        """Say whether both name one move, whatever their moments."""
        return not set(self.names).isdisjoint(other.names)

    def allows(self, other: "Move") -> bool:
        """Say whether the other is this move, at all or some of its moments."""
        moments = (timer for timer in _SECONDS if other.when is None or other.when.holds(timer))
        return self.is_same(other) and (self.when is None or all(map(self.when.holds, moments)))


@dataclass(frozen=True)
class Advice:
    """The manual's answer to a description. Only a settled one has moves."""

    status: Literal["settled", "unsettled", "impossible"]
    """`unsettled` if the answer turns on something unsaid, and `impossible` if the manual has no such entry."""
    steps: tuple[Move, ...] = ()

    @property
    def moves(self) -> tuple[str, ...]:
        """The moves in plain words, from the start of the stage."""
        return tuple(map(str, self.steps))

    def allows(self, move: Move) -> bool:
        """Say whether this is one of its moves."""
        return any(step.allows(move) for step in self.steps)


UNSETTLED, IMPOSSIBLE = Advice("unsettled"), Advice("impossible")


def agreed(answers: Iterable[Sequence[Move]]) -> Advice:
    """Join the answers for all the bombs that fit a description. A move keeps the names that fit on every one."""
    answers = iter(answers)
    if (common := next(answers, None)) is None:
        return IMPOSSIBLE
    for answer in answers:
        pairs = list(zip(common, answer, strict=False))
        if len(common) != len(answer) or not all(one.is_same(other) and one.when == other.when for one, other in pairs):
            return UNSETTLED
        common = [Move(tuple(name for name in one.names if name in other.names), one.when) for one, other in pairs]
    return Advice("settled", tuple(common))


def joined(parts: Sequence[Advice]) -> Advice:
    """Join the advice for parts that are each judged by themselves. With no parts it is unsettled."""
    if IMPOSSIBLE in parts:
        return IMPOSSIBLE
    if UNSETTLED in parts or not parts:
        return UNSETTLED
    return Advice("settled", tuple(step for part in parts for step in part.steps))
