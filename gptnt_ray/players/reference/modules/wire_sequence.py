"""Wire Sequence."""

import re
from collections.abc import Sequence
from functools import partial

from gptnt_ray.players.reference.desk import Desk, Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.modules.wire_names import NamedWire, wires_to_cut
from gptnt_ray.players.reference.orders import CONDITION, instruction, is_question
from gptnt_ray.players.reference.words import COLOUR, VERB, Message, every, find, is_only, listed, value, without
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.modules.wire_sequence import SequenceWire, WireSequenceLook, wire_name

_ROWS = 3
_PANEL = r"(?:panel|page|stage) (\d)|(\d)th (?:panel|page|stage)"
_LETTER = "(?:[bc]|a(?! [a-z]{2}))"
_ONWARD = (
    r"(?:(?:press|go|move|scroll|tap|continue|proceed|skip) (?:on )?(?:to )?(?:the )?)?"
    r"(?:down|next|bottom(?= arrow))(?: arrow| key| button| panel| page)*(?: (?:to|for) the next(?: panel| page)?)?|"
    r"move on|go on|carry on|continue|proceed"
)


def work(hands: Hands) -> Turns[None]:
    """Describe the panel, cut the wires that are named, and go on to the next when told."""
    look: WireSequenceLook = hands.close_up.look
    if look.wires is not None:
        each = listed(f"{wire.color} from {wire.terminal + 1} to {wire.letter}" for wire in look.wires)
        count = f"{len(look.wires)} wire{'' if len(look.wires) == 1 else 's'}"
        description = f"Wire Sequence, panel {look.panels_done + 1} has {f'{count}: {each}' if each else 'no wires'}."
        form = 'Which wires do I cut? Like "cut 4 and 6, then next panel", or just "next panel".'
        # What is said while a new panel slides in was meant for the last.
        is_same_panel = any(wire.is_cut for wire in look.wires) or hands.described == description
        parts = yield from hands.ask_for(description, partial(read, look.wires), form, in_steps=is_same_panel)
        yield from hands.click_all(parts or ())


def read(wires: Sequence[SequenceWire], message: Message) -> list[str] | None:
    """Return the parts to click."""
    request = r"\b(?:next,? )?(?:tell me|read|describe|let me know|what is (?:on the )?next)\b[^.]*\W*$"
    words = re.sub(request, "", message.words)
    if words != message.words and not find(VERB, words):
        return None
    if is_only("press|go|back|up|previous|arrow|key|button|panel", words) and find("back|up|previous", words):
        return ["up arrow"]
    onward = re.search(rf"(?<!from the top )\b(?:{_ONWARD})(?:\W+(?:please|and|then|over))*\W*$", words)
    cuts = words[: onward.start()] if onward else words
    if onward and (is_question(words) or find(CONDITION, words) or re.search(r"\b(?:not|never|no|\dth) $", cuts)):
        return None
    named = [NamedWire(wire.terminal + 1, [wire.color], wire.letter) for wire in wires]
    # "The second" may count rows, wires, or the wires of a colour as the manual does.
    has_gap = [wire.terminal % _ROWS for wire in wires] != list(range(len(wires)))
    if find(rf"\dth (?:{COLOUR})", cuts) or (has_gap and find("2th|middle", cuts)):
        return None
    due = [] if onward and is_only("", cuts) else wires_to_cut(cuts, named or [NamedWire(0, [])])
    if due is None or (due and not wires):
        return None
    return [wire_name(wires[n].terminal) for n in due if not wires[n].is_cut] + (["down arrow"] if onward else [])


_GAP = r"\d\d?(?:th)?(?: is| has|:)? (?:empty|nothing|none|blank|no wire)|(?:nothing|no wire) (?:on|at|from|in) \d\d?"
_COUNT = r"(\d|no) wires|(1) wire(?! (?:is )?(?:from )?\d)"
_NO_MORE = "no (?:more|others?)|nothing (?:else|more)"
_Wire = tuple[int | None, str, str]
"""Its number if that was said, its colour and its letter."""


