"""Maze."""

import re

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import instruction, order_in, repeated
from gptnt_ray.players.reference.words import Message, find, find_all, value, without
from gptnt_ray.rules.tables import Cell
from gptnt_ray.simulator.modules.maze import MazeLook

_WAYS = {"up": "u|north", "down": "d|south", "left": "l|west", "right": "r|east"}
_MOVE_WORDS = "go|move|press|head|walk|take|steps?|spaces?|dots?|squares?|cells?|arrows?|key|button|by|more|1th|route"
_SIDE = 6
_EXAMPLE = 'Count from the top left, like "row 2 column 5".'


def work(hands: Hands) -> Turns[None]:
    """Say where the rings, the square and the triangle are, and follow the route."""
    look: MazeLook = hands.close_up.look
    shapes = f"a white square at {_place(look.square)} and a red triangle at {_place(look.triangle)}"
    description = f"A maze has rings at {' and '.join(map(_place, look.rings))}, {shapes}."
    description += " Rows count from the top, and columns from the left."
    form = 'Which way do I move the square? Like "up 2, left 1, down 3".'
    route = yield from hands.ask_for(description, read, form, in_steps=True)
    yield from hands.click_all(f"{way} arrow" for way in route or ())


def _place(cell: Cell) -> str:
    return f"row {cell[0] + 1} column {cell[1] + 1}"


def read(message: Message) -> list[str] | None:
    """Return the direction of each step."""
    order = order_in(message.words)
    if re.match(r"right(?:\W*$|[,.!] (?:go|move|press|now|you)\b)", order):
        raise UnclearError('Is "right" a step, or just "OK"? For a step, say "go right" or "right 1".')
    order = without(r"(?:you are|that is|you should be) (?:there|done|it)|to (?:reach )?the (?:red )?triangle", order)
    order = re.sub(r"\b[udlr\d]{2,}\b", lambda run: " ".join(run[0]), order)
    for way, others in _WAYS.items():
        order = re.sub(rf"\b(?:{others}|{way}wards?|{way} again)\b", way, order)
    return repeated("|".join(_WAYS), order, f"{_MOVE_WORDS}|white|over") or None


_THINGS = {
    "ring": "rings?|circles?|markers?|green",
    "square": "square|white|start|me|i am|player|position",
    "triangle": "triangle|red|goal|target|exit|finish|end|destination",
}
_ROW = r"(?:row|r|y)[ =:]*(\d)|(\dth|top|bottom|last) row|(\d)(?:th)? (?:rows? )?(?:down|from (?:the )?top)"
_COLUMN = r"(?:column|c|x)[ =:]*(\d)|(\dth|left|right|last) column|(\d)(?:th)? (?:across|over|from (?:the )?left)"
_ENDS = {"top": 1, "left": 1, "bottom": _SIDE, "right": _SIDE, "last": _SIDE}
_Place = tuple[Cell, Cell]
"""A cell if a bare pair of numbers begins with the row, and if it begins with the column."""


def _with_rows_and_columns(words: str) -> str:
    """Rewrite the other ways of giving a place."""
    words = re.sub(r"\br(\d) ?c(\d)\b", r"row \1 column \2", words)
    words = re.sub(r"\bc(\d) ?r(\d)\b", r"row \2 column \1", words)
    words = re.sub(r"\b([a-f])(\d)\b", lambda at: f"row {at[2]} column {'abcdef'.index(at[1]) + 1}", words)
    words = re.sub(r"\b(top|bottom) (left|right) corner\b", r"\1 row \2 column", words)
    words = re.sub(r"\b(row|column) (\d) from (?:the )?(?:top|left)\b", r"\1 \2", words)
    words = re.sub(r"(?<=th )(row|column) (?:from (?:the )?(?:top|left)|down|across)\b", r"\1", words)
    far = r"\b(?:(?:row|column) )?(\d)(?:th)? (?:(?:row|column|up) )?from (?:the )?(bottom|right)\b"
    return re.sub(far, lambda at: f"{'row' if at[2] == 'bottom' else 'column'} {_SIDE + 1 - int(at[1])}", words)


