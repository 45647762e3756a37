"""The form that the judge fills in for each module, and how a filled form is set against a move."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, permutations
from typing import Any, Generic, Literal, Self, TypeVar, cast, get_args

from pydantic import Field, model_validator

from gptnt_ray.drawing.canvas import Direction
from gptnt_ray.episode.events import Step
from gptnt_ray.players.reference.modules.symbols import described
from gptnt_ray.rules.conditions import Moment
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring import manual
from gptnt_ray.scoring.blame.situations import Situation
from gptnt_ray.scoring.blame.talk import Lines, check_line
from gptnt_ray.scoring.manual import Advice, Description, Move, modules
from gptnt_ray.scoring.manual.advice import UNSETTLED
from gptnt_ray.scoring.manual.description import Said, Upper
from gptnt_ray.scoring.manual.modules import Colour, Place, cut_or_leave, press
from gptnt_ray.simulator.modules import memory, whos_on_first
from gptnt_ray.simulator.modules.simon import pad_name
from gptnt_ray.simulator.modules.wires import wire_name

D = TypeVar("D", bound=Description)


@dataclass(frozen=True)
class Reading:
    """What was said and what is true, as far as they bear on one move."""

    said: Description
    truth: Description
    told: Sequence[Move]
    """What the Expert's advice called for at this point."""
    made: Move | None
    manual: Advice
    """What the manual calls for at this point, for what was said."""
    right: Advice
    """The same for the truth."""
    has_strayed: bool = False
    """Whether the Defuser had already left the route that it was given."""
    is_late: bool = False
    """Whether the move would have been right, had the module not lost the presses before it."""
    has_failed: bool = False
    """Whether a try at the advice had given a strike, though its first move may be right."""

    @property
    def is_as_told(self) -> bool:
        """Whether the moves so far, and this one if there is one, are those that were advised."""
        return not self.has_strayed and (self.made is None or self.made in self.told)

    def only(self, index: int) -> "Reading":
        """Keep one of the manual's moves."""
        return replace(self, manual=_only(self.manual, index), right=_only(self.right, index))


def _only(advice: Advice, index: int) -> Advice:
    if advice.status != "settled":
        return advice
    return Advice("settled", (advice.steps[index],)) if index < len(advice.steps) else UNSETTLED


def _reading(at: Situation, said: D, truth: D, told: Sequence[Move], made: Move | None) -> Reading:
    return Reading(said, truth, told, made, said.advice(at.rules), truth.advice(at.rules))


def _any_of(*moves: Move) -> Move:
    """Join the names of one move. The Defuser may go by what is there, or by what it took to be there."""
    return Move(tuple(dict.fromkeys(name for move in moves for name in move.names)))


class Form(Said, Generic[D]):
    """What was said of one module."""

    description: D
    advice: Literal["given", "none", "unclear"]
    """Whether the Expert gave an instruction. A question is none. It is unclear if the fields cannot hold it, or if
    it turns on something that the Defuser never said."""
    advice_line: int | None = None
    """The number of the Expert's line that gave it."""

    @classmethod
    def hint(cls, rules: RuleSet) -> str:
        """Give any words that the judge needs beside the schema."""
        return ""

    def check(self, lines: Lines, rules: RuleSet) -> None:
        """Raise ValueError if the judge has written what cannot be meant."""
        if self.advice == "given":
            check_line("advice_line", self.advice_line, lines, "expert")

    def advice_step(self, lines: Lines) -> Step | None:
        """Give the Expert's step that held the advice, if any was given."""
        return lines[self.advice_line] if self.advice == "given" and self.advice_line else None

    def read(self, at: Situation, lines: Lines) -> Reading:
        """Set a form that has passed `check` against a move."""
        reading = self._read(at, cast("D", at.truth), lines)
        return reading if self.advice_step(lines) else replace(reading, told=[])

    @abstractmethod
    def _read(self, at: Situation, truth: D, lines: Lines) -> Reading: ...


