"""Questions on Wire Sequence."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.modules.wire_sequence import SequenceWire, WireSequenceLook, wire_name
from gptnt_ray.statics.generated.answers import COLOUR, LETTER, NUMBER
from gptnt_ray.statics.generated.plays import Play
from gptnt_ray.statics.generated.topic import Facts, Puzzle, Question, Target, TargetType, Topic, cut
from gptnt_ray.statics.items import ABSENT

_COLOURS = ("red", "blue", "black")
_LETTERS = "ABC"
_ROWS = ("top", "middle", "bottom")


def _wires(look: WireSequenceLook) -> Sequence[SequenceWire]:
    return look.wires or ()


def _row(wire: SequenceWire) -> str:
    return _ROWS[wire.terminal % len(_ROWS)]


def _questions(rules: RuleSet) -> Iterator[Question[WireSequenceLook]]:
    yield Question("counting", "How many wires does it show, cut or not?", NUMBER, lambda look: [len(_wires(look))])
    yield Question(
        "counting", "How many lights are lit in the column at its right?", NUMBER, lambda look: [look.panels_done]
    )
    yield from chain.from_iterable(map(_about_colour, _COLOURS))
    yield from chain.from_iterable(map(_about_row, _ROWS, _LETTERS))


def _about_colour(colour: str) -> Iterator[Question[WireSequenceLook]]:
    yield Question(
        "reading",
        f"At which number does the {colour} wire start?",
        NUMBER,
        lambda look: [wire.terminal + 1 for wire in _wires(look) if wire.color == colour],
    )
    yield Question(
        "coordinates",
        f"To which letter does the {colour} wire lead?",
        LETTER,
        lambda look: [f"letter {wire.letter}" for wire in _wires(look) if wire.color == colour],
    )


def _about_row(row: str, letter: str) -> Iterator[Question[WireSequenceLook]]:
    yield Question(
        "color",
        f"What colour is the wire that leads to {letter}?",
        COLOUR,
        lambda look: [wire.color for wire in _wires(look) if wire.letter == letter],
    )
    yield Question(
        "description",
        f"What is the wire that starts at its {row} number like?",
        None,
        lambda look: [f"{wire.color}, leading to {wire.letter}" for wire in _wires(look) if _row(wire) == row],
    )


def _targets(rules: RuleSet) -> Iterator[Target[WireSequenceLook]]:
    yield Target("position", "the arrow key above the panel", lambda look: ["up arrow"])
    yield Target("position", "the arrow key below the panel", lambda look: ["down arrow"])
    yield from (_wire("color", f"the {colour} wire", "color", colour) for colour in _COLOURS)
    yield from (_wire("recognition", f"the wire that leads to {letter}", "letter", letter) for letter in _LETTERS)
    yield from (_wire("reading", f"the wire that starts at {n + 1}", "terminal", n) for n in range(12))


def _wire(kind: TargetType, phrase: str, field: str, value: object) -> Target[WireSequenceLook]:
    return Target(
        kind, phrase, lambda look: [wire_name(w.terminal) for w in _wires(look) if getattr(w, field) == value]
    )


def _changes(before: WireSequenceLook, after: WireSequenceLook) -> list[str]:
    if before.panels_done != after.panels_done:
        return [f"It went to a panel with {'higher' if after.panels_done > before.panels_done else 'lower'} numbers"]
    return [f"The wire from the {_row(wire)} number was cut" for wire in _wires(after) if wire not in _wires(before)]


def _puzzle(play: Play) -> Puzzle:
    rules = play.bomb.rules.wire_sequence
    earlier: list[SequenceWire] = []
    for panel in range(play.random.below(rules.panels)):
        earlier += _wires(play.module.look())
        while play.module.look().panels_done == panel:
            play.press(str(play.module.right_moves()[0].part))
    showing = {_row(wire): wire for wire in _wires(play.module.look())}
    facts = {row: wire.color for row, wire in showing.items()} | {f"{row} end": w.letter for row, w in showing.items()}

    def solve(facts: Facts) -> str:
        passed, due = [wire.color for wire in earlier], []
        for row in showing:
            if rules.is_due(facts[row], facts[f"{row} end"], passed):
                due.append(row)
            passed.append(facts[row])
        return cut(due) if due else ABSENT

    colours = ", ".join(wire.color for wire in earlier)
    before = f"The wires of the earlier panels were: {colours}." if earlier else "It is the first panel."
    wires = " ".join(f"Its {row} wire is {{{row}}}, and leads to {{{row} end}}." for row in showing)
    return Puzzle(
        f"A Wire Sequence module shows a panel. {before} {wires} Exactly which wires of this panel must be cut?",
        facts,
        solve,
        {name: tuple(_LETTERS) if name.endswith("end") else _COLOURS for name in facts},
        plausible=[cut(rows) for count in (1, 2, 3) for rows in combinations(showing, count)],
    )


TOPIC = Topic(
    "the module with wires from numbers to letters",
    7,
    _questions,
    _targets,
    _changes,
    _puzzle,
    fits_noun=lambda look: look.wires is not None,
)
