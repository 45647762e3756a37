"""The part of a bomb's last state that decides a score, and the columns that follow from it."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from gptnt_ray.game.state import BombOutcome

VALID_OUTCOMES = ("solved", "timeout", "strikeout")


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, allow_inf_nan=False)


class _Timer(_Part):
    seconds_remaining: float


class _Module(_Part):
    name: str
    is_solved: bool


class FinalState(_Part):
    seed: int
    max_strikes: int = 3
    strikes: list[str] | None
    is_solved: bool
    is_detonated: bool
    timer_module: _Timer
    modules: list[_Module]

    @property
    def outcome(self) -> BombOutcome:
        if self.is_solved or (self.modules and all(module.is_solved for module in self.modules)):
            return BombOutcome.solved
        if not self.is_detonated:
            return BombOutcome.incomplete
        if self.timer_module.seconds_remaining <= 0:
            return BombOutcome.timeout
        return BombOutcome.strikeout if len(self.strikes or ()) >= self.max_strikes else BombOutcome.detonated

    @property
    def columns(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome.value,
            "is_solved": self.outcome == "solved",
            "is_detonated": self.outcome in ("timeout", "strikeout", "detonated"),
            "is_timed_out": self.outcome == "timeout",
            "is_strike_out": self.outcome == "strikeout",
            "seconds_remaining": self.timer_module.seconds_remaining,
            "strike_count": len(self.strikes or ()),
            "num_modules_solved": sum(module.is_solved for module in self.modules),
        }