class WireSequenceNotes(Notes):
    """The wires of the panel in view, and the colours on the panels before it."""

    name = "wire sequences?|sequence of wires|sequential wires"
    cues = (
        rf"panel|(?:{COLOUR}|wire)\b[^.]*\b(?:to|->) (?:letter )?{_LETTER}|wires?\b.*\b(?:letters|a,? b,? (?:and )?c)|"
        rf"\d\W*(?:to )?[abc]\W+(?:is )?(?:red|blue|black)|(?:red|blue|black)\W+(?:\d\W*)?(?:c|a(?! [a-z]{{2}}))|"
        r"\d\W+(?:red|blue|black)\W+b|wire\b.*\d and [abc]"
    )
    follow_ups = rf"wires?|{COLOUR}|\d"
    foreign = "yellow"
    form = 'What is each wire on this panel? Give its number, colour and letter, like "1 red to C, 3 blue to A".'

    def __init__(self, desk: Desk) -> None:
        self._panel = 1
        self._colours: dict[int, list[str]] = {}
        super().__init__(desk)

    def clear(self) -> None:
        self._wires: list[_Wire] | None = None
        self._colours.pop(self._panel, None)
        self._panel = 0 if self.is_advised else self._panel  # the Defuser may have gone on to the next

    @property
    def has_stages_left(self) -> bool:
        return 0 < len(self._colours) < self.rules.wire_sequence.panels

    def hear(self, message: Message) -> bool:
        panel, gaps = find(_PANEL, message.words), every(_GAP, message.words)
        count = find(_COUNT, without(_GAP, message.words))
        wires = self._wires_in(without(f"{_PANEL}|{_GAP}|{_COUNT}|not (?:{COLOUR}|[abc])", message.words))
        is_empty = bool(count and value(count) in ("no", "0")) or (not gaps and bool(find("empty", message.words)))
        if not (wires or is_empty):
            return bool(self._wires and find(_NO_MORE, message.words) and not (message.is_correction or self.unclear))
        numbers = [number for number, _, _ in wires if number]
        earlier = self._panel
        if panel or max(numbers, default=0) > _ROWS:
            self._panel = int(value(panel)) if panel else (max(numbers) - 1) // _ROWS + 1
        elif not self._panel:
            raise UnclearError('Which panel is this? Give its wires again, like "panel 2: 4 red to C, 6 blue to A".')
        elif self.is_new(message) and wires != self._wires:
            self._panel = self._panel % self.rules.wire_sequence.panels + 1
        is_added = self._panel == earlier and not count and len(wires) < _ROWS and (numbers or not self.is_advised)
        replaced = [*numbers, None] if message.is_correction else numbers
        kept = [wire for wire in self._wires or () if is_added and wire[0] not in replaced]
        was_whole = self.is_advised and bool(kept)
        self._wires = kept + wires
        if all(number for number, _, _ in self._wires):
            self._wires.sort()
        self._colours[self._panel] = [colour for _, colour, _ in self._wires]
        is_counted = count and value(count) == str(len(self._wires))
        is_all = not count and find(f"only|just|that is (?:all|it)|{_NO_MORE}", message.words)
        if not (is_empty or is_counted or is_all or was_whole) and len(self._wires) + len(gaps) < _ROWS:
            self.doubt = "Is that every wire on this panel? Say yes, or give the next one."
        return True

    def _wires_in(self, words: str) -> list[_Wire]:
        before = r"(?<!\bto )(?<!> )(?<!-)(?<!\d )(?<!red )(?<!blue )(?<!black )"
        words = re.sub(r"(?<=\d)(?=[abc]\b)", " ", words)
        words = re.sub(rf"{before}\ba (?=[a-z]{{2}})(?!and\b|is\b|then\b)", "", words)  # the article
        words = " ".join(sentence for sentence in re.split(r"(?<=[a-z])\. ", words) if find(COLOUR, sentence))
        if not words:
            return []
        wires: list[dict[str, str]] = [{}]
        for token in every(rf"\d\d?(?:th)?|{COLOUR}|[abc]", words):
            kind = "number" if token[0].isdigit() else "letter" if len(token) == 1 else "colour"
            if kind in wires[-1] or (kind == "number" and len(wires[-1]) == 2 and not find(rf"from {token}", words)):
                wires.append({})
            wires[-1][kind] = token
        colours = self.rules.wire_sequence.cut_if_connected_to
        if len(wires) > _ROWS or not all(wire.get("colour") in colours and "letter" in wire for wire in wires):
            raise UnclearError(self.form)
        numbers = [int(number) if (number := wire.get("number", "")).isdigit() else None for wire in wires]
        return [(number, w["colour"], w["letter"].upper()) for number, w in zip(numbers, wires, strict=True)]

    def advice(self) -> str:
        if self._wires is None or len(self._wires) > _ROWS:
            self.clear()
            raise UnclearError(self.form)
        if missing := [panel for panel in range(1, self._panel) if panel not in self._colours]:
            raise UnclearError(f'I need an earlier panel. Go up to it, and begin with "panel {missing[0]}".')
        colours = [colour for panel in range(1, self._panel) for colour in self._colours[panel]]
        due = []
        for place, (number, colour, letter) in zip(ORDINALS, self._wires, strict=False):
            if self.rules.wire_sequence.is_due(colour, letter, colours):
                is_as_shown = number and (number - 1) // _ROWS + 1 == self._panel
                due.append(wire_name(number - 1) if number and is_as_shown else f"{place} wire")
            colours.append(colour)
        return f"{instruction('Cut', due) if due else 'Cut nothing.'} Press the down arrow."
