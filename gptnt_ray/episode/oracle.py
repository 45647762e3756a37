"""An Expert who knows the bomb's state, and says the next move in plain words."""

from gptnt_ray.episode.events import RecallMode
from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.game import Game, Outcome
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import Reply, Turn

ORACLE = "oracle"
"""What the tables give as its name and its model."""
_FREE = Usage(cost_usd=0)


class OracleSeat(Seat):
    """The Expert of the `oracle-expert` ablation. It sits beside the game, so the true state goes to no player."""

    def __init__(self, game: Game, *, takes_turns: bool) -> None:
        self._game = game
        self._takes_turns = takes_turns
        self._advised_on: object = None

    async def take_turn(self, turn: Turn) -> Reply:
        referee = self._game.referee
        assert referee is not None
        moves = referee.correct_moves()
        position = (moves, referee.advances, referee.upkeep, referee.strikes, (await self._game.state())["bombSide"])
        # In real time, advice that is repeated while the Defuser still thinks would be followed twice.
        if not moves or (position == self._advised_on and not self._takes_turns):
            return Reply("do_nothing", usage=_FREE)
        self._advised_on = position
        return Reply("send_message", message=f"Now {moves[0]}.", usage=_FREE)

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        await self.take_turn(turn)

    async def reflect(self, outcome: Outcome) -> Reply:
        return Reply("do_nothing", usage=_FREE)
