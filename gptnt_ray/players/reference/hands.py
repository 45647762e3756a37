"""What the scripted Defuser can do."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from math import inf
from typing import Any, NamedTuple, TypeVar

from gptnt_ray.episode.clocks import BETWEEN_TURNS_MS
from gptnt_ray.game import actions
from gptnt_ray.game.actions import GameActionType
from gptnt_ray.game.observation import CloseUp, View
from gptnt_ray.players.reference.edges import UnclearError, answer_on_edges
from gptnt_ray.players.reference.orders import CONDITION, is_question
from gptnt_ray.players.reference.words import Message, find
from gptnt_ray.rules.conditions import Edgework

T = TypeVar("T")
_PATIENCE_MS = 60_000
"""Before it says a thing again. This doubles for as long as the Expert is silent."""
_MOST_ANSWER_TURNS = 20
_HOLD_TURNS = 8
_HALT = "stop|wait|^no|sorry|oops|actually|do not|wrong"


class Intent(NamedTuple):
    """One turn's command, and the thought that goes with it."""

    thought: str
    output: actions.PlayerOutputType

    def as_reply(self) -> str:
        """Write the turn as a model would."""
        return f"<thought>{self.thought}</thought><action>{self.output.text_part_dump()}</action>"


Turns = Generator[Intent, None, T]


class CloseUpEndedError(Exception):
    """The module that was being worked on is solved, or no longer in view."""


