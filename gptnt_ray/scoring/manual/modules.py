"""A description for each standard module. Each asks the rules about every module that fits what was said."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Annotated, Self

from pydantic import Field, StringConstraints

from gptnt_ray.rules import tables
from gptnt_ray.rules.conditions import RuleCondition
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.scoring.manual.advice import IMPOSSIBLE, UNSETTLED, Advice, Move, agreed, joined
from gptnt_ray.scoring.manual.description import Description, Lower, Said, Upper, differences, mistake, said_or_any
from gptnt_ray.scoring.manual.edges import Edges
from gptnt_ray.simulator.modules import keypad, memory, whos_on_first
from gptnt_ray.simulator.modules.password import WHEEL_SIZE
from gptnt_ray.simulator.modules.simon import pad_name
from gptnt_ray.simulator.modules.wires import wire_name

Colour = Annotated[str, StringConstraints(to_lower=True, pattern="^[A-Za-z]+$")]
Place = Annotated[int, Field(ge=1, le=len(ORDINALS))]
_Signs = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern="^[A-Za-z0-9./ -]*$")]
_EITHER = (False, True)
_DIGITS = (1, 2, 3, 4)
_ROWS = 3
_LETTERS = ("A", "B", "C")
_WORD_GAP = "/"


class Wires(Description):
    """Plain wires that run across."""

    colours: list[Colour | None] | None = Field(default=None, max_length=len(ORDINALS))
    """One entry for each wire, from the top, skipping empty rows. An entry is null if that colour was not said."""
    colour_counts: dict[Colour, int] = Field(default={})
    """How many wires have a colour, where that was said in place of a list."""
    edges: Edges = Edges()

    def advice(self, rules: RuleSet) -> Advice:
        if self.colours is None:
            return UNSETTLED
        if (conditions := rules.wires.rules_by_count.get(len(self.colours))) is None:
            return IMPOSSIBLE
        cases = self.edges.cases(rules, conditions)
        mixes = product(*(said_or_any(colour, rules.wires.colors) for colour in self.colours))
        fitting = (mix for mix in mixes if all(mix.count(colour) == n for colour, n in self.colour_counts.items()))
        return agreed([cut_wire(mix, rules.wires.wire_to_cut(mix, case))] for mix in fitting for case in cases)

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        wires = truth.colours or []
        counts = (differences(f"{colour} wires", n, wires.count(colour)) for colour, n in self.colour_counts.items())
        return [
            *differences("colours", self.colours, wires),
            *(each for wrong in counts for each in wrong),
            *self.edges.mistakes(truth.edges, rules, rules.wires.rules_by_count[len(wires)]),
        ]


def cut_wire(colours: Sequence[str | None], index: int) -> Move:
    """Name a cut by the wire's place, and as the first or last of its colour."""
    colour, alike = colours[index], [place for place, each in enumerate(colours) if each == colours[index]]
    ends = [f"{end} {colour} wire" for end, place in (("first", alike[0]), ("last", alike[-1])) if place == index]
    names = [wire_name(index), *(ends if colour else []), *(["last wire"] if index == len(colours) - 1 else [])]
    return Move(tuple(f"cut the {name}" for name in names))


TAP, HOLD, RELEASE = (f"{verb} the button" for verb in ("tap", "hold", "release"))


class BigButton(Description):
    """One big button."""

    colour: Colour | None = None
    word: Upper | None = None
    strip: Colour | None = None
    """The colour of the strip that lights up while the button is held."""
    edges: Edges = Edges()

    def advice(self, rules: RuleSet) -> Advice:
        button = rules.button
        if self.strip is not None:
            return agreed(
                [Move((RELEASE,), when)] for strip, when in button.release_when.items() if strip == self.strip
            )
        looks = said_or_any(self.colour, button.colors), said_or_any(self.word, button.words)
        actions = (button.action_for(*case) for case in product(*looks, self.edges.cases(rules, button.rules)))
        return agreed([Move((HOLD if action == "hold" else TAP,), button.tap_moment(action))] for action in actions)

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        return [*super().mistakes(truth, rules), *self.edges.mistakes(truth.edges, rules, rules.button.rules)]


