"""What was said of a bomb's edges, and the edgework that fits it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import compress, product
from string import ascii_uppercase
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gptnt_ray.rules.conditions import Edgework, Facts, RuleCondition
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring.manual.description import Said, Upper, mistake, said_or_any

Port = Literal["Serial", "Parallel", "DVI-D", "PS/2", "RJ-45", "Stereo RCA"]
_Serial = Annotated[str, StringConstraints(to_upper=True, pattern="^[A-Za-z0-9]+$")]
_Count = Annotated[int, Field(ge=0, le=99)]
_EITHER = (False, True)
_TESTS_OF_MODULES = ("wire_count", "last_wire", "button_color", "button_word")


class Edges(Said):
    """The widgets on the bomb's edges."""

    serial: _Serial | None = None
    """The serial number, if all of it was read out."""
    serial_ends_odd: bool | None = None
    serial_starts_with_letter: bool | None = None
    serial_has_vowel: bool | None = None
    batteries_at_least: _Count | None = None
    """For an exact count, give it both here and in batteries_at_most."""
    batteries_at_most: _Count | None = None
    lit_indicators: dict[Upper, bool] = Field(default={})
    """For each three-letter label that was spoken of: true if lit, false if unlit or absent."""
    no_other_lit_indicators: bool = False
    """True if all the indicators were listed, or there are said to be none."""
    ports: dict[Port, bool] = Field(default={})
    """For each port that was spoken of: whether the bomb has one."""
    no_other_ports: bool = False
    """True if all the ports were listed, or there are said to be none."""
    has_empty_port_plate: bool | None = None

    def cases(self, rules: RuleSet, conditions: Iterable[RuleCondition] = ()) -> list[Edgework]:
        """List the edgework that fits, once for each way in which `conditions` or a vowel can tell it apart."""
        tests = [test for condition in conditions for test in condition.all]
        counts = {count for test in tests if test.test == "battery_count" for count in (test.n, test.n + 1)}
        fewest, most = self.batteries_at_least or 0, self.batteries_at_most
        batteries = [n for n in sorted({fewest, *counts}) if fewest <= n and (most is None or n <= most)]
        labels = {test.label for test in tests if test.test == "lit_indicator"}
        ports = {test.port for test in tests if test.test == "has_port"}
        asks_for_empty_plate = any(test.test == "empty_port_plate" for test in tests)
        choices = product(
            self._serials(rules.edgework.vowels),
            batteries,
            _subsets(labels, self.lit_indicators.items(), self.no_other_lit_indicators),
            _subsets(ports, self.ports.items(), self.no_other_ports),
            said_or_any(self.has_empty_port_plate, _EITHER if asks_for_empty_plate else [False]),
        )
        return [
            Edgework(serial, count, lit, (*((port,) for port in present), *([()] if has_empty_plate else [])))
            for serial, count, lit, present, has_empty_plate in choices
        ]

    def mistakes(self, truth: "Edges", rules: RuleSet, conditions: Collection[RuleCondition]) -> list[str]:
        """List in words the tests of `conditions` that come out wrongly on all the edgework that fits."""
        said, true = self.cases(rules, conditions), Facts(truth.cases(rules, conditions)[0])
        tests = dict.fromkeys(test for each in conditions for test in each.all if test.test not in _TESTS_OF_MODULES)
        return [
            mistake(test.phrase(), not test.holds(true), test.holds(true))
            for test in tests
            if all(test.holds(Facts(case)) != test.holds(true) for case in said)
        ]

    def _serials(self, vowels: str) -> Iterator[str]:
        if self.serial:
            yield self.serial
            return
        consonant = next(letter for letter in ascii_uppercase if letter not in vowels)
        facts = (self.serial_starts_with_letter, self.serial_has_vowel, self.serial_ends_odd)
        for has_letter, has_vowel, is_odd in product(*(said_or_any(fact, _EITHER) for fact in facts)):
            yield (consonant if has_letter else "0") + (vowels[:1] if has_vowel else "") + ("1" if is_odd else "2")


def _subsets(asked: set[str], said: Iterable[tuple[str, bool]], is_all: bool) -> Iterator[tuple[str, ...]]:
    """Yield the sets of names that the bomb may have, of those that a rule asks about."""
    known, names = dict(said), sorted(asked)
    for flags in product(*(said_or_any(known.get(name), [False] if is_all else _EITHER) for name in names)):
        yield tuple(compress(names, flags))