class MazeNotes(Notes):
    """The places of the rings, the square and the triangle."""

    name = "maze|labyrinth"
    cues = (
        r"grid of dots|dots in a grid|6 ?(?:by|x) ?6|green (?:circles?|rings?)|red triangle|white square|"
        r"(?:rings?|circles?|triangle) (?:are |is )?(?:at|in|on)\W+(?:the \w+ )?(?:row|column|r?\d\w*)"
    )
    follow_ups = r"\d|row|column"
    form = f"Where are the two green rings, the white square and the red triangle? {_EXAMPLE}"

    def clear(self) -> None:
        self._places: dict[str, list[_Place]] = {}
        self._orders = {0, 1}
        self._asked = ""

    def hear(self, message: Message) -> bool:
        words = without(r"6 ?(?:by|x) ?6|6 times 6", _with_rows_and_columns(message.words))
        order = self._order_in(message)
        told = self._places_in(words)
        if self.is_new(message) and "ring" in told:
            self.clear()
        if len(told.get("ring", ())) == 1 and not message.is_correction and self._asked == "ring":
            told["ring"] += self._places.get("ring", [])[:1] if self._mazes(0) + self._mazes(1) else []
        self._places |= told
        self._orders = self._orders if order is None else {order}
        return bool(told) or order is not None

    def _order_in(self, message: Message) -> int | None:
        """Return 0 if the message says that a pair of numbers begins with the row, and 1 for the column."""
        if self._asked == "order" and message.yes_or_no is not None:
            return int(not message.yes_or_no)
        said = find(r"(row|column|x)(?:\W+(?:then |and )?(?:row|column|y)(?! ?=? ?\d\b(?!,))| 1th)", message.words)
        return None if not said or find(rf"{_ROW}|{_COLUMN}", message.words) else int(said[1] != "row")

    def _places_in(self, words: str) -> dict[str, list[_Place]]:
        things = "|".join(f"(?P<{thing}>{pattern})" for thing, pattern in _THINGS.items())
        said: list[str | _Place] = []
        half: dict[str, int] = {}
        for token in find_all(rf"{things}|(?P<row>{_ROW})|(?P<column>{_COLUMN})|(?P<pair>\d ?[ ,/-] ?\d)", words):
            if (kind := str(token.lastgroup)) in _THINGS:
                said.append(kind)
            elif kind == "pair":
                first, second = int(token[0][0]) - 1, int(token[0][-1]) - 1
                said.append(((first, second), (second, first)))
            else:
                number = value(re.fullmatch(_ROW if kind == "row" else _COLUMN, token[0]) or token)
                half[kind] = (_ENDS.get(number) or int(number[0])) - 1
                if len(half) == 2:
                    cell = half.pop("row"), half.pop("column")
                    said.append((cell, cell))
        if half:
            named = [each for each in said if isinstance(each, str)] or [self._asked]
            self._places = {thing: places for thing, places in self._places.items() if thing not in named}
            self._asked = named[-1] if named[-1] in _THINGS else "ring"
            raise UnclearError(f"I need both a row and a column. Where is the {self._asked}? {_EXAMPLE}")
        if said and not isinstance(said[0], str) and isinstance(said[-1], str):
            said.reverse()  # each place came before its name
        thing, told = self._asked if self._asked in _THINGS else "ring", dict[str, list[_Place]]()
        for each in said:
            if isinstance(each, str):
                thing = each
            else:
                told.setdefault(thing, []).append(each)
        return told

    def _mazes(self, order: int) -> list[int]:
        rings = {ring[order] for ring in self._places.get("ring", ())}
        return [n for n, maze in enumerate(self.rules.maze.mazes) if rings and rings <= set(maze.markers)]

    def advice(self) -> str:
        if not self._places:
            raise UnclearError(self.form)
        orders, self._asked = [order for order in sorted(self._orders) if self._mazes(order)], "ring"
        if not orders:
            none_fits = "No maze of mine has those rings. " if "ring" in self._places else ""
            raise UnclearError(f"{none_fits}Where are the two green rings? {_EXAMPLE}")
        if len(self._places["ring"]) < 2:  # a miscounted ring would often be another maze's
            raise UnclearError(f"Where is the other green ring? {_EXAMPLE}")
        for thing, colour in (("square", "white"), ("triangle", "red")):
            places, self._asked = self._places.get(thing, []), thing
            if len(set(places)) != 1 or not all(0 <= number < _SIDE for number in places[0][0]):
                raise UnclearError(f"Where is the {colour} {thing}? {_EXAMPLE}")
        [square, *_], [triangle, *_] = self._places["square"], self._places["triangle"]
        routes = {tuple(self.rules.maze.mazes[self._mazes(n)[0]].route(square[n], triangle[n])) for n in orders}
        self._asked = "order" if len(routes) > 1 else "square"
        if len(routes) > 1:
            raise UnclearError("In your pairs of numbers, does the row come first? Yes or no.")
        if not (route := routes.pop()):
            raise UnclearError(f"The square cannot be on the triangle yet. Where is the white square? {_EXAMPLE}")
        return instruction("Press", [f"{way} arrow" for way in route])