class Hands:
    """The scripted Defuser's view and moves. A method that returns `Turns` yields once for every turn that it takes."""

    def __init__(self, adviser: Callable[[str], str] | None) -> None:
        """`adviser` answers at once, for solo play. Without one, questions go to the partner."""
        self._adviser = adviser
        self._inbox: list[str] = []
        self.is_in_real_time = False
        self.view = View()
        self.turns = 0
        self.strikes = 0
        self.film: dict[int, Any] = {}
        """Every look of the module in close-up since zooming in, by time."""
        self.news = ""
        """Goes before the next question."""
        self.edgework: Edgework | None = None
        """The edges, once it has looked at them."""
        self.errand: Callable[[int], Turns[bool]] | None = None
        """Visits the needy modules unless they can wait so many turns, comes back, and says whether it went."""
        self.answer_turns = 1
        """How long the latest question took, which in real time is more than one turn."""
        self.described = ""
        """The latest description of the module in close-up, while the Expert can still go by it."""
        self._answers: dict[str, Any] = {}
        self._patience_ms = _PATIENCE_MS
        self._is_holding = False
        self._reserved_until = 0
        self._came_back_at = 0
        self._zoomed_out_at = 0
        self._film_from = -inf

    def take_in(self, messages: Sequence[str], view: View) -> None:
        """Receive a new turn's messages and view."""
        self._inbox += messages
        self.view = view
        self.turns += 1
        if view.strikes is not None and view.strikes != self.strikes:
            self.strikes, self.described = view.strikes, ""
        if view.close_up is None:
            self.film, self.described = {}, ""
            self._zoomed_out_at = view.time
        else:
            self.film |= {time: look for time, look in view.close_up.film if time > self._film_from}

    @property
    def close_up(self) -> CloseUp:
        """The unsolved module that is zoomed into. If there is none, reading this ends the work on it."""
        if self.view.close_up is None or self.view.close_up.is_solved:
            raise CloseUpEndedError
        return self.view.close_up

    def time_of_last_move(self, looked_at: int) -> int:
        """Return when the last move landed. In real time that is with its reply, one pause before the next look."""
        return max(looked_at, self.view.time - BETWEEN_TURNS_MS) if self.is_in_real_time else looked_at

    def reserve(self, turns: int) -> Turns[bool]:
        """Make sure of so many turns in a row on this module. True if it zoomed out first, which restarts `film`."""
        went = yield from self._visit_needy(turns)
        self._reserved_until = max(self._reserved_until, self.turns + turns)
        return went

    def wait(self, why: str) -> Turns[None]:
        """Let one turn pass."""
        # One turn more, so that no break comes between the awaited moment and the move.
        if not (yield from self._visit_needy(2)):
            yield Intent(why, actions.DoNothingAction())

    def do(self, action: GameActionType, why: str, letter: str | None = None) -> Turns[None]:
        """Make one move, at the mark `letter` if it is a press."""
        self._is_holding = action == GameActionType.hold
        yield Intent(why, actions.InteractGameAction[str](action=action, location=letter))

    def click(self, part: str, action: GameActionType = GameActionType.click_release) -> Turns[None]:
        """Click or hold a part by its name, if it has a mark."""
        if letter := self.close_up.letters.get(part):
            yield from self._visit_needy(_HOLD_TURNS if action == GameActionType.hold else 1)
            yield from self.do(action, f"The {part} carries mark {letter}.", letter)

    def click_all(self, parts: Iterable[str]) -> Turns[None]:
        """Click parts in turn, until one of them goes wrong or the Expert calls a halt."""
        for part in parts:
            if any(find(_HALT, Message(text).words) for text in self._inbox):
                self._inbox.clear()
                self.news, self.described = "I have stopped.", ""
                return
            strikes, look = self.strikes, self.close_up.look
            yield from self.click(part)
            # The strikes are on the timer, which is often out of view.
            if self.strikes > strikes or self.close_up.look == look:
                self.report_mistake(part, is_strike=self.strikes > strikes)
                return

    def report_mistake(self, part: str, *, is_strike: bool = True) -> None:
        """Have the next message say that a click went wrong, and describe the module afresh."""
        self.news, self.described = f"The {part} {'was a strike' if is_strike else 'did not work'}.", ""

    @property
    def has_message(self) -> bool:
        """Whether the Expert has said something since its last answer, small talk aside."""
        return not all(Message(text).is_small_talk for text in self._inbox)

    def ask(self, description: str, is_outdated: Callable[[], bool] | None = None) -> Turns[str]:
        """Send a description, and return the Expert's answer, or nothing if it is outdated or no answer comes."""
        yield from self.reserve(1 + self.answer_turns)
        question = f"{self.news} {description}".strip()
        self.news = ""
        if self._adviser is not None:
            return self._adviser(question)
        asked_at, deadline = self.turns, self.view.time + self._patience_ms
        if question:
            self._inbox.clear()
            yield Intent("The Expert needs to know what I see.", actions.SendMessageAction(message=question))
        while not self._inbox and self.view.time <= deadline and not (is_outdated and is_outdated()):
            yield Intent("No answer has come yet.", actions.DoNothingAction())
        if question and self._inbox:
            self.answer_turns = min(self.turns - asked_at, _MOST_ANSWER_TURNS)
        self._patience_ms = 2 * self._patience_ms if self.view.time > deadline and not self._inbox else _PATIENCE_MS
        answer, self._inbox = "\n".join(self._inbox), []
        self.news = self._facts_for(Message(answer))
        return answer

    def ask_for(
        self,
        description: str,
        read: Callable[[Message], T | None],
        form: str,
        *,
        in_steps: bool = False,
        answer: Callable[[str], str] | None = None,
        is_outdated: Callable[[], bool] | None = None,
    ) -> Turns[T | None]:
        """Describe the module, and talk until `read` finds an instruction in the answer. Alone, it asks only once.

        `form` is the question that shows how to give one. `answer` may answer a question more briefly than the
        description does. With `in_steps` an instruction can go on from the last, and needs no new description.
        """
        earlier, self.described = self.described if in_steps else "", description
        saying = "Done. What next?" if earlier == description else description
        if earlier and self.has_message and not self.news:
            saying = ""
        is_untold = not saying and earlier != description
        while True:
            message = Message((yield from self.ask(saying, is_outdated)))
            try:
                if message.text and (order := read(message)) is not None:
                    return order
                saying = description if is_untold else self._reply(message, description, form, answer)
                is_untold = False
            except UnclearError as question:
                saying = str(question)
            if self._adviser is not None or (is_outdated and is_outdated()):
                return None

    def ask_once(self, description: str, read: Callable[[Message], T | None], form: str) -> Turns[T | None]:
        """Ask for an instruction that never changes, and remember it."""
        if self._answers.get(description) is None:
            self._answers[description] = yield from self.ask_for(description, read, form)
        order: T | None = self._answers[description]
        return order

    def _reply(self, message: Message, description: str, form: str, answer: Callable[[str], str] | None) -> str:
        """Choose what to say to a message that holds no instruction."""
        words = message.words
        if not message.text:
            return description
        if find(CONDITION, words) or (find("when", words) and not find("timer|seconds|release", words)):
            return f'{description} Please work it out, and tell me what to do with no "if" or "when".'
        if self.news or message.is_small_talk:
            return ""
        if is_question(words) or find("again|hi|hello|hey|ready|not (?:understand|follow|get)", words):
            return (answer and answer(words)) or description
        return form

    def _facts_for(self, message: Message) -> str:
        """Answer what a message asks about the bomb as a whole."""
        facts = [answer_on_edges(message, self.edgework) if self.edgework else ""]
        if is_question(message.words):
            if find("strike", message.words):
                facts.append(f"Strikes: {self.strikes}.")
            if find("times (?:is )?left|much times|timer", message.words):
                facts.append(f"The timer reads {self.view.timer}." if self.view.timer else "I cannot see the timer.")
        return " ".join(filter(None, facts))

    def consult(self, description: str) -> Turns[None]:
        """Describe the module, and click the parts that the answer names, in its order."""
        yield from self.follow((yield from self.ask(description)))

    def follow(self, advice: str) -> Turns[None]:
        """Click the parts that the advice names, in its order."""
        names = "|".join(sorted(map(re.escape, self.close_up.letters), key=len, reverse=True))
        spelling = {name.lower(): name for name in self.close_up.letters}
        for name, times in re.findall(rf"\b({names})\b(?: (\d\d?) times)?", advice, re.IGNORECASE | re.ASCII):
            for _ in range(int(times or 1)):
                yield from self.click(spelling[name.lower()])

    def _visit_needy(self, turns: int) -> Turns[bool]:
        is_settled = self._is_holding or self.turns == self._came_back_at or self.turns + turns <= self._reserved_until
        if (errand := self.errand) is None or is_settled:
            return False
        self.errand = None  # a visit is not itself broken off
        if went := (yield from errand(turns)):
            self._came_back_at = self.turns
            self._film_from = self._zoomed_out_at
            self.film = {time: look for time, look in self.film.items() if time > self._film_from}
        self.errand = errand
        return went