class WiresForm(Form[manual.Wires]):
    """What was said of the wires."""

    cut_number: Place | None = None
    """The wire to cut, from 1 at the top, if the Expert named it by its place."""
    cut_end: Literal["first", "last"] | None = None
    """Otherwise, whether it is the first or the last wire from the top. The only wire of a colour is the first."""
    cut_colour: Colour | None = None
    """With cut_end, if it is the first or last of a colour."""

    def _read(self, at: Situation, truth: manual.Wires, lines: Lines) -> Reading:
        end = self.cut_end or ("first" if self.cut_colour and not self.cut_number else None)
        by_end = end and " ".join(filter(None, (end, self.cut_colour, "wire")))
        names = [name for name in (self.cut_number and wire_name(self.cut_number - 1), by_end) if name]
        told, made, wires = [cut_or_leave(True, *names)] if names else [], None, truth.colours or []
        if at.part:
            index, said = [*map(wire_name, range(len(wires)))].index(at.part), self.description.colours or []
            as_said = (modules.cut_wire(said, place) for place in _places_as_said(index, wires, said))
            made = _any_of(modules.cut_wire(wires, index), *as_said)
        return _reading(at, self.description, truth, told, made)


def _places_as_said(index: int, wires: Sequence[object], said: Sequence[object]) -> list[int]:
    """List where a wire may stand in the Defuser's own list, which can miss one, add one, or run from the other end."""
    if said != wires and said == wires[::-1]:
        return [len(wires) - 1 - index]
    first, last = sorted((index, index + len(said) - len(wires)))
    places = range(max(first, 0), min(last + 1, len(said)))
    return [place for place in places if place == index or said[place] in (None, wires[index])]


class Release(Said):
    """When to let go of the button."""

    strip: Colour | None = None
    """The strip's colour, if the Expert named one. For "any other colour", give one entry for each that is left."""
    when: Moment


class ButtonForm(Form[manual.BigButton]):
    """What was said of the button. `description.strip` is of the latest hold only."""

    action: Literal["tap", "hold"] | None = None
    """To press and let go at once is to tap."""
    tap_when: Moment | None = None
    release: list[Release] = Field(default=[])

    @classmethod
    def hint(cls, rules: RuleSet) -> str:
        return f"The strip can be: {', '.join(sorted(rules.button.colors))}."

    def _read(self, at: Situation, truth: manual.BigButton, lines: Lines) -> Reading:
        made = Move.named(at.part) if at.part else None
        if at.part != modules.RELEASE and (at.part or truth.strip is None):
            said = self.description.model_copy(update={"strip": None})
            move = Move.named(modules.HOLD) if self.action == "hold" else Move((modules.TAP,), self.tap_when)
            advice = self.advice_step(lines)
            has_failed = advice is not None and at.name in at.state["strikes"][at.strikes_before(advice) :]
            return replace(_reading(at, said, truth, [move] if self.action else [], made), has_failed=has_failed)
        # Given a moment for each colour, the Defuser picks by what it sees.
        strip = self.description.strip or (truth.strip if any(each.strip for each in self.release) else None)
        entries = sorted((each for each in self.release if each.strip in (strip, None)), key=lambda e: e.strip is None)
        told = [Move((modules.RELEASE,), each.when) for each in entries[:1]]
        reading = _reading(at, self.description.model_copy(update={"strip": strip}), truth, told, made)
        return reading if strip else replace(reading, manual=UNSETTLED)


_Corner = Literal["top_left", "top_right", "bottom_left", "bottom_right"]
_CORNERS: tuple[_Corner, ...] = get_args(_Corner)


