"""The description that a Defuser who saw everything rightly would give, read from a bomb's state."""

from collections.abc import Sequence
from typing import Any

from gptnt_ray.episode.events import Step
from gptnt_ray.game.game import BombState
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring.manual import modules
from gptnt_ray.scoring.manual.description import Description
from gptnt_ray.scoring.manual.edges import Edges
from gptnt_ray.simulator.modules import memory

_Fields = dict[str, Any]


def true_description(
    state: BombState, rules: RuleSet, module: int | None = None, earlier_steps: Sequence[Step] = ()
) -> Description | None:
    """Describe the module at this index of `state["modules"]`, or else the one in focus.

    It is None if there is none, or it is not a standard one. `earlier_steps` add what no state holds: Memory's earlier
    presses, and the letters that Password has shown.
    """
    module = index_in_focus(state) if module is None else module
    if module is None:
        return None
    fields = state["modules"][module]
    past = [(step, step.state["modules"][module]) for step in earlier_steps if step.state]
    match fields["name"]:
        case "Wires":
            return modules.Wires(colours=[wire["color"] for wire in fields["wires"] if wire], edges=_edges(state))
        case "BigButton":
            look = {"colour": fields["buttonColor"], "word": fields["buttonWord"], "strip": fields["stripColor"]}
            return modules.BigButton(**look, edges=_edges(state))
        case "Keypad":
            keys = (fields[key]["symbol"] for key in ("topLeft", "topRight", "bottomLeft", "bottomRight"))
            symbols = ([rules.keypad.symbols[key]] for key in keys)
            return modules.Keypad(**dict(zip(modules.Keypad.model_fields, symbols, strict=True)))
        case "Simon":
            flashes = fields["beepSequence"][: fields["solveProgress"] + 1]
            return modules.Simon(flashes=flashes, strikes=len(state["strikes"]), edges=_edges(state))
        case "WhosOnFirst":
            return modules.WhosOnFirst(display=fields["displayWord"], keys=fields["buttonWords"] or [None] * 6)
        case "Memory":
            return _memory(fields, past)
        case "Morse":
            return modules.Morse(word=fields["sequence"])
        case "Venn":
            present = enumerate(filter(None, fields["wires"]), 1)
            return modules.Venn(wires=[_venn_wire(*each) for each in present], edges=_edges(state))
        case "WireSequence":
            return _wire_sequence(fields, rules.wire_sequence.terminals_per_panel)
        case "Maze":
            rings, ends = fields["circlePositions"], (fields["squarePosition"], fields["trianglePosition"])
            return modules.Maze(rings=[*map(_cell, rings)], square=_cell(ends[0]), triangle=_cell(ends[1]))
        case "Password":
            words = [fields["goalWord"], fields["currentWord"], *(each["currentWord"] for _, each in past)]
            return modules.Password(letters=["".join(sorted(set(place))) for place in zip(*words, strict=True)])
    return None


def index_in_focus(state: BombState) -> int | None:
    """Give the index in `state["modules"]` of the module that is zoomed into, if any."""
    return next((index for index, module in enumerate(state["modules"]) if module["inFocus"]), None)


def _edges(state: BombState) -> Edges:
    def widgets(name: str) -> list[_Fields]:
        return [widget for widget in state["widgets"] if widget["name"] == name]

    batteries = sum(holder["batteriesCount"] for holder in widgets("Battery"))
    return Edges(
        serial=widgets("SerialNumber")[0]["serialNumber"],
        batteries_at_least=batteries,
        batteries_at_most=batteries,
        lit_indicators={each["label"]: each["lightActivated"] for each in widgets("Indicator")},
        no_other_lit_indicators=True,
        ports={port: True for plate in widgets("Port") for port in plate["portType"]},
        no_other_ports=True,
        has_empty_port_plate=any(not plate["portType"] for plate in widgets("Port")),
    )


def _memory(fields: _Fields, past: list[tuple[Step, _Fields]]) -> modules.Memory:
    presses = {}
    for step, then in past:
        if step.grade == "progress" and then["inFocus"] and step.hit in memory.KEY_NAMES:
            index = memory.KEY_NAMES.index(step.hit)
            digit = then["buttonNumbers"] and then["buttonNumbers"][index]
            presses[then["stage"]] = modules.MemoryPress(position=index + 1, digit=digit)
    return modules.Memory(
        stage=fields["stage"],
        display=fields["displayNumber"],
        keys=fields["buttonNumbers"] or [None] * len(memory.KEY_NAMES),
        earlier_presses=[presses.get(stage, modules.MemoryPress()) for stage in range(1, fields["stage"])],
    )


def _venn_wire(number: int, wire: _Fields) -> modules.VennWire:
    colours = wire["color"].split(", ")
    return modules.VennWire(number=number, colours=colours, has_star=wire["hasStar"], is_led_on=wire["isLedOn"])


def _wire_sequence(fields: _Fields, per_panel: int) -> modules.WireSequence:
    start = (fields["panel"] - 1) * per_panel
    wires = [
        modules.SequenceWire(number=number, colour=wire["color"], letter=wire["endPositionLetter"])
        for number, wire in enumerate(fields["wires"][start : start + per_panel], start + 1)
        if wire
    ]
    return modules.WireSequence(earlier_colours=[w["color"] for w in fields["wires"][:start] if w], wires=wires)


def _cell(position: _Fields) -> modules.Cell:
    return modules.Cell(row=position["row"] + 1, column=position["column"] + 1)
