"""Moments on the countdown at which the button may be tapped or let go, judged by the timer's text."""

from typing import Annotated, Literal

from pydantic import Field

from gptnt_ray.game.state import timer_rate
from gptnt_ray.rules.conditions import RuleData

_SYNC_STEP_SECONDS = 3


def seconds_shown(timer: str) -> int:
    """The timer reads `MM:SS`, and `SS.cc` in the last minute."""
    return int(timer[-2:] if ":" in timer else timer[:2])


class TimerContains(RuleData):
    test: Literal["timer_contains"] = "timer_contains"
    digit: int

    def holds(self, timer: str) -> bool:
        return str(self.digit) in timer

    def phrase(self) -> str:
        return f"any digit of the timer is a {self.digit}"


class SecondsLastDigit(RuleData):
    test: Literal["seconds_last_digit"] = "seconds_last_digit"
    digit: int

    def holds(self, timer: str) -> bool:
        return seconds_shown(timer) % 10 == self.digit

    def phrase(self) -> str:
        return f"the seconds end in {self.digit}"


class SecondsEndIn(RuleData):
    test: Literal["seconds_end_in"] = "seconds_end_in"
    digits: tuple[int, ...]

    def holds(self, timer: str) -> bool:
        return seconds_shown(timer) % 10 in self.digits

    def phrase(self) -> str:
        return f"the seconds end in {' or '.join(map(str, self.digits))}"


class SecondsBetween(RuleData):
    test: Literal["seconds_between"] = "seconds_between"
    low: int
    high: int

    def holds(self, timer: str) -> bool:
        return self.low <= seconds_shown(timer) <= self.high

    def phrase(self) -> str:
        return f"the seconds are at least {self.low} and at most {self.high}"


class SecondsDigitSum(RuleData):
    test: Literal["seconds_digit_sum"] = "seconds_digit_sum"
    sums: tuple[int, ...]

    def holds(self, timer: str) -> bool:
        return sum(divmod(seconds_shown(timer), 10)) in self.sums

    def phrase(self) -> str:
        return f"the two digits of the seconds add up to {' or '.join(map(str, self.sums))}"


class SecondsMatch(RuleData):
    test: Literal["seconds_match"] = "seconds_match"

    def holds(self, timer: str) -> bool:
        return seconds_shown(timer) % 11 == 0

    def phrase(self) -> str:
        return "the two digits of the seconds are the same"


Moment = Annotated[
    TimerContains | SecondsLastDigit | SecondsEndIn | SecondsBetween | SecondsDigitSum | SecondsMatch,
    Field(discriminator="test"),
]


def is_in_reach(moment: Moment, strikes: int) -> bool:
    """Whether sync steps land on `moment` within a minute of the timer, wherever it stands at first.

    The minutes and hundredths are not counted on. Steps are whole quarters of a second, so no start is missed.
    """
    fits = [moment.holds(f":{shown:02}") for shown in range(60)]
    step = round(4 * _SYNC_STEP_SECONDS * timer_rate(strikes))
    minute = range(4 * 60)
    return all(any(fits[(start - lost) // 4 % 60] for lost in minute[::step]) for start in minute)
