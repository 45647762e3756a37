"""The tests and timer moments that rules are made of. Each both decides and words itself, so game and manual agree."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from gptnt_ray.game.game import timer_rate
from gptnt_ray.game.observation import BatteryHolder, Indicator, PortPlate, SerialNumber, Widget


@dataclass(frozen=True)
class Edgework:
    """Everything on a bomb's edges that a rule can ask about. The serial number is empty if it has not been seen."""

    serial: str
    batteries: int = 0
    lit_indicators: tuple[str, ...] = ()
    port_plates: tuple[tuple[str, ...], ...] = ()
    is_whole: bool = True
    """False for what only some of the edges show."""

    @classmethod
    def of(cls, widgets: Iterable[Widget], *, is_whole: bool = True) -> "Edgework":
        """Summarise these widgets."""
        widgets = list(widgets)
        return cls(
            serial=next((widget.text for widget in widgets if isinstance(widget, SerialNumber)), ""),
            batteries=sum(widget.cells for widget in widgets if isinstance(widget, BatteryHolder)),
            lit_indicators=tuple(w.label for w in widgets if isinstance(w, Indicator) and w.is_lit),
            port_plates=tuple(widget.ports for widget in widgets if isinstance(widget, PortPlate)),
            is_whole=is_whole,
        )


class RuleData(BaseModel):
    """The base of all rule tables: frozen, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Facts(NamedTuple):
    """What a test may ask about: the edges, and the module that is being decided."""

    edgework: Edgework
    wires: Sequence[str] = ()
    button_color: str = ""
    button_word: str = ""


class _Clause(RuleData):
    """One test of a rule, or one moment on the timer."""

    wording: ClassVar[str]

    @abstractmethod
    def holds(self, subject: Any, /) -> bool:
        """Decide the clause for the `Facts` of a module or, if it is a moment, for the timer's text."""

    def phrase(self) -> str:
        """Word the clause for the manual. A tuple's values are joined by "or"."""
        values = {key: " or ".join(map(str, value)) if isinstance(value, tuple) else value for key, value in self}
        return self.wording.format(**values)


class _Count(_Clause):
    op: Literal["eq", "ge"]
    n: int

    def _matches(self, count: int) -> bool:
        return count == self.n if self.op == "eq" else count >= self.n

    def _amount(self, one: str, many: str) -> str:
        if self.op == "ge":
            return f"{self.n} or more {many}"
        if self.n == 0:
            return f"no {many}"
        return f"exactly {self.n} {one if self.n == 1 else many}"


class _WireCount(_Count):
    test: Literal["wire_count"]
    color: str

    def holds(self, facts: Facts) -> bool:
        return self._matches(facts.wires.count(self.color))

    def phrase(self) -> str:
        return f"the module has {self._amount(f'{self.color} wire', f'{self.color} wires')}"


class _BatteryCount(_Count):
    test: Literal["battery_count"]

    def holds(self, facts: Facts) -> bool:
        return self._matches(facts.edgework.batteries)

    def phrase(self) -> str:
        return f"the bomb has {self._amount('battery', 'batteries')}"


class _LastWire(_Clause):
    test: Literal["last_wire"]
    color: str
    wording = "the lowest wire is {color}"

    def holds(self, facts: Facts) -> bool:
        return facts.wires[-1] == self.color


class _SerialLastDigit(_Clause):
    test: Literal["serial_last_digit"]
    parity: Literal["odd", "even"]
    wording = "the serial number ends in an {parity} digit"

    def holds(self, facts: Facts) -> bool:
        return (facts.edgework.serial[-1] in "13579") == (self.parity == "odd")


class _SerialStartsWithLetter(_Clause):
    test: Literal["serial_starts_with_letter"]
    wording = "the serial number begins with a letter"

    def holds(self, facts: Facts) -> bool:
        return facts.edgework.serial[0].isalpha()


class _ButtonColor(_Clause):
    test: Literal["button_color"]
    color: str
    wording = "the button's colour is {color}"

    def holds(self, facts: Facts) -> bool:
        return facts.button_color == self.color


class _ButtonWord(_Clause):
    test: Literal["button_word"]
    word: str

    def holds(self, facts: Facts) -> bool:
        return facts.button_word.upper() == self.word.upper()

    def phrase(self) -> str:
        return f"the word on it is {self.word.upper()}"


class _LitIndicator(_Clause):
    test: Literal["lit_indicator"]
    label: str
    wording = "the {label} indicator is lit"

    def holds(self, facts: Facts) -> bool:
        return self.label in facts.edgework.lit_indicators


class _HasPort(_Clause):
    test: Literal["has_port"]
    port: str
    wording = "the bomb has any {port} port"

    def holds(self, facts: Facts) -> bool:
        return any(self.port in plate for plate in facts.edgework.port_plates)


class _EmptyPortPlate(_Clause):
    test: Literal["empty_port_plate"]
    wording = "the bomb has a port plate with no ports on it"

    def holds(self, facts: Facts) -> bool:
        return () in facts.edgework.port_plates


