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
from gptnt_ray.players.reference.edges import describe_edges, edges_asked_for
from gptnt_ray.players.reference.expert import Expert
from gptnt_ray.players.reference.hands import CloseUpEndedError, Hands, Intent, Turns
from gptnt_ray.players.reference.needy_care import NeedyCare
from gptnt_ray.players.reference.skills import skill_for
from gptnt_ray.players.reference.words import Message
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet

_READ_BACK = re.compile(r'Reading back: "(.*)" Is that right\?', re.DOTALL)
_CONFIRMED, _CORRECTED = "That is right.", "No, I said: "
_SPARE_WORDS = (
    r"(?<=[^\x00-\x7f]) \(.*?\)",  # a symbol's description
    r" Rows count from the top, and columns from the left\.",
    r' Say "more", or give me the frequency\.',
    r" Each can be one of six\. Which shall I cycle\?",
    r" with its arrow, and tell me all six letters",
    r", counting wires from the left",
    r"(?<=key) from the left, which says \d",
    r"(?<=keys) from the left(?= are \d, \d, \d, \d\.)",
    r"(?<=Press) the key that says(?= \")",
    r"(?<=Simon Says): four coloured pads",
    r"(?<= MHz) with the arrows",
    r"That one is solved\. ",
    r"(?<=, then) the(?= (?:up|down|left|right) arrow)",
)
"""What a brief player leaves out."""


class _EdgesNeededError(Exception):
    """The Expert has asked for the edges, which the Defuser had put off."""


def _worded(message: str, directives: Directives) -> str:
    return re.sub("|".join(_SPARE_WORDS), "", message) if directives.brief else message


def _guess(hands: Hands) -> Turns[None]:
    """Click a random part. The look's `repr` seeds the choice, so renaming a look's class would change games."""
    if parts := sorted(hands.close_up.letters):
        roll = int(digest([hands.turns, hands.view.timer, repr(hands.close_up.look)]), 16)
        yield from hands.click(parts[roll % len(parts)])


class _DirectedHands(Hands):
    def __init__(self, adviser: Callable[[str], str] | None, directives: Directives) -> None:
        super().__init__(adviser)
        self._read_back = "never" if adviser else directives.read_back

    def ask(self, description: str, is_outdated: Callable[[], bool] | None = None) -> Turns[str]:
        advice = yield from super().ask(description, is_outdated)
        if self.edgework is None and edges_asked_for(Message(advice)):
            raise _EdgesNeededError
        if advice and (self._read_back == "always" or (self._read_back == "cuts" and "cut" in advice.casefold())):
            answer = yield from super().ask(f'Reading back: "{advice}" Is that right?')
            is_confirmed = not answer or answer.startswith(_CONFIRMED) or Message(answer).yes_or_no
            return advice if is_confirmed else answer.removeprefix(_CORRECTED)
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
        hands = _DirectedHands(Expert(rules).advice if protocol.is_playing_alone else None, directives)
        hands.is_in_real_time = protocol.communication_style == "async"
        return _Defuser(hands, directives)


class _Expert:
    """The Expert's script. It has the rules and its partner's messages, and speaks only when spoken to."""

    def __init__(self, rules: RuleSet, directives: Directives) -> None:
        self._expert = Expert(rules)
        self._directives = directives
        self._last_advice = ""

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        answers = list(filter(None, map(self._answer, messages)))
        if not answers:
            return Intent("Nothing new has come.", DoNothingAction()).as_reply()
        return Intent("The manual has the answer.", SendMessageAction(message=answers[-1])).as_reply()

    def _answer(self, message: str) -> str:
        if heard := _READ_BACK.search(message):
            is_same = _worded(heard[1], self._directives) == self._last_advice
            return _CONFIRMED if is_same else _CORRECTED + self._last_advice
        self._last_advice = _worded(self._expert.advice(message), self._directives)
        return self._last_advice


class _Defuser:
    """The Defuser's script. It has what is in view, and its memory of earlier views."""

    def __init__(self, hands: _DirectedHands, directives: Directives) -> None:
        self._directives = directives
        self._hands = hands
        self._needy_care = NeedyCare(self._hands)
        self._turns = self._play()

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        self._hands.take_in(messages, view or View())
        self._needy_care.take_in(self._hands.view)
        intent = next(self._turns)
        if isinstance(intent.output, SendMessageAction):
            intent = intent._replace(output=SendMessageAction(message=_worded(intent.output.message, self._directives)))
        return intent.as_reply()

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
            if hands.view.close_up and not self._directives.guess:
                hands.news = "That one is solved."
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
        hands.edgework = Edgework.of(widgets)
        hands.news = describe_edges(hands.edgework)
        yield from hands.do(_TOUR[-1], "I have seen every edge.")
        yield from hands.do(to_timer_face, "A button is always on the timer's face, so I start there.")
