"""When a reply is due on the wall clock, and how much of the bomb's time a fault has taken."""

import math
from statistics import median
from typing import Self

from gptnt_ray.episode.env import Env
from gptnt_ray.episode.events import Asked
from gptnt_ray.game.game import seconds_remaining
from gptnt_ray.game.seat import Reply

_TOLERATED_LOSS_S = 1
_PATIENCE_S, _PATIENCE_SHARE = 20, 0.25


class DueTimes:
    """Works out, from a game's journal, what each call should have cost the bomb."""

    def __init__(self, env: Env, patience_s: float) -> None:
        self._env = env
        self.patience_s = patience_s
        """The most that one call may cost the bomb. A longer one is taken to hang."""

    @classmethod
    async def at_deal(cls, env: Env) -> Self:
        """Make them for a bomb that has not begun. Only a person's partner is held to a patience."""
        if not env.spec.people:
            return cls(env, math.inf)
        return cls(env, min(_PATIENCE_S, _PATIENCE_SHARE * seconds_remaining(await env.game.state())))

    def due(self, asked: Asked, reply: Reply | None = None) -> float:
        """Give the time at which a reply takes effect. One that hung, or is still to come, takes the usual time."""
        if reply and (reply.model_seconds <= self.patience_s or not self._env.spec.is_restorable):
            return asked.observed_at + min(reply.model_seconds, self.patience_s)
        earlier = [step.model_seconds for step in self._env.journal.episode.steps.values() if step.role == asked.role]
        return asked.observed_at + min(median(earlier or [0]), self.patience_s)

    def set_back_to(self, asked: Asked, reply: Reply | None = None) -> float | None:
        """Give the time that the game goes back to if this call was at fault, or None if it has lost too little.

        A person's strike is never taken back. Nor is their progress, unless the game would otherwise be lost.
        """
        env = self._env
        kept = ("strike",) if env.was_seen_to_end else ("strike", "progress", "upkeep", None)
        moves = (
            step for step in env.journal.episode.steps.values() if step.action and step.role in env.spec.people_roles
        )
        seconds = max([self.due(asked, reply), *(step.game_time for step in moves if step.grade in kept)])
        return seconds if self.is_past(seconds) else None

    def is_past(self, seconds: float) -> bool:
        """Say whether the game has run on from this time for long enough to matter."""
        return max(self._env.game.seconds, self._env.journal.episode.elapsed) - seconds > _TOLERATED_LOSS_S

    def overdue(self) -> list[Asked]:
        """List the open turns whose replies could have changed the game by now, had they taken the usual time."""
        episode = self._env.journal.episode
        open_turns = (asked for turn, asked in episode.asked.items() if turn not in episode.steps)
        return [asked for asked in open_turns if self.set_back_to(asked) is not None]
