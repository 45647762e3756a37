"""The parts of a reward. Repeating a move earns nothing from any of them."""

from typing import Annotated

from pydantic import AfterValidator, FiniteFloat

from gptnt_ray.config.validation import StrictModel
from gptnt_ray.game.seat import PlayerRole
from gptnt_ray.simulator.simulator import Simulator


def _not_negative(weight: float) -> float:
    if weight < 0:
        raise ValueError("a weight cannot be negative. `strikes` and `format` already count against a player.")
    return weight


Weight = Annotated[FiniteFloat, AfterValidator(_not_negative)]


class Weights(StrictModel):
    """What each part is multiplied by."""

    win: Weight = 1
    """1 for both when the bomb is defused."""
    progress: Weight = 0
    """For both, the share of the way to a defused bomb that is reached for the first time. A win adds up to 1."""
    strikes: Weight = 0
    """-1 for both at each strike."""
    format: Weight = 0
    """-1 for the writer of each reply that is badly formed."""


class Tally:
    """What each part has come to in one game, before its weight."""

    def __init__(self, game: Simulator) -> None:
        self._game, self._bomb = game, (bomb := game.bomb)
        self._at_deal = {slot: bomb.moves_left(slot) for slot in bomb.solvable}
        self._fewest = dict(self._at_deal)
        self._advances = 0
        self.bad_replies: dict[PlayerRole, int] = {"defuser": 0, "expert": 0}

    def note(self) -> None:
        """Take a step into account. A count of right moves would not do: one can be undone and made again."""
        advances, focus = self._game.referee.advances, self._game.handling.focus
        for slot, module in self._bomb.solvable.items():
            if module.is_solved:
                self._fewest[slot] = 0
            elif advances > self._advances and slot == focus:
                self._fewest[slot] = min(self._fewest[slot], self._bomb.moves_left(slot))
        self._advances = advances

    def parts(self, role: PlayerRole) -> dict[str, float]:
        """Give a player's totals so far."""
        left = sum(self._fewest[slot] / moves for slot, moves in self._at_deal.items() if moves)
        return {
            "win": float(self._bomb.is_solved),
            "progress": 1 - left / len(self._at_deal),
            "strikes": float(-len(self._bomb.strikes)),
            "format": float(-self.bad_replies[role]),
        }
