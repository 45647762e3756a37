"""Find the places in a game that are looked into: its strikes, its correct moves, and where time ran out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from gptnt_ray.episode.events import Step
from gptnt_ray.game.actions import GameActionType
from gptnt_ray.game.game import BombState, seconds_remaining
from gptnt_ray.game.mission import MODULE_IDS
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.scoring.manual import Description, true_description
from gptnt_ray.scoring.manual.modules import HOLD, RELEASE, TAP
from gptnt_ray.scoring.manual.truth import index_in_focus
from gptnt_ray.simulator.module import Countdown
from gptnt_ray.simulator.modules.password import SUBMIT

JUDGED_PARTS = {"Morse": "TX key", "Password": SUBMIT}
"""Their other parts only prepare the answer."""
_LETTING_GO = (GameActionType.click_release, GameActionType.release)


@dataclass(frozen=True)
class Situation:
    """One standard module at one of the Defuser's steps."""

    rules: RuleSet
    earlier: Sequence[Step]
    """Both players' steps before it."""
    step: Step
    module: int
    part: str | None = None
    """What the step pressed, or for the button how. It is None where no move is looked into."""

    @property
    def state(self) -> BombState:
        assert self.step.state is not None
        return self.step.state

    @property
    def fields(self) -> dict[str, Any]:
        """The module's entry in the state."""
        return self.fields_at(self.step)

    @property
    def name(self) -> str:
        return str(self.fields["name"])

    @cached_property
    def truth(self) -> Description:
        truth = true_description(self.state, self.rules, self.module, self.earlier)
        assert truth is not None
        return truth

    @property
    def timers(self) -> tuple[str, str]:
        """What the timer showed when the Defuser looked, and when its move landed."""
        seconds = seconds_remaining(self.state)
        countdown = Countdown(math.ceil(seconds))
        countdown.run(math.ceil(round(1000 * (math.ceil(seconds) - seconds), 2)), strikes=0)
        seen = countdown.text
        countdown.run(round(1000 * (self.step.game_time - self.step.observed_at)), len(self.state["strikes"]))
        return seen, countdown.text

    def fields_at(self, step: Step) -> dict[str, Any]:
        """Give the module's entry in the state of one of the Defuser's steps."""
        return dict((step.state or {})["modules"][self.module])

    def strikes_before(self, message: Step) -> int:
        """Count the bomb's strikes when a message landed."""
        later = (turn for turn in turns_in_time(self.earlier) if has_landed(message, turn, self.earlier))
        return len((next(later, self.step).state or {})["strikes"])

    def presses(self, since: Step | None = None) -> list[Step]:
        """List the earlier presses on this module: all, or those that the Defuser chose once `since` had landed."""
        steps = (step for step in self.earlier if since is None or has_landed(since, step, self.earlier))
        return [step for step in steps if step.state and index_in_focus(step.state) == self.module and is_press(step)]


def has_landed(step: Step, turn: Step, steps: Sequence[Step]) -> bool:
    """Say whether a step of `steps` had taken effect when a turn began. A turn that is not among them comes last."""
    if step.game_time != turn.observed_at:
        return step.game_time < turn.observed_at
    return step is not turn and next(each for each in steps if each is step or each is turn) is step


def turns_in_time(steps: Sequence[Step]) -> list[Step]:
    """List the Defuser's turns that came in time."""
    return [step for step in steps if step.state and not step.too_late]


def strikes(steps: Sequence[Step], end: BombState, rules: RuleSet) -> Iterator[tuple[Step, str, Situation | None]]:
    """Yield each strike's step and module type, and the move behind it if that is one on a standard module."""
    turns = turns_in_time(steps)
    for step, (before, after) in zip(turns, pairwise([*(turn.state or {} for turn in turns), end]), strict=True):
        for name in after["strikes"][len(before["strikes"]) :]:
            moves = _moves(steps, step, rules) if step.grade == "strike" else ()
            yield step, name, next((move for move in moves if move.name == name), None)


