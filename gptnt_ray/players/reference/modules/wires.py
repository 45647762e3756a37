"""Wires."""

import re
from functools import partial

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules.wire_names import NamedWire, wire_named
from gptnt_ray.players.reference.orders import instruction, order_in
from gptnt_ray.players.reference.words import (
    COLOUR,
    Message,
    every,
    find,
    find_all,
    is_only,
    listed,
    spelt_out,
    without,
)
from gptnt_ray.simulator.modules.wires import WiresLook, wire_name

_PLACE = r"\dth|top|bottom|last|middle|wire \d"
_LIST_WORDS = (
    f"{COLOUR}|wires?|top|bottom|last|another|followed by|next|again|is|are|they|there|see|have|got|colour|order|"
    "module|down|across|plain|simple|horizontal|go|goes|run|hi|hello"
)


def work(hands: Hands) -> Turns[None]:
    """List the colours, and cut the wire that is named."""
    look: WiresLook = hands.close_up.look
    description = f"{len(look)} plain wires run across. From the top they are {listed(w.color for w in look)}."
    form = 'Which one wire do I cut? Count from the top, like "cut the third wire".'
    index = yield from hands.ask_for(description, partial(read, look), form, answer=partial(_answer, look))
    if index is not None:
        yield from hands.click(wire_name(index))
        if hands.close_up:
            hands.report_mistake(wire_name(index))


def _named(look: WiresLook) -> list[NamedWire]:
    return [NamedWire(number, [wire.color]) for number, wire in enumerate(look, 1)]


def read(look: WiresLook, message: Message) -> int | None:
    """Return the index of the wire to cut."""
    index = wire_named(order_in(message.corrected), _named(look))
    if index is not None and look[index].is_cut:
        raise UnclearError(f"The {wire_name(index)} is already cut. Which other one?")
    return index


def _answer(look: WiresLook, question: str) -> str:
    colours = [wire.color for wire in look]
    places, asked = every(_PLACE, question), every(COLOUR, question)
    if len(places) == 1 and not find("from|to|wires", question):
        index = wire_named(places[0], _named(look))
        return "" if index is None else f"The {wire_name(index)} of {len(look)} is {colours[index]}."
    return " ".join(f"{colour.title()} wires: {colours.count(colour)}." for colour in asked if not places)


