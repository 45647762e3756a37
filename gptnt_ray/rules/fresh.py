"""The generator of fresh rule sets. A name gives the same set for ever, so no draw here may change."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice, pairwise, product
from operator import eq
from pathlib import Path
from typing import Any, TypeVar

from gptnt_ray.rules.conditions import Moment, SecondsBetween, SecondsEndIn, TimerContains, is_in_reach
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.rules.tables import MOST_LETTERS_IN_A_PLACE, Cell, MazeLayout, WiresRules

T = TypeVar("T")
_Data = dict[str, Any]


class _KeyedRandom:
    """Random draws that depend only on a key and SHA-256, so that no machine or release can change them."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._draws = 0

    def below(self, bound: int) -> int:
        self._draws += 1
        return int.from_bytes(hashlib.sha256(f"{self._key}/{self._draws}".encode()).digest(), "big") % bound

    def chance(self, percent: int) -> bool:
        return self.below(100) < percent

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def sample(self, items: Iterable[T], count: int) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(count)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def cycle(self, items: Sequence[T]) -> Iterator[T]:
        """Yield the items without end, shuffled so that none comes again before all have come."""
        while True:
            yield from self.shuffled(items)


def _redrawn(draw: Callable[[], T], *, until: Callable[[T], bool]) -> T:
    while not until(drawn := draw()):
        pass
    return drawn


_WIRE_TESTS: dict[str, _Data] = {
    "none": {"test": "wire_count", "op": "eq", "n": 0},
    "one": {"test": "wire_count", "op": "eq", "n": 1},
    "several": {"test": "wire_count", "op": "ge", "n": 2},
    "lowest": {"test": "last_wire"},
}
_CUTS_BY_COLOUR = {"one": ("first",), "several": ("first", "last")}
_LINES_ON_THE_PAGE = 28


def _wires(random: _KeyedRandom, standard: RuleSet) -> _Data:
    """Draw three or four rules and a fallback for each number of wires. Every one of them decides some bomb."""

    def for_count(count: int) -> list[_Data]:
        draw = partial(_wires_rules, random, standard, count)
        return _redrawn(draw, until=partial(_has_no_idle_rule, standard, count))

    lists = _redrawn(lambda: {count: for_count(count) for count in standard.wires.rules_by_count}, until=_fits_the_page)
    return {"rules_by_count": lists}


def _wires_rules(random: _KeyedRandom, standard: RuleSet, count: int) -> list[_Data]:
    kinds = random.cycle(list(_WIRE_TESTS))
    places = random.cycle([*({"nth": nth} for nth in range(1, count)), {"last": "any"}])
    rules: list[_Data] = []
    for colour in random.sample(standard.wires.colors, 3 if random.chance(60) else 4):
        kind = next(kinds)
        tests = [{**_WIRE_TESTS[kind], "color": colour}]
        if random.chance(40):
            tests.append(_second_test(random, standard, kind, colour))
        ends = _CUTS_BY_COLOUR.get(kind)
        rules.append({"all": tests, "cut": {random.pick(ends): colour} if ends and random.chance(50) else next(places)})
    rules.sort(key=lambda rule: -len(rule["all"]))
    return [*rules, {"all": [], "cut": next(place for place in places if place != rules[-1]["cut"])}]


def _second_test(random: _KeyedRandom, standard: RuleSet, first_kind: str, first_colour: str) -> _Data:
    colour = random.pick([colour for colour in standard.wires.colors if colour != first_colour])
    tests = [{**test, "color": colour} for kind, test in _WIRE_TESTS.items() if kind != first_kind]
    tests += [
        {"test": "serial_last_digit", "parity": random.pick(("odd", "even"))},
        {"test": "serial_starts_with_letter"},
        {"test": "has_port", "port": random.pick(standard.edgework.ports)},
        {"test": "empty_port_plate"},
    ]
    return random.pick(tests)


def _has_no_idle_rule(standard: RuleSet, count: int, rules: list[_Data]) -> bool:
    table = WiresRules.model_validate({"colors": standard.wires.colors, "rules_by_count": {count: rules}})
    return all(any(rule is deciding for _, deciding in table.cases(count)) for rule in table.rules_by_count[count])


def _fits_the_page(lists: dict[int, list[_Data]]) -> bool:
    """Say whether rules fit their page. Only their shape counts, so that no font or wording changes a draw."""
    rules = [rule for each in lists.values() for rule in each]
    may_wrap = [r for r in rules if len(r["all"]) > 1 or ("nth" not in r["cut"] and r["cut"] != {"last": "any"})]
    return len(rules) + len(may_wrap) <= _LINES_ON_THE_PAGE


_ACTIONS = ("hold", "hold", "tap", "tap", "timed_tap", "timed_tap")
_STRIKES = range(5)
# No digit sums: at two strikes a step is 4.5 s, which keeps returning to the same two sums.
_MOMENTS: tuple[Callable[[_KeyedRandom], Moment], ...] = (
    lambda random: TimerContains(digit=1 + random.below(9)),  # the minutes nearly always show a 0
    lambda random: SecondsEndIn(digits=tuple(sorted(random.sample(range(10), 2)))),
    lambda random: SecondsBetween(low=(low := random.below(46)), high=low + 14),
)


