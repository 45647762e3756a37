"""Complicated Wires."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules.wire_names import NamedWire, wires_to_cut
from gptnt_ray.players.reference.orders import instruction
from gptnt_ray.players.reference.words import Message, every, find, find_all, is_only, listed, spelt_out, without
from gptnt_ray.rules.conditions import RuleCondition
from gptnt_ray.simulator.modules.venn import VennLook
from gptnt_ray.simulator.modules.wires import wire_name

_COLOURS = ("red", "blue", "white")
_COLOUR = "|".join(_COLOURS)
_FEWEST, _MOST = 4, 6


def _described(colours: Sequence[str] | None, is_lit: bool | None, has_star: bool | None) -> str:
    return f"{' and '.join(colours or ())}, LED {'lit' if is_lit else 'unlit'}, {'star' if has_star else 'no star'}"


def work(hands: Hands) -> Turns[None]:
    """Describe every wire, and cut those that are named."""
    look: VennLook = hands.close_up.look
    wires = "; ".join(f"{n}: {_described(w.colours, w.is_led_on, w.has_star)}" for n, w in enumerate(look, 1))
    form = 'Which wires do I cut? Count from the left, like "cut 1, 3 and 4".'
    description = f"Complicated wires, from the left. {wires}."
    due = yield from hands.ask_for(description, partial(read, look), form, in_steps=True)
    yield from hands.click_all(wire_name(index) for index in due or () if not look[index].is_cut)


def read(look: VennLook, message: Message) -> list[int] | None:
    """Return the indexes of the wires to cut."""
    return wires_to_cut(message.words, [NamedWire(number, wire.colours) for number, wire in enumerate(look, 1)])


@dataclass
class _Wire:
    colours: Sequence[str] | None = None
    lit: bool | None = None
    star: bool | None = None


_LIGHT_IS = "light(?: above(?: it)?)?(?: is| are|:)?"
_ONE_WORD = {
    "unlit unstarred": r"no light n?or star|no star n?or light|neither(?: \w+ nor \w+)?|nothing|plain",
    "lit star": "both(?! have| are)",
    "unstarred": r"no star|star[ :]+(?:no|none)(?! \w)|blank tag|empty tag",
    "unlit": rf"{_LIGHT_IS} (?:off|unlit|dark|black|out|no(?! \w))|(?:no|no lit|unlit|dark|black|off) light|off|dark",
    "lit": rf"{_LIGHT_IS} (?:on(?! (?:wires? )?\d)|lit|yes)|light is white|lit light|"
    r"white light(?! (?:is )?(?:on|lit))|on(?! (?:the|it|top|wires?|\d))|light",
}
"""The ways of giving a wire's LED and star."""
_NUMBER = r"\d(?:th)?|last"
_NUMBERS = rf"(?:{_NUMBER})(?:(?:,| and|, and)? (?:the |wire )?(?:{_NUMBER}))*"
_WHICH = f"{_NUMBERS}|all|none|every|each"
_LINK = "(?:[ :]+(?:wires?|is|are|on|at|under|above|below|over|for|the|only|have|has|an?|with|of|them))*[ :]+"
_UNREAD = r"same|ditto|again|times|except|(?<=all )but|not|rest|others?|to \d|through|\d ?- ?\d"
"""Ways of putting it that would leave a wire out, or turn a mark round."""
_MARK = "lit|unlit|star|unstarred"


