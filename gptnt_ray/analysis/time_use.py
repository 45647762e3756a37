"""Where a run's turns spent their time, and whether more rooms would make it faster."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gptnt_ray.results.tables import load, reporting_damage

_NOTABLE_SHARE = 0.1
_SLOWDOWN = 1.5
_FEWEST_CALLS = 20


@dataclass(frozen=True)
class TimeUse:
    """The shares of turn time that went to the model, to waiting for rate limits, and to our own code."""

    model: float
    waiting: float
    harness: float
    slowdown: float
    """How much longer an endpoint takes at its busiest than at half that load or less; the worst of them."""

    @property
    def advice(self) -> str:
        if self.waiting > _NOTABLE_SHARE:
            return "More rooms would not help: calls already wait for a limit or a retry."
        if self.harness > _NOTABLE_SHARE:
            return "More rooms would help only with more CPUs."
        if self.slowdown > _SLOWDOWN:
            return f"More rooms would help little: replies took {self.slowdown:.1f} times as long at full load."
        return "More rooms should help, for as long as the endpoints keep up."

    def __str__(self) -> str:
        return f"model {self.model:.0%}, rate limits {self.waiting:.0%}, harness {self.harness:.0%}. {self.advice}"


def time_use(directory: Path) -> TimeUse | None:
    """Measure where a run's time went. Return None if no model was called."""
    tables = load(directory)
    players = tables.games.select("game_id", "defuser", "expert")
    calls = (
        tables.steps.filter(pl.col("calls_in_flight").is_not_null(), is_reflection=False)
        .select("game_id", "role", "calls_in_flight", "model_seconds", "waited_seconds", "harness_seconds")
        .join(players, on="game_id")
    )
    seconds = pl.col("model_seconds")
    load_share = pl.col("calls_in_flight") / pl.col("calls_in_flight").max()
    busy, quiet = seconds.filter(load_share > 0.75), seconds.filter(load_share <= 0.5)
    by_seat = calls.group_by("role", pl.when(role="defuser").then("defuser").otherwise("expert").alias("player")).agg(
        pl.col("model_seconds", "waited_seconds", "harness_seconds").sum(),
        slowdown=pl.when(quiet.len() >= _FEWEST_CALLS).then(busy.median() / quiet.median()),
    )
    with reporting_damage(directory):
        *parts, slowdown = by_seat.select(pl.col("^.*_seconds$").sum(), pl.col("slowdown").max()).collect().row(0)
    if not (total := sum(parts)):
        return None
    model, waiting, harness = (part / total for part in parts)
    return TimeUse(model, waiting, harness, slowdown or 1)
