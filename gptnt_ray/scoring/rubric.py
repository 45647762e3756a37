"""A scorer that has the judge grade each game, or each of one role's turns, by a rubric."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, create_model, model_validator

from gptnt_ray.config.reading import read_text, read_yaml
from gptnt_ray.config.validation import StrictModel, validated
from gptnt_ray.episode.events import Step
from gptnt_ray.results.scores import Score
from gptnt_ray.results.transcript import transcript_lines
from gptnt_ray.scoring.game import ScoredGame

TEXT_SUFFIXES, YAML_SUFFIXES = (".md", ".txt"), (".yaml", ".yml")
_PROMPT = """\
Grade {subject} by the rubric, from {lowest:g} to {highest:g}. Give null if the rubric does not apply.

<rubric>
{rubric}
</rubric>

<transcript>
{transcript}
</transcript>"""
_STATE = "\n\nThe true state of the bomb {when}, which no player was given:\n{state}"


class _Verdict(BaseModel):
    explanation: str = Field(description="One or two sentences.")
    score: float | None


class Rubric(StrictModel):
    """A rubric file."""

    rubric: str
    lowest: FiniteFloat = 0
    highest: FiniteFloat = 1
    each: Literal["game", "defuser", "expert"] = "game"
    with_state: bool = False

    @model_validator(mode="after")
    def _can_be_used(self) -> Self:
        if not self.rubric.strip():
            raise ValueError("the rubric is empty.")
        if self.lowest >= self.highest:
            raise ValueError("lowest must be below highest.")
        return self

    async def __call__(self, game: ScoredGame) -> list[Score]:
        if self.each == "game":
            states = {"at the start": next((step.state for step in game.steps if step.state), None)}
            return [await self._grade(game, "this game", game.transcript(), states | {"at the end": game.final_state})]
        scores = []
        for position, step in enumerate(game.steps):
            if step.role == self.each and transcript_lines([step]):
                score = await self._grade_turn(game, game.steps[: position + 1])
                scores.append(score.model_copy(update={"role": step.role, "step": step.step}))
        return scores

    async def _grade_turn(self, game: ScoredGame, so_far: list[Step]) -> Score:
        state = next((step.state for step in reversed(so_far) if step.state), None)
        subject = f"the last line of this game so far, which is the {self.each.title()}'s,"
        return await self._grade(game, subject, "\n".join(transcript_lines(so_far)), {"before that line": state})

    async def _grade(self, game: ScoredGame, subject: str, transcript: str, states: dict[str, object]) -> Score:
        prompt = _PROMPT.format(subject=subject, transcript=transcript, **dict(self))
        for when, state in states.items() if self.with_state else ():
            prompt += _STATE.format(when=when, state=json.dumps(state, separators=(",", ":")))
        bounded = Field(ge=self.lowest, le=self.highest)
        verdict = await game.ask_judge(
            prompt, create_model("Verdict", __base__=_Verdict, score=(float | None, bounded))
        )
        return Score(value=verdict.score, explanation=verdict.explanation, range=(self.lowest, self.highest))


def read_rubric(path: Path) -> Rubric:
    """Read a YAML rubric, or a text file that is just the rubric's words."""
    stated = read_yaml(path) if path.suffix.lower() in YAML_SUFFIXES else {"rubric": read_text(path)}
    rubric = validated(Rubric, stated, path)
    text = rubric.rubric.replace("\xa0", " ")  # an editor's white space makes no new version
    return rubric.model_copy(update={"rubric": "\n".join(line.rstrip() for line in text.strip().splitlines())})