def correct_moves(steps: Sequence[Step], rules: RuleSet) -> list[Situation] | None:
    """List the moves on which a win rests, or give None if one of them was not a press."""
    found: list[Situation] = []
    for step in turns_in_time(steps):
        moves = list(_moves(steps, step, rules)) if step.grade in ("progress", "strike") else []
        if step.grade == "strike":
            found = [each for each in found if each.name != "Memory" or each.module != index_in_focus(step.state or {})]
        elif step.grade == "progress" and not moves:
            return None
        elif moves and _is_a_choice(moves[0]):
            found.append(moves[0])
    return found


def unsolved_at(seconds: float, steps: Sequence[Step], end: BombState, rules: RuleSet) -> Situation | None:
    """Give the unsolved module that was last in focus, or else the first, as things stood at a game time."""
    turns = turns_in_time(steps)
    unsolved = [index for index, module in enumerate(end["modules"]) if not module["isSolved"]]
    focused = [index for turn in turns if (index := index_in_focus(turn.state or {})) in unsolved]
    module = focused[-1] if focused else unsolved[0]
    earlier = [step for step in steps if step.game_time <= seconds and not (step.too_late or step.is_reflection)]
    if not turns_in_time(earlier) or end["modules"][module]["name"] not in MODULE_IDS:
        return None
    # A person who waits leaves no step, so this one is made up to hear all that was said by then.
    state = next((turn.state for turn in turns if turn.game_time > seconds), end)
    step = turns_in_time(earlier)[-1].model_copy(update={"observed_at": seconds, "game_time": seconds, "state": state})
    return Situation(rules, earlier, step, module)


def _before(step: Step, steps: Sequence[Step]) -> Sequence[Step]:
    return steps[: next(index for index, each in enumerate(steps) if each is step)]


def is_press(step: Step) -> bool:
    """Say whether a step hit a part of the module in focus."""
    return bool(step.hit) and not str(step.hit).startswith("slot:")


def _moves(steps: Sequence[Step], step: Step, rules: RuleSet) -> Iterator[Situation]:
    """Yield what a step did on standard modules. A click may both press one and let go of the button."""
    earlier, state = _before(step, steps), step.state or {}
    hold, focus = _hold_in_force(earlier), index_in_focus(state)
    name = None if focus is None else state["modules"][focus]["name"]
    if focus is not None and name in MODULE_IDS and is_press(step) and not (name == "BigButton" and hold):
        how = HOLD if step.action == GameActionType.hold else TAP
        yield Situation(rules, earlier, step, focus, how if name == "BigButton" else step.hit)
    if hold and step.action in _LETTING_GO:
        held = next(_moves(steps, hold, rules))
        if hold.grade == "progress":
            yield Situation(rules, earlier, step, held.module, RELEASE)
        else:  # the choice to hold was the mistake, unless it was so brief as to be a tap
            yield held if step.grade == "strike" else replace(held, part=TAP)


def _hold_in_force(steps: Sequence[Step]) -> Step | None:
    hold = None
    for step in turns_in_time(steps):
        focus = index_in_focus(step.state or {})
        is_on_button = focus is not None and (step.state or {})["modules"][focus]["name"] == "BigButton"
        if step.action in _LETTING_GO:
            hold = None
        elif step.action == GameActionType.hold and is_on_button and is_press(step):
            hold = hold or step
    return hold


def _is_a_choice(move: Situation) -> bool:
    """Say whether a correct move needed the manual. The last key of four does not, nor leaving an empty panel."""
    if move.name == "Keypad":
        return sum(isinstance(key, dict) and key["color"] != "green" for key in move.fields.values()) > 1
    if move.name == "WireSequence":
        return bool(dict(move.truth)["wires"])
    return move.part == JUDGED_PARTS.get(move.name, move.part)