class Keypad(Description):
    """Four keys with symbols. Each key has a list of the characters that its description may mean."""

    top_left: list[str] | None = None
    top_right: list[str] | None = None
    bottom_left: list[str] | None = None
    bottom_right: list[str] | None = None

    def advice(self, rules: RuleSet) -> Advice:
        return agreed(self._orders(rules.keypad))

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        keys = zip(self, dict(truth).values(), strict=True)
        return [mistake(key, said, true) for (key, said), true in keys if said is not None and true[0] not in said]

    def _orders(self, rules: tables.KeypadRules) -> Iterator[list[Move]]:
        for column in rules.columns:
            choices = ([s for s in column if said is None or rules.symbols[s] in said] for _, said in self)
            for symbols in (each for each in product(*choices) if len(set(each)) == len(each)):
                yield [press(keypad.KEY_NAMES[symbols.index(symbol)]) for symbol in rules.in_order(symbols)]


def press(*names: str) -> Move:
    """Make the move that presses a part, which may have several names."""
    return Move(tuple(f"press the {name}" for name in names))


class Simon(Description):
    """Four coloured pads that flash."""

    flashes: list[Colour] | None = None
    """The colours of one round's flashes, from its first."""
    strikes: int | None = Field(default=None, ge=0)
    """How many strikes the bomb has."""
    edges: Edges = Edges()

    def advice(self, rules: RuleSet) -> Advice:
        if not self.flashes:
            return UNSETTLED
        if not set(self.flashes) <= set(rules.simon.colors):
            return IMPOSSIBLE
        strikes = said_or_any(self.strikes, range(len(rules.simon.press_for_flash["vowel"])))
        rows = (rules.simon_presses(*case) for case in product(self.edges.cases(rules), strikes))
        return agreed([press(pad_name(row[flash])) for flash in self.flashes] for row in rows)

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        has_vowel = rules.has_vowel(truth.edges.cases(rules)[0])
        is_wrong = all(rules.has_vowel(case) != has_vowel for case in self.edges.cases(rules))
        flashes = self.flashes or []  # a round that is only begun is not wrong
        return [
            *differences("flashes", flashes, (truth.flashes or [])[: len(flashes)]),
            *differences("strikes", self.strikes, truth.strikes),
            *([mistake("the serial number has a vowel", not has_vowel, has_vowel)] if is_wrong else []),
        ]


class WhosOnFirst(Description):
    """A display above six keys with words."""

    display: Upper | None = None
    """Its text, letter for letter. It is "" for a display that shows no text."""
    keys: list[Upper | None] = Field(default=[None] * 6, min_length=6, max_length=6)
    """Top left, top right, middle left, middle right, bottom left, bottom right. Null for one that was not said."""

    def advice(self, rules: RuleSet) -> Advice:
        return agreed(self._presses(rules.whos_on_first))

    def _presses(self, rules: tables.WhosOnFirstRules) -> Iterator[list[Move]]:
        """One more word on one more key is enough to show whether the unsaid keys matter."""
        unsaid = [index for index, word in enumerate(self.keys) if word is None]
        for display in (each for each in said_or_any(self.display, rules.read_position) if each in rules.read_position):
            read_at = rules.read_position[display]
            for read in (word for word in said_or_any(self.keys[read_at], rules.priority) if word in rules.priority):
                keys = [read if index == read_at else word or "" for index, word in enumerate(self.keys)]
                others = product(set(unsaid) - {read_at}, set(rules.priority[read]) - set(keys))
                for labels in (keys, *([*keys[:index], word, *keys[index + 1 :]] for index, word in others)):
                    yield [press_word(labels, rules.key_to_press(display, labels))]


def press_word(keys: Sequence[str | None], index: int) -> Move:
    """Name a press on Who's on First by the key's place and by its word."""
    return press(whos_on_first.KEY_NAMES[index], *([key_that_says(keys[index])] if keys[index] else []))


def key_that_says(label: object) -> str:
    """Name a key by what is on it."""
    return f"key that says {label}"


class MemoryPress(Said):
    """A key of Memory that was pressed."""

    position: int | None = None
    """From 1 at the left."""
    digit: int | None = None
    """What was on it."""


