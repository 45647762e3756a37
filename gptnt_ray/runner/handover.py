"""A seat that repeats recorded turns, and then lets a player go on as if it had played them."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import Literal

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.journal import Event, Step
from gptnt_ray.game.game import Game
from gptnt_ray.game.seat import Reply, Turn, Usage
from gptnt_ray.game.state import Outcome
from gptnt_ray.players.seat import PlayerSeat
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import defuser_turns, move_of

Memory = Literal["own", "reworded", "none"]
"""How the recorded turns enter the player's history."""


def steps_before(game: StoredGame, from_step: int) -> list[Step]:
    """Either player's turns that began before the Defuser's `from_step`."""
    turns, steps = defuser_turns(game), game.plays[-1].steps
    if not 1 <= from_step <= len(turns):
        raise InputError(f"--from-step: the Defuser of game {game.game_id} has {len(turns)} steps, not {from_step}.")
    first = turns[from_step - 1]
    if game.setup.clock == "step":
        return steps[: steps.index(first)]
    return [step for step in steps if step.observed_at < first.observed_at and not step.is_reflection]


class Handover:
    def __init__(self, seat: PlayerSeat, steps: Iterable[Step], memory: Memory, retimed_on: Game | None) -> None:
        """Turns from the wall clock took more than their requests. Given `retimed_on`, each ends when it did."""
        self._seat = seat
        self._steps = deque(steps)
        self._memory = memory
        self._game = retimed_on

    async def take_turn(self, turn: Turn) -> Reply:
        if not self._steps:
            return await self._seat.take_turn(turn)
        step = self._steps.popleft()
        reply = _reply_of(step)
        if self._memory != "none":
            await self._seat.recall(turn, reply, is_own=self._memory == "own")
        return replace(reply, model_seconds=max(0, step.game_time - self._game.seconds)) if self._game else reply

    async def notice(self, events: Sequence[Event]) -> None:
        await self._seat.notice(events)

    async def reflect(self, outcome: Outcome) -> Reply:
        return await self._seat.reflect(outcome)


def _reply_of(step: Step) -> Reply:
    kept = ("kind", "location", "message", "thoughts", "raw_output", "errors", "model_seconds", "turns_dropped")
    usage = Usage(**{field.name: getattr(step, field.name) for field in fields(Usage)})
    return Reply(**{name: getattr(step, name) for name in kept}, move=move_of(step), usage=usage)
