"""The three needy modules."""

import re
from functools import partial

from gptnt_ray.drawing.canvas import Direction
from gptnt_ray.game.actions import GameActionType
from gptnt_ray.players.reference.desk import Notes
from gptnt_ray.players.reference.edges import UnclearError
from gptnt_ray.players.reference.hands import Hands, Turns
from gptnt_ray.players.reference.orders import instruction, order_in, scan
from gptnt_ray.players.reference.words import Message, every, find, without
from gptnt_ray.rules.needy import CLOCKWISE, VENT_ANSWERS, knob_positions
from gptnt_ray.simulator.modules.capacitor import FULL_SECONDS, LEVER
from gptnt_ray.simulator.modules.knob import KNOB, KnobLook, clicks_to
from gptnt_ray.simulator.modules.vent_gas import VentLook, key_name


def work_capacitor(hands: Hands) -> Turns[None]:
    """Hold the lever until the countdown is full."""
    description = "A capacitor's gauge, beside a lever, fills as a small countdown falls."
    if (yield from hands.ask_once(description, read_capacitor, 'What do I do with the lever? Like "hold it down".')):
        yield from hands.click(LEVER, GameActionType.hold)
        while (hands.close_up.look.seconds or FULL_SECONDS) < FULL_SECONDS:
            yield from hands.wait("The countdown is still rising.")
        yield from hands.do(GameActionType.zoom_out, "The countdown is full, and leaving lets the lever go.")


def read_capacitor(message: Message) -> bool | None:
    """Return True if told to hold the lever, which can do no harm."""
    return True if find("hold|pull|press|discharge", order_in(message.words)) else None


class CapacitorNotes(Notes):
    """Nothing, since the advice is always the same."""

    name = "capacitor"
    cues = "lever|gauge"
    form = "Hold the lever again whenever its countdown is low. Which module is next?"

    def clear(self) -> None:
        pass

    def hear(self, message: Message) -> bool:
        return bool(find(f"{self.name}|{self.cues}", message.words))

    def advice(self) -> str:
        return f"Hold the lever until the countdown reads {FULL_SECONDS}, and come back before it runs out."


_POINTING: dict[Direction, str] = {
    "left": "a quarter turn anticlockwise from the label",
    "right": "a quarter turn clockwise from the label",
    "down": "away from the label",
    "up": "at the label",
}
_POINTING_WORDS: dict[Direction, str] = {
    "left": "anti ?clockwise|counter ?clockwise",
    "right": "clockwise from",
    "down": "away|opposite",
    "up": "(?:at|to|towards?) (?:the )?(?:up )?label",
}
_WAYS: dict[str, Direction] = {"top": "up", "above": "up", "bottom": "down", "below": "down"}
_WAYS |= {way: way for way in CLOCKWISE}


def work_knob(hands: Hands) -> Turns[None]:
    """Describe the knob and its lamps, and turn it as told."""
    look: KnobLook = hands.close_up.look
    if look.seconds is not None:
        knob = f"A knob points {look.pointer}, and its label lies {look.label}."
        description = f"{knob} Its lamps, with 1 for lit, are {' over '.join(look.lamps)}."
        form = 'Where must it point? Like "away from the label", or "click it twice".'
        clicks = yield from hands.ask_for(description, partial(read_knob, look), form)
        yield from hands.click_all([KNOB] * (clicks or 0))


def read_knob(look: KnobLook, message: Message) -> int | None:
    """Return the number of clicks."""
    if scan("leave", message.words, "as|is|alone|knob"):
        return 0
    order = order_in(message.words)
    if way := next((way for way, words in _POINTING_WORDS.items() if find(words, order)), None):
        return clicks_to(way, look.pointer, look.label)
    counts = [said[0] for said in scan(r"press|turn|\d", order, "knob|times|clockwise|over")]
    return next((int(count) for count in counts if count.isdigit()), 1) if counts else None


class KnobNotes(Notes):
    """The lamps, and the directions of the pointer and the label if they were said."""

    name = "knob"
    cues = r"[01]{6}\W+(?:over )?[01]{6}|up label"
    follow_ups = r"[01]|light|lit|on|off"
    form = 'Which lamps are lit? Give the upper row and then the lower, with 1 for lit, like "001011 111101".'

    def clear(self) -> None:
        self._lamps = ""
        self._ways: list[Direction] = []

    def hear(self, message: Message) -> bool:
        words = without(r"1 for lit|on the|12 light|light lit", message.words)
        digits = {"on": "1", "lit": "1", "off": "0", "unlit": "0"}
        lamps = "".join(digits.get(lamp, lamp) for lamp in every(f"[01]+|{'|'.join(digits)}", words))
        ways = (
            find(rf"{thing} (?:is |lies |at |to |the )*({'|'.join(_WAYS)})", words) for thing in ("points?", "label")
        )
        if len(lamps) != 12:
            return False
        self._lamps, self._ways = lamps, [_WAYS[way[1]] for way in ways if way]
        return True

    def advice(self) -> str:
        if (position := knob_positions(self.rules).get((self._lamps[:6], self._lamps[6:]))) is None:
            raise UnclearError(self.form)
        if len(self._ways) < 2:
            return f"Click the knob until it points {_POINTING[position]}."
        clicks = clicks_to(position, *self._ways)
        return instruction("Click", [KNOB] * clicks) if clicks else "Leave it as it is."


def work_vent_gas(hands: Hands) -> Turns[None]:
    """Read the question out, and press the key that answers it."""
    look: VentLook = hands.close_up.look
    if len(look.lines) == 1:
        description = f"A screen above a Y key and an N key asks {look.lines[0]}"
        if key := (yield from hands.ask_once(description, read_vent_gas, 'Which key do I press? Say "Y" or "N".')):
            yield from hands.click(key_name(key))


def read_vent_gas(message: Message) -> str | None:
    """Return the key to press."""
    words = re.sub(r"^(?:say|answer)\b", "press", message.words)
    order = words if find(r"^\w+\W*$", words) else order_in(words)
    keys = {said[0][0].upper() for said in scan("y|yes|n|no", order, "press|tap|key|button|over")}
    return keys.pop() if len(keys) == 1 else None


class VentGasNotes(Notes):
    """The question on the screen."""

    name = r"vent|venting|gas|y key|y ?/ ?n|(?<!, )y (?:and|or) (?:an )?n"
    cues = r"(?:asks|asking|display says) detonate|^detonate\?"
    follow_ups = "detonate"
    form = 'What does its screen ask? Like "it asks VENT?".'

    def clear(self) -> None:
        self._key = ""

    def hear(self, message: Message) -> bool:
        # The module itself may be called the vent, so the other question counts first.
        words = without("gas vent|vent module", message.words)
        keys = [key for prompt, key in VENT_ANSWERS.items() if find(prompt.lower(), words)]
        self._key = keys[-1] if keys else self._key
        return bool(keys)

    def advice(self) -> str:
        if not self._key:
            raise UnclearError(self.form)
        return instruction("Press", [key_name(self._key)])
