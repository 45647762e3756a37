"""The manual's pages for the modules and the widgets. Every rule on them is read from the rule tables."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import product, zip_longest

from gptnt_ray.drawing import palette, widgets
from gptnt_ray.drawing.canvas import Art, Canvas, Circle, Rect
from gptnt_ray.rules import needy
from gptnt_ray.rules.conditions import RuleCondition
from gptnt_ray.rules.manual.blocks import Figures, Heading, Page, PageBlock, Paragraph, Table
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS, ButtonAction, MazeLayout

_CELL = 23
_BORDER = 3


def maze_figure(maze: MazeLayout) -> Art:
    """Build the picture of a maze, with its walls and rings."""
    extent = (len(maze.wall_below[0]) * _CELL + 2 * _BORDER, len(maze.wall_right) * _CELL + 2 * _BORDER)
    return Art(_paint_maze, (maze,), extent, palette.BLACK)


def _paint_maze(canvas: Canvas, maze: MazeLayout) -> None:
    def at(row: float, column: float) -> tuple[float, float]:
        return _BORDER + column * _CELL, _BORDER + row * _CELL

    rows, columns = len(maze.wall_right), len(maze.wall_below[0])
    canvas.fill(Rect(*at(0, 0), *at(rows, columns)), palette.WHITE)
    for row, column in maze.markers:
        canvas.fill(Circle(at(row + 0.5, column + 0.5), 6), palette.WHITE, palette.NAMED["green"], 2.5)
    for row, column in product(range(rows), range(columns)):
        canvas.fill(Circle(at(row + 0.5, column + 0.5), 2), palette.PLATE)
        for other in ((row, column + 1), (row + 1, column)):
            if other[0] < rows and other[1] < columns and maze.has_wall((row, column), other):
                canvas.fill(Rect(*at(*other), *at(row + 1, column + 1)).grown(1.5), palette.BLACK)


def _page(title: str, *blocks: PageBlock | str) -> list[Page]:
    return [Page(title, tuple(Paragraph(block) if isinstance(block, str) else block for block in blocks))]


def _table(header: Sequence[str], rows: Iterable[Iterable[object]], size: float = 12) -> Table:
    return Table(tuple(header), tuple(tuple(map(str, row)) for row in rows), size)


def _side_by_side(rows: Sequence[Sequence[object]], times: int) -> list[list[object]]:
    height = -(-len(rows) // times)
    runs = [rows[start : start + height] for start in range(0, len(rows), height)]
    blank = [""] * len(rows[0])
    return [[cell for row in across for cell in row] for across in zip_longest(*runs, fillvalue=blank)]


def _first_that_fits(rules: Iterable[tuple[RuleCondition, str]]) -> list[Paragraph]:
    return [
        Paragraph(f"When {rule.phrase()}: {then}." if rule.all else f"In any other case: {then}.", f"{number}.")
        for number, (rule, then) in enumerate(rules, 1)
    ]


def _wires(rules: RuleSet) -> list[Page]:
    blocks: list[PageBlock] = []
    for count, options in rules.wires.rules_by_count.items():
        blocks += [Heading(f"With {count} wires"), *_first_that_fits((r, f"cut {r.cut.phrase()}") for r in options)]
    intro = (
        "Three to six plain wires run from left to right. One cut solves the module. Count from the top, "
        "skipping empty rows. Take the list for the number of wires and obey its first line that fits."
    )
    return _page("Wires", intro, *blocks)


def _button(rules: RuleSet) -> list[Page]:
    def order(action: ButtonAction) -> str:
        moment = rules.button.tap_moment(action)
        return f"tap it at a moment when {moment.phrase()}" if moment else f"{action} it"

    return _page(
        "The Button",
        "One large round button with a word on it, and a narrow dark strip to its right. It is either "
        "tapped (pressed and let go at once) or held. Obey the first line that fits.",
        *_first_that_fits((rule, order(rule.action)) for rule in rules.button.rules),
        Heading("Letting go after a hold"),
        "While the button is down, the strip lights up, in a colour that is drawn afresh for each hold. "
        "Keep holding until the timer fits the row for that colour, then let go.",
        _table(("Strip", "Let go when"), ((c, when.phrase()) for c, when in rules.button.release_when.items())),
        "The timer reads minutes:seconds. In the last minute it reads seconds.hundredths, so the seconds "
        "are then the two digits on the left.",
    )


def _keypad(rules: RuleSet) -> list[Page]:
    columns = [[rules.keypad.symbols[name] for name in column] for column in rules.keypad.columns]
    header = tuple(f"Column {number}" for number in range(1, len(columns) + 1))
    intro = (
        "Four keys in a square, each with a symbol. Exactly one column of this table holds all four symbols. "
        "Press the keys in the order in which that column lists them, reading down. A right key's lamp turns "
        "green, and stays so even after a mistake."
    )
    return _page("Keypad", intro, Table(header, tuple(zip(*columns, strict=True)), shows_symbols=True))


def _simon(rules: RuleSet) -> list[Page]:
    blocks: list[PageBlock] = []
    vowels = ", ".join(rules.edgework.vowels)
    for case, rows in rules.simon.press_for_flash.items():
        strikes = [f"{count}" if count < len(rows) - 1 else f"{count} or more" for count in range(len(rows))]
        header = ("Strikes", *(f"{colour} flashes" for colour in rules.simon.colors))
        cells = ((n, *(f"press {row[c]}" for c in rules.simon.colors)) for n, row in zip(strikes, rows, strict=True))
        heading = Heading(f"The serial number has {'a' if case == 'vowel' else 'no'} vowel ({vowels})")
        blocks += [heading, _table(header, cells)]
    return _page(
        "Simon Says",
        "Four coloured pads form a diamond: blue at the top, red left, yellow right, green at the bottom. "
        "They flash a sequence again and again, with a pause between repeats. At first it is one flash long.",
        "For each flash in turn, press the pad that the table gives. Each full answer makes the sequence one "
        "flash longer, and it must then be answered from its start. It ends at three to five flashes.",
        "If five seconds pass after a press, or on a mistake, the sequence plays again and the answer starts "
        "over. The row depends on the strikes that the whole bomb has at that moment.",
        *blocks,
    )


def _whos_on_first(rules: RuleSet) -> list[Page]:
    tables = rules.whos_on_first
    places = [position.replace("_", " ") for position in tables.positions]
    reading = sorted((word or "(no text at all)", places[key]) for word, key in tables.read_position.items())
    pages = _page(
        "Who's on First, step 1",
        f"A display above six keys with words, in three rows of two. It takes {tables.stages} right presses, "
        "counted by the lamps at right. After every press, right or wrong, the display and the keys change. "
        "Many of the words sound alike, so check their spelling.",
        "Find the display's text here. The table names one key: read the word on it, but do not press it yet. "
        "Take that word to step 2.",
        _table(("Display", "Read the key at") * 2, _side_by_side(reading, 2)),
    )
    # A list never matters beyond its own word, which is always on a key.
    lists = {word: order[: order.index(word) + 1] for word, order in tables.priority.items()}
    for number, group in enumerate(tables.label_groups, 1):
        pages += _page(
            f"Who's on First, step 2 ({number} of {len(tables.label_groups)})",
            "Go along the row for the word that was read in step 1. Press the first word of the row that is "
            "on any of the six keys.",
            _table(("Word read", "Press the first of these"), ((w, ", ".join(lists[w])) for w in sorted(group))),
        )
    return pages


def _memory(rules: RuleSet) -> list[Page]:
    stages = rules.memory.stages
    rows = ((n, shown, step.phrase()) for n, stage in enumerate(stages, 1) for shown, step in stage.items())
    return _page(
        "Memory",
        f"A screen with one large digit, above four keys with digits. There are {len(stages)} stages, counted "
        "by the lamps at right. Each takes one press, and then the screen and the keys change. A mistake "
        "leads back to stage 1.",
        "Note the position and the digit of every key that is pressed: later stages refer to them.",
        _table(("Stage", "Screen shows", "Press the key with"), rows),
        'Positions count from 1 at the left. "Position of stage 2" is the place of the key pressed in stage 2. '
        '"Digit of stage 2" is the digit that key bore, wherever that digit is now.',
    )


def _morse(rules: RuleSet) -> list[Page]:
    signs = str.maketrans(".-", "•—")
    codes = [(a.upper(), " ".join(code).translate(signs)) for a, code in rules.morse.alphabet.items() if a.isalpha()]
    words = [(word, f"3.{frequency} MHz") for word, frequency in rules.morse.frequency.items()]
    return _page(
        "Morse Code",
        "A blinking lamp, a frequency between two arrows, and a TX key. The lamp spells one word over and "
        "over. A dot is a blink of about a quarter of a second, and a dash is three times as long. About a "
        "second of darkness ends a letter, and nearly three seconds end the word.",
        _table(("Letter", "Code") * 3, _side_by_side(codes, 3)),
        "Find the word, set its frequency with the arrows, and press TX. Each press of an arrow moves one row "
        "of this table; the right arrow goes up in frequency.",
        _table(("Word", "Frequency") * 2, _side_by_side(words, 2)),
    )


def _venn(rules: RuleSet) -> list[Page]:
    def verdict(code: str) -> str:
        condition = rules.venn.cut_when[code]
        if condition is None:
            return "leave it"
        return f"cut it if {condition.phrase()}" if condition.all else "cut it"

    colours = {(False, False): "white", (True, False): "red", (False, True): "blue", (True, True): "red and blue"}
    rows = sorted(rules.venn.table, key=lambda row: (row.blue, row.red, row.star, row.led))
    star, led = {True: "star", False: "none"}, {True: "lit", False: "unlit"}
    cells = ((colours[row.red, row.blue], star[row.star], led[row.led], verdict(row.code)) for row in rows)
    return _page(
        "Complicated Wires",
        "Four to six upright wires. Each has a small LED above it (white when lit, black when not) and a tag "
        "below it, which may show a star. Judge each wire by itself. The module is solved once every wire "
        "that should be cut has been, in any order.",
        "White stripes do not count: a red and white wire is red, and a blue and white wire is blue.",
        _table(("Wire", "Star", "LED", "What to do"), cells, size=11.5),
    )


def _wire_sequence(rules: RuleSet) -> list[Page]:
    by_colour = rules.wire_sequence.cut_if_connected_to
    cells = [[" or ".join(letters) or "never" for letters in column] for column in by_colour.values()]
    return _page(
        "Wire Sequence",
        f"It has {rules.wire_sequence.panels} panels, shown one at a time between an up key and a down key. "
        "Each has up to three wires, from a number on the left to A, B or C on the right.",
        "Take the wires in the order of their numbers, and keep one count for each colour that runs on over "
        "all the panels. Cut a wire if it leads to a letter in the cell for its colour and count.",
        _table(("Of its colour", *(f"{c}: cut if to" for c in by_colour)), zip(ORDINALS, *cells, strict=True)),
        "Press the down key when a panel has nothing left to cut; pressing it sooner is a mistake. Pressing it "
        "on the last panel solves the module. The up key goes back a panel.",
    )


def _maze(rules: RuleSet) -> list[Page]:
    def caption(markers: Iterable[tuple[int, int]]) -> str:
        return "rings " + " and ".join(f"r{row + 1}c{column + 1}" for row, column in markers)

    intro = (
        "A grid of dots with two green rings, between four arrows. Find the maze whose rings match; r2c5 means "
        "row 2 from the top, column 5 from the left. The arrows move the white square one dot. Lead it to the "
        "red triangle. Walls are drawn only here, and walking into one is a mistake."
    )
    return _page("Maze", intro, Figures(tuple((maze_figure(m), caption(m.markers)) for m in rules.maze.mazes), 3))


def _password(rules: RuleSet) -> list[Page]:
    return _page(
        "Password",
        "Five letters on a green screen, with an arrow key above and below each, and a SUBMIT key. Each place "
        "cycles through six letters. Those letters can spell exactly one of these words. Set it, then press "
        "SUBMIT.",
        _table(("Words", *[""] * 4), _side_by_side([[word.upper()] for word in rules.password.words], 5), size=16),
    )


PORT_LOOKS = {
    "Serial": "short, teal, with sloping sides and 9 pins",
    "Parallel": "very long, pink, with two rows of holes",
    "DVI-D": "wide, white, with a grid of pins and a slot",
    "PS/2": "round, green, with 6 pins",
    "RJ-45": "a square socket with a notch",
    "Stereo RCA": "two round jacks, one white and one red",
}


def _art(paint: Callable[..., None], *arguments: Hashable) -> Art:
    return Art(paint, arguments, widgets.WIDGET, palette.WHITE)


def _indicators(rules: RuleSet) -> list[PageBlock]:
    first, second, *_ = labels = rules.edgework.indicator_labels
    examples = (
        (_art(widgets.paint_serial, "K42QT7"), "a serial number"),
        (_art(widgets.paint_indicator, first, True), "a lit indicator (white lamp)"),
        (_art(widgets.paint_indicator, second, False), "an unlit indicator"),
    )
    about = (
        "The serial number has six characters, and ends in a digit. An indicator is a round lamp beside "
        f"one of these labels: {', '.join(labels)}."
    )
    return [Heading("Serial number and indicators"), Paragraph(about), Figures(examples, 3)]


def _batteries(rules: RuleSet) -> list[PageBlock]:
    holders = rules.edgework.batteries_per_holder.items()
    examples = tuple((_art(widgets.paint_batteries, kind), f"{kind} holder: counts as {n}") for kind, n in holders)
    about = "Rules count the batteries on all four edges together, not their holders."
    return [Heading("Batteries"), Paragraph(about), Figures(examples, 3)]


def _ports(rules: RuleSet) -> list[PageBlock]:
    ports = rules.edgework.ports
    examples = tuple((_art(widgets.paint_ports, (port,)), f"{port}: {PORT_LOOKS[port]}") for port in ports)
    about = "Ports sit on grey plates. A plate may hold several, or none at all."
    return [Heading("Ports"), Paragraph(about), Figures(examples, 3)]


_LEAST_REST_S, _MOST_REST_S = (milliseconds // 1000 for milliseconds in needy.REST_MS)
_REST = f"After each round it rests for {_LEAST_REST_S} to {_MOST_REST_S} seconds, and then starts again."
_POINTING = {
    "up": "at the label",
    "right": "a quarter turn clockwise from the label",
    "down": "away from the label",
    "left": "a quarter turn anticlockwise from the label",
}


def _needy_page(name: str, title: str, *blocks: PageBlock | str) -> list[Page]:
    """Explain needy modules on each one's page, since a manual may hold any of them alone."""
    about = (
        "A needy module has a small countdown of its own between yellow and black stripes, and no status lamp. "
        "It is never solved, and the bomb is won without it. Its countdown is dark until it wakes, which it does "
        "after a while, or sooner once another module is solved or gives a strike. From then on the Defuser must "
        f"keep coming back to it. This one counts down from {needy.ROUND_MS[name] // 1000} seconds."
    )
    return _page(f"Needy: {title}", about, Heading("What it needs"), *blocks)