class Memory(Description):
    """A screen with a digit, above four keys with digits."""

    stage: int | None = None
    """From 1. If it is null, the stage is the one after `earlier_presses`."""
    display: int | None = None
    keys: list[int | None] = Field(default=[None] * 4, min_length=4, max_length=4)
    """The digits on the keys, from the left. Null for one that was not said."""
    earlier_presses: list[MemoryPress] = Field(default=[])
    """One for each earlier stage, from stage 1. After a strike the stages begin again."""

    def advice(self, rules: RuleSet) -> Advice:
        if not 1 <= self._stage <= len(rules.memory.stages):
            return IMPOSSIBLE
        return agreed(self._presses(rules.memory))

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        earlier = self._earlier if self._stage == truth.stage else []
        return [
            *differences("stage", self._stage if self.earlier_presses else self.stage, truth.stage),
            *differences("display", self.display, truth.display),
            *differences("keys", self.keys, truth.keys),
            *differences("the press of stage", earlier or None, truth._earlier),
        ]

    def press_at(self, position: int) -> Move:
        """Name a press by the key's place, by its digit, and by what it shares with an earlier press."""
        digit, earlier = self.keys[position - 1], list(enumerate(self._earlier, 1))
        return press(
            memory.KEY_NAMES[position - 1],
            *([key_that_says(digit)] if digit else []),
            *(f"position of stage {stage}" for stage, each in earlier if each.position == position),
            *(f"digit of stage {stage}" for stage, each in earlier if digit and each.digit == digit),
        )

    @property
    def _stage(self) -> int:
        return len(self.earlier_presses) + 1 if self.stage is None else self.stage

    @property
    def _earlier(self) -> list[MemoryPress]:
        return [*self.earlier_presses, *[MemoryPress()] * len(_DIGITS)][: self._stage - 1]

    def _presses(self, rules: tables.MemoryRules) -> Iterator[list[Move]]:
        """A rule looks at one earlier press, so turning all the unsaid ones together covers every case."""
        orders = [o for o in permutations(_DIGITS) if all(s in (None, d) for s, d in zip(self.keys, o, strict=True))]
        displays = [digit for digit in said_or_any(self.display, _DIGITS) if digit in _DIGITS]
        for display, keys, turn in product(displays, orders, _DIGITS):
            unsaid = (_DIGITS[(stage + turn) % len(_DIGITS)] for stage in range(self._stage - 1))
            pairs = zip(self._earlier, unsaid, strict=True)
            earlier = [tables.MemoryPress(said.position or other, said.digit or other) for said, other in pairs]
            if all(value in _DIGITS for each in earlier for value in each):
                presses = [MemoryPress(position=each.position, digit=each.label) for each in earlier]
                case = Memory(keys=list(keys), earlier_presses=presses)
                yield [case.press_at(rules.press(display, keys, earlier).position)]


class Morse(Description):
    """A lamp that blinks a word."""

    word: Lower | None = None
    """The whole word, if that was said."""
    runs: list[_Signs] = Field(default=[])
    """Each unbroken run of letters, or of their dots and dashes, with a space between letters and / for the long
    pause before the word repeats. Examples: "... .... ." and "l l / s"."""

    def advice(self, rules: RuleSet) -> Advice:
        words = (word for word in rules.morse.frequency if not self._misfits(word, rules.morse))
        return agreed([transmit(rules.morse.frequency[word])] for word in words)

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        return [mistake("the blinks", said, truth.word) for said in self._misfits(truth.word or "", rules.morse)]

    def _misfits(self, word: str, rules: tables.MorseRules) -> list[str]:
        """List what was said that is not of this word. A run may start anywhere, and go on into a repeat."""
        codes = [rules.alphabet[letter] for letter in word.lower()]

        def fits(run: str) -> bool:
            tokens = run.replace(_WORD_GAP, f" {_WORD_GAP} ").split()
            said = [rules.alphabet.get(each, each) for t in tokens for each in (t if t.isalnum() else [t])]
            if len(tokens) == 1 and not run.isalnum():  # with no gaps given, it may be several letters
                return run in "".join(codes * (len(run) + 1)) or run == _WORD_GAP
            repeats = ([*codes, _WORD_GAP] if _WORD_GAP in said else codes) * (len(said) + 1)
            return any(repeats[start : start + len(said)] == said for start in range(len(codes) + 1))

        wrong_word = [self.word] if self.word and self.word != word.lower() else []
        return [*wrong_word, *(run for run in self.runs if not fits(run))]


