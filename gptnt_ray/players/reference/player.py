"""The reference player: a scripted Defuser and Expert, and how directives change the way that they talk and act."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from gptnt_ray.config.digest import digest
from gptnt_ray.experiments.directives import Directives
from gptnt_ray.game.actions import DoNothingAction, SendMessageAction
from gptnt_ray.game.actions import GameActionType as Action
from gptnt_ray.game.observation import ModuleInView, View, Widget
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.players.policy import Script
from gptnt_ray.players.reference.desk import Desk, EdgesUnknownError, describe_edges, read_edges
from gptnt_ray.players.reference.hands import CloseUpEndedError, Hands, Intent, Turns
from gptnt_ray.players.reference.needy_care import NeedyCare
from gptnt_ray.players.reference.skills import SKILLS, skill_for
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet

_EDGES_FIRST = "First tell me the serial number, the batteries, the lit indicators and the ports."
_READ_BACK = re.compile(r'Reading back: "(.*)" Is that right\?', re.DOTALL)
_CONFIRMED, _CORRECTED = "That is right.", "No, I said: "
# No short form is a part of any long one, so both players can always expand what they hear.
_SHORT_FORMS = {
    _EDGES_FIRST: "Edges?",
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


class _EdgesNeededError(Exception):
    """The Expert has asked for the edges, which the Defuser had put off."""


def _worded(intent: Intent, directives: Directives) -> str:
    if not directives.brief or not isinstance(intent.output, SendMessageAction):
        return intent.as_reply()
    message = intent.output.message
    for long, short in _SHORT_FORMS.items():
        message = message.replace(long, short)
    return intent._replace(output=SendMessageAction(message=message)).as_reply()


def _expanded(message: str) -> str:
    for long, short in _SHORT_FORMS.items():
        message = message.replace(short, long)
    return message


def _guess(hands: Hands) -> Turns[None]:
    """Click a random part. The look's `repr` seeds the choice, so renaming a look's class would change games."""
    if parts := sorted(hands.close_up.letters):
        roll = int(digest([hands.turns, hands.view.timer, repr(hands.close_up.look)]), 16)
        yield from hands.click(parts[roll % len(parts)])


class _DirectedHands(Hands):
    def __init__(self, adviser: Callable[[str], str] | None, directives: Directives) -> None:
        super().__init__(adviser)
        self._read_back = "never" if adviser else directives.read_back
        self.has_read_edges = False

    def ask(self, description: str) -> Turns[str]:
        advice = yield from super().ask(description)
        if not self.has_read_edges and _EDGES_FIRST in advice:
            raise _EdgesNeededError
        if advice and (self._read_back == "always" or (self._read_back == "cuts" and "cut" in advice.casefold())):
            answer = yield from super().ask(f'Reading back: "{advice}" Is that right?')
            return answer.partition(_CORRECTED)[2] or advice
        return advice


# Right edge, left edge, bottom, top, and level again on the left edge.
_TOUR = (Action.rotate_right, Action.flip, Action.roll_up, Action.flip, Action.roll_up)


class ReferencePlayer:
    """The scripted player, as the `script` of a player profile names it."""

    def script(self, protocol: PlayerProtocol, rules: RuleSet, directives: Directives | None = None) -> Script:
        """Build the script that plays one role in one game."""
        directives = directives or Directives()
        if protocol.role == "expert":
            return _Expert(rules, directives)
        hands = _DirectedHands(_Expert(rules, directives).advice if protocol.is_playing_alone else None, directives)
        hands.is_in_real_time = protocol.communication_style == "async"
        return _Defuser(hands, directives)


class _Expert:
    """The Expert's script. It has the rules, and understands only the scripted Defuser's wording."""

    def __init__(self, rules: RuleSet, directives: Directives) -> None:
        self._desk = Desk(rules)
        self._directives = directives
        self._last_advice = ""

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        if not messages:
            return Intent("Nothing new has come.", DoNothingAction()).as_reply()
        for message in map(_expanded, messages):
            if heard := _READ_BACK.search(message):
                answer = _CONFIRMED if heard[1] == self._last_advice else _CORRECTED + self._last_advice
            else:
                answer = self._last_advice = self.advice(message)
        return _worded(Intent("The manual has the answer.", SendMessageAction(message=answer)), self._directives)

    def advice(self, message: str) -> str:
        try:
            self._desk.known_edgework = read_edges(message) or self._desk.known_edgework
            answers = (skill.advise(message, self._desk) for skill in SKILLS.values())
            return next(filter(None, answers), "I did not follow that. Describe one module, part by part.")
        except EdgesUnknownError:
            return _EDGES_FIRST
        except (LookupError, RuntimeError, StopIteration, ValueError):  # a table has no such entry
            return "That matches nothing in my manual. Please look again."


class _Defuser:
    """The Defuser's script. It has what is in view, and its memory of earlier views."""

    def __init__(self, hands: _DirectedHands, directives: Directives) -> None:
        self._directives = directives
        self._hands = hands
        self._needy_care = NeedyCare(self._hands)
        self._turns = self._play()

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        self._hands.take_in([_expanded(message) for message in messages], view or View())
        self._needy_care.take_in(self._hands.view)
        return _worded(next(self._turns), self._directives)

    def _play(self) -> Turns[None]:
        hands = self._hands
        preferred = self._directives.start_with
        if self._directives.edges_first:
            yield from self._read_edges()
        if preferred and all(module.name != preferred for module in hands.view.modules):
            yield from hands.do(Action.flip, "The module that I am to start with may be on the other face.")
        while True:
            yield from self._needy_care.visit_if_due(2)
            unsolved = [module for module in hands.view.modules if not module.is_solved]
            if not unsolved:
                yield from hands.do(Action.flip, "Nothing is left on this face.")
                continue
            # The button's moment can go out of reach once another module has shifted the seconds.
            module = min(unsolved, key=lambda module: (module.name != preferred, module.name != "BigButton"))
            try:
                yield from self._take_on(module)
            except _EdgesNeededError:
                yield from self._fetch_edges()
                continue
            if len(unsolved) > 1:
                yield from hands.do(Action.zoom_out, "There is more to do on this face.")

    def _take_on(self, module: ModuleInView) -> Turns[None]:
        hands = self._hands
        yield from hands.do(Action.click_release, "This module is unsolved.", module.letter)
        hands.errand = partial(self._needy_care.visit_if_due, letter=module.letter)
        try:
            while True:
                turns = hands.turns
                work = _guess if self._directives.guess else skill_for(hands.close_up.name).work
                yield from work(hands)
                if hands.turns == turns:
                    yield from hands.wait("I need to watch it for longer.")
        except CloseUpEndedError:
            return
        finally:
            hands.errand = None

    def _fetch_edges(self) -> Turns[None]:
        yield from self._hands.do(Action.zoom_out, "The Expert needs the edges after all.")
        was_on_timer_face = self._hands.view.timer is not None
        yield from self._read_edges()
        if not was_on_timer_face:
            yield from self._hands.do(Action.flip, "Back to the face that I left.")

    def _read_edges(self) -> Turns[None]:
        hands = self._hands
        to_timer_face = Action.rotate_right if hands.view.timer else Action.rotate_left
        widgets: list[Widget] = []
        for turn in _TOUR[:-1]:
            yield from hands.do(turn, "I read the four edges first.")
            widgets += hands.view.widgets
        hands.news = describe_edges(Edgework.of(widgets))
        hands.has_read_edges = True
        yield from hands.do(_TOUR[-1], "I have seen every edge.")
        yield from hands.do(to_timer_face, "A button is always on the timer's face, so I start there.")
