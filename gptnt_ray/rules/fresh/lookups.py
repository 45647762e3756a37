"""The modules whose rules are one table to look things up in."""

from itertools import islice
from typing import Any

from gptnt_ray.rules.fresh.dice import Dice, redrawn
from gptnt_ray.rules.rule_set import RuleSet

_MEMORY_RECALLS = (
    (None, 0),
    ("position_from_stage", 35),
    ("label_from_stage", 35),
    ("position_from_stage", 75),
    ("label_from_stage", 75),
)
"""For each stage, what it may take from an earlier one, and the chance in percent that it does."""


def keypad(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    """A column takes only three symbols from those before it, so no two columns share four."""
    unused = iter(dice.shuffled(list(standard.keypad.symbols)))
    columns = [list(islice(unused, 7))]
    used_once = list(columns[0])
    while len(columns) < 6:
        old, new = dice.sample(used_once, 3), list(islice(unused, 4))
        used_once = [symbol for symbol in used_once if symbol not in old] + new
        columns.append(dice.shuffled(old + new))
    return {"columns": columns}


def simon(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    colours = standard.simon.colors

    def row_unlike(usual: dict[str, str]) -> dict[str, str]:
        return redrawn(
            lambda: {flash: dice.pick(colours) for flash in colours},
            until=lambda row: row != usual and len(set(row.values())) > 1,
        )

    cases = standard.simon.press_for_flash.items()
    return {"press_for_flash": {case: [row_unlike(usual) for usual in rows] for case, rows in cases}}


def whos_on_first(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    usual = standard.whos_on_first
    return {
        "read_position": {display: dice.below(len(usual.positions)) for display in usual.read_position},
        "priority": {label: dice.shuffled(group) for group in usual.label_groups for label in group},
    }


def memory(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    stages = []
    for earlier, (recall, percent) in enumerate(_MEMORY_RECALLS):
        plain = dice.deck([{kind: number} for kind in ("position", "label") for number in range(1, 5)])
        recalled = dice.deck([{recall: stage + 1} for stage in range(earlier)])
        stages.append({shown: next(recalled) if dice.chance(percent) else next(plain) for shown in range(1, 5)})
    return {"stages": stages}


def venn(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    rows = standard.venn.table
    codes = dice.shuffled(list(islice(dice.deck(list(standard.venn.cut_when)), len(rows))))
    return {"table": [{**row.model_dump(), "code": code} for row, code in zip(rows, codes, strict=True)]}


def wire_sequence(dice: Dice, standard: RuleSet) -> dict[str, Any]:
    return {
        "cut_if_connected_to": {
            colour: [[letter for letter in "ABC" if dice.chance(45)] for _ in cells]
            for colour, cells in standard.wire_sequence.cut_if_connected_to.items()
        }
    }