def transmit(frequency: int) -> Move:
    """Make the move that sets Morse's dial and presses TX."""
    return Move.named(f"transmit on 3.{frequency} MHz")


class VennWire(Said):
    """One upright wire."""

    number: Place
    """From 1 at the left, counting only the wires that are there."""
    colours: list[Colour] | None = None
    """Two for a striped wire."""
    has_star: bool | None = None
    is_led_on: bool | None = None

    @property
    def look(self) -> tuple[object, ...]:
        """All that the manual asks about it."""
        return _but_for_stripes(self), self.has_star, self.is_led_on


class Venn(Description):
    """Complicated Wires: upright wires, each with an LED and perhaps a star. Advice covers the wires described."""

    wires: list[VennWire] = Field(default=[])
    edges: Edges = Edges()

    def advice(self, rules: RuleSet) -> Advice:
        cases = self.edges.cases(rules, _conditions(rules.venn))

        def on(wire: VennWire) -> Advice:
            colours = said_or_any(wire.colours, (each.split(", ") for each in rules.venn.colors))
            looks = product(colours, said_or_any(wire.has_star, _EITHER), said_or_any(wire.is_led_on, _EITHER), cases)
            return agreed([cut_or_leave(bool(rules.venn.is_due(*look)), wire_name(wire.number - 1))] for look in looks)

        return joined([on(wire) for wire in self.wires])

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        found = self.edges.mistakes(truth.edges, rules, _conditions(rules.venn))
        for said in self.wires:
            name = wire_name(said.number - 1)
            if said.number > len(truth.wires):
                found.append(mistake(name, "present", "absent"))
                continue
            true = truth.wires[said.number - 1]
            found += differences(f"{name} colours", _but_for_stripes(said), _but_for_stripes(true))
            found += differences(f"{name} has a star", said.has_star, true.has_star)
            found += differences(f"{name} has a lit LED", said.is_led_on, true.is_led_on)
        return found


def _but_for_stripes(wire: VennWire) -> list[str] | None:
    """Leave out a white stripe, which the manual does not count."""
    return wire.colours and (sorted({*wire.colours} - {"white"}) or ["white"])


def _conditions(rules: tables.VennRules) -> list[RuleCondition]:
    return [condition for condition in rules.cut_when.values() if condition]


def cut_or_leave(is_cut: bool, *names: str) -> Move:
    """Make the move that cuts a wire, or that leaves it."""
    return Move(tuple(f"{'cut' if is_cut else 'leave'} the {name}" for name in names))


class SequenceWire(Said):
    """One wire of a panel."""

    number: int | None = Field(default=None, ge=1)
    """The number at its left end, if that was said."""
    colour: Colour | None = None
    letter: Upper | None = None
    """The letter at its right end."""

    @property
    def row(self) -> int | None:
        """From 1. It is the same whether the numbers run on over the panels or begin again."""
        return self.number and (self.number - 1) % _ROWS + 1

    def names(self, index: int) -> tuple[str, ...]:
        """Name it by its number if it has one, and by its place among the panel's wires."""
        by_number = (f"wire from {self.number}", f"wire in row {self.row}") if self.number else ()
        return (*by_number, wire_name(index))


NEXT_PANEL = press("down arrow")


