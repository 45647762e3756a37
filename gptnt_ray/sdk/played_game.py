from dataclasses import dataclass, field

from gptnt_ray.game.mission import KtaneMissionSpec
from gptnt_ray.game.state import Outcome
from gptnt_ray.match.records import Step
from gptnt_ray.project.plain_text import one_line


@dataclass(frozen=True)
class PlayedGame:
    mission: KtaneMissionSpec = field(repr=False)
    outcome: Outcome
    strikes: int
    seconds_remaining: float
    turns: int
    cost_usd: float | None
    """None if it is not known."""
    privileged: bool
    steps: list[Step] = field(repr=False)

    def transcript(self) -> str:
        """One line for each message and each move."""
        lines = [one_line(line) for step in self.steps if (line := _line(step))]
        return "\n".join([*lines, f"Outcome: {self.outcome}. Strikes: {self.strikes}."])


class GameFailedError(RuntimeError):
    """A game that a fault cut short: in a user's part, at a provider, or of ours. It has no outcome."""

    def __init__(self, message: str, steps: list[Step]) -> None:
        super().__init__(message)
        self.steps = steps


def _line(step: Step) -> str | None:
    if step.is_reflection or step.too_late or step.kind == "do_nothing":
        return None
    move = " ".join(filter(None, (step.action, step.location, "(strike)" * (step.grade == "strike"))))
    return f"{step.game_time:6.1f} s  {step.role.title():<8}{move if step.message is None else repr(step.message)}"