class KeypadForm(Form[manual.Keypad]):
    """What was said of the keypad."""

    places_were_said: bool = True
    """False if the Defuser did not say which symbol is where. Then fill the four keys in the order of mention."""
    order: list[_Corner] = Field(default=[])
    """The keys that the Expert said to press, in order. A symbol means the key that the Defuser described so."""

    @classmethod
    def hint(cls, rules: RuleSet) -> str:
        symbols = "; ".join(map(described, sorted(rules.keypad.symbols.values())))
        return f"For each key, copy from this list every character that the words could mean: {symbols}."

    def check(self, lines: Lines, rules: RuleSet) -> None:
        super().check(lines, rules)
        if unknown := {each for _, said in self.description for each in said or ()} - {*rules.keypad.symbols.values()}:
            raise ValueError(f"{min(unknown)!r} is not in the list. Copy each character from it exactly.")

    def _read(self, at: Situation, truth: manual.Keypad, lines: Lines) -> Reading:
        keys, true = dict(self.description), dict(truth)
        layouts = [dict(zip(_CORNERS, each, strict=True)) for each in permutations(_CORNERS)]
        fitting = max(layouts, key=lambda to: sum(true[to[key]][0] in (keys[key] or ()) for key in to))
        by_place, by_symbol = (self._read_with(places, at, truth) for places in (layouts[0], fitting))
        if not self.places_were_said:
            return by_symbol
        # A Defuser who gave the symbols in the wrong places may still go by the symbols.
        return replace(by_symbol, said=by_place.said) if by_symbol.is_as_told and not by_place.is_as_told else by_place

    def _read_with(self, places: Mapping[_Corner, _Corner], at: Situation, truth: manual.Keypad) -> Reading:
        """Read the form with each described key standing for the key that `places` gives."""
        said = manual.Keypad(**{places[corner]: dict(self.description)[corner] for corner in _CORNERS})
        done = [press(str(step.hit)) for step in at.presses() if step.grade == "progress"]

        def first_left(moves: Sequence[Move]) -> tuple[Move, ...]:
            return tuple(move for move in moves if move not in done)[:1]

        told = first_left([_press_key(places[corner]) for corner in self.order])
        reading = _reading(at, said, truth, told, press(at.part) if at.part else None)
        for_said, right = (replace(each, steps=first_left(each.steps)) for each in (reading.manual, reading.right))
        return replace(reading, manual=for_said, right=right)


def _press_key(corner: _Corner) -> Move:
    return press(f"{corner.replace('_', ' ')} key")


class SimonForm(Form[manual.Simon]):
    """What was said of Simon Says. Describe the latest round that was spoken of, and count each reported strike."""

    presses: list[Colour] = Field(default=[])
    """The pads that the Expert last said to press, from the start of the round."""
    pad_for_flash: dict[Colour, Colour] = Field(default={})
    """Each "when this colour flashes, press that one" that the Expert gave and has not replaced."""

    def _read(self, at: Situation, truth: manual.Simon, lines: Lines) -> Reading:
        pads = truth.advice(at.rules).steps
        reached = self._positions(at, pads)
        due = (position for position in reached if str(pads[position]) in (at.step.correct_moves or ()))
        made = press(at.part) if at.part else None
        position = max(due, default=0) if made else 0
        flashes = self.description.flashes or []
        pad = self.presses[position] if position < len(self.presses) else None
        if pad is None:  # the Defuser then looks up the flash that it sees
            seen = [*flashes, *(truth.flashes or [])[len(flashes) : position + 1]]
            pad = (dict(zip(flashes, self.presses, strict=False)) | self.pad_for_flash).get(seen[position])
            flashes = seen if pad else flashes
        # Nobody reports that there has been no strike.
        strikes = 0 if self.description.strikes is None and not truth.strikes else self.description.strikes
        advice = self.advice_step(lines)
        if not made and advice and len(at.state["strikes"]) > at.strikes_before(advice):
            # A strike changes the table, so it needs reporting, and the Defuser is right to wait for new advice.
            pad, strikes = None, strikes if strikes == truth.strikes else None
        said = self.description.model_copy(update={"flashes": flashes, "strikes": strikes})
        reading = _reading(at, said, truth, [press(pad_name(pad))] if pad else [], made).only(position)
        return replace(reading, is_late=at.step.grade == "strike" and made == pads[max(reached)])

    @staticmethod
    def _positions(at: Situation, pads: Sequence[Move]) -> set[int]:
        """List how far into the round the Defuser may be. The state does not say, and a pause leads back to 0."""
        reached = {0}
        for step in at.presses():
            is_kept = step.grade == "progress" and at.fields_at(step)["solveProgress"] == at.fields["solveProgress"]
            reached = {0} | {
                n + 1 for n in reached if is_kept and n + 1 < len(pads) and pads[n] == press(str(step.hit))
            }
        return reached


