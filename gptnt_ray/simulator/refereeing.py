"""The simulator's referee. It only reads the bomb, so asking it changes no game."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from gptnt_ray.game.game import WAIT
from gptnt_ray.game.inputs import GameActionType
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.handling import ROTATIONS, Handling, Orientation
from gptnt_ray.simulator.module import Module
from gptnt_ray.simulator.needy_module import NeedyModule
from gptnt_ray.simulator.placement import EDGE_LENGTHS, Edge, Slot

_PLACES = tuple(f"{row} {column}" for row in ("top", "bottom") for column in ("left", "middle", "right"))
_TURN_WORDS = {
    GameActionType.rotate_left: "rotate the bomb left",
    GameActionType.rotate_right: "rotate the bomb right",
    GameActionType.flip: "flip the bomb",
    GameActionType.roll_up: "roll the bomb up",
    GameActionType.roll_down: "roll the bomb down",
}


class BombReferee:
    def __init__(self, bomb: Bomb, handling: Handling) -> None:
        self._bomb = bomb
        self._handling = handling
        self._edges_seen: set[Edge] = set()

    @property
    def advances(self) -> int:
        return self._handling.advances

    @property
    def upkeep(self) -> int:
        return self._handling.upkeep

    @property
    def strikes(self) -> int:
        return len(self._bomb.strikes) + sum(module.is_about_to_strike for module in self._bomb.needy.values())

    def note_look(self) -> None:
        if edge := self._handling.orientation.edge_in_view:
            self._edges_seen.add(edge)

    def correct_moves(self) -> tuple[str, ...]:
        bomb, handling = self._bomb, self._handling
        if bomb.is_over:
            return ()
        # What is held comes first, solved or not: a click anywhere would let it go.
        in_hand = handling.held or (bomb.modules[handling.focus] if handling.focus else None)
        needing_care = {slot: module for slot, module in bomb.needy.items() if module.needs_care}
        if in_hand is None:
            unsolved = {slot: module for slot, module in bomb.solvable.items() if not module.is_solved}
            return tuple(dict.fromkeys((*self._ways_to(needing_care), *self._ways_to(unsolved))))
        if isinstance(in_hand, NeedyModule):
            return tuple(move.words for move in in_hand.right_moves()) or ("zoom out",)
        if in_hand.is_solved and not handling.held:
            return ("zoom out",)
        leaving = ("zoom out",) if needing_care and not handling.held else ()
        if in_hand.is_moving:
            return (*leaving, f"{WAIT} until the module stops moving")
        return (*leaving, *(move.words for move in in_hand.right_moves()))

    def edgework_seen(self) -> list[bool | None]:
        widgets = (mounted.widget for mounted in self._bomb.widgets if mounted.edge in self._edges_seen)
        seen = Edgework.of(widgets, is_whole=self._edges_seen == EDGE_LENGTHS.keys())
        nothing = Edgework.of((), is_whole=False)
        modules = self._bomb.solvable.values()
        return [None if module.is_settled_by(nothing) else module.is_settled_by(seen) for module in modules]

    def _ways_to(self, modules: Mapping[Slot, Module[Any]]) -> tuple[str, ...]:
        if not modules:
            return ()
        orientation = self._handling.orientation
        zooms = tuple(
            f"zoom into the {module.name} module at the {_PLACES[slot.number]}"
            for slot, module in modules.items()
            if _face(slot.on_front) == orientation.side
        )
        return zooms or _turns_towards(orientation, frozenset(_face(slot.on_front) for slot in modules))


def _face(on_front: bool) -> str:
    return "front" if on_front else "back"


@cache
def _turns_towards(start: Orientation, faces: frozenset[str]) -> tuple[str, ...]:
    """The first turn of each shortest way to one of the faces."""
    reached = {action: {start.turned(action)} for action in ROTATIONS}
    while not (firsts := [action for action, ends in reached.items() if any(end.side in faces for end in ends)]):
        reached = {first: {end.turned(then) for end in ends for then in ROTATIONS} for first, ends in reached.items()}
    return tuple(_TURN_WORDS[action] for action in firsts)
