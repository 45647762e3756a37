"""Memory."""

import re
from collections.abc import Sequence
from functools import partial

from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import order_in, scan
from gptnt_ray.players.reference.words import Message, find, listed, value, without
from gptnt_ray.rules.tables import MemoryPress
from gptnt_ray.simulator.modules.memory import KEY_NAMES, MemoryLook

_STAGES = 5
_DIGITS = [1, 2, 3, 4]
_STAGE = r"(?:stage|round|step|level) (\d)|(\d)th (?:stage|round|step|level)"
_LAMPS = r"(\d) (?:green )?light(?: is| are)?(?: lit| on)?|light lit: (\d)"
_OTHER_NUMBERS = (
    r"(?:^|(?<=and )|(?<=with )|(?<=the )|(?<=are ))4 (?:small |little |numbered )*(?:key|numbers|digits)|"
    r"4 (?:small|little|numbered) \w+|1 (?:big|large)|pressed (?:the )?\d|not \d"
)
_DISPLAY = (
    r"([1-4]) (?:is )?(?:(?:on|in|at) (?:the )?(?:big )?(?:display|top)|above)(?![ :,]*\d\b(?!\W*\d))|"
    r"(?:display|big|large|top)(?:[ :=]+(?!key|bottom|below|and)[a-z]+){0,3}[ :=]+([1-4])"
)
_POSITION, _LABEL = "position|place|spot|slot", "digit|label|says|numbered|value"
_KEY = (
    rf"(?P<same>{_POSITION}|{_LABEL}|number) (?:(?:as|of|in|from|at|you|we|pressed|used|the|that) )+(?:{_STAGE})|"
    rf"(?:{_POSITION}) (?:number )?(?P<position>\d)|(?P<place>\dth|last|left|right)|"
    rf"(?:(?:{_LABEL}|the number|with|has|the)(?: an?| the)?(?: number| digit)?) (?P<label>\d)|(?P<either>\d)"
)


def work(hands: Hands) -> Turns[None]:
    """Read out each stage, and press the key that is named."""
    presses: dict[int, MemoryPress] = {}
    while True:
        look: MemoryLook = hands.close_up.look
        if not look.labels:
            yield from hands.wait("I need to watch it for longer.")
            continue
        stage = look.stages_done + 1
        keys = f"the keys from the left are {listed(look.labels)}"
        description = f"Memory, stage {stage}. The screen shows {look.display}, and {keys}."
        form = 'Which key do I press? Say "position 2" for its place, or "digit 2" for what is on it.'
        position = yield from hands.ask_for(description, partial(read, look.labels, presses), form)
        if position is None:
            return
        presses[stage] = MemoryPress(position, look.labels[position - 1])
        yield from hands.click_all([KEY_NAMES[position - 1]])


def read(labels: Sequence[int], presses: dict[int, MemoryPress], message: Message) -> int | None:
    """Return the position of the key to press, from 1. `presses` are the earlier ones, by stage."""
    order = order_in(re.sub(rf"^\W*(?:for |in )?(?:{_STAGE})\W*", "", message.corrected))
    is_reversed = find("from (?:the )?right", order)
    order = without("from (?:the )?(?:left|right)", order)
    positions = {label: position for position, label in enumerate(labels, 1)}
    meant: set[int | None] = set()
    for key in scan(_KEY, order, f"press|tap|key|button|same|number|{_POSITION}|which|that is|over"):
        if key["same"]:
            earlier = presses.get(int(key[2] or key[3]))
            meant.add(earlier and (earlier.position if find(_POSITION, key["same"]) else positions[earlier.label]))
        elif place := key["position"] or key["place"]:
            number = {"left": 1, "right": 4, "last": 4}.get(place) or int(place[0])
            meant.add(5 - number if is_reversed and place[0].isdigit() else number)
        else:
            meant.add(positions.get(int(key["label"] or key["either"])))
            meant |= {int(key["either"])} if key["either"] else set()
    return meant.pop() if len(meant) == 1 and meant <= set(_DIGITS) else None


class MemoryNotes(Notes):
    """The screen and the keys, and the presses of the earlier stages."""

    name = "memory"
    cues = (
        r"(?:display|big|large)(?: [a-z]+){0,3}:? [1-4](?! (?:key|wires|words))|[1-4] on (?:the )?(?:display|top)|"
        r"(?:[1-4]\W*){4,5}|numbered key|(?:display|big|large) (?:[a-z]+ ){0,3}(?:number|digit)"
    )
    form = 'What does the screen show, and the four keys from the left? Like "screen 3, keys 2 4 1 3".'
    _presses: Sequence[MemoryPress] = ()

    def clear(self) -> None:
        self._display: int | None = None
        self._labels: list[int] = []
        self._stage = None if self._presses else 1

    def note_strike(self, *, is_own: bool) -> None:
        """Expect the first stage. The presses are kept, in case the strike was a needy module's."""
        if is_own:
            self.start_again()
            self._stage = 1

    @property
    def has_stages_left(self) -> bool:
        return 0 < len(self._presses) < _STAGES

    def hear(self, message: Message) -> bool:
        stage, lit = find(_STAGE, message.words), find(_LAMPS, message.words)
        words = without(f"{_STAGE}|{_LAMPS}|{_OTHER_NUMBERS}", message.words)
        shown = find(_DISPLAY, words)
        digits = [int(digit) for digit in re.findall(r"\d(?!th)", words.replace(shown[0], "", 1) if shown else words)]
        if self._stage is None and not stage and len(digits) == 1:
            self._stage = digits[0]
            return True
        display = int(value(shown)) if shown else digits.pop(0) if len(digits) in (1, 5) else None
        if not (display or digits or stage or lit):
            return False
        if digits and sorted(digits) != _DIGITS:
            raise UnclearError(f"The keys are 1, 2, 3 and 4 in some order. {self.form}")
        if find("right to left|from the right", words):
            digits.reverse()
        if self.is_new(message):
            is_repeat = (display, digits) == (self._display, self._labels)
            self._display, self._labels, self._stage = None, [], None if is_repeat else len(self._presses) % _STAGES + 1
        self._stage = int(value(stage)) if stage else int(value(lit)) + 1 if lit else self._stage
        self._display, self._labels = display or self._display, digits or self._labels
        return True

    def advice(self) -> str:
        if self._display not in _DIGITS:
            raise UnclearError('What digit is on the screen? Like "screen 3".' if self._labels else self.form)
        if not self._labels:
            raise UnclearError('What are the four keys, from the left? Like "2 4 1 3".')
        if not self._stage or self._stage > min(len(self._presses) + 1, _STAGES):
            self._stage = None
            known = f"I have notes of {len(self._presses)}, and a wrong key leads back to the first"
            raise UnclearError(f'Which stage is this? {known}. Say it like "stage 2".')
        earlier = self._presses[: self._stage - 1]
        press = self.rules.memory.press(self._display, self._labels, earlier)
        self._presses = [*earlier, press]
        return (
            f"Stage {self._stage}: press the {KEY_NAMES[press.position - 1]} from the left, which says {press.label}."
        )