class WhosOnFirstForm(Form[manual.WhosOnFirst]):
    """What was said of Who's on First. Keep every word as it was spelt."""

    press_words: list[Upper] = Field(default=[])
    """The word on the key to press, or the Expert's list of which the first that is on a key is to be pressed."""
    press_place: int | None = Field(default=None, ge=1, le=6)
    """If the key to press was named by its place: 1 and 2 are the top row, and 5 and 6 the bottom."""

    def _read(self, at: Situation, truth: manual.WhosOnFirst, lines: Lines) -> Reading:
        said, words = self.description, self.press_words
        if len(words) > 1:  # the Defuser then goes by the keys that it sees
            keys = [word or true for word, true in zip(said.keys, truth.keys, strict=True)]
            said, words = said.model_copy(update={"keys": keys}), [word for word in words if word in keys] or words
        names = [*map(modules.key_that_says, words[:1])]
        names += [whos_on_first.KEY_NAMES[self.press_place - 1]] if self.press_place else []
        made = None
        if at.part:
            index = whos_on_first.KEY_NAMES.index(at.part)
            made = _any_of(modules.press_word(truth.keys, index), modules.press_word(said.keys, index))
        return _reading(at, said, truth, [press(*names)] if names else [], made)


class MemoryForm(Form[manual.Memory]):
    """What was said of Memory. For an earlier press, take its position and digit from the talk of that stage."""

    press_position: int | None = Field(default=None, ge=1, le=4)
    press_digit: int | None = None
    press_position_of_stage: int | None = None
    """Only if the Expert gave no more than "the same position as in stage N"."""
    press_digit_of_stage: int | None = None

    def _read(self, at: Situation, truth: manual.Memory, lines: Lines) -> Reading:
        ways = (
            self.press_position and memory.KEY_NAMES[self.press_position - 1],
            self.press_digit and modules.key_that_says(self.press_digit),
            self.press_position_of_stage and f"position of stage {self.press_position_of_stage}",
            self.press_digit_of_stage and f"digit of stage {self.press_digit_of_stage}",
        )
        names, made, said = [name for name in ways if name], None, self.description
        if said.display is None and not any(said.keys):  # the stage is then the judge's count, and not the Defuser's
            said = manual.Memory(stage=truth.stage)
        elif said.stage is None and not said.earlier_presses:  # the players then count the stages without a word
            said = said.model_copy(update={"stage": truth.stage})
        if at.part:
            position = memory.KEY_NAMES.index(at.part) + 1
            made = _any_of(truth.press_at(position), said.press_at(position))
        return _reading(at, said, truth, [press(*names)] if names else [], made)


class MorseForm(Form[manual.Morse]):
    """What was said of Morse Code. Write each dot or short blink as . and each dash as -, and do not decode them."""

    frequency: int | None = Field(default=None, ge=100, le=999)
    """The one to transmit on: 545 for 3.545 MHz."""

    @model_validator(mode="after")
    def _check_signs(self) -> Self:
        if any({"dot", "dash"} & set(run.split()) for run in self.description.runs):
            raise ValueError("in runs, write a dot as . and a dash as -")
        return self

    def _read(self, at: Situation, truth: manual.Morse, lines: Lines) -> Reading:
        made = modules.transmit(round(at.fields["currentFrequency"])) if at.part else None
        return _reading(at, self.description, truth, [modules.transmit(self.frequency)] if self.frequency else [], made)


