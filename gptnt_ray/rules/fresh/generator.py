from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gptnt_ray.rules.fresh import button, lookups, maze, wires, words
from gptnt_ray.rules.fresh.dice import Dice
from gptnt_ray.rules.rule_set import RuleSet, rule_set

_DRAWS: dict[str, Callable[[Dice, RuleSet], dict[str, Any]]] = {
    "Wires": wires.draw,
    "BigButton": button.draw,
    "Keypad": lookups.keypad,
    "Simon": lookups.simon,
    "WhosOnFirst": lookups.whos_on_first,
    "Memory": lookups.memory,
    "Morse": words.morse,
    "Venn": lookups.venn,
    "WireSequence": lookups.wire_sequence,
    "Maze": maze.draw,
    "Password": words.password,
}
"""Each gives the keys that it replaces in its module's standard tables."""


@lru_cache(maxsize=256)
def fresh_rules(number: int) -> RuleSet:
    name, standard = f"fresh-{number}", rule_set(1)
    tables = standard.as_tables()
    for module, draw in _DRAWS.items():
        tables[module] |= draw(Dice(f"{name}/{module}"), standard)
    return RuleSet.model_validate({"name": name, **tables})
