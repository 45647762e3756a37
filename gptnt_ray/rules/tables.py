"""Each module's tables, and the answers that follow from them. List order matters: deals index into it."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator

from gptnt_ray.drawing.canvas import STEPS, Direction
from gptnt_ray.rules.conditions import Edgework, Facts, Moment, RuleCondition, RuleData, SecondsMatch, possible_rules

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
MOST_LETTERS_IN_A_PLACE = 21
"""Of Password's words. A deal may strike 20 letters off a wheel, and still fill it from the rest."""
Cell = tuple[int, int]
"""Row and column, from 0 at the top left."""


class EdgeworkRules(RuleData):
    """What the widgets can be."""

    indicator_labels: tuple[str, ...]
    batteries_per_holder: dict[str, int]
    port_plate_families: tuple[tuple[str, ...], ...]
    vowels: str

    @property
    def ports(self) -> list[str]:
        return [port for family in self.port_plate_families for port in family]


class Cut(RuleData):
    """The wire that a rule says to cut: by its place, or as the first or last of a colour."""

    nth: int | None = None
    first: str | None = None
    last: str | None = None

    def index_in(self, wires: Sequence[str]) -> int:
        """Return which of these wires is meant, from 0."""
        if self.nth is not None:
            return self.nth - 1
        colour = self.first or self.last
        matching = [index for index, wire in enumerate(wires) if colour in (wire, "any")]
        return matching[0 if self.first else -1]

    def phrase(self) -> str:
        """Name the wire for the manual."""
        if self.nth is not None:
            return f"the {ORDINALS[self.nth - 1]} wire"
        end, colour = ("highest", self.first) if self.first else ("lowest", self.last)
        return f"the {end} wire" if colour == "any" else f"the {end} {colour} wire"


class _WiresRule(RuleCondition):
    cut: Cut


class WiresRules(RuleData):
    """A list of rules for each number of wires. The first that holds decides."""

    colors: tuple[str, ...]
    rules_by_count: dict[int, tuple[_WiresRule, ...]]

    def wire_to_cut(self, wires: Sequence[str], edgework: Edgework) -> int:
        """Return the index of the right wire."""
        facts = Facts(edgework, wires=wires)
        return next(rule for rule in self.rules_by_count[len(wires)] if rule.holds(facts)).cut.index_in(wires)

    def possible_cuts(self, wires: Sequence[str], seen: Edgework) -> set[int]:
        """Return the wires that may be right, given only the edges seen."""
        rules = possible_rules(self.rules_by_count[len(wires)], Facts(seen, wires=wires))
        return {rule.cut.index_in(wires) for rule in rules}

    def cases(self, count: int) -> Iterator[tuple[tuple[str, ...], _WiresRule]]:
        """Yield every mix of `count` wires that tests can tell apart, with each rule that may decide it."""
        unseen = Edgework("", is_whole=False)
        for upper in combinations_with_replacement(self.colors, count - 1):
            for wires in ((*upper, lowest) for lowest in self.colors):
                yield from ((wires, rule) for rule in possible_rules(self.rules_by_count[count], Facts(unseen, wires)))


ButtonAction = Literal["tap", "hold", "tap_when_seconds_match", "timed_tap"]


class _ButtonRule(RuleCondition):
    action: ButtonAction


class ButtonRules(RuleData):
    """Whether to tap or hold the button, when to let go, and in `tap_when` the moment of a `timed_tap`."""

    colors: tuple[str, ...]
    words: tuple[str, ...]
    rules: tuple[_ButtonRule, ...]
    release_when: dict[str, Moment]
    tap_when: Moment | None = None

    def tap_moment(self, action: ButtonAction) -> Moment | None:
        """Return the moment that the action waits for, if any."""
        return {"tap_when_seconds_match": SecondsMatch(), "timed_tap": self.tap_when}.get(action)

    def action_for(self, color: str, word: str, edgework: Edgework) -> ButtonAction:
        """Return the action of the first rule that holds."""
        facts = Facts(edgework, button_color=color, button_word=word)
        return next(rule.action for rule in self.rules if rule.holds(facts))

    def possible_actions(self, color: str, word: str, seen: Edgework) -> set[ButtonAction]:
        """Return the actions that may be right, given only the edges seen."""
        return {rule.action for rule in possible_rules(self.rules, Facts(seen, button_color=color, button_word=word))}


class KeypadRules(RuleData):
    """The columns of symbols, and the character that pictures each symbol."""

    columns: tuple[tuple[str, ...], ...]
    # Some editors save a letter and its accent as two characters.
    symbols: dict[str, Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text))]]

    def in_order(self, symbols: Sequence[str]) -> list[str]:
        """Sort symbols as the column that holds them all does."""
        column = next(column for column in self.columns if set(symbols) <= set(column))
        return sorted(symbols, key=column.index)


class SimonRules(RuleData):
    """The pad for each flash, by the serial number's vowels and the number of strikes."""

    colors: tuple[str, ...]
    press_for_flash: dict[Literal["vowel", "no_vowel"], tuple[dict[str, str], ...]]


