"""Work out from a finished game's grades how it went, and why it was lost."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from gptnt_ray.episode.events import Step
from gptnt_ray.episode.journal import EpisodeResult
from gptnt_ray.game.actions import GameActionType
from gptnt_ray.game.game import WAIT, BombState, module_in_focus
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, NEEDY_MODULE_IDS

LOSS_REASONS = {
    "needy_strikes": "Struck out, with at least half of the strikes from needy modules.",
    "missed_edgework": "Struck out, with a strike on an unsolved module whose edgework had not been in view.",
    "wrong_moves": "Struck out on wrong moves, with no edgework missing for them.",
    "bad_format": "Timed out, and at least half of one player's turns were lost to replies that could not be used.",
    "never_zoomed": "Timed out without zooming into any module.",
    "only_wrong_moves": "Timed out after a strike, without a correct move on any module.",
    "no_progress": "Timed out with no move on any module that was right or gave a strike.",
    "stalled": "Timed out, with no correct move in the last quarter of the game.",
    "too_slow": "Timed out while still making correct moves.",
}
"""A lost game is given the first that fits."""
STALLED_AFTER = 0.75
"""The share of a game after which a timeout has no correct move, if it has stalled."""

PROVIDER_ERRORS = frozenset({"guardrail_violation", "server_error"})
"""A step with one of these got no reply, through no fault of the player's."""
_SPINS = (GameActionType.rotate_left, GameActionType.rotate_right)
"""These always change the view, though `bombSide` does not show it while the bomb is tilted."""


@dataclass(frozen=True)
class Diagnosis:
    """The columns of the games table that come from grades. Each is None where it does not apply."""

    format_errors: int
    seconds_to_first_progress: float | None = None
    wasted_turns: int | None = None
    recovered_after_strike: bool | None = None
    edgework_seen: bool | None = None
    loss_reason: str | None = None


def diagnose(result: EpisodeResult, *, has_oracle: bool = False) -> Diagnosis:
    """Diagnose a finished game. The real game has no grades, so only its format errors are known."""
    if has_oracle:  # it knows the edges, so the Defuser need not see them
        modules = [module.model_copy(update={"edgework_seen": None}) for module in result.modules]
        result = result.model_copy(update={"modules": modules})
    format_errors = sum(_is_malformed(step) and not step.is_reflection for step in result.steps)
    if result.outcome == "timeout" and all(step.is_reflection or step.role != "defuser" for step in result.steps):
        return Diagnosis(format_errors, loss_reason="never_zoomed")  # in real time a person's waiting leaves no step
    turns = [step for step in result.steps if step.correct_moves is not None]
    if not turns or result.final_state is None:
        return Diagnosis(format_errors)
    progress = [turn.game_time for turn in turns if turn.grade == "progress"]
    needed = [module.edgework_seen for module in result.modules if module.edgework_seen is not None]
    states = [*(turn.state or {} for turn in turns), result.final_state]
    return Diagnosis(
        format_errors,
        seconds_to_first_progress=min(progress, default=None),
        wasted_turns=sum(_is_wasted(turn, *around) for turn, around in zip(turns, pairwise(states), strict=True)),
        recovered_after_strike=_recovered(result),
        edgework_seen=all(needed) if needed else None,
        loss_reason=None if result.outcome == "solved" else next(_loss_reasons(result, turns, progress)),
    )


def _is_malformed(step: Step) -> bool:
    return not PROVIDER_ERRORS.issuperset(step.errors)


def _within_reach(state: BombState) -> list[Any]:
    """Return the state that a move can change. A needy module changes by itself, so only its focus counts."""
    return [state["bombSide"], state["modules"], [each.get("inFocus") for each in state.get("needyStatuses", ())]]


def _strikes(result: EpisodeResult) -> list[str]:
    return list((result.final_state or {}).get("strikes", ()))


def _is_wasted(turn: Step, before: BombState, after: BombState) -> bool:
    if turn.grade != "neutral" or turn.kind == "send_message" or not PROVIDER_ERRORS.isdisjoint(turn.errors):
        return False
    if turn.action in _SPINS:
        return False
    if turn.kind != "do_nothing":
        return _within_reach(before) == _within_reach(after)
    focus = module_in_focus(before)
    is_watching = focus is not None and focus["name"] in BLINKING_MODULE_IDS and not focus["isSolved"]
    return bool(turn.errors) or not (is_watching or any(move.startswith(WAIT) for move in turn.correct_moves or ()))


def _recovered(result: EpisodeResult) -> bool | None:
    """Whether every module that gave a strike was solved. A first strike that ends the game leaves no chance."""
    struck = [module.solved for module in result.modules if module.strikes]
    had_no_chance = result.outcome == "strikeout" and set(_strikes(result)[:-1]) <= set(NEEDY_MODULE_IDS)
    return all(struck) if struck and not had_no_chance else None


def _loss_reasons(result: EpisodeResult, turns: list[Step], progress: list[float]) -> Iterator[str]:
    if result.outcome == "strikeout":
        if 2 * sum(name in NEEDY_MODULE_IDS for name in _strikes(result)) >= max(1, len(_strikes(result))):
            yield "needy_strikes"
        if any(module.strikes and not module.solved and module.edgework_seen is False for module in result.modules):
            yield "missed_edgework"
        yield "wrong_moves"
    for role in ("defuser", "expert"):
        own = [step for step in result.steps if step.role == role and not step.is_reflection]
        if own and 2 * sum(step.kind == "do_nothing" and _is_malformed(step) for step in own) >= len(own):
            yield "bad_format"
    if not any(module_in_focus(state or {}) for state in (*(turn.state for turn in turns), result.final_state)):
        yield "never_zoomed"
    if not progress:
        yield "only_wrong_moves" if any(module.strikes for module in result.modules) else "no_progress"
    yield "stalled" if progress[-1] < STALLED_AFTER * result.steps[-1].game_time else "too_slow"
