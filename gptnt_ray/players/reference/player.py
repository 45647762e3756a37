from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from gptnt_ray.experiments.directives import Directives
from gptnt_ray.game.inputs import GameActionType as Action
from gptnt_ray.game.observation import ModuleInView, View, Widget
from gptnt_ray.game.outputs import DoNothingAction, SendMessageAction
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.players.policy import Script
from gptnt_ray.players.reference.desk import Desk, EdgesUnknownError, describe_edges, read_edges
from gptnt_ray.players.reference.directives import (
    EDGES_FIRST,
    DirectedHands,
    EdgesNeededError,
    answer_to_read_back,
    expanded,
    guess,
    worded,
)
from gptnt_ray.players.reference.hands import CloseUpEndedError, Intent, Turns
from gptnt_ray.players.reference.needy_care import NeedyCare
from gptnt_ray.players.reference.skills import SKILLS, skill_for
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet

# Right edge, left edge, bottom, top, and level again on the left edge.
_TOUR = (Action.rotate_right, Action.flip, Action.roll_up, Action.flip, Action.roll_up)


class ReferencePlayer:
    """The scripted player, as a profile's `script` names it."""

    def script(self, protocol: PlayerProtocol, rules: RuleSet, directives: Directives | None = None) -> Script:
        directives = directives or Directives()
        if protocol.role == "expert":
            return _Expert(rules, directives)
        hands = DirectedHands(_Expert(rules, directives).advice if protocol.is_playing_alone else None, directives)
        hands.is_in_real_time = protocol.communication_style == "async"
        return _Defuser(hands, directives)


class _Expert:
    """It has the rules and its partner's words, and understands only the scripted Defuser's wording."""

    def __init__(self, rules: RuleSet, directives: Directives) -> None:
        self._desk = Desk(rules)
        self._directives = directives
        self._last_advice = ""

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        if not messages:
            return Intent("Nothing new has come.", DoNothingAction()).as_reply()
        for message in map(expanded, messages):
            if (answer := answer_to_read_back(message, self._last_advice)) is None:
                answer = self._last_advice = self.advice(message)
        return worded(Intent("The manual has the answer.", SendMessageAction(message=answer or "")), self._directives)

    def advice(self, message: str) -> str:
        try:
            self._desk.known_edgework = read_edges(message) or self._desk.known_edgework
            answers = (skill.advise(message, self._desk) for skill in SKILLS.values())
            return next(filter(None, answers), "I did not follow that. Describe one module, part by part.")
        except EdgesUnknownError:
            return EDGES_FIRST
        except (LookupError, RuntimeError, StopIteration, ValueError):  # a table has no such entry
            return "That matches nothing in my manual. Please look again."


class _Defuser:
    """It has what is in view, and its memory of earlier views."""

    def __init__(self, hands: DirectedHands, directives: Directives) -> None:
        self._directives = directives
        self._hands = hands
        self._needy_care = NeedyCare(self._hands)
        self._turns = self._play()

    def reply(self, messages: Sequence[str], view: View | None) -> str:
        self._hands.take_in([expanded(message) for message in messages], view or View())
        self._needy_care.take_in(self._hands.view)
        return worded(next(self._turns), self._directives)

    def _play(self) -> Turns[None]:
        hands, preferred = self._hands, self._directives.start_with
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
            except EdgesNeededError:
                yield from self._fetch_edges()
                continue
            if len(unsolved) > 1:
                yield from hands.do(Action.zoom_out, "There is more to do on this face.")

    def _take_on(self, module: ModuleInView) -> Turns[None]:
        hands = self._hands
        yield from hands.do(Action.click_release, "This module is unsolved.", module.letter)
        hands.errand = partial(self._needy_care.visit_if_due, letter=module.letter)
        try:
            yield from self._solve_close_up()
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
        hands.news, hands.has_read_edges = describe_edges(Edgework.of(widgets)), True
        yield from hands.do(_TOUR[-1], "I have seen every edge.")
        yield from hands.do(to_timer_face, "A button is always on the timer's face, so I start there.")

    def _solve_close_up(self) -> Turns[None]:
        hands = self._hands
        with suppress(CloseUpEndedError):
            while True:
                turns = hands.turns
                yield from (guess if self._directives.guess else skill_for(hands.close_up.name).work)(hands)
                if hands.turns == turns:
                    yield from hands.wait("I need to watch it for longer.")