class WhosOnFirstRules(RuleData):
    """The key to read for each display, and the order of preference for each word that is read."""

    stages: int
    positions: tuple[str, ...]
    read_position: dict[str, int]
    label_groups: tuple[tuple[str, ...], ...]
    priority: dict[str, tuple[str, ...]]

    def key_to_press(self, display: str, labels: Sequence[str]) -> int:
        """Return the index of the right key."""
        candidates = self.priority[labels[self.read_position[display]]]
        return labels.index(next(word for word in candidates if word in labels))


class MemoryPress(NamedTuple):
    """A key of Memory: its position from 1, and its digit."""

    position: int
    label: int


class _MemoryStep(RuleData):
    position: int | None = None
    label: int | None = None
    position_from_stage: int | None = None
    label_from_stage: int | None = None

    def phrase(self) -> str:
        if self.position is not None:
            return f"position {self.position}"
        if self.label is not None:
            return f"digit {self.label}"
        if self.position_from_stage is not None:
            return f"position of stage {self.position_from_stage}"
        return f"digit of stage {self.label_from_stage}"


class MemoryRules(RuleData):
    """The key to press at each stage, for each digit on the display."""

    stages: tuple[dict[int, _MemoryStep], ...]

    def press(self, display: int, labels: Sequence[int], earlier: Sequence[MemoryPress]) -> MemoryPress:
        """Return the right key, given the presses of the earlier stages."""
        step = self.stages[len(earlier)][display]
        position = earlier[step.position_from_stage - 1].position if step.position_from_stage else step.position
        label = earlier[step.label_from_stage - 1].label if step.label_from_stage else step.label
        keys = (MemoryPress(*key) for key in enumerate(labels, 1))
        return next(key for key in keys if key.position == position or key.label == label)


class MorseRules(RuleData):
    """The frequency of each word, and the code of each letter."""

    frequency: dict[str, int]
    alphabet: dict[str, str]

    @property
    def stops(self) -> list[int]:
        """The frequencies that the dial can show, lowest first."""
        return sorted(self.frequency.values())


class VennRow(RuleData):
    """One kind of complicated wire, and the code of its rule."""

    red: bool
    blue: bool
    star: bool
    led: bool
    code: str


class VennRules(RuleData):
    """The code for each kind of wire, and when each code says to cut. None is never."""

    colors: tuple[str, ...]
    table: tuple[VennRow, ...]
    cut_when: dict[str, RuleCondition | None]

    def is_due(self, colours: Sequence[str], star: bool, led: bool, edgework: Edgework) -> bool | None:
        """Say whether a wire must be cut, or return None if that depends on edges which have not been seen."""
        wanted = ("red" in colours, "blue" in colours, star, led)
        row = next(row for row in self.table if (row.red, row.blue, row.star, row.led) == wanted)
        condition = self.cut_when[row.code]
        return condition is not None and condition.verdict(Facts(edgework))


class WireSequenceRules(RuleData):
    """The letters at which each occurrence of a colour is cut."""

    panels: int
    terminals_per_panel: int
    cut_if_connected_to: dict[str, tuple[tuple[str, ...], ...]]

    def is_due(self, colour: str, letter: str, earlier_colours: Sequence[str]) -> bool:
        """Say whether a wire must be cut, given the wires before it."""
        return letter in self.cut_if_connected_to[colour][earlier_colours.count(colour)]


class MazeLayout(RuleData):
    """One maze: the rings that identify it, and its walls as rows of 0 and 1."""

    id: int
    markers: tuple[Cell, Cell]
    wall_right: tuple[str, ...]
    wall_below: tuple[str, ...]

    def neighbour(self, cell: Cell, direction: Direction) -> Cell | None:
        """Return the next cell that way, walls aside, or None at the border."""
        across, down = STEPS[direction]
        row, column = cell[0] + down, cell[1] + across
        return (row, column) if 0 <= row < len(self.wall_right) and 0 <= column < len(self.wall_below[0]) else None

    def has_wall(self, one: Cell, other: Cell) -> bool:
        """Say whether a wall parts two neighbouring cells."""
        row, column = min(one, other)
        return (self.wall_right if one[0] == other[0] else self.wall_below)[row][column] == "1"

    def exits(self, cell: Cell) -> dict[Direction, Cell]:
        """Return the open ways from a cell, and where each leads."""
        return {way: to for way in STEPS if (to := self.neighbour(cell, way)) and not self.has_wall(cell, to)}

    def route(self, start: Cell, goal: Cell) -> list[Direction]:
        """Find the shortest way between two cells."""
        return [*_routes(self, start)[goal]]

    def routes_from(self, start: Cell) -> dict[Cell, list[Direction]]:
        """Find the shortest way to every cell that can be reached, nearest first."""
        routes: dict[Cell, list[Direction]] = {start: []}
        frontier = [start]
        for cell in frontier:
            for direction, step in self.exits(cell).items():
                if step not in routes:
                    routes[step] = [*routes[cell], direction]
                    frontier.append(step)
        return routes


_routes = lru_cache(maxsize=512)(MazeLayout.routes_from)  # the referee asks at every turn


class MazeRules(RuleData):
    """The mazes, and the size of their grid."""

    rows: int
    columns: int
    mazes: tuple[MazeLayout, ...]

    def with_marker(self, cell: Cell) -> MazeLayout:
        """Return the maze that has a ring on this cell."""
        return next(maze for maze in self.mazes if cell in maze.markers)


class PasswordRules(RuleData):
    """The words that Password can spell."""

    words: tuple[str, ...]
