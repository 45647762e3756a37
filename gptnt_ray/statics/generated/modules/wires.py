"""Questions on Wires."""

from collections.abc import Iterator
from itertools import chain

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.wires import WiresLook, wire_name
from gptnt_ray.statics.generated.answers import COLOUR, NUMBER, ORDINAL
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import (
    EDGES,
    Facts,
    Puzzle,
    Question,
    Target,
    Topic,
    Trait,
    edge_doubts,
    edge_facts,
    edgework_of,
)

_COUNTS = range(3, 7)


def _questions(rules: RuleSet) -> Iterator[Question[WiresLook]]:
    yield Question("counting", "How many wires does it have, cut or not?", NUMBER, lambda look: [len(look)])
    yield Question("color", "What colour is its lowest wire?", COLOUR, lambda look: [look[-1].color])
    yield Question("color", "What colour is the cut wire?", COLOUR, lambda look: [w.color for w in look if w.is_cut])
    yield Question(
        "description",
        "Counting its wires from the top, which one is cut?",
        ORDINAL,
        lambda look: [ORDINALS[n] for n, wire in enumerate(look) if wire.is_cut],
    )
    yield from map(_colour_of, range(max(_COUNTS)))
    yield from chain.from_iterable(map(_about_colour, rules.wires.colors))


def _colour_of(index: int) -> Question[WiresLook]:
    text = f"What colour is its {ORDINALS[index]} wire from the top?"
    return Question("color", text, COLOUR, lambda look: [wire.color for wire in look[index : index + 1]])


def _places(look: WiresLook, colour: str) -> list[int]:
    return [index for index, wire in enumerate(look) if wire.color == colour]


def _about_colour(colour: str) -> Iterator[Question[WiresLook]]:
    yield Question(
        "counting", f"How many of its wires are {colour}?", NUMBER, lambda look: [len(_places(look, colour))]
    )
    yield Question(
        "coordinates",
        f"Counting its wires from the top, which one is the {colour} wire?",
        ORDINAL,
        lambda look: [ORDINALS[index] for index in _places(look, colour)],
    )


def _targets(rules: RuleSet) -> Iterator[Target[WiresLook] | Trait[WiresLook]]:
    yield Target("recognition", "the cut wire", lambda look: [wire_name(n) for n, w in enumerate(look) if w.is_cut])
    yield from chain.from_iterable(map(_coloured, rules.wires.colors))
    yield from chain.from_iterable(map(_counted, _COUNTS))


def _coloured(colour: str) -> Iterator[Target[WiresLook]]:
    yield Target("color", f"the {colour} wire", lambda look: map(wire_name, _places(look, colour)))
    yield Target("position", f"the lowest {colour} wire", lambda look: map(wire_name, _places(look, colour)[-1:]))


def _counted(count: int) -> Iterator[Target[WiresLook] | Trait[WiresLook]]:
    name = wire_name(count - 1)
    yield Target("counting", f"the {name} from the top", lambda look: [name] if len(look) >= count else [])
    yield Trait("counting", f"that has exactly {count} wires", lambda look: len(look) == count)


def _changes(before: WiresLook, after: WiresLook) -> list[str]:
    return [f"The {wire_name(n)} from the top was cut" for n, wire in enumerate(after) if wire != before[n]]


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.wires
    wires = {ORDINALS[index]: wire.color for index, wire in enumerate(play.module.look())}

    def solve(facts: Facts) -> str:
        return f"the {wire_name(rules.wire_to_cut([facts[name] for name in wires], edgework_of(play, facts)))}"

    colours = "; ".join(f"the {name} is {{{name}}}" for name in wires)
    return Puzzle(
        f"A Wires module has {len(wires)} wires. From the top, {colours}. {EDGES} Which wire must be cut?",
        wires | edge_facts(play),
        solve,
        dict.fromkeys(wires, rules.colors) | {"serial": edge_doubts(play)["serial"]},
        plausible=[f"the {name} wire" for name in wires],
    )


TOPIC = Topic("the module with wires that run from left to right", 2, _questions, _targets, _changes, _puzzle)
