"""What is in view, in words. It says all that the pictures show, and no more."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from gptnt_ray.game.mission import NEEDY_MODULE_IDS
from gptnt_ray.game.observation import (
    BatteryHolder,
    CloseUp,
    Indicator,
    Observation,
    PortPlate,
    SerialNumber,
    View,
    Widget,
)
from gptnt_ray.rules.tables import ORDINALS, Cell
from gptnt_ray.simulator.modules import keypad, maze, memory, morse, simon, venn, whos_on_first, wire_sequence, wires

TEXT_VIEW_PROMPT = """\
In this game you are shown no pictures, neither of the bomb nor in the manual. Wherever these instructions speak of \
a picture, the Defuser is given a true and complete description inside <view>, which ends with the letter of each \
thing that can be clicked."""


def in_words(observation: Observation) -> Observation:
    """Replace an observation's frames with a description of them."""
    assert observation.view is not None
    return replace(observation, frames=(), description="\n".join(_lines(observation.view)))


def _lines(view: View) -> Iterator[str]:
    if view.is_edge:
        yield f"You see an edge of the bomb. It carries {_listed(map(_widget, view.widgets), '; ') or 'nothing'}."
        return
    if view.timer is not None:
        yield f"The timer reads {view.timer}. Strikes: {view.strikes}."
    if view.close_up:
        yield from _countdowns(view)
        yield from _close_up(view.close_up)
    elif view.modules or view.needy:
        states = (f"{m.name}, {'solved' if m.is_solved else 'unsolved'}" for m in view.modules)
        yield f"You see a face of the bomb. Its modules, in reading order: {_listed(states, '; ') or 'none to solve'}."
        yield from _countdowns(view)
        letters = [(m.name, m.letter) for m in view.modules] + [(m.name, m.letter) for m in view.needy]
        yield _marks((f"{name} module", letter) for name, letter in letters)
    else:
        yield "You see a face of the bomb. It has no modules."


def _countdowns(view: View) -> Iterator[str]:
    for module in view.needy:
        reading = "is dark" if module.look.seconds is None else f"reads {module.look.seconds}"
        yield f"A {module.name} module is in view, with a countdown of its own that {reading}."


def _close_up(module: CloseUp) -> Iterator[str]:
    state = "has no lamp" if module.name in NEEDY_MODULE_IDS else "is solved" if module.is_solved else "is unsolved"
    yield f"You are zoomed into the {module.name} module. It {state}."
    yield _LOOKS.get(module.name, _any_look)(module.look)
    if module.name in _FRAMES:
        frames = _listed(_FRAMES[module.name](look) for _, look in module.film)
        yield f"The lights in each of the latest frames, a quarter of a second apart and oldest first: {frames}."
    yield _marks(module.letters.items())


def _marks(letters: Iterable[tuple[str, str]]) -> str:
    marked = sorted((letter, name) for name, letter in letters if letter)
    return f"Marks: {_listed((f'{letter} = {name}' for letter, name in marked), '; ') or 'none'}."


def _widget(widget: Widget) -> str:
    match widget:
        case SerialNumber(text):
            return f"the serial number {text}"
        case Indicator(label, is_lit):
            return f"{'a lit' if is_lit else 'an unlit'} indicator labelled {label}"
        case BatteryHolder(kind, cells):
            return f"a holder with {cells} {kind} {'battery' if cells == 1 else 'batteries'}"
        case PortPlate(ports):
            return f"a plate with the ports {_listed(ports)}" if ports else "a plate with no ports"


def _listed(items: Iterable[object], between: str = ", ") -> str:
    return between.join(map(str, items))


def _cut(is_cut: bool) -> str:
    return " (cut)" if is_cut else ""


def _place(cell: Cell) -> str:
    return f"row {cell[0] + 1} column {cell[1] + 1}"


def _wires(look: wires.WiresLook) -> str:
    return f"Wires run across. From the top: {_listed(wire.color + _cut(wire.is_cut) for wire in look)}."


def _button(look: Any) -> str:
    strip = "unlit" if look.strip is None else f"lit {look.strip}"
    return f"A big {look.color} button says {look.word}. The strip beside it is {strip}."