class WiresNotes(Notes):
    """The colours from the top, and the number of wires if that was said."""

    name = "(?:plain|simple|normal|regular|basic|horizontal) wires|wires (?:run|go|going|running) across"
    cues = rf"wires?|(?:(?:{COLOUR})\W+(?:and |then )*){{2}}(?:{COLOUR})(?<!green)"
    foreign = "(?!)"
    form = 'What colour is each wire, from the top? Like "four wires: red, blue, blue, white".'

    def clear(self) -> None:
        self._colours: list[str] = []
        self._count: int | None = None
        self._is_plain = False

    def hear(self, message: Message) -> bool:
        words = without(
            f"(?:no|not|none (?:of them )?(?:is|are)) (?:{COLOUR})(?: wires?)?",
            spelt_out(message.words, self.rules.wires.colors),
        )
        count = find(
            rf"(\d) (?:(?!{COLOUR})[a-z]+ )?wires|(?:^(?=.{{,10}}$)|there are )([3-6])(?: of them)?(?=[.!]|$)", words
        )
        words = words.replace(count[0], "wires") if count else words
        if find("b|bl", words):
            raise UnclearError('Is B blue or black? Please write the colours out, like "blue, black, red".')
        colours = every(COLOUR, words)
        if odd := [colour for colour in colours if colour not in self.rules.wires.colors]:
            raise UnclearError(f"No wire can be {odd[0]}, only {listed(self.rules.wires.colors)}. {self.form}")
        placed = find_all(rf"({_PLACE})(?: wire)?(?: is|:| =)? ({COLOUR})", words)
        if self._is_whole and not count and len(placed) < len(colours) < 3:
            raise UnclearError('Which wire is that? Say it like "the third is yellow", or give all of them again.')
        if count or (self.is_new(message) and len(colours) > len(placed)):
            earlier = [] if self.is_advised or colours else self._colours
            self.clear()
            self._colours, self._count = earlier, int(count[1] or count[2]) if count else None
        self._is_plain |= bool(find(f"{self.name}|top|bottom|across|horizontal(?:ly)?", message.words))
        if not colours:
            return bool(count)
        is_sure = self._place(placed) if len(placed) == len(colours) else self._list(words)
        # A newcomer may not know that two other modules have wires, in some of these colours.
        may_be_other = set(self._colours) <= {"red", "blue", "white" if len(self._colours) > 3 else "black"}
        if (not is_sure or (may_be_other and not self._is_plain)) and self._is_whole:
            wires = f"{len(self._colours)} wires run across, with no stars or letters beside them"
            self.doubt = f"So {wires}: {listed(self._colours)} from the top. Is that right?"
        return True

    def _place(self, placed: list[re.Match[str]]) -> bool:
        """Note wires that are each named by their place, and say whether that is beyond doubt."""
        was_whole = self._is_whole
        for said in placed:
            size = self._count or (len(self._colours) if was_whole else len(self._colours) + 1)
            ends = {"top": 1, "bottom": size, "last": size, "middle": size // 2 + 1}
            index = (ends.get(said[1]) or int(re.sub(r"\D", "", said[1]))) - 1
            self._colours += [""] * (index + 1 - len(self._colours))
            self._colours[index] = said[2]
        return was_whole or self._count is not None or placed[-1][1] in ("bottom", "last")

    def _list(self, words: str) -> bool:
        """Note a list of colours, and say whether that is beyond doubt."""
        is_reversed = find("from (?:the )?bottom|bottom (?:up|to (?:the )?top)|starting at the bottom", words)
        words = without(r"(?:from |starting at )?(?:the )?(?:top|bottom) to (?:the )?(?:top|bottom)", words)
        words = without(r"(?:from|starting at) (?:the )?(?:top|bottom)|bottom up", words)
        runs = find_all(rf"(?:(\d) )?({COLOUR})(?: wires?)?(?: (\d) times)?", words)
        numbers = [run[1] or run[3] for run in runs]
        is_numbered = every(r"\d", words.replace("th", " ")) == [str(n) for n in range(1, len(runs) + 1)]
        colours = [
            run[2] for run, n in zip(runs, numbers, strict=True) for _ in range(1 if is_numbered else int(n or 1))
        ]
        is_added = not self._is_whole and 0 < len(self._colours) <= (self._count or 6) - len(colours)
        self._colours = (self._colours if is_added else []) + (colours[::-1] if is_reversed else colours)
        inner = re.sub(r"^(\w+) (?:at the|on) top", r"\1", words[runs[0].start() : runs[-1].end()])
        if find("bottom|last", words[: runs[-2].end() if runs[1:] else 0]) or find("top", inner):
            return False
        if is_added and not self._count:
            return False
        # A misspelt colour would drop out of the list unseen, unless the count shows it.
        sentence = re.split(r"[.!?:]", words[: runs[0].start()])[-1] + re.split(r"[.!?]", words[runs[0].start() :])[0]
        known = rf"{_LIST_WORDS}|\d(?:th)?" if is_numbered else _LIST_WORDS
        return is_only(known, inner if self._count else f"{inner} {sentence}")

    @property
    def _is_whole(self) -> bool:
        size = len(self._colours)
        return all(self._colours) and size in self.rules.wires.rules_by_count and self._count in (None, size)

    def advice(self) -> str:
        colours = self._colours
        if not self._is_whole:
            so_far = f"I have {listed(filter(None, colours))}{f' of {self._count} wires' if self._count else ''}. "
            raise UnclearError(so_far + self.form if colours else self.form)
        rules = self.rules.wires.rules_by_count[len(colours)]
        return instruction(
            "Cut", [wire_name(self.edges.decide(rules, lambda r: r.cut.index_in(colours), wires=colours))]
        )