def _button(random: _KeyedRandom, standard: RuleSet) -> _Data:
    """Draw six rules and a hold. Every moment to tap or let go is within reach of sync steps, whatever the strikes."""
    kinds = random.cycle(_MOMENTS)
    taken: list[Moment] = []

    def moment(*excluded: Moment) -> _Data:
        def is_usable(drawn: Moment) -> bool:
            return drawn not in (*taken, *excluded) and all(is_in_reach(drawn, strikes) for strikes in _STRIKES)

        taken.append(_redrawn(partial(next(kinds), random), until=is_usable))
        return taken[-1].model_dump()

    rules = _button_rules(random, standard)
    release_when = {strip: moment(usual) for strip, usual in standard.button.release_when.items()}
    return {"rules": rules, "release_when": release_when, "tap_when": moment()}


def _button_rules(random: _KeyedRandom, standard: RuleSet) -> list[_Data]:
    ports = [{"test": "has_port", "port": port} for port in random.shuffled(standard.edgework.ports)]
    # One colour and one battery count stay out, or a rule could hide all that follow it.
    firsts: list[_Data] = [
        *({"test": "button_color", "color": colour} for colour in random.sample(standard.button.colors, 3)),
        {"test": "battery_count", "op": "ge", "n": random.pick((2, 3))},
        *ports[:3],
        {"test": "empty_port_plate"},
    ]
    seconds: list[_Data] = [
        *({"test": "button_word", "word": word} for word in standard.button.words),
        *({"test": "lit_indicator", "label": text} for text in random.sample(standard.edgework.indicator_labels, 3)),
        *ports[3:],
        {"test": "serial_starts_with_letter"},
        {"test": "serial_last_digit", "parity": random.pick(("odd", "even"))},
    ]
    second_tests = random.cycle(seconds)
    actions = _redrawn(lambda: random.shuffled(_ACTIONS), until=lambda drawn: drawn[-1] != "hold")
    rules = []
    for first, action in zip(random.sample(firsts, len(actions)), actions, strict=True):
        tests = [first, next(second_tests)] if random.chance(50) else [first]
        # The button's tests go first. After a port plate, "the word on it" would seem to be on the plate.
        rules.append({"all": sorted(tests, key=lambda test: not test["test"].startswith("button")), "action": action})
    return [*rules, {"all": [], "action": "hold"}]


def _keypad(random: _KeyedRandom, standard: RuleSet) -> _Data:
    """Draw the columns. Each takes only three symbols from those before it, so no two share four."""
    unused = iter(random.shuffled(list(standard.keypad.symbols)))
    columns = [list(islice(unused, 7))]
    used_once = list(columns[0])
    while len(columns) < 6:
        old, new = random.sample(used_once, 3), list(islice(unused, 4))
        used_once = [symbol for symbol in used_once if symbol not in old] + new
        columns.append(random.shuffled(old + new))
    return {"columns": columns}


def _simon(random: _KeyedRandom, standard: RuleSet) -> _Data:
    colours = standard.simon.colors

    def row_unlike(usual: dict[str, str]) -> dict[str, str]:
        return _redrawn(
            lambda: {flash: random.pick(colours) for flash in colours},
            until=lambda row: row != usual and len(set(row.values())) > 1,
        )

    cases = standard.simon.press_for_flash.items()
    return {"press_for_flash": {case: [row_unlike(usual) for usual in rows] for case, rows in cases}}


def _whos_on_first(random: _KeyedRandom, standard: RuleSet) -> _Data:
    usual = standard.whos_on_first
    read_position = {display: random.below(len(usual.positions)) for display in usual.read_position}
    priority = {label: random.shuffled(group) for group in usual.label_groups for label in group}
    return {"read_position": read_position, "priority": priority}


_MEMORY_RECALLS = (("", 0), ("position", 35), ("label", 35), ("position", 75), ("label", 75))
"""For each stage, what it may take from an earlier one, and the chance in percent that it does."""


def _memory(random: _KeyedRandom, standard: RuleSet) -> _Data:
    stages = []
    for earlier, (recall, percent) in enumerate(_MEMORY_RECALLS):
        plain = random.cycle([{kind: number} for kind in ("position", "label") for number in range(1, 5)])
        recalled = random.cycle([{f"{recall}_from_stage": stage + 1} for stage in range(earlier)])
        stages.append({shown: next(recalled) if random.chance(percent) else next(plain) for shown in range(1, 5)})
    return {"stages": stages}


def _venn(random: _KeyedRandom, standard: RuleSet) -> _Data:
    rows = standard.venn.table
    codes = random.shuffled(list(islice(random.cycle(list(standard.venn.cut_when)), len(rows))))
    return {"table": [{**row.model_dump(), "code": code} for row, code in zip(rows, codes, strict=True)]}