def _keypad(look: keypad.KeypadLook) -> str:
    keys = (key.character + (f" (lamp {key.lamp})" if key.lamp else "") for key in look)
    return f"Symbols: {_listed(map(' '.join, zip(keypad.KEY_NAMES, keys, strict=True)), '; ')}."


def _maze(look: maze.MazeLook) -> str:
    return (
        f"From the top left, a grid of 6 by 6 dots has green rings at {' and '.join(map(_place, look.rings))}, "
        f"a white square at {_place(look.square)} and a red triangle at {_place(look.triangle)}."
    )


def _memory(look: memory.MemoryLook) -> str:
    shown = f"The screen shows {look.display}. From the left, the keys say {_listed(look.labels)}."
    return f"{shown if look.labels else _SUNK} Stage lamps lit: {look.stages_done}."


def _morse(look: morse.MorseLook) -> str:
    return f"A lamp blinks above a dial, which reads 3.{look.frequency} MHz."


def _simon(look: simon.SimonLook) -> str:
    return "Four coloured pads form a diamond."


def _venn(look: venn.VennLook) -> str:
    each = (
        f"the {place} is {' and '.join(wire.colours)}{_cut(wire.is_cut)}, with its LED "
        f"{'lit' if wire.is_led_on else 'unlit'} and {'a' if wire.has_star else 'no'} star"
        for place, wire in zip(ORDINALS, look, strict=False)
    )
    return f"Upright wires, from the left: {_listed(each, '; ')}."


def _whos_on_first(look: whos_on_first.WhosOnFirstLook) -> str:
    display = f'reads "{look.display}"' if look.display else "is empty"
    keys = (f'{name} "{label}"' for name, label in zip(whos_on_first.KEY_NAMES, look.labels, strict=False))
    shown = f"The display {display}. Keys: {_listed(keys, '; ')}."
    return f"{shown if look.labels else _SUNK} Stage lamps lit: {look.stages_done}."


def _wire_sequence(look: wire_sequence.WireSequenceLook) -> str:
    each = (f"{w.color} from {w.terminal + 1} to {w.letter}{_cut(w.is_cut)}" for w in look.wires or ())
    panel = "No panel is showing." if look.wires is None else f"The panel's wires: {_listed(each, '; ') or 'none'}."
    return f"{panel} Stage lamps lit: {look.panels_done}."


def _capacitor(look: Any) -> str:
    gauge = "A burnt-out gauge" if look.is_burnt_out else "A gauge"
    return f"{gauge} stands beside a lever, which is {'down' if look.is_held else 'up'}."


def _knob(look: Any) -> str:
    return (
        f"A knob points {look.pointer}. Seen from the knob, a label that says UP lies {look.label}. "
        f"From the left, with 1 for lit, the upper lamps are {look.lamps[0]} and the lower are {look.lamps[1]}."
    )


def _vent_gas(look: Any) -> str:
    screen = f'reads "{" ".join(look.lines)}"' if look.lines else "is blank"
    return f"A screen above a Y key and an N key {screen}."


def _any_look(look: Any) -> str:
    """Describe a user's module type by its look, which holds only what is visible."""
    return f"It shows: {look!r}."


_SUNK = "The screen is blank, and the keys are sunk."
_LOOKS: dict[str, Callable[[Any], str]] = {
    "BigButton": _button,
    "Keypad": _keypad,
    "Maze": _maze,
    "Memory": _memory,
    "Morse": _morse,
    "NeedyCapacitor": _capacitor,
    "NeedyKnob": _knob,
    "NeedyVentGas": _vent_gas,
    "Password": lambda look: f"Five letters, each between an up and a down arrow, read {look.letters}.",
    "Simon": _simon,
    "Venn": _venn,
    "WhosOnFirst": _whos_on_first,
    "WireSequence": _wire_sequence,
    "Wires": _wires,
}
_FRAMES: dict[str, Callable[[Any], str]] = {
    "Morse": lambda look: "on" if look.is_lit else "off",
    "Simon": lambda look: str(look.lit or "none"),
}
