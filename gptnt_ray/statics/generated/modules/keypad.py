"""Questions on Keypad."""

from collections.abc import Iterator
from itertools import chain

from gptnt_ray.players.reference.modules.symbols import described
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.keypad import KEY_NAMES, KeypadLook
from gptnt_ray.statics.generated.answers import NUMBER, one_of
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, Topic

_CORNERS = [name.removesuffix(" key") for name in KEY_NAMES]
_CORNER = one_of(*_CORNERS)


def _characters(rules: RuleSet) -> list[str]:
    return list(dict.fromkeys(rules.keypad.symbols[name] for column in rules.keypad.columns for name in column))


def _lit(look: KeypadLook) -> list[int]:
    return [index for index, key in enumerate(look) if key.lamp == "green"]


def _showing(look: KeypadLook, character: str) -> list[int]:
    return [index for index, key in enumerate(look) if key.character == character]


def _questions(rules: RuleSet) -> Iterator[Question[KeypadLook]]:
    yield Question("counting", "How many of its keys have a green light?", NUMBER, lambda look: [len(_lit(look))])
    yield Question("color", "Which key has the green light?", _CORNER, lambda look: [_CORNERS[n] for n in _lit(look)])
    yield from map(_symbol_on, range(len(KEY_NAMES)))
    yield from map(_corner_of, _characters(rules))


def _symbol_on(index: int) -> Question[KeypadLook]:
    text = f"Which symbol is on its {KEY_NAMES[index]}?"
    return Question("description", text, None, lambda look: [described(look[index].character)])


def _corner_of(character: str) -> Question[KeypadLook]:
    text = f"Which key has the symbol {described(character)}?"
    return Question("coordinates", text, _CORNER, lambda look: [_CORNERS[n] for n in _showing(look, character)])


def _targets(rules: RuleSet) -> Iterator[Target[KeypadLook]]:
    yield Target("color", "the key with a green light", lambda look: [KEY_NAMES[n] for n in _lit(look)])
    yield from chain.from_iterable(map(_with_symbol, _characters(rules)))


def _with_symbol(character: str) -> Iterator[Target[KeypadLook]]:
    key = f"the key with the symbol {described(character)}"
    yield Target("recognition", key, lambda look: [KEY_NAMES[n] for n in _showing(look, character)])
    yield Target(
        "position",
        f"the key diagonally opposite {key}",
        lambda look: [KEY_NAMES[-1 - n] for n in _showing(look, character)],
    )


def _changes(before: KeypadLook, after: KeypadLook) -> list[str]:
    keys = zip(KEY_NAMES, before, after, strict=True)
    return [f"The light on the {name} turned {new.lamp or 'off'}" for name, old, new in keys if old != new]


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.keypad
    names = {described(character): name for name, character in rules.symbols.items()}
    keys = {corner: described(key.character) for corner, key in zip(_CORNERS, play.module.look(), strict=True)}

    def solve(facts: Facts) -> str | None:
        symbols = [names[facts[corner]] for corner in _CORNERS]
        if not any(set(symbols) <= set(column) for column in rules.columns):
            return None
        return f"the {KEY_NAMES[symbols.index(rules.in_order(symbols)[0])]}"

    others = [symbol for symbol in map(described, _characters(play.bomb.rules)) if symbol not in keys.values()]
    symbols = "; ".join(f"{corner}: {{{corner}}}" for corner in _CORNERS)
    # A doubt matters only if the other symbol is in a column with the rest, so half of the others are.
    doubts = {
        corner: [*[symbol for symbol in others if solve(keys | {corner: symbol})] * 6, *others] for corner in _CORNERS
    }
    report = f"A Keypad has these symbols. At {symbols}. Which key must be pressed first?"
    return Puzzle(report, keys, solve, doubts, dict.fromkeys(_CORNERS, others))


TOPIC = Topic("the module with four symbol keys", 3, _questions, _targets, _changes, _puzzle)
