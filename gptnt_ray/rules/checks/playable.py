import json

from gptnt_ray.config.errors import InputError
from gptnt_ray.rules.checks import decisions, legibility, lookups
from gptnt_ray.rules.checks.flaws import Flaws
from gptnt_ray.rules.rule_set import RuleSet, rule_set

_BUILT_INTO_THE_BOMB = {
    "edgework": ("indicator_labels", "batteries_per_holder", "port_plate_families", "vowels"),
    "Wires": ("colors",),
    "BigButton": ("colors", "words"),
    "Simon": ("colors",),
    "WhosOnFirst": ("stages", "positions"),
    "Venn": ("colors",),
    "WireSequence": ("panels", "terminals_per_panel"),
    "Maze": ("rows", "columns"),
}
_MOST_SHOWN = 20


def _hardware(rules: RuleSet) -> Flaws:
    given, standard = rules.as_tables(), rule_set(1).as_tables()
    for table, keys in _BUILT_INTO_THE_BOMB.items():
        for key in keys:
            if given[table][key] != (fixed := standard[table][key]):
                yield f"{table}.{key}", f"this is part of the bomb, not a rule. It must stay {json.dumps(fixed)}."


_ROUNDS = (
    (_hardware,),
    (
        *(decisions.wires, decisions.button, decisions.venn, lookups.keypad, lookups.simon, lookups.whos_on_first),
        *(lookups.memory, lookups.morse, lookups.wire_sequence, lookups.maze, lookups.password),
    ),
    (decisions.cuts, legibility.symbols, legibility.words, legibility.pages),
)
"""Each round relies on what those before it have found sound."""


def check_rules(rules: RuleSet, source: object) -> None:
    """Raise InputError, naming each field, unless every bomb can be played under `rules`."""
    for checks in _ROUNDS:
        if lines := [f"{source}: {field}: {problem}" for check in checks for field, problem in check(rules)]:
            more = [f"... and {len(lines) - _MOST_SHOWN} more."] if len(lines) > _MOST_SHOWN else []
            raise InputError("\n".join([*lines[:_MOST_SHOWN], *more]))
