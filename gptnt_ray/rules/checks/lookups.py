"""The modules whose rules are tables to look things up in."""

import re
from itertools import combinations, product
from string import ascii_lowercase

from gptnt_ray.rules.checks.flaws import Flaws, miscounted, not_all_of, not_among, outside, repeats
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import MOST_LETTERS_IN_A_PLACE


def keypad(rules: RuleSet) -> Flaws:
    columns = rules.keypad.columns
    yield from miscounted("Keypad.columns", "columns", columns, 1, 7)
    yield from miscounted("Keypad.symbols", "symbols", rules.keypad.symbols, 4, 100)
    for index, column in enumerate(columns):
        field = f"Keypad.columns.{index}"
        yield from miscounted(field, "symbols", column, 4, 9)
        yield from not_among(field, "symbol", column, rules.keypad.symbols)
        yield from repeats(field, "symbol", column)
    if len(lengths := {len(column) for column in columns}) > 1:
        yield "Keypad.columns", f"all must be of one length, found {' and '.join(map(str, sorted(lengths)))}."
    for (one, first), (other, second) in combinations(enumerate(columns[:7]), 2):
        if len(shared := sorted({*first} & {*second})) >= 4:
            yield f"Keypad.columns.{other}", f"it shares {', '.join(shared)} with columns.{one}, so four keys fit both."


def simon(rules: RuleSet) -> Flaws:
    tables = rules.simon
    yield from not_all_of("Simon.press_for_flash", "case", tables.press_for_flash, ("vowel", "no_vowel"))
    for case, rows in tables.press_for_flash.items():
        yield from miscounted(f"Simon.press_for_flash.{case}", "rows (for 0, 1, and more strikes)", rows, 3, 3)
        for strikes, row in enumerate(rows):
            yield from not_all_of(f"Simon.press_for_flash.{case}.{strikes}", "flash", row, tables.colors)
            yield from not_among(f"Simon.press_for_flash.{case}.{strikes}", "pad", row.values(), tables.colors)


def whos_on_first(rules: RuleSet) -> Flaws:
    tables, keys = rules.whos_on_first, len(rules.whos_on_first.positions)
    labels = [label for group in tables.label_groups for label in group]
    yield from miscounted("WhosOnFirst.read_position", "displays", tables.read_position, 2, 48)
    for display, position in tables.read_position.items():
        yield from outside(f"WhosOnFirst.read_position.{display}", position, 0, keys - 1)
    yield from miscounted("WhosOnFirst.label_groups", "groups", tables.label_groups, 1, 4)
    yield from repeats("WhosOnFirst.label_groups", "label", labels)
    yield from not_all_of("WhosOnFirst.priority", "label", tables.priority, labels)
    for index, group in enumerate(tables.label_groups):
        yield from miscounted(f"WhosOnFirst.label_groups.{index}", "labels", group, keys, 20)
        for label in (label for label in group if label in tables.priority):
            field, order = f"WhosOnFirst.priority.{label}", tables.priority[label]
            yield from not_among(field, "label for this group", order, group)
            yield from repeats(field, "label", order)
            if label not in order:
                yield field, f"it must hold {label!r} itself, the only word that is sure to be on a key."


def memory(rules: RuleSet) -> Flaws:
    yield from miscounted("Memory.stages", "stages", rules.memory.stages, 5, 5)
    for earlier, stage in enumerate(rules.memory.stages):
        yield from not_all_of(f"Memory.stages.{earlier}", "display", stage, range(1, 5))
        for display, step in stage.items():
            field, given = f"Memory.stages.{earlier}.{display}", step.model_dump(exclude_none=True)
            if len(given) != 1:
                yield field, f"give exactly one of {', '.join(type(step).model_fields)}."
            for key, number in given.items():
                if not key.endswith("_from_stage"):
                    yield from outside(f"{field}.{key}", number, 1, 4)
                elif not 1 <= number <= earlier:
                    yield f"{field}.{key}", f"stage {number} does not come before this one, stage {earlier + 1}."