def _wires_in(words: str) -> tuple[list[_Wire], list[int]]:
    """Read a list of wires, and the indexes that it gives them, if any."""
    words = re.sub(rf"^(?:(?!{_COLOUR}|\d)[^:])*:", "", words)
    words = re.sub(rf"\b({_COLOUR})(?: and | ?/ ?| with | | striped with )(?!\1)({_COLOUR})\b", r"\1_\2", words)
    wires: list[_Wire] = []
    numbers: list[int] = []
    for piece in re.split(r"[,;]|\b(?:then|next)\b|\b(?=\d:)", words):
        tokens = every(rf"(?:{_COLOUR})(?:_\w+)?|{_MARK}|\d(?:th)?", piece)
        goes_on = all(find(_MARK, token) for token in tokens)
        for token in tokens:
            is_number = token[0].isdigit()
            kind = "lit" if token.endswith("lit") else "star" if "star" in token else "colours"
            if not wires or (
                wires[-1] != _Wire() and (is_number or not goes_on or getattr(wires[-1], kind) is not None)
            ):
                wires.append(_Wire())
            goes_on = True
            if is_number:
                numbers.append(int(token[0]) - 1)
            else:
                setattr(wires[-1], kind, token.split("_") if kind == "colours" else not token.startswith("un"))
    return wires, numbers


