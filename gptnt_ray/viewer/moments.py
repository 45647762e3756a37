"""How the bomb stood at each step of a stored game: when its player looked, and when the reply landed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from gptnt_ray.episode.events import Step, TurnId
from gptnt_ray.game.game import BombState
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import Film, defuser_turns
from gptnt_ray.simulator.simulator import Simulator


@dataclass(frozen=True)
class Moment:
    """The bomb at one game time."""

    state: BombState
    correct_moves: tuple[str, ...] | None = None
    film: Film | None = None


class Moments:
    """Those of a game's moments that are known. At first they are the ones that its record holds."""

    def __init__(self, game: StoredGame, films: Sequence[Film]) -> None:
        """`films` are those of its replay, as far as that went."""
        result, self._turns = game.plays[-1], defuser_turns(game)
        self._steps = [step for step in result.steps if not step.is_reflection]
        self.looked: dict[TurnId, Moment] = {}
        self.landed: dict[TurnId, Moment] = {}
        """Just before the reply took effect, where that was later than the look."""
        self.last: Moment | None = None
        """The end of the game, or the latest moment of one that has not ended."""
        for turn, film in zip_longest(self._turns, films[: len(self._turns)]):
            if turn.state:
                self.last = self.looked[turn.turn_id] = Moment(turn.state, turn.correct_moves, film)
        self._has_ended = result.final_state is not None
        if result.final_state:
            self.last = Moment(result.final_state, film=next(iter(films[len(self._turns) :]), None))
        if game.setup.clock == "step":  # time stands still from the Expert's turn to the Defuser's next
            for step in (step for step in self._steps if step.role == "expert"):
                if moment := self.looked.get(("defuser", step.step + 1)):
                    self.looked[step.turn_id] = moment

    async def fill_in(self, simulator: Simulator) -> None:
        """Add all the others, by making the moves again on a fresh bomb. The game must replay as recorded."""
        to_look = sorted(self._steps, key=lambda step: step.observed_at, reverse=True)

        async def moment_at(seconds: float) -> Moment:
            await simulator.run_until(seconds)
            return Moment(await simulator.state(), simulator.referee.correct_moves(), simulator.film(1))

        async def look(step: Step) -> None:
            if step.turn_id not in self.looked:
                self.looked[step.turn_id] = await moment_at(step.observed_at)

        for step in self._steps:  # in the order in which they landed
            while to_look and to_look[-1].observed_at < step.game_time:
                await look(to_look.pop())
            await look(step)
            if step.game_time > step.observed_at:
                self.landed[step.turn_id] = await moment_at(step.game_time)
            if move := step.as_reply().move:
                await simulator.run_until(step.game_time)
                await simulator.act(move, step.hit)
        if not self._has_ended:
            self.last = await moment_at(max((step.game_time for step in self._steps), default=0))

    def strikes(self) -> dict[TurnId, list[str]]:
        """Give for each of the Defuser's turns the modules that gave a strike before its next look."""
        turns = [turn.turn_id for turn in self._turns if turn.turn_id in self.looked]
        if not (turns and self.last):
            return {}
        counts = [0, *(len(self.looked[turn].state["strikes"]) for turn in turns[1:]), None]
        return {
            turn: self.last.state["strikes"][slice(*ends)] for turn, ends in zip(turns, pairwise(counts), strict=True)
        }