def morse(rules: RuleSet) -> Flaws:
    """The sizes are those for which the missions allow time."""
    tables = rules.morse
    yield from miscounted("Morse.frequency", "words", tables.frequency, 2, 16)
    yield from repeats("Morse.frequency", "word", map(str.lower, tables.frequency))
    yield from repeats("Morse.frequency", "frequency", tables.frequency.values())
    for word, frequency in tables.frequency.items():
        yield from outside(f"Morse.frequency.{word}", frequency, 500, 600)
        if not re.fullmatch("[A-Za-z]{2,6}", word):
            yield "Morse.frequency", f"the word {word!r} must be 2 to 6 letters from a to z."
    letters = {letter: code for letter, code in tables.alphabet.items() if not letter.isdigit()}
    yield from not_all_of("Morse.alphabet", "letter", letters, list(ascii_lowercase))
    yield from repeats("Morse.alphabet", "code", tables.alphabet.values())
    for letter, code in tables.alphabet.items():
        if not re.fullmatch(r"[.-]+", code) or (letter in letters and len(code) > 4):
            yield f"Morse.alphabet.{letter}", f"a letter's code is 1 to 4 of '.' and '-', found {code!r}."


def wire_sequence(rules: RuleSet) -> Flaws:
    table = rules.wire_sequence.cut_if_connected_to
    yield from not_all_of("WireSequence.cut_if_connected_to", "colour", table, ("red", "blue", "black"))
    for colour, cells in table.items():
        field = f"WireSequence.cut_if_connected_to.{colour}"
        yield from miscounted(field, "entries", cells, 9, 9)
        for index, letters in enumerate(cells):
            yield from not_among(f"{field}.{index}", "letter", letters, ("A", "B", "C"))
            yield from repeats(f"{field}.{index}", "letter", letters)


def maze(rules: RuleSet) -> Flaws:
    rows, columns, mazes = rules.maze.rows, rules.maze.columns, rules.maze.mazes
    cells = list(product(range(rows), range(columns)))
    yield from miscounted("Maze.mazes", "mazes", mazes, 1, 9)
    yield from repeats("Maze.mazes", "marker", (ring for layout in mazes for ring in layout.markers))
    for index, layout in enumerate(mazes):
        field, is_grid = f"Maze.mazes.{index}", True
        for ring in (ring for ring in layout.markers if ring not in cells):
            yield f"{field}.markers", f"{list(ring)} is outside the grid, whose rows and columns count from 0."
        for key, height, width in (("wall_right", rows, columns - 1), ("wall_below", rows - 1, columns)):
            walls = getattr(layout, key)
            if len(walls) != height or not all(re.fullmatch(f"[01]{{{width}}}", row) for row in walls):
                is_grid = False
                yield f"{field}.{key}", f"it must be {height} rows of {width} digits: 1 for a wall, and 0 for none."
        if is_grid and (shut_off := {*cells} - layout.routes_from((0, 0)).keys()):
            yield field, f"it is not connected: no way leads from [0, 0] to {list(min(shut_off))}."


def password(rules: RuleSet) -> Flaws:
    words = rules.password.words
    yield from miscounted("Password.words", "words", words, 5, 80)
    yield from repeats("Password.words", "word", map(str.lower, words))
    for index, word in enumerate(words):
        if not re.fullmatch("[A-Za-z]{5}", word):
            yield f"Password.words.{index}", f"{word!r} must be five letters from a to z."
    for place, letters in enumerate(zip(*map(str.lower, words), strict=False), 1):
        if (count := len({*letters})) > MOST_LETTERS_IN_A_PLACE:
            yield (
                "Password.words",
                f"they have {count} different letters in place {place}. With more than {MOST_LETTERS_IN_A_PLACE}, "
                "a wheel cannot always be filled so that only one word can be spelt.",
            )
