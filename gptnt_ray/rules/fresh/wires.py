"""For each number of wires, three or four rules and a fallback. Every one of them decides some bomb."""

from functools import partial
from typing import Any

from gptnt_ray.rules.fresh.dice import Dice, redrawn
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import WiresRules

_Data = dict[str, Any]
_WIRE_TESTS: dict[str, _Data] = {
    "none": {"test": "wire_count", "op": "eq", "n": 0},
    "one": {"test": "wire_count", "op": "eq", "n": 1},
    "several": {"test": "wire_count", "op": "ge", "n": 2},
    "lowest": {"test": "last_wire"},
}
_CUTS_BY_COLOUR = {"one": ("first",), "several": ("first", "last")}
_LINES_ON_THE_PAGE = 28


def draw(dice: Dice, standard: RuleSet) -> _Data:
    def for_count(count: int) -> list[_Data]:
        return redrawn(partial(_rules, dice, standard, count), until=partial(_has_no_idle_rule, standard, count))

    lists = redrawn(lambda: {count: for_count(count) for count in standard.wires.rules_by_count}, until=_fits_the_page)
    return {"rules_by_count": lists}


def _rules(dice: Dice, standard: RuleSet, count: int) -> list[_Data]:
    colours, kinds = standard.wires.colors, dice.deck(list(_WIRE_TESTS))
    positions = [*({"nth": nth} for nth in range(1, count)), {"last": "any"}]
    places = dice.deck(positions)
    rules: list[_Data] = []
    for colour in dice.sample(colours, 3 if dice.chance(60) else 4):
        kind = next(kinds)
        tests = [{**_WIRE_TESTS[kind], "color": colour}]
        if dice.chance(40):
            tests.append(_second_test(dice, standard, kind, colour))
        ends = _CUTS_BY_COLOUR.get(kind)
        rules.append({"all": tests, "cut": {dice.pick(ends): colour} if ends and dice.chance(50) else next(places)})
    rules.sort(key=lambda rule: -len(rule["all"]))
    return [*rules, {"all": [], "cut": next(place for place in places if place != rules[-1]["cut"])}]


def _second_test(dice: Dice, standard: RuleSet, first_kind: str, first_colour: str) -> _Data:
    colour = dice.pick([colour for colour in standard.wires.colors if colour != first_colour])
    tests = [{**test, "color": colour} for kind, test in _WIRE_TESTS.items() if kind != first_kind]
    return dice.pick(
        [
            *tests,
            {"test": "serial_last_digit", "parity": dice.pick(("odd", "even"))},
            {"test": "serial_starts_with_letter"},
            {"test": "has_port", "port": dice.pick(standard.edgework.ports)},
            {"test": "empty_port_plate"},
        ]
    )


def _has_no_idle_rule(standard: RuleSet, count: int, rules: list[_Data]) -> bool:
    table = WiresRules.model_validate({"colors": standard.wires.colors, "rules_by_count": {count: rules}})
    return all(any(rule is deciding for _, deciding in table.cases(count)) for rule in table.rules_by_count[count])


def _fits_the_page(lists: dict[int, list[_Data]]) -> bool:
    """Judged by the rules' shape, since neither a font nor a wording may change a draw."""

    def may_wrap(rule: _Data) -> bool:
        return len(rule["all"]) > 1 or ("nth" not in rule["cut"] and rule["cut"] != {"last": "any"})

    return sum(1 + may_wrap(rule) for rules in lists.values() for rule in rules) <= _LINES_ON_THE_PAGE
