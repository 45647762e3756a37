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
    """What each part has come to in one game. Progress takes some work, so it is measured only if it is named."""

    def __init__(self, game: Simulator, weights: Weights) -> None:
        self._game, self._weights = game, vars(weights)
        self._has_progress = "progress" in weights.model_fields_set
        self._at_deal = {slot: game.bomb.moves_left(slot) for slot in game.bomb.solvable if self._has_progress}
        self._fewest = dict(self._at_deal)
        self._advances = 0
        self.bad_replies: dict[PlayerRole, int] = {"defuser": 0, "expert": 0}

    def note(self) -> None:
        """Take a step into account. A count of right moves would not do: one can be undone and made again."""
        bomb, advances = self._game.bomb, self._game.referee.advances
        for slot, fewest in self._fewest.items():
            if bomb.modules[slot].is_solved:
                self._fewest[slot] = 0
            elif advances > self._advances and slot == self._game.handling.focus:
                self._fewest[slot] = min(fewest, bomb.moves_left(slot))
        self._advances = advances

    def parts(self, role: PlayerRole) -> dict[str, float]:
        """Give a player's totals so far, before their weights."""
        bomb = self._game.bomb
        parts = {"win": float(bomb.is_solved), "strikes": -len(bomb.strikes), "format": -self.bad_replies[role]}
        if self._has_progress:
            left = sum(self._fewest[slot] / moves for slot, moves in self._at_deal.items() if moves)
            parts["progress"] = 1 - left / len(self._at_deal)
        return parts

    def score(self, role: PlayerRole) -> float:
        """Give the sum of a player's rewards so far."""
        return sum([self._weights[name] * total for name, total in self.parts(role).items()])
