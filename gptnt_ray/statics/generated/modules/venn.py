"""Questions on Complicated Wires."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.venn import VennLook, VennWire
from gptnt_ray.simulator.modules.wires import wire_name
from gptnt_ray.statics.generated.answers import COLOURS, NUMBER, ORDINAL
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import (
    EDGES,
    Facts,
    Puzzle,
    Question,
    Target,
    Topic,
    cut,
    edge_doubts,
    edge_facts,
    edgework_of,
    listed,
)
from gptnt_ray.statics.items import ABSENT

_Test = Callable[[VennWire], bool]
_FEATURES: dict[str, _Test] = {
    "a lit (white) light at the top": lambda wire: wire.is_led_on,
    "a star at the bottom": lambda wire: wire.has_star,
    "both a lit (white) light and a star": lambda wire: wire.is_led_on and wire.has_star,
    "stripes of two colours": lambda wire: len(wire.colours) > 1,
    "a cut in the middle": lambda wire: wire.is_cut,
}
_REPORTED = ORDINALS[:3]


def _passing(look: VennLook, test: _Test) -> list[int]:
    return [index for index, wire in enumerate(look) if test(wire)]


def _questions(rules: RuleSet) -> Iterator[Question[VennLook]]:
    yield Question("counting", "How many wires does it have, cut or not?", NUMBER, lambda look: [len(look)])
    yield from chain.from_iterable(map(_about_wire, range(6)))
    yield from chain.from_iterable(map(_about_feature, _FEATURES))


def _about_wire(index: int) -> Iterator[Question[VennLook]]:
    name = f"its {wire_name(index)} from the left"
    yield Question(
        "color",
        f"What colour or colours is {name}?",
        COLOURS,
        lambda look: [" and ".join(wire.colours) for wire in look[index : index + 1]],
    )
    yield Question(
        "description",
        f"What is above and below {name}? A lit light is white.",
        None,
        lambda look: [
            f"{'a lit' if wire.is_led_on else 'an unlit'} light, and {'a' if wire.has_star else 'no'} star"
            for wire in look[index : index + 1]
        ],
    )


def _about_feature(feature: str) -> Iterator[Question[VennLook]]:
    test = _FEATURES[feature]
    yield Question("counting", f"How many of its wires have {feature}?", NUMBER, lambda look: [sum(map(test, look))])
    yield Question(
        "coordinates",
        f"Counting its wires from the left, which one has {feature}?",
        ORDINAL,
        lambda look: [ORDINALS[index] for index in _passing(look, test)],
    )


def _targets(rules: RuleSet) -> Iterator[Target[VennLook]]:
    yield from map(_with_feature, _FEATURES)
    yield from (_coloured(tuple(colours.split(", "))) for colours in rules.venn.colors)
    yield from map(_counted, range(6))


def _with_feature(feature: str) -> Target[VennLook]:
    phrase = f"the wire that has {feature}"
    return Target("recognition", phrase, lambda look: map(wire_name, _passing(look, _FEATURES[feature])))


def _coloured(colours: tuple[str, ...]) -> Target[VennLook]:
    phrase = f"the {listed(colours)} striped wire" if colours[1:] else f"the plain {colours[0]} wire"
    return Target("color", phrase, lambda look: map(wire_name, _passing(look, lambda wire: wire.colours == colours)))


def _counted(index: int) -> Target[VennLook]:
    name = wire_name(index)
    return Target("counting", f"the {name} from the left", lambda look: [name] if index < len(look) else [])


def _changes(before: VennLook, after: VennLook) -> list[str]:
    return [f"The {wire_name(n)} from the left was cut" for n, wire in enumerate(after) if wire != before[n]]


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.venn
    colours = [each.replace(", ", "-and-") for each in rules.colors]
    facts = edge_facts(play)
    doubts: dict[str, Sequence[str]] = {**edge_doubts(play)}
    for name, wire in zip(_REPORTED, play.module.look(), strict=False):
        facts[name], doubts[name] = "-and-".join(wire.colours), colours
        facts[f"{name} LED"], doubts[f"{name} LED"] = "lit" if wire.is_led_on else "unlit", ("lit", "unlit")
        facts[f"{name} tag"] = "a star" if wire.has_star else "no star"

    def solve(facts: Facts) -> str:
        def is_due(name: str) -> bool | None:
            star, led = facts[f"{name} tag"] == "a star", facts[f"{name} LED"] == "lit"
            return rules.is_due(facts[name].split("-and-"), star, led, edgework_of(play, facts))

        return cut(due) if (due := list(filter(is_due, _REPORTED))) else ABSENT

    wires = " ".join(f"The {n} is {{{n}}}, its LED is {{{n} LED}}, and it has {{{n} tag}}." for n in _REPORTED)
    report = f"Here are three wires of a Complicated Wires module. {wires} {EDGES} Exactly which of them must be cut?"
    return Puzzle(report, facts, solve, doubts)


TOPIC = Topic("the module with upright wires", 2, _questions, _targets, _changes, _puzzle)