class WireSequence(Description):
    """Panels of up to three wires, each from a number to a letter."""

    earlier_colours: list[Colour] | None = None
    """The colour of every wire on the earlier panels, cut or not. It is [] on the first panel."""
    wires: list[SequenceWire] | None = Field(default=None, max_length=len(ORDINALS))
    """The wires of the present panel, from the top. It is [] for a panel that is said to have none."""

    def advice(self, rules: RuleSet) -> Advice:
        if self.wires is None or self.earlier_colours is None:
            return UNSETTLED
        return agreed(self._cuts(self.wires, self.earlier_colours, rules.wire_sequence))

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        earlier = [None if each is None else Counter(each) for each in (self.earlier_colours, truth.earlier_colours)]
        return [*differences("earlier colours", *earlier), *differences("wires", self._by_row, truth._by_row)]

    @property
    def _by_row(self) -> list[SequenceWire] | None:
        if self.wires is None:
            return None
        return [SequenceWire(number=wire.row, colour=wire.colour, letter=wire.letter) for wire in self.wires]

    @staticmethod
    def _cuts(
        wires: Sequence[SequenceWire], earlier: list[str], rules: tables.WireSequenceRules
    ) -> Iterator[list[Move]]:
        table = rules.cut_if_connected_to
        for ends in product(*(product(said_or_any(w.colour, table), said_or_any(w.letter, _LETTERS)) for w in wires)):
            colours = [*earlier, *(colour for colour, _ in ends)]
            if all(
                letter in _LETTERS and colours.count(colour) <= len(table.get(colour, ())) for colour, letter in ends
            ):
                due = (rules.is_due(*end, colours[: len(earlier) + index]) for index, end in enumerate(ends))
                yield [*(cut_or_leave(is_due, *wires[n].names(n)) for n, is_due in enumerate(due)), NEXT_PANEL]


class Cell(Said):
    """A dot of the maze."""

    row: int
    """From 1 at the top."""
    column: int
    """From 1 at the left."""

    @property
    def from_zero(self) -> tables.Cell:
        return self.row - 1, self.column - 1


class Maze(Description):
    """A grid of dots."""

    rings: list[Cell] = Field(default=[])
    """The green rings."""
    square: Cell | None = None
    """The white square, which the arrows move."""
    triangle: Cell | None = None
    """The red triangle, which is the goal."""

    def advice(self, rules: RuleSet) -> Advice:
        grid = list(product(range(rules.maze.rows), range(rules.maze.columns)))
        starts, goals = ([c for c in grid if not said or c == said.from_zero] for said in (self.square, self.triangle))
        mazes = [maze for maze in rules.maze.mazes if all(ring.from_zero in maze.markers for ring in self.rings)]
        routes = (maze.route(start, goal) for maze, start, goal in product(mazes, starts, goals) if start != goal)
        return agreed([press(f"{way} arrow") for way in route] for route in routes)

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        found = [mistake("a ring", ring, truth.rings) for ring in self.rings if ring not in truth.rings]
        ends = (("square", self.square, truth.square), ("triangle", self.triangle, truth.triangle))
        return [*found, *(mistake(name, said, true) for name, said, true in ends if said not in (None, true))]


class Password(Description):
    """Five places, each of which cycles through six letters."""

    letters: list[Upper] = Field(default=[""] * 5, min_length=5, max_length=5)
    """For each place from the left, all the letters that it was said to show, such as "MSGWQZ". "" if none."""

    def advice(self, rules: RuleSet) -> Advice:
        words = [word.upper() for word in rules.password.words]

        def fitting(fewest_letters: int) -> list[str]:
            known = [(place, said) for place, said in enumerate(self._wheels) if len(said) >= fewest_letters]
            return [word for word in words if all(word[place] in said for place, said in known)]

        # The wheels spell only one word, so one that the said letters spell is it.
        return agreed([submit(word)] for word in fitting(0) or fitting(WHEEL_SIZE))

    def mistakes(self, truth: Self, rules: RuleSet) -> list[str]:
        wheels = zip(ORDINALS, self._wheels, truth._wheels, strict=False)
        wrong = ((place, said, true) for place, said, true in wheels if not said <= true)
        return [mistake(f"{place} place", *("".join(sorted(each)) for each in pair)) for place, *pair in wrong]

    @property
    def _wheels(self) -> list[set[str]]:
        return [set(filter(str.isalpha, letters)) for letters in self.letters]


def submit(word: str) -> Move:
    """Make the move that spells a word on Password and presses SUBMIT."""
    return Move.named(f"submit {word}")