def _vent_gas(rules: RuleSet) -> list[Page]:
    return _needy_page(
        "NeedyVentGas",
        "Gas Vent",
        "A green screen puts a question, above a Y key and an N key. Read it each time, and answer it.",
        Table(("Question", "Key"), tuple((f"{prompt.upper()}?", key) for prompt, key in needy.VENT_ANSWERS.items())),
        f"An answer takes up to {max(needy.VENT_KEY_MS.values()) // 1000} seconds to register. Reaching zero is a "
        "strike, and so is agreeing to detonate. Refusing to vent only wastes time: the question comes back.",
        _REST,
    )


def _capacitor(rules: RuleSet) -> list[Page]:
    return _needy_page(
        "NeedyCapacitor",
        "Capacitor",
        "An upright gauge fills as the countdown falls, with a lever to its right. Hold the lever down: each "
        f"second of holding wins back about {round(needy.CAPACITOR_GAIN)} seconds, until the countdown is full. "
        "A tap does nothing, and the lever springs back when the Defuser zooms out.",
        "It never rests. Reaching zero is one strike, after which it is burnt out and needs nothing more.",
    )


def _knob(rules: RuleSet) -> list[Page]:
    positions = needy.knob_positions(rules).items()
    rows = ((" ".join(upper), " ".join(lower), _POINTING[way]) for (upper, lower), way in positions)
    return _needy_page(
        "NeedyKnob",
        "Knob",
        "A round knob with a pointer and an UP label, above two rows of six lamps. Each click turns the knob a "
        "quarter clockwise. The label moves from round to round, so ask where it is. The knob is judged only at "
        "zero, when a wrong position is a strike. Below, 1 is a lit lamp and 0 a dark one, from the left.",
        _table(("Upper row", "Lower row", "Point the knob"), rows),
        Figures(tuple((Art(_paint_lamps, lamps, (96, 36), palette.WHITE), _POINTING[w]) for lamps, w in positions), 4),
        _REST,
    )


def _paint_lamps(canvas: Canvas, *rows: str) -> None:
    canvas.fill(Rect(0, 0, 96, 36, 3), palette.INK)
    for y, row in zip((10, 26), rows, strict=True):
        for column, lamp in enumerate(row):
            canvas.fill(Circle((10.5 + 15 * column, y), 5.5), palette.LAMP_GREEN if lamp == "1" else palette.CHARCOAL)


MODULE_PAGES: dict[str, Callable[[RuleSet], list[Page]]] = {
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
WIDGET_SECTIONS = {"IndicatorWidget": _indicators, "BatteryWidget": _batteries, "PortWidget": _ports}
NEEDY_PAGES = {"NeedyVentGas": _vent_gas, "NeedyCapacitor": _capacitor, "NeedyKnob": _knob}
