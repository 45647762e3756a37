"""The checks that a rule set must pass, so that every bomb can be dealt, drawn, explained and won."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence, Sized
from functools import lru_cache
from itertools import combinations, product
from string import ascii_lowercase

import numpy as np
import numpy.typing as npt

from gptnt_ray.config.errors import InputError, unknown
from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, font, text_width
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.rules.conditions import Moment, RuleCondition, is_in_reach
from gptnt_ray.rules.manual.manual import BuiltInManual
from gptnt_ray.rules.manual.typesetting import Layout
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.rules.tables import MOST_LETTERS_IN_A_PLACE

_Flaws = Iterator[tuple[str, str]]
"""Each is a field, and what is wrong with it."""


def _not_among(field: str, kind: str, values: Iterable[object], valid: Collection[object]) -> _Flaws:
    for value in values:
        if value not in valid:
            yield field, unknown(kind, value, valid)


def _not_all_of(field: str, kind: str, keys: Collection[object], wanted: Collection[object]) -> _Flaws:
    yield from _not_among(field, kind, keys, wanted)
    for key in wanted:
        if key not in keys:
            yield field, f"there is no entry for the {kind} {key!r}."


def _repeats(field: str, kind: str, values: Iterable[Hashable]) -> _Flaws:
    for value, count in Counter(values).items():
        if count > 1:
            yield field, f"the {kind} {value!r} is given more than once."


def _outside(field: str, value: int, low: int, high: int) -> _Flaws:
    if not low <= value <= high:
        yield field, f"it must be from {low} to {high}, found {value}."


def _miscounted(field: str, kind: str, items: Sized, low: int, high: int) -> _Flaws:
    if not low <= len(items) <= high:
        yield field, f"it must have {low if low == high else f'{low} to {high}'} {kind}, found {len(items)}."


_OWNERS = {"wire_count": "Wires", "last_wire": "Wires", "button_color": "BigButton", "button_word": "BigButton"}
_MOST_RULES, _MOST_TESTS = 20, 4
_ALWAYS_CUT = "C"


def _wires(rules: RuleSet) -> _Flaws:
    yield from _not_all_of("Wires.rules_by_count", "number of wires", rules.wires.rules_by_count, range(3, 7))
    for count, options in rules.wires.rules_by_count.items():
        field = f"Wires.rules_by_count.{count}"
        yield from _rule_list(field, options, rules)
        for index, cut in enumerate(rule.cut for rule in options):
            colours = [colour for colour in (cut.first, cut.last) if colour is not None]
            if len(colours) + (cut.nth is not None) != 1:
                yield f"{field}.{index}.cut", "give exactly one of nth, first and last."
            elif cut.nth is not None:
                yield from _outside(f"{field}.{index}.cut.nth", cut.nth, 1, count)
            yield from _not_among(f"{field}.{index}.cut", "colour", colours, (*rules.wires.colors, "any"))


def _cuts(rules: RuleSet) -> _Flaws:
    for count, options in rules.wires.rules_by_count.items():
        misses = {
            options.index(rule): f"it can point at no wire: with {', '.join(wires)} there is no {colour} one."
            for wires, rule in rules.wires.cases(count)
            if (colour := rule.cut.first or rule.cut.last) not in (None, "any", *wires)
        }
        yield from ((f"Wires.rules_by_count.{count}.{index}.cut", miss) for index, miss in misses.items())


def _button(rules: RuleSet) -> _Flaws:
    tables = rules.button
    yield from _rule_list("BigButton.rules", tables.rules, rules)
    yield from _not_all_of("BigButton.release_when", "strip colour", tables.release_when, tables.colors)
    for strip, moment in tables.release_when.items():
        yield from _moment(f"BigButton.release_when.{strip}", moment)
    if tables.tap_when:
        yield from _moment("BigButton.tap_when", tables.tap_when)
    elif any(rule.action == "timed_tap" for rule in tables.rules):
        yield "BigButton.tap_when", "this key is required, since a rule's action is timed_tap."


def _venn(rules: RuleSet) -> _Flaws:
    tables = rules.venn
    kinds = [_kind_of_wire(row.red, row.blue, row.star, row.led) for row in tables.table]
    yield from _repeats("Venn.table", "wire", kinds)
    yield from _not_all_of("Venn.table", "wire", kinds, [_kind_of_wire(*k) for k in product((False, True), repeat=4)])
    for index, row in enumerate(tables.table):
        yield from _not_among(f"Venn.table.{index}.code", "code", [row.code], tables.cut_when)
    for code, condition in tables.cut_when.items():
        if condition:
            yield from _tests(f"Venn.cut_when.{code}", condition, rules)
    why = "Every deal has one such wire, so that there is something to cut."
    if tables.cut_when.get(_ALWAYS_CUT) != RuleCondition(all=()):
        yield f"Venn.cut_when.{_ALWAYS_CUT}", f'it must be {{"all": []}}, which means always. {why}'
    if all(row.code != _ALWAYS_CUT for row in tables.table):
        yield "Venn.table", f"some row must have the code {_ALWAYS_CUT}. {why}"


def _kind_of_wire(*marks: bool) -> str:
    keys = ("red", "blue", "star", "led")
    return ", ".join(key if has else f"no {key}" for key, has in zip(keys, marks, strict=True))


def _rule_list(field: str, options: Sequence[RuleCondition], rules: RuleSet) -> _Flaws:
    yield from _miscounted(field, "rules", options, 1, _MOST_RULES)
    for index, rule in enumerate(options):
        yield from _tests(f"{field}.{index}", rule, rules)
        if not rule.all and index < len(options) - 1:
            yield f"{field}.{index}.all", "it has no test, so the rules after it can never apply."
    if options and options[-1].all:
        yield field, 'the last rule must have "all": [], or some bombs would have no answer.'


def _tests(field: str, condition: RuleCondition, rules: RuleSet) -> _Flaws:
    yield from _miscounted(f"{field}.all", "tests", condition.all, 0, _MOST_TESTS)
    for index, test in enumerate(condition.all):
        here = f"{field}.all.{index}"
        if not field.startswith(owner := _OWNERS.get(test.test, "")):
            yield f"{here}.test", f"{test.test} can only be asked of {owner}."
        given = test.model_dump()
        if "n" in given:
            yield from _outside(f"{here}.n", given["n"], 0, 20)
        valid = {
            "color": rules.button.colors if test.test == "button_color" else rules.wires.colors,
            "word": rules.button.words,
            "label": rules.edgework.indicator_labels,
            "port": rules.edgework.ports,
        }
        for key in valid.keys() & given.keys():
            yield from _not_among(f"{here}.{key}", "colour" if key == "color" else key, [given[key]], valid[key])


def _moment(field: str, moment: Moment) -> _Flaws:
    largest = {"digit": 9, "digits": 9, "sums": 14, "low": 59, "high": 59}
    for key, value in moment.model_dump(exclude={"test"}).items():
        for number in value if isinstance(value, tuple) else [value]:
            yield from _outside(f"{field}.{key}", number, 0, largest[key])
    if not is_in_reach(moment, strikes=0):
        yield field, f"out of reach in sync play: steps of 3 s can miss every moment when {moment.phrase()}."


def _keypad(rules: RuleSet) -> _Flaws:
    columns = rules.keypad.columns
    yield from _miscounted("Keypad.columns", "columns", columns, 1, 7)
    yield from _miscounted("Keypad.symbols", "symbols", rules.keypad.symbols, 4, 100)
    for index, column in enumerate(columns):
        field = f"Keypad.columns.{index}"
        yield from _miscounted(field, "symbols", column, 4, 9)
        yield from _not_among(field, "symbol", column, rules.keypad.symbols)
        yield from _repeats(field, "symbol", column)
    if len(lengths := {len(column) for column in columns}) > 1:
        yield "Keypad.columns", f"all must be of one length, found {' and '.join(map(str, sorted(lengths)))}."
    for (one, first), (other, second) in combinations(enumerate(columns[:7]), 2):
        if len(shared := sorted({*first} & {*second})) >= 4:
            yield f"Keypad.columns.{other}", f"it shares {', '.join(shared)} with columns.{one}, so four keys fit both."


def _simon(rules: RuleSet) -> _Flaws:
    tables = rules.simon
    yield from _not_all_of("Simon.press_for_flash", "case", tables.press_for_flash, ("vowel", "no_vowel"))
    for case, rows in tables.press_for_flash.items():
        yield from _miscounted(f"Simon.press_for_flash.{case}", "rows (for 0, 1, and more strikes)", rows, 3, 3)
        for strikes, row in enumerate(rows):
            yield from _not_all_of(f"Simon.press_for_flash.{case}.{strikes}", "flash", row, tables.colors)
            yield from _not_among(f"Simon.press_for_flash.{case}.{strikes}", "pad", row.values(), tables.colors)


def _whos_on_first(rules: RuleSet) -> _Flaws:
    tables = rules.whos_on_first
    keys = len(tables.positions)
    labels = [label for group in tables.label_groups for label in group]
    yield from _miscounted("WhosOnFirst.read_position", "displays", tables.read_position, 2, 48)
    for display, position in tables.read_position.items():
        yield from _outside(f"WhosOnFirst.read_position.{display}", position, 0, keys - 1)
    yield from _miscounted("WhosOnFirst.label_groups", "groups", tables.label_groups, 1, 4)
    yield from _repeats("WhosOnFirst.label_groups", "label", labels)
    yield from _not_all_of("WhosOnFirst.priority", "label", tables.priority, labels)
    for index, group in enumerate(tables.label_groups):
        yield from _miscounted(f"WhosOnFirst.label_groups.{index}", "labels", group, keys, 20)
        for label in (label for label in group if label in tables.priority):
            field, order = f"WhosOnFirst.priority.{label}", tables.priority[label]
            yield from _not_among(field, "label for this group", order, group)
            yield from _repeats(field, "label", order)
            if label not in order:
                yield field, f"it must hold {label!r} itself, the only word that is sure to be on a key."


def _memory(rules: RuleSet) -> _Flaws:
    yield from _miscounted("Memory.stages", "stages", rules.memory.stages, 5, 5)
    for earlier, stage in enumerate(rules.memory.stages):
        yield from _not_all_of(f"Memory.stages.{earlier}", "display", stage, range(1, 5))
        for display, step in stage.items():
            field, given = f"Memory.stages.{earlier}.{display}", step.model_dump(exclude_none=True)
            if len(given) != 1:
                yield field, f"give exactly one of {', '.join(type(step).model_fields)}."
            for key, number in given.items():
                if not key.endswith("_from_stage"):
                    yield from _outside(f"{field}.{key}", number, 1, 4)
                elif not 1 <= number <= earlier:
                    yield f"{field}.{key}", f"stage {number} does not come before this one, stage {earlier + 1}."


def _morse(rules: RuleSet) -> _Flaws:
    """Check the Morse words. Their sizes are limited to those for which the missions allow time."""
    tables = rules.morse
    yield from _miscounted("Morse.frequency", "words", tables.frequency, 2, 16)
    yield from _repeats("Morse.frequency", "word", map(str.lower, tables.frequency))
    yield from _repeats("Morse.frequency", "frequency", tables.frequency.values())
    for word, frequency in tables.frequency.items():
        yield from _outside(f"Morse.frequency.{word}", frequency, 500, 600)
        if not re.fullmatch("[A-Za-z]{2,6}", word):
            yield "Morse.frequency", f"the word {word!r} must be 2 to 6 letters from a to z."
    letters = {letter: code for letter, code in tables.alphabet.items() if not letter.isdigit()}
    yield from _not_all_of("Morse.alphabet", "letter", letters, list(ascii_lowercase))
    yield from _repeats("Morse.alphabet", "code", tables.alphabet.values())
    for letter, code in tables.alphabet.items():
        if not re.fullmatch(r"[.-]+", code) or (letter in letters and len(code) > 4):
            yield f"Morse.alphabet.{letter}", f"a letter's code is 1 to 4 of '.' and '-', found {code!r}."


def _wire_sequence(rules: RuleSet) -> _Flaws:
    table = rules.wire_sequence.cut_if_connected_to
    yield from _not_all_of("WireSequence.cut_if_connected_to", "colour", table, ("red", "blue", "black"))
    for colour, cells in table.items():
        field = f"WireSequence.cut_if_connected_to.{colour}"
        yield from _miscounted(field, "entries", cells, 9, 9)
        for index, letters in enumerate(cells):
            yield from _not_among(f"{field}.{index}", "letter", letters, ("A", "B", "C"))
            yield from _repeats(f"{field}.{index}", "letter", letters)


def _maze(rules: RuleSet) -> _Flaws:
    rows, columns, mazes = rules.maze.rows, rules.maze.columns, rules.maze.mazes
    cells = list(product(range(rows), range(columns)))
    yield from _miscounted("Maze.mazes", "mazes", mazes, 1, 9)
    yield from _repeats("Maze.mazes", "marker", (ring for layout in mazes for ring in layout.markers))
    for index, layout in enumerate(mazes):
        field = f"Maze.mazes.{index}"
        is_grid = True
        for ring in (ring for ring in layout.markers if ring not in cells):
            yield f"{field}.markers", f"{list(ring)} is outside the grid, whose rows and columns count from 0."
        for key, height, width in (("wall_right", rows, columns - 1), ("wall_below", rows - 1, columns)):
            walls = getattr(layout, key)
            if len(walls) != height or not all(re.fullmatch(f"[01]{{{width}}}", row) for row in walls):
                is_grid = False
                yield f"{field}.{key}", f"it must be {height} rows of {width} digits: 1 for a wall, and 0 for none."
        if is_grid and (shut_off := {*cells} - layout.routes_from((0, 0)).keys()):
            yield field, f"it is not connected: no way leads from [0, 0] to {list(min(shut_off))}."


def _password(rules: RuleSet) -> _Flaws:
    words = rules.password.words
    yield from _miscounted("Password.words", "words", words, 5, 80)
    yield from _repeats("Password.words", "word", map(str.lower, words))
    for index, word in enumerate(words):
        if not re.fullmatch("[A-Za-z]{5}", word):
            yield f"Password.words.{index}", f"{word!r} must be five letters from a to z."
    for place, letters in enumerate(zip(*map(str.lower, words), strict=False), 1):
        if (count := len({*letters})) > MOST_LETTERS_IN_A_PLACE:
            found = f"they have {count} different letters in place {place}"
            why = "a wheel cannot always be filled so that only one word can be spelt"
            yield "Password.words", f"{found}. With more than {MOST_LETTERS_IN_A_PLACE}, {why}."


_NO_CHARACTER = "\U0010ffff"
_SEPARATORS = ",.|"
_GLYPH_PIXELS = 30
_LEAST_DIFFERENCE = 0.11
"""The share of their pixels in which two symbols must differ. An o and an O, which fill a key alike, differ in 0.10."""
_WORD = re.compile(r"[A-Z0-9'?!-]+(?: [A-Z0-9'?!-]+)*")
_WIDEST_LABEL, _WIDEST_DISPLAY = "NOTHING?", "THEY ARE NOT"
_MOST_SHRINKING = 1.2


def _symbols(rules: RuleSet) -> _Flaws:
    drawn = {}
    for name, character in rules.keypad.symbols.items():
        if len(character) != 1 or character in _SEPARATORS:
            yield f"Keypad.symbols.{name}", f"it must be one character, and none of {_SEPARATORS} Found {character!r}."
        elif not _is_in_font(character):
            yield f"Keypad.symbols.{name}", f"{character!r} cannot be drawn: DejaVu Sans has no picture for it."
        else:
            drawn[name] = _ink(character)
    for one, other in combinations(drawn, 2):
        if np.mean(drawn[one] != drawn[other]) < _LEAST_DIFFERENCE:
            yield f"Keypad.symbols.{other}", f"on a key it looks the same as {one!r}."


def _words(rules: RuleSet) -> _Flaws:
    tables = rules.whos_on_first
    displays = ("read_position", filter(None, tables.read_position), _WIDEST_DISPLAY)
    labels = ((f"label_groups.{index}", group, _WIDEST_LABEL) for index, group in enumerate(tables.label_groups))
    for key, texts, widest in (displays, *labels):
        for text in texts:
            if not _WORD.fullmatch(text):
                yield f"WhosOnFirst.{key}", f"{text!r} may hold only A to Z, digits, single spaces and ' ? ! -"
            elif text_width(text, "bold", 1) > text_width(widest, "bold", 1):
                yield f"WhosOnFirst.{key}", f"{text!r} is too wide to be read. {widest!r} just fits."


def _pages(rules: RuleSet) -> _Flaws:
    for module in MODULE_IDS:
        for page in BuiltInManual(rules, [module]).pages:
            if Layout(page, _MOST_SHRINKING).overflows:
                yield module, f"the manual's page {page.title!r} would be too full to read. Shorten these rules."


def _is_in_font(character: str) -> bool:
    if unicodedata.category(character)[0] in "CZ":
        return False
    ink, missing = (bytes(font("regular", 40).getmask(each)) for each in (character, _NO_CHARACTER))
    return any(ink) and ink != missing


@lru_cache(maxsize=256)
def _ink(character: str) -> npt.NDArray[np.bool_]:
    side = _GLYPH_PIXELS
    canvas = Canvas((side, side), (side, side), palette.WHITE)
    canvas.glyph((side / 2, side / 2), character, side, palette.BLACK)
    return np.asarray(canvas.picture().convert("L")) < 128


_BUILT_INTO_THE_BOMB = {
    "edgework": ("indicator_labels", "batteries_per_holder", "port_plate_families", "vowels"),
    "Wires": ("colors",),
    "BigButton": ("colors", "words"),
    "Simon": ("colors",),
    "WhosOnFirst": ("stages", "positions"),
    "Venn": ("colors",),
    "WireSequence": ("panels", "terminals_per_panel"),
    "Maze": ("rows", "columns"),
}
_MOST_SHOWN = 20


def _hardware(rules: RuleSet) -> _Flaws:
    given, standard = rules.as_tables(), rule_set(1).as_tables()
    for table, keys in _BUILT_INTO_THE_BOMB.items():
        for key in keys:
            if given[table][key] != (fixed := standard[table][key]):
                yield f"{table}.{key}", f"this is part of the bomb, not a rule. It must stay {json.dumps(fixed)}."


_ROUNDS = (
    (_hardware,),
    (_wires, _button, _venn, _keypad, _simon, _whos_on_first, _memory, _morse, _wire_sequence, _maze, _password),
    (_cuts, _symbols, _words, _pages),
)
"""Each round relies on what those before it have found sound."""


def check_rules(rules: RuleSet, source: object) -> None:
    """Raise InputError, naming each field, unless every bomb can be played under `rules`."""
    for checks in _ROUNDS:
        if lines := [f"{source}: {field}: {problem}" for check in checks for field, problem in check(rules)]:
            if len(lines) > _MOST_SHOWN:
                lines[_MOST_SHOWN:] = [f"... and {len(lines) - _MOST_SHOWN} more."]
            raise InputError("\n".join(lines))
