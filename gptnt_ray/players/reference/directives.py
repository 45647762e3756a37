"""How directives change the way that the scripted pair talks and acts."""

import re
from collections.abc import Callable

from gptnt_ray.config.digest import digest
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.game.outputs import SendMessageAction
from gptnt_ray.players.reference.hands import Hands, Intent, Turns

EDGES_FIRST = "First tell me the serial number, the batteries, the lit indicators and the ports."
_READ_BACK = re.compile(r'Reading back: "(.*)" Is that right\?', re.DOTALL)
_CONFIRMED, _CORRECTED = "That is right.", "No, I said: "
# No short form is a part of any long one, so both players can always expand what they hear.
_SHORT_FORMS = {
    EDGES_FIRST: "Edges?",
    "The serial number is ": "Serial# ",
    "Lit indicators: ": "Lit: ",
    "Port plates: ": "Ports: ",
    "Plain wires run across. From the top they are ": "Wires: ",
    "I am holding the button, and the strip is ": "Strip: ",
    "One big ": "Button: ",
    "Hold it down, and tell me the colour of the strip.": "Hold. Strip?",
    "Four keys have symbols. In reading order they are ": "Symbols: ",
    "A grid of dots has rings at ": "Rings: ",
    "A screen shows ": "Screen: ",
    "Its lamp has blinked: ": "Blinks: ",
    "Five letters on a green screen read ": "Letters: ",
    " letter, and tell me all that it can be.": " letter. Which?",
    "Four coloured pads flash in a diamond. ": "Four pads. ",
    "Answer every flash in order: ": "Flashes: ",
    "Upright wires, from the left: ": "Upright: ",
    "Its six keys, in reading order, say ": "Keys: ",
    " joins numbers to letters: ": " has: ",
    ", then the ": " > ",
}


class EdgesNeededError(Exception):
    """The Expert has asked for the edges, which the Defuser had put off."""


def worded(intent: Intent, directives: Directives) -> str:
    if not directives.brief or not isinstance(intent.output, SendMessageAction):
        return intent.as_reply()
    message = intent.output.message
    for long, short in _SHORT_FORMS.items():
        message = message.replace(long, short)
    return intent._replace(output=SendMessageAction(message=message)).as_reply()


def expanded(message: str) -> str:
    for long, short in _SHORT_FORMS.items():
        message = message.replace(short, long)
    return message


def answer_to_read_back(message: str, last_advice: str) -> str | None:
    if not (heard := _READ_BACK.search(message)):
        return None
    return _CONFIRMED if heard[1] == last_advice else _CORRECTED + last_advice


def guess(hands: Hands) -> Turns[None]:
    """By dice that the game itself seeds, so that it plays the same way every time."""
    if parts := sorted(hands.close_up.letters):
        roll = int(digest([hands.turns, hands.view.timer, repr(hands.close_up.look)]), 16)
        yield from hands.click(parts[roll % len(parts)])


class DirectedHands(Hands):
    def __init__(self, adviser: Callable[[str], str] | None, directives: Directives) -> None:
        super().__init__(adviser)
        self._read_back = "never" if adviser else directives.read_back
        self.has_read_edges = False

    def ask(self, description: str) -> Turns[str]:
        advice = yield from super().ask(description)
        if not self.has_read_edges and EDGES_FIRST in advice:
            raise EdgesNeededError
        if advice and (self._read_back == "always" or (self._read_back == "cuts" and "cut" in advice.casefold())):
            answer = yield from super().ask(f'Reading back: "{advice}" Is that right?')
            return answer.partition(_CORRECTED)[2] or advice
        return advice
