"""A game as lines of text."""

from collections.abc import Iterable

from gptnt_ray.episode.events import Step
from gptnt_ray.game.game import Outcome
from gptnt_ray.system.plain_text import one_line


def transcript(steps: Iterable[Step], outcome: Outcome, strikes: int) -> str:
    """Write one line for each message and each move, and one for the outcome."""
    return "\n".join([*transcript_lines(steps), f"Outcome: {outcome}. Strikes: {strikes}."])


def transcript_lines(steps: Iterable[Step]) -> list[str]:
    """Write one line for each message and each move that took effect."""
    return [one_line(line) for step in steps if (line := _line(step))]


def _line(step: Step) -> str | None:
    if step.is_reflection or step.too_late or step.kind == "do_nothing":
        return None
    move = " ".join(filter(None, (step.action, step.location, "(strike)" if step.grade == "strike" else None)))
    return f"{step.game_time:6.1f} s  {step.role.title():<8}{move if step.message is None else repr(step.message)}"
