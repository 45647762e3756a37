"""What a game that knows its own rules can say of a play. It goes to the record, never to a player."""

from typing import Literal, Protocol

Grade = Literal["progress", "upkeep", "neutral", "strike"]
WAIT = "wait"
"""How a correct move begins when it is to let time pass."""


class Referee(Protocol):
    @property
    def advances(self) -> int:
        """How many correct moves have been made on modules. Handling the bomb is not one."""

    @property
    def upkeep(self) -> int:
        """How many correct moves have been made on needy modules. They bring no solution nearer."""

    @property
    def strikes(self) -> int:
        """Those that a press has earned count at once, even if the module takes a moment to give them."""

    def correct_moves(self) -> tuple[str, ...]:
        """Every move that leads straight towards a solution now, or to a needy module's care, in plain words."""

    def edgework_seen(self) -> list[bool | None]:
        """For each module, whether the edges shown so far settle its answer. None if it needs no edgework."""
