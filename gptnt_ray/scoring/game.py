"""What a scorer is given."""

from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from gptnt_ray.config.errors import InputError
from gptnt_ray.episode.events import Step
from gptnt_ray.game.game import BombState, Outcome
from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.results.calls import GameCalls
from gptnt_ray.results.folder import Archive
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import rules_of
from gptnt_ray.results.rows import game_row
from gptnt_ray.results.transcript import transcript
from gptnt_ray.rules.rule_set import RuleSet, rule_set
from gptnt_ray.scoring.judge import Judge
from gptnt_ray.scoring.manual import Advice, Description, manual_says, true_description

M = TypeVar("M", bound=BaseModel)


class ScoredGame:
    """A finished game from a run folder: what was said and done, what the models were sent, and the true state."""

    def __init__(self, game: StoredGame, archive: Archive, judge: Judge | None = None) -> None:
        result = game.plays[-1]
        assert result.outcome is not None
        assert result.final_state is not None
        self._game, self._archive, self._judge, self._calls = game, archive, judge, GameCalls(game, archive)
        self.id: str = game.game_id
        self.mission: KtaneMissionSpec = game.mission
        self.outcome: Outcome = result.outcome
        self.steps: list[Step] = result.steps
        """Both players' turns in order, and then their reflections. The Defuser's have the true `state`."""
        self.final_state: BombState = result.final_state

    def __repr__(self) -> str:
        return f"ScoredGame({self.id[:8]}, {self.mission.mission_key}, {self.outcome})"

    @property
    def won(self) -> bool:
        return self.outcome == "solved"

    @cached_property
    def row(self) -> dict[str, Any]:
        """Its row of the games table."""
        return self._archive.record.swept.get(self._game.setup.setup_id, {}) | game_row(self._game)

    @cached_property
    def rules(self) -> RuleSet:
        """The rules that it was played by."""
        return rules_of(self._game, self._archive.record) or rule_set(self.mission.rule_seed)

    def transcript(self) -> str:
        """Write one line for each message and each move."""
        return transcript(self.steps, self.outcome, len(self.final_state["strikes"]))

    def request(self, role: str, step: int) -> list[dict[str, Any]]:
        """Give what a model was sent at a step, as chat messages."""
        return self._calls.request(role, step)

    def responses(self, role: str, step: int) -> list[dict[str, Any]]:
        """Give all that a model answered at a step."""
        return self._calls.responses(role, step)

    def manual_says(self, description: Description) -> Advice:
        """Give what this game's manual says for a described module."""
        return manual_says(description, self.rules)

    def true_description(self, step: Step, module: int | None = None) -> Description | None:
        """Describe a module as it truly was at one of the Defuser's steps. By default it is the one in focus."""
        if step.state is None:
            return None
        return true_description(step.state, self.rules, module, self.steps[: self.steps.index(step)])

    async def ask_judge(self, prompt: str, shape: type[M]) -> M:
        """Ask the judge, and give its answer as an instance of a pydantic class. No question is paid for twice."""
        if self._judge is None:
            raise InputError("this scorer asks a judge. Name a model with --judge.")
        return await self._judge.answer(prompt, shape)
