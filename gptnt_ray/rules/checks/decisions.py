"""The modules that are decided by conditions: Wires, the button and Complicated Wires."""

from collections.abc import Sequence
from itertools import product

from gptnt_ray.rules import conditions
from gptnt_ray.rules.checks.flaws import Flaws, miscounted, not_all_of, not_among, outside, repeats
from gptnt_ray.rules.conditions import RuleCondition
from gptnt_ray.rules.moments import Moment, is_in_reach
from gptnt_ray.rules.rule_set import RuleSet

_OWNERS = {"wire_count": "Wires", "last_wire": "Wires", "button_color": "BigButton", "button_word": "BigButton"}
_MOST_RULES, _MOST_TESTS = 20, 4
_ALWAYS_CUT = "C"


def wires(rules: RuleSet) -> Flaws:
    yield from not_all_of("Wires.rules_by_count", "number of wires", rules.wires.rules_by_count, range(3, 7))
    for count, options in rules.wires.rules_by_count.items():
        field = f"Wires.rules_by_count.{count}"
        yield from _rule_list(field, options, rules)
        for index, cut in enumerate(rule.cut for rule in options):
            colours = [colour for colour in (cut.first, cut.last) if colour is not None]
            if len(colours) + (cut.nth is not None) != 1:
                yield f"{field}.{index}.cut", "give exactly one of nth, first and last."
            elif cut.nth is not None:
                yield from outside(f"{field}.{index}.cut.nth", cut.nth, 1, count)
            yield from not_among(f"{field}.{index}.cut", "colour", colours, (*rules.wires.colors, "any"))


def cuts(rules: RuleSet) -> Flaws:
    for count, options in rules.wires.rules_by_count.items():
        misses = {
            options.index(rule): f"it can point at no wire: with {', '.join(wires)} there is no {colour} one."
            for wires, rule in rules.wires.cases(count)
            if (colour := rule.cut.first or rule.cut.last) not in (None, "any", *wires)
        }
        yield from ((f"Wires.rules_by_count.{count}.{index}.cut", miss) for index, miss in misses.items())


def button(rules: RuleSet) -> Flaws:
    tables = rules.button
    yield from _rule_list("BigButton.rules", tables.rules, rules)
    yield from not_all_of("BigButton.release_when", "strip colour", tables.release_when, tables.colors)
    for strip, moment in tables.release_when.items():
        yield from _moment(f"BigButton.release_when.{strip}", moment)
    if tables.tap_when:
        yield from _moment("BigButton.tap_when", tables.tap_when)
    elif any(rule.action == "timed_tap" for rule in tables.rules):
        yield "BigButton.tap_when", "this key is required, since a rule's action is timed_tap."


def venn(rules: RuleSet) -> Flaws:
    tables = rules.venn
    kinds = [_kind_of_wire(row.red, row.blue, row.star, row.led) for row in tables.table]
    yield from repeats("Venn.table", "wire", kinds)
    yield from not_all_of("Venn.table", "wire", kinds, [_kind_of_wire(*k) for k in product((False, True), repeat=4)])
    for index, row in enumerate(tables.table):
        yield from not_among(f"Venn.table.{index}.code", "code", [row.code], tables.cut_when)
    for code, condition in tables.cut_when.items():
        yield from _tests(f"Venn.cut_when.{code}", condition, rules) if condition else ()
    why = "Every deal has one such wire, so that there is something to cut."
    if tables.cut_when.get(_ALWAYS_CUT) != RuleCondition(all=()):
        yield f"Venn.cut_when.{_ALWAYS_CUT}", f'it must be {{"all": []}}, which means always. {why}'
    if all(row.code != _ALWAYS_CUT for row in tables.table):
        yield "Venn.table", f"some row must have the code {_ALWAYS_CUT}. {why}"


def _kind_of_wire(*marks: bool) -> str:
    return ", ".join(
        key if has else f"no {key}" for key, has in zip(("red", "blue", "star", "led"), marks, strict=True)
    )


def _rule_list(field: str, options: Sequence[RuleCondition], rules: RuleSet) -> Flaws:
    yield from miscounted(field, "rules", options, 1, _MOST_RULES)
    for index, rule in enumerate(options):
        yield from _tests(f"{field}.{index}", rule, rules)
        if not rule.all and index < len(options) - 1:
            yield f"{field}.{index}.all", "it has no test, so the rules after it can never apply."
    if options and options[-1].all:
        yield field, 'the last rule must have "all": [], or some bombs would have no answer.'


def _tests(field: str, condition: RuleCondition, rules: RuleSet) -> Flaws:
    yield from miscounted(f"{field}.all", "tests", condition.all, 0, _MOST_TESTS)
    for index, test in enumerate(condition.all):
        here = f"{field}.all.{index}"
        if not field.startswith(owner := _OWNERS.get(test.test, "")):
            yield f"{here}.test", f"{test.test} can only be asked of {owner}."
        if isinstance(test, conditions.WireCount | conditions.BatteryCount):
            yield from outside(f"{here}.n", test.n, 0, 20)
        match test:
            case conditions.WireCount() | conditions.LastWire():
                yield from not_among(f"{here}.color", "colour", [test.color], rules.wires.colors)
            case conditions.ButtonColor():
                yield from not_among(f"{here}.color", "colour", [test.color], rules.button.colors)
            case conditions.ButtonWord():
                yield from not_among(f"{here}.word", "word", [test.word], rules.button.words)
            case conditions.LitIndicator():
                yield from not_among(f"{here}.label", "label", [test.label], rules.edgework.indicator_labels)
            case conditions.HasPort():
                yield from not_among(f"{here}.port", "port", [test.port], rules.edgework.ports)


def _moment(field: str, moment: Moment) -> Flaws:
    largest = {"digit": 9, "digits": 9, "sums": 14, "low": 59, "high": 59}
    for key, value in moment.model_dump(exclude={"test"}).items():
        for number in value if isinstance(value, tuple) else [value]:
            yield from outside(f"{field}.{key}", number, 0, largest[key])
    if not is_in_reach(moment, strikes=0):
        yield field, f"out of reach in sync play: steps of 3 s can miss every moment when {moment.phrase()}."