_CountTest = _WireCount | _BatteryCount
_SerialTest = _SerialLastDigit | _SerialStartsWithLetter
_ButtonTest = _ButtonColor | _ButtonWord
_WidgetTest = _LitIndicator | _HasPort | _EmptyPortPlate
_Test = Annotated[_CountTest | _LastWire | _SerialTest | _ButtonTest | _WidgetTest, Field(discriminator="test")]


class RuleCondition(RuleData):
    """A list of tests. It holds when all of them do, so always if it has none."""

    all: tuple[_Test, ...]

    def holds(self, facts: Facts) -> bool:
        """Say whether every test holds."""
        return all(test.holds(facts) for test in self.all)

    def verdict(self, facts: Facts) -> bool | None:
        """Say whether every test holds, or return None if that depends on edges which have not been seen."""
        verdicts = {_verdict(test, facts) for test in self.all}
        if False in verdicts:
            return False
        return None if None in verdicts else True

    def phrase(self) -> str:
        """Word the tests for the manual."""
        return " and ".join(test.phrase() for test in self.all)


RuleT = TypeVar("RuleT", bound=RuleCondition)


def possible_rules(rules: Sequence[RuleT], facts: Facts) -> Iterator[RuleT]:
    """Yield the rules that may be the first to hold, when only some edges have been seen."""
    for rule in rules:
        if (verdict := rule.verdict(facts)) is not False:
            yield rule
        if verdict:
            return


def _verdict(test: _Test, facts: Facts) -> bool | None:
    if isinstance(test, _SerialTest):
        return test.holds(facts) if facts.edgework.serial else None
    if facts.edgework.is_whole or not isinstance(test, _BatteryCount | _WidgetTest):
        return test.holds(facts)
    # Another edge can only add widgets, so it may turn a no into a yes, and spoil an exact count.
    if isinstance(test, _BatteryCount) and test.op == "eq":
        return False if facts.edgework.batteries > test.n else None
    return test.holds(facts) or None


_SYNC_STEP_SECONDS = 3


def _seconds_shown(timer: str) -> int:
    """Read the seconds from the timer, which shows `MM:SS`, and `SS.cc` in the last minute."""
    return int(timer[-2:] if ":" in timer else timer[:2])


class TimerContains(_Clause):
    """The moments when any digit of the timer is `digit`."""

    test: Literal["timer_contains"] = "timer_contains"
    digit: int
    wording = "any digit of the timer is a {digit}"

    def holds(self, timer: str) -> bool:
        return str(self.digit) in timer


class SecondsLastDigit(_Clause):
    """The moments when the seconds end in `digit`."""

    test: Literal["seconds_last_digit"] = "seconds_last_digit"
    digit: int
    wording = "the seconds end in {digit}"

    def holds(self, timer: str) -> bool:
        return _seconds_shown(timer) % 10 == self.digit


class SecondsEndIn(_Clause):
    """The moments when the seconds end in one of `digits`."""

    test: Literal["seconds_end_in"] = "seconds_end_in"
    digits: tuple[int, ...]
    wording = "the seconds end in {digits}"

    def holds(self, timer: str) -> bool:
        return _seconds_shown(timer) % 10 in self.digits


class SecondsBetween(_Clause):
    """The moments when the seconds are from `low` to `high`, both included."""

    test: Literal["seconds_between"] = "seconds_between"
    low: int
    high: int
    wording = "the seconds are at least {low} and at most {high}"

    def holds(self, timer: str) -> bool:
        return self.low <= _seconds_shown(timer) <= self.high


class SecondsDigitSum(_Clause):
    """The moments when the two digits of the seconds add up to one of `sums`."""

    test: Literal["seconds_digit_sum"] = "seconds_digit_sum"
    sums: tuple[int, ...]
    wording = "the two digits of the seconds add up to {sums}"

    def holds(self, timer: str) -> bool:
        return sum(divmod(_seconds_shown(timer), 10)) in self.sums


class SecondsMatch(_Clause):
    """The moments when the two digits of the seconds are equal."""

    test: Literal["seconds_match"] = "seconds_match"
    wording = "the two digits of the seconds are the same"

    def holds(self, timer: str) -> bool:
        return _seconds_shown(timer) % 11 == 0


_SecondsMoment = SecondsLastDigit | SecondsEndIn | SecondsBetween | SecondsDigitSum | SecondsMatch
Moment = Annotated[TimerContains | _SecondsMoment, Field(discriminator="test")]


def is_in_reach(moment: Moment, strikes: int) -> bool:
    """Say whether sync steps land on `moment` within a minute of the timer, wherever it stands at first.

    The minutes and hundredths are not counted on. Steps are whole quarters of a second, so no start is missed.
    """
    fits = [moment.holds(f":{shown:02}") for shown in range(60)]
    step = round(4 * _SYNC_STEP_SECONDS * timer_rate(strikes))
    minute = range(4 * 60)
    return all(any(fits[(start - lost) // 4 % 60] for lost in minute[::step]) for start in minute)
