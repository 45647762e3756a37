"""Questions on Simon Says."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.simon import SimonLook, pad_name
from gptnt_ray.statics.generated.answers import COLOUR, NUMBER, one_of
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import (
    EDGES,
    Facts,
    Puzzle,
    Question,
    Target,
    Topic,
    Trait,
    edge_facts,
    edgework_of,
)

_PLACES = {"blue": "top", "yellow": "right", "green": "bottom", "red": "left"}


def _questions(rules: RuleSet) -> Iterator[Question[SimonLook]]:
    yield Question("color", "What colour is the pad that is lit up?", COLOUR, lambda look: filter(None, [look.lit]))
    yield Question(
        "coordinates",
        "Where in the diamond is the pad that is lit up?",
        one_of(*_PLACES.values()),
        lambda look: [_PLACES[look.lit]] if look.lit else [],
    )


def _flashes(film: Sequence[SimonLook]) -> list[str]:
    return [colour for colour, _ in groupby(look.lit for look in film) if colour]


_FILM_QUESTIONS: list[Question[Sequence[SimonLook]]] = [
    Question("color", "What colour is the first pad that is seen lit up?", COLOUR, lambda film: _flashes(film)[:1]),
    Question("color", "What colour is the last pad that is seen lit up?", COLOUR, lambda film: _flashes(film)[-1:]),
    Question(
        "counting",
        "How many separate flashes of its pads are seen, in whole or in part?",
        NUMBER,
        lambda film: [len(_flashes(film))],
    ),
]


def _targets(rules: RuleSet) -> Iterator[Target[SimonLook] | Trait[SimonLook]]:
    yield Target("recognition", "the pad that is lit up", lambda look: [pad_name(look.lit)] if look.lit else [])
    yield from chain.from_iterable(map(_pad, _PLACES))


def _pad(colour: str) -> Iterator[Target[SimonLook] | Trait[SimonLook]]:
    yield Target("color", f"the {pad_name(colour)}", lambda look: [pad_name(colour)])
    yield Target("position", f"the pad at the {_PLACES[colour]} of the diamond", lambda look: [pad_name(colour)])


def _changes(before: SimonLook, after: SimonLook) -> Iterator[str]:
    if before.lit and before != after:
        yield f"The {pad_name(before.lit)} went dark"
    if after.lit and before != after:
        yield f"The {pad_name(after.lit)} lit up"


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules
    for _ in range(play.random.below(3)):
        play.press(next(pad for pad in map(pad_name, _PLACES) if not play.module.is_right(pad)))

    def solve(facts: Facts) -> str:
        return f"the {pad_name(rules.simon_presses(edgework_of(play, facts), int(facts['strikes']))[facts['flash']])}"

    serial = play.bomb.edgework.serial
    letters = "BKRT" if serial[3] in "AEIU" else "AEIU"  # a doubt that could never matter would be a hint
    return Puzzle(
        f"A Simon Says module flashes {{flash}}. Strikes so far: {{strikes}}. {EDGES} Which pad must be pressed?",
        {"flash": play.module.fields()["beepSequence"][0], "strikes": str(len(play.bomb.strikes))} | edge_facts(play),
        solve,
        {"strikes": ("0", "1", "2"), "serial": [serial[:3] + letter + serial[4:] for letter in letters]},
    )


TOPIC = Topic(
    "the module with a diamond of four coloured pads",
    6,
    _questions,
    _targets,
    _changes,
    _puzzle,
    film_questions=_FILM_QUESTIONS,
)