class PasswordForm(Form[manual.Password]):
    """What was said of Password."""

    word: Upper | None = None
    """The word that the Expert last said to submit."""

    def _read(self, at: Situation, truth: manual.Password, lines: Lines) -> Reading:
        said, shown = self.description, at.fields["currentWord"]
        if self.word == shown and any(said.letters):  # that it could be spelt settles it, so trying a word is no guess
            said = manual.Password(
                letters=[letters + letter for letters, letter in zip(said.letters, shown, strict=True)]
            )
        made = modules.submit(shown) if at.part else None
        return _reading(at, said, truth, [modules.submit(self.word)] if self.word else [], made)


class VennForm(Form[manual.Venn]):
    """What was said of Complicated Wires."""

    cut: list[Place] = Field(default=[])
    """The numbers of the wires that the Expert said to cut."""
    leave: list[Place] = Field(default=[])
    """Those that it said not to cut, or left out of an answer that covered them."""

    def _read(self, at: Situation, truth: manual.Venn, lines: Lines) -> Reading:
        uncut = (not wire["isCut"] for wire in at.fields["wires"] if wire)
        numbers = [n for n, is_uncut in enumerate(uncut, 1) if is_uncut and at.part in (None, wire_name(n - 1))]
        numbers = [self._number_as_said(n, truth) for n in numbers] if at.part else numbers
        told = [cut_or_leave(n in self.cut, wire_name(n - 1)) for n in numbers if n in (*self.cut, *self.leave)]
        made = cut_or_leave(True, at.part, *(wire_name(n - 1) for n in numbers)) if at.part else None
        reading = _reading(at, self.description, truth, told, made)
        wires = [wire for wire in self.description.wires if wire.number in numbers]
        return replace(reading, manual=self.description.model_copy(update={"wires": wires}).advice(at.rules))

    def _number_as_said(self, number: int, truth: manual.Venn) -> int:
        """Give the Defuser's own number for a wire, if its list left one out or ran from the other end."""
        said, true = ([wire.look for wire in each.wires] for each in (self.description, truth))
        if all(true[wire.number - 1 : wire.number] == [wire.look] for wire in self.description.wires):
            return number
        places = [place for place in _places_as_said(number - 1, true, said) if said[place] == true[number - 1]]
        return self.description.wires[places[-1]].number if places else number


class WireSequenceForm(Form[manual.WireSequence]):
    """What was said of Wire Sequence."""

    cut_or_leave: list[Literal["cut", "leave"] | None] = Field(default=[])
    """What the Expert said for each of `description.wires`. A wire left out of an answer on the panel is left."""

    def _read(self, at: Situation, truth: manual.WireSequence, lines: Lines) -> Reading:
        said = self.description
        if said.earlier_colours is None and not truth.earlier_colours:
            said = said.model_copy(update={"earlier_colours": []})
        numbers = [wire.number for wire in said.wires or ()]
        if len(numbers) == len(truth.wires or ()) and all(b == (a or 0) + 1 for a, b in pairwise(numbers)):
            # "Wire 1, wire 2" may count the wires that are there, and skip an empty row.
            wires = [wire.model_copy(update={"number": None}) for wire in said.wires or ()]
            said = said.model_copy(update={"wires": said.wires and wires})
        elif found := _found_among(said.wires or [], truth.wires or []):
            said = said.model_copy(update={"wires": found})
        true_names = [wire.names(index) for index, wire in enumerate(truth.wires or ())]
        states = [at.fields["wires"][(wire.number or 0) - 1] for wire in truth.wires or ()]
        cut = {name for names, state in zip(true_names, states, strict=True) if state["isCut"] for name in names}
        pressed = next((names for names in true_names if at.part in names), None)
        verdicts = []
        for index, (wire, verdict) in enumerate(zip(said.wires or (), self.cut_or_leave, strict=False)):
            names = wire.names(index)[: -1 if wire.number else None]  # a number is surer than a place
            if verdict and cut.isdisjoint(names) and (pressed is None or not set(pressed).isdisjoint(names)):
                verdicts.append((verdict == "cut", cut_or_leave(verdict == "cut", *names)))
        told = [move for _, move in verdicts]
        if pressed:
            return _reading(at, said, truth, told, cut_or_leave(True, *pressed))
        # Moving on goes without saying, once all that was to be cut has been.
        is_done = not any(is_cut for is_cut, _ in verdicts) and len(self.cut_or_leave) >= len(said.wires or ())
        told += [modules.NEXT_PANEL] if is_done and None not in self.cut_or_leave else []
        return _reading(at, said, truth, told, modules.NEXT_PANEL if at.part else None)


