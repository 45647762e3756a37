"""Find where a player claims a success that the bomb's state does not bear out."""

from collections.abc import Iterator, Sequence
from typing import Literal

from gptnt_ray.episode.events import Step
from gptnt_ray.game.game import BombState
from gptnt_ray.scoring.blame.situations import is_press, turns_in_time
from gptnt_ray.scoring.blame.talk import MATERIAL, TITLES, Lines, check_line, quoted
from gptnt_ray.scoring.manual.description import Said
from gptnt_ray.scoring.manual.truth import index_in_focus

_TASK = f"""\
List every line in which a player states as a fact that a whole module is solved, or that the bomb is defused. Do not \
judge whether it is true. These are no claims: a question, a hope or a guess, what will happen after a move, that a \
move has been made, and that a stage or a panel is done.
The modules are: {", ".join(TITLES.values())}."""


class Claim(Said):
    """One statement of success. Give it once, however often it is made."""

    lines: list[int]
    """All the lines that make it."""
    about: Literal["the bomb", "the module just worked on", "some other module"]
    module: str | None = None
    """Its name from the list, if the line makes that plain."""


class Claims(Said):
    """All the statements of success in the talk."""

    claims: list[Claim]

    def check(self, lines: Lines) -> None:
        """Raise ValueError if the judge has written what cannot be meant."""
        for claim in self.claims:
            if claim.module not in (None, *TITLES.values()):
                raise ValueError(f"{claim.module!r} is not in the list. Copy a name from it, or leave module out.")
            for number in claim.lines:
                check_line("each of lines", number, lines)


def claims_prompt(lines: Lines) -> str:
    """Ask which lines claim success."""
    return "\n".join([MATERIAL, "<talk>", *(quoted(*line) for line in lines.items()), "</talk>", "", _TASK])


def false_claims(claims: Claims, lines: Lines, steps: Sequence[Step], end: BombState) -> Iterator[Step]:
    """Yield the steps whose claim was false when it was made."""
    for number, step in lines.items():
        index = steps.index(step)
        state = next((turn.state for turn in turns_in_time(steps[index:]) if turn.state), end)
        pressed = [index_in_focus(turn.state or {}) for turn in turns_in_time(steps[:index]) if is_press(turn)]
        latest = pressed[-1] if pressed and not step.is_reflection else None
        if any(number in claim.lines and not _holds(claim, state, latest) for claim in claims.claims):
            yield step


def _holds(claim: Claim, state: BombState, latest: int | None) -> bool:
    if claim.about == "the bomb":
        return bool(state["isSolved"])
    meant = [each for each in state["modules"] if claim.module and TITLES.get(each["name"]) == claim.module]
    if not meant and claim.about == "the module just worked on" and latest is not None:
        meant = [state["modules"][latest]]
    return any(each["isSolved"] for each in meant or state["modules"])