def _wire_sequence(random: _KeyedRandom, standard: RuleSet) -> _Data:
    usual = standard.wire_sequence.cut_if_connected_to
    table = {colour: [[end for end in "ABC" if random.chance(45)] for _ in cells] for colour, cells in usual.items()}
    return {"cut_if_connected_to": table}


_Likeness = Callable[[str, str], int]
_FREQUENCIES = (*(500 + 10 * tens + last for tens in range(10) for last in (2, 5)), 600)


def _morse(random: _KeyedRandom, standard: RuleSet) -> _Data:
    words = _with_look_alikes(random, random.sample(_pool(), 8), _pool(), _heard_alike, total=16, most_for_one=3)
    frequency = dict(zip(random.shuffled(words), sorted(random.sample(_FREQUENCIES, len(words))), strict=True))
    return {"frequency": frequency}


def _password(random: _KeyedRandom, standard: RuleSet) -> _Data:
    pool = [word for word in _pool() if len(word) == 5]
    words = _redrawn(
        lambda: _with_look_alikes(random, random.sample(pool, 17), pool, _spelt_alike, total=35, most_for_one=4),
        until=lambda words: all(len(set(place)) <= MOST_LETTERS_IN_A_PLACE for place in zip(*words, strict=True)),
    )
    return {"words": sorted(words)}


def _with_look_alikes(
    random: _KeyedRandom, words: list[str], pool: list[str], likeness: _Likeness, *, total: int, most_for_one: int
) -> list[str]:
    """Fill `words` up to `total` with words of the pool that are easily mistaken for them."""
    models = iter(words)  # it goes on into the look-alikes, should the first words not bring enough
    while len(words) < total:
        model = next(models)
        nearest = sorted((word for word in pool if word not in words), key=lambda word: -likeness(model, word))
        words += random.sample(nearest[: most_for_one + 2], 1 + random.below(most_for_one))
    return words[:total]


def _spelt_alike(one: str, other: str) -> int:
    return sum(map(eq, one, other))


def _heard_alike(one: str, other: str) -> int:
    """Count the letter pairs that two words share, in a loop: a listener may begin at any letter."""
    return len(_pairs_in_loop(one) & _pairs_in_loop(other))


@cache
def _pairs_in_loop(word: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(word + word[0]))


@cache
def _pool() -> list[str]:
    return (Path(__file__).parent / "data" / "words.txt").read_text(encoding="ascii").split()


_SIDE = 6
_CELLS = [(row, column) for row, column in product(range(_SIDE), repeat=2)]
_LONGEST_ROUTE = 28
"""Every move is a turn. The time limits were set for the standard mazes, whose longest routes are 23 to 34."""


def _maze(random: _KeyedRandom, standard: RuleSet) -> _Data:
    """Draw nine depth-first spanning trees, and eighteen rings on cells of their own."""
    rings = iter(random.shuffled(_CELLS))
    draws = (partial(_carved, random, usual.id, *sorted(islice(rings, 2))) for usual in standard.maze.mazes)
    return {"mazes": [_redrawn(draw, until=_is_short).model_dump() for draw in draws]}


def _carved(random: _KeyedRandom, number: int, ring: Cell, other_ring: Cell) -> MazeLayout:
    trail = [random.pick(_CELLS)]
    reached = set(trail)
    gaps: set[tuple[Cell, Cell]] = set()
    while trail:
        row, column = here = trail[-1]
        around = ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column))
        if ahead := [cell for cell in around if cell in _CELLS and cell not in reached]:
            trail.append(there := random.pick(ahead))
            reached.add(there)
            gaps.add((min(here, there), max(here, there)))
        else:
            trail.pop()

    def walls(down: int, across: int) -> tuple[str, ...]:
        return tuple(
            "".join("0" if ((r, c), (r + down, c + across)) in gaps else "1" for c in range(_SIDE - across))
            for r in range(_SIDE - down)
        )

    return MazeLayout(id=number, markers=(ring, other_ring), wall_right=walls(0, 1), wall_below=walls(1, 0))


def _is_short(maze: MazeLayout) -> bool:
    *_, end = maze.routes_from((0, 0))  # in a tree, the farthest cell from any other ends a longest route
    return max(map(len, maze.routes_from(end).values())) <= _LONGEST_ROUTE


_DRAWS: dict[str, Callable[[_KeyedRandom, RuleSet], _Data]] = {
    "Wires": _wires,
    "BigButton": _button,
    "Keypad": _keypad,
    "Simon": _simon,
    "WhosOnFirst": _whos_on_first,
    "Memory": _memory,
    "Morse": _morse,
    "Venn": _venn,
    "WireSequence": _wire_sequence,
    "Maze": _maze,
    "Password": _password,
}
"""Each gives the keys that it replaces in its module's standard tables."""


@lru_cache(maxsize=256)
def fresh_rules(number: int) -> RuleSet:
    """Generate the rule set `fresh-N`."""
    name = f"fresh-{number}"
    standard = rule_set(1)
    tables = standard.as_tables()
    for module, draw in _DRAWS.items():
        tables[module] |= draw(_KeyedRandom(f"{name}/{module}"), standard)
    return RuleSet.model_validate({"name": name, **tables})