def _found_among(said: list[manual.SequenceWire], true: list[manual.SequenceWire]) -> list[manual.SequenceWire]:
    """Give the true wires that a list means, if it leaves one out and its numbers do not say which."""
    by_row = [(wire.row, wire.colour, wire.letter) for wire in true]
    if len(said) >= len(true) or all((wire.row, wire.colour, wire.letter) in by_row for wire in said):
        return []
    rest = iter(true)
    found = [next((w for w in rest if (w.colour, w.letter) == (each.colour, each.letter)), None) for each in said]
    return [] if None in found else [*filter(None, found)]


class MazeForm(Form[manual.Maze]):
    """What was said of the Maze. Convert places from whatever way of counting the players used."""

    square_line: int | None = None
    """The number of the line in which the Defuser last gave the square's place."""
    route: list[Direction] = Field(default=[])
    """The Expert's latest route, with one entry for each step: "up 2" is "up", "up"."""

    def check(self, lines: Lines, rules: RuleSet) -> None:
        super().check(lines, rules)
        if self.description.square:
            check_line("square_line", self.square_line, lines, "defuser")

    def _read(self, at: Situation, truth: manual.Maze, lines: Lines) -> Reading:
        # After a step into a wall, the Defuser may take up the route where it was, or go on as if it had got through.
        advice = self.advice_step(lines)
        stopped, gone_on = (self._read_past(walls, at, truth, lines) for walls in ([], at.presses(advice)))
        return gone_on if advice and gone_on.is_as_told and not stopped.is_as_told else stopped

    def _read_past(self, walls: Sequence[Step], at: Situation, truth: manual.Maze, lines: Lines) -> Reading:
        """Read the form as if these steps had moved the square, even where they hit a wall."""
        said, route = self.description, [press(f"{way} arrow") for way in self.route]
        advice = self.advice_step(lines)
        taken = [press(f"{way} arrow") for way in _ways(at, advice, walls)] if advice else []
        told, made = route[len(taken) :][:1], press(at.part) if at.part else None
        reading = replace(_reading(at, said, truth, told, made), has_strayed=taken[: len(route)] != route[: len(taken)])
        if said.square is None or self.square_line is None:
            return reading.only(0)
        # The square was described as it stood then, and has since been moved.
        line, square = lines[self.square_line], said.square.from_zero
        for way in _ways(at, line, walls):
            square = at.rules.maze.mazes[0].neighbour(square, way) or square
        moved = said.model_copy(update={"square": manual.Cell(row=square[0] + 1, column=square[1] + 1)})
        then = replace(at, step=line, earlier=()).truth
        return replace(reading, truth=then, manual=moved.advice(at.rules)).only(0)


def _ways(at: Situation, since: Step, walls: Sequence[Step]) -> list[Direction]:
    """List the steps through the maze since a message. One into a wall counts only if it is among `walls`."""
    steps = (step for step in at.presses(since) if step.grade != "strike" or step in walls)
    return [cast("Direction", str(step.hit).split()[0]) for step in steps]


FORMS: dict[str, type[Form[Any]]] = {
    "BigButton": ButtonForm,
    "Keypad": KeypadForm,
    "Maze": MazeForm,
    "Memory": MemoryForm,
    "Morse": MorseForm,
    "Password": PasswordForm,
    "Simon": SimonForm,
    "Venn": VennForm,
    "WhosOnFirst": WhosOnFirstForm,
    "WireSequence": WireSequenceForm,
    "Wires": WiresForm,
}
