"""What the scripted Defuser can do. Each method is a generator that yields once for every turn it takes."""

import re
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

from gptnt_ray.game.inputs import GameActionType
from gptnt_ray.game.observation import CloseUp, View
from gptnt_ray.game.outputs import DoNothingAction, InteractGameAction, PlayerOutputType, SendMessageAction

T = TypeVar("T")
_PATIENCE_TURNS = 20


class Intent(NamedTuple):
    thought: str
    output: PlayerOutputType

    def as_reply(self) -> str:
        return f"<thought>{self.thought}</thought><action>{self.output.text_part_dump()}</action>"


Turns = Generator[Intent, None, T]


class LostSightError(Exception):
    """The module that was being worked on is solved, or no longer in view."""


class Hands:
    def __init__(self, adviser: Callable[[str], str] | None) -> None:
        """`adviser` answers at once, for solo play. Without one, questions go to the partner."""
        self._adviser = adviser
        self._inbox: list[str] = []
        self.view = View()
        self.turns = 0
        self.strikes = 0
        self.film: dict[int, Any] = {}
        """Every look of the module in close-up since zooming in, by time."""
        self.news = ""
        """Goes before the next question."""

    def take_in(self, messages: Sequence[str], view: View) -> None:
        self._inbox += messages
        self.view = view
        self.turns += 1
        self.strikes = self.strikes if view.strikes is None else view.strikes
        self.film = {**self.film, **dict(view.close_up.film)} if view.close_up else {}

    @property
    def close_up(self) -> CloseUp:
        if self.view.close_up is None or self.view.close_up.is_solved:
            raise LostSightError
        return self.view.close_up

    def wait(self, why: str) -> Turns[None]:
        yield Intent(why, DoNothingAction())

    def do(self, action: GameActionType, why: str, letter: str | None = None) -> Turns[None]:
        yield Intent(why, InteractGameAction[str](action=action, location=letter))

    def click(self, part: str, action: GameActionType = GameActionType.click_release) -> Turns[None]:
        if letter := self.close_up.letters.get(part):
            yield from self.do(action, f"The {part} carries mark {letter}.", letter)

    def ask(self, description: str) -> Turns[str]:
        """The Expert's answer, or nothing if none comes."""
        question, self.news = f"{self.news} {description}".strip(), ""
        if self._adviser is not None:
            return self._adviser(question)
        self._inbox.clear()
        yield Intent("The Expert needs to know what I see.", SendMessageAction(message=question))
        for _ in range(_PATIENCE_TURNS):
            if self._inbox:
                break
            yield from self.wait("No answer has come yet.")
        return " ".join(self._inbox)

    def consult(self, description: str) -> Turns[None]:
        """Describe the module, and click the parts that the answer names, in its order."""
        advice = yield from self.ask(description)
        names = "|".join(sorted(map(re.escape, self.close_up.letters), key=len, reverse=True))
        spelling = {name.lower(): name for name in self.close_up.letters}
        for name, times in re.findall(rf"\b({names})\b(?: (\d\d?) times)?", advice, re.IGNORECASE | re.ASCII):
            for _ in range(int(times or 1)):
                yield from self.click(spelling[name.lower()])