class VennNotes(Notes):
    """Each wire's colours, LED and star, by its index from the left."""

    name = "(?:complicated|complex|vertical|upright) wires|venn"
    cues = (
        rf"(?:wires?|{_COLOUR})\b.*\b(?<!white )star|star\b.*\b(?:wires?|red|blue)|striped|"
        r"wires?\b.*\b(?:light|lit|unlit|vertical(?:ly)?|up and down)"
    )
    follow_ups = rf"wires?|{_COLOUR}|{_MARK}|light|\d"
    foreign = "yellow(?! (?:light|star|tag))|from the top|there (?:is|are) no (?:star|light) n?or"
    form = (
        'From the left, what are each wire\'s colours, LED and star? Like "red/white, lit, no star; blue, unlit, star".'
    )

    def clear(self) -> None:
        self._wires: dict[int, _Wire] = {}
        self._count: int | None = None
        self._open: list[int] = []
        """The wires that the next advice is about."""
        self._asked = ""

    def hear(self, message: Message) -> bool:
        words = without(rf"not (?:{_COLOUR})|(?:from )?left to right|from the left", spelt_out(message.words, _COLOURS))
        if find("from the right|right to left|yellow|green", words):
            raise UnclearError(self.form)
        if count := find(r"(\d) (?:[a-z]+ )?wires", words):
            self.clear()
            self._count, words = int(count[1]), words.replace(count[0], "")
        for mark, pattern in _ONE_WORD.items():
            words = re.sub(rf"\b(?:{pattern})\b", mark, words)
        # Marks that are given for all of the wires at once stand in sentences with no colour.
        sentences = re.split(r"(?<!\b\d)[.!]|\.(?= (?:lit|star|un|the|all|no))", words)
        first = next((n for n, sentence in enumerate(sentences) if find(_COLOUR, sentence)), len(sentences))
        is_listed = self._hear_wires("; ".join(s for s in sentences[first:] if find(_COLOUR, s)), message)
        marked = [self._hear_marks(s) for s in sentences[first if is_listed else 0 :] if not find(_COLOUR, s)]
        if is_listed:
            self._fill_in()
        return is_listed or any(marked) or bool(count)

    def _hear_wires(self, words: str, message: Message) -> bool:
        """Note wires that are described one after another."""
        wires, numbers = _wires_in(words)
        if not wires:
            return False
        if find(_UNREAD, words):
            raise UnclearError(self.form)
        is_numbered_well = not numbers or len(numbers) == len(set(numbers) & set(range(_MOST))) == len(wires)
        if not (all(wire.colours for wire in wires) and is_numbered_well and len(wires) <= _MOST):
            raise UnclearError(f"Please put a semicolon after each wire. {self.form}")
        is_added = not (numbers or message.is_correction)
        if len(wires) >= _FEWEST or (is_added and len(self._wires) + len(wires) > _MOST):
            self._wires, self._open = {}, []
        start = max(0, max(self._wires, default=-1) + 1 - (0 if is_added else len(wires)))
        indexes = numbers or list(range(start, start + len(wires)))
        self._open = sorted({*([] if self.is_advised else self._open), *indexes})
        for index, wire in zip(indexes, wires, strict=True):
            said = {kind: fact for kind, fact in vars(wire).items() if fact is not None}
            self._wires[index] = replace(self._wires.get(index, wire), **said)
        return True

    def _hear_marks(self, words: str) -> bool:
        """Note which of the known wires have a mark, as in "stars on 1 and 3"."""
        words = without(rf"(?:{_NUMBERS}) (?:are|is|do|does) not(?=\W*$)", words)
        words = re.sub(r"\b1th ([2-5])\b", lambda first: listed(range(1, int(first[1]) + 1)), words)
        if find(rf"middle|last \d|{_UNREAD}", words):
            return False
        if self._asked and (answer := Message(words).yes_or_no) is not None and not find(f"{_NUMBER}|all", words):
            return self._mark(self._asked if answer else f"un{self._asked}", "")
        if self._asked and is_only(f"{_WHICH}|wires?|them", words):
            words = f"{self._asked} {words}"
        states = every("lit|unlit", words)[-len(self._open) :]
        if len(states) == len(self._open) > 1:
            for index, state in zip(self._open, states, strict=True):
                self._wires[index].lit = state == "lit"
            words = without("lit|unlit", words)
        said = find_all(rf"({_WHICH}){_LINK}({_MARK})|({_MARK})(?:{_LINK}({_WHICH}))?", words)
        marked = [self._mark(each[2] or each[3], each[1] or each[4] or "") for each in said]
        return any(marked) or len(states) == len(self._open) > 1

    def _mark(self, mark: str, which: str) -> bool:
        kind, has = "lit" if mark.endswith("lit") else "star", not mark.startswith("un")
        named = [max(self._wires, default=0) if n == "last" else int(n[0]) - 1 for n in every(_NUMBER, which)]
        if not set(named) <= self._wires.keys() or not self._wires or (not which and has and len(self._open) > 1):
            return False
        for index, wire in self._wires.items():
            if index in named or (not named and index in self._open):
                setattr(wire, kind, has and which != "none")
            elif has and getattr(wire, kind) is None:
                setattr(wire, kind, False)
        self._open = sorted({*self._open, *named})
        return True

    def _fill_in(self) -> None:
        """Take a mark that only some wires were given as missing from the others, and have that confirmed."""
        wires = [self._wires[index] for index in self._open]
        lit, stars = {wire.lit for wire in wires}, {wire.star for wire in wires}
        if None in lit | stars and lit != {None} and stars != {None}:
            for wire in wires:
                wire.lit, wire.star = bool(wire.lit), bool(wire.star)
            each = "; ".join(f"{n + 1}: {_described(*vars(self._wires[n]).values())}" for n in self._open)
            self.doubt = f"So {each}. Is that right?"

    def advice(self) -> str:
        wires, self._asked = {index: self._wires[index] for index in self._open}, ""
        if not wires:
            raise UnclearError(self.form)
        if self._count and len(wires) > 2 and len(self._wires) != self._count:
            count, self._wires, self._open = len(self._wires), {}, []
            raise UnclearError(f"I count {count} wires, and you said {self._count}. {self.form}")
        for kind, mark in (("lit", "a lit (white) LED above"), ("star", "a star below")):
            if any(getattr(wire, kind) is None for wire in wires.values()):
                self._asked = kind
                many = f'Which wires have {mark} them? Like "1 and 3", "all" or "none".'
                raise UnclearError(many if len(wires) > 1 else f"Does it have {mark} it? Yes or no.")
        due = [wire_name(index) for index, wire in wires.items() if self._is_due(wire)]
        if not due:
            return f"Leave {'those' if len(wires) > 1 else 'that one'}. Which wire comes next?"
        return instruction("Cut", due).removesuffix(".") + ", counting wires from the left."

    def _is_due(self, wire: _Wire) -> bool:
        rules, colours = self.rules.venn, wire.colours or ()
        marks = ("red" in colours, "blue" in colours, wire.star, wire.lit)
        condition = rules.cut_when[next(r.code for r in rules.table if (r.red, r.blue, r.star, r.led) == marks)]
        return condition is not None and self.edges.decide([condition, RuleCondition(all=())], lambda r: r is condition)
