"""Where a run's time went, and what would make it quicker."""

from pathlib import Path

import polars as pl

from gptnt_ray.results.tables import load, reporting_damage

_NOTABLE_SHARE = 0.1
_SLOWDOWN = 1.5
_FEWEST_CALLS = 20


def time_use(directory: Path) -> str | None:
    """Say where a run's turn time went, and whether more rooms would help. Return None if no model was called."""
    tables = load(directory)
    calls = tables.steps.filter(pl.col("calls_in_flight").is_not_null(), is_reflection=False)
    calls = calls.join(tables.games.select("game_id", "defuser", "expert", "clock", "retries"), on="game_id")
    seconds = pl.col("model_seconds")
    load_share = pl.col("calls_in_flight") / pl.col("calls_in_flight").max()
    # The slowdown is how much longer an endpoint takes at its busiest than at half that load or less.
    busy, quiet = seconds.filter(load_share > 0.75), seconds.filter(load_share <= 0.5)
    is_timed = pl.col("clock").is_in(("model", "wall"))
    # With no retry, a timed call can only have waited for a limit. The first few do while the limit is found.
    has_waited = (pl.col("waited_seconds") > _NOTABLE_SHARE * seconds).filter(is_timed, pl.col("retries") == 0)
    by_seat = calls.group_by("role", pl.when(role="defuser").then("defuser").otherwise("expert").alias("player")).agg(
        pl.col("model_seconds", "waited_seconds", "harness_seconds").sum(),
        slowdown=pl.when(quiet.len() >= _FEWEST_CALLS).then(busy.median() / quiet.median()),
        is_held=has_waited.mean() > 0.5,
        has_limits=(~is_timed | (pl.col("retries") > 0)).any(),
    )
    totals = by_seat.select(pl.col("^.*_seconds$").sum(), pl.col("slowdown", "is_held", "has_limits").max())
    with reporting_damage(directory):
        *parts, slowdown, is_held, has_limits = totals.collect().row(0)
    if not (total := sum(parts)):
        return None
    model, waiting, harness = (part / total for part in parts)
    if is_held:
        advice = (
            "More rooms would not help: async calls already wait. They are held to your limits, and to the load at "
            "which the endpoint does not slow down. With `clock: tokens` only your limits would hold."
        )
    elif waiting > _NOTABLE_SHARE and has_limits:
        advice = "More rooms would not help: calls already wait for a limit or a retry."
    elif harness > _NOTABLE_SHARE:
        advice = "More rooms would help only with more CPUs."
    elif slowdown and slowdown > _SLOWDOWN:
        advice = f"More rooms would help little: replies took {slowdown:.1f} times as long at full load."
    else:
        advice = "More rooms should help, for as long as the endpoints keep up."
    return f"model {model:.0%}, rate limits {waiting:.0%}, harness {harness:.0%}. {advice}"
