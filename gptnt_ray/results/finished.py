"""A finished game as its actor hands it over, so that the driver need not read its journal again."""

from dataclasses import dataclass
from typing import Self

from gptnt_ray.episode.journal import EpisodeResult, Journal
from gptnt_ray.game.game import Outcome
from gptnt_ray.results.game_files import gzipped
from gptnt_ray.results.records import StoredGame

_LAST_TURN_S = 3


@dataclass(frozen=True)
class GameCost:
    """What a game's last episode cost, in US dollars."""

    usd: float
    at_full_length: float
    """Had it gone on until the timer ran out, with its requests growing as they did."""

    @classmethod
    def of(cls, result: EpisodeResult, time_limit: int) -> Self:
        """Work it out from the episode's steps."""
        steps, usd = result.steps, result.cost_usd
        total = sum(step.cost_usd or 0 for step in steps if step.is_reflection)
        for role in ("defuser", "expert"):
            if turns := [step for step in steps if step.role == role and step.input_tokens and not step.is_reflection]:
                stretch = max(1, time_limit / (max(step.game_time for step in steps) + _LAST_TURN_S))
                growth = max(step.input_tokens or 0 for step in turns) / (turns[0].input_tokens or 1)
                so_far = sum(step.cost_usd or 0 for step in turns)
                total += so_far * stretch * (2 + (growth - 1) * stretch) / (1 + growth)
        return cls(usd, total * usd / ((usd - result.cost_beside_steps) or 1))


@dataclass(frozen=True)
class FinishedGame:
    """The content of a game's file, and the little that the driver must know of it."""

    file: bytes
    outcome: Outcome
    cost: GameCost
    paid_usd: float
    """For all of the replies in its journal."""

    @classmethod
    def of(cls, game: StoredGame, journal: Journal) -> Self:
        """Add the whole journal's results to a game that has no plays."""
        *_, last = plays = journal.results()
        assert last.outcome is not None
        file = gzipped(game.model_copy(update={"plays": plays}))
        return cls(file, last.outcome, GameCost.of(last, game.mission.time_limit), journal.cost_usd)
