"""Where a run's time went, and what would make it quicker."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from gptnt_ray.results.activity import read_activity
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.tables import load, reporting_damage

_NOTABLE_SHARE = 0.1
_SLOWDOWN = 1.5
_FEWEST_CALLS = 20
_SEAT = ("is_defuser", "player")


def time_use(directory: Path) -> str | None:
    """Say where a run's turn time went, and whether more rooms would help. Return None if no model was called."""
    tables = load(directory)
    games = tables.games.select("game_id", pl.col("defuser", "expert", "clock").cast(pl.Categorical), "retries")
    calls = tables.steps.filter(pl.col("calls_in_flight").is_not_null(), is_reflection=False)
    # Left to choose a side, Polars would first hold all the steps in memory.
    calls = calls.join(games, on="game_id", build_side="force_right").with_columns(
        is_defuser=pl.col("role") == "defuser", player=pl.when(role="defuser").then("defuser").otherwise("expert")
    )
    is_timed = pl.col("clock").is_in(("model", "wall"))
    # With no retry, a timed call can only have waited for a limit. The first few do while the limit is found.
    is_slow = pl.col("waited_seconds") > _NOTABLE_SHARE * pl.col("model_seconds")
    by_seat = calls.group_by(_SEAT).agg(
        pl.col("model_seconds", "waited_seconds", "harness_seconds").sum(),
        is_held=pl.when(is_timed, pl.col("retries") == 0).then(is_slow).mean() > 0.5,
        has_limits=(~is_timed | (pl.col("retries") > 0)).any(),
    )
    totals = by_seat.select(pl.col("^.*_seconds$").sum(), pl.col("is_held", "has_limits").max())
    with reporting_damage(directory):
        *parts, is_held, has_limits = totals.collect().row(0)
        slowdown = max(_slowdowns(calls), default=None)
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
    elif read_activity(RunFolder(tables.directory)).rooms:
        advice = "`rooms: auto` chose the number of games at once."
    else:
        advice = "More rooms should help, for as long as the endpoints keep up."
    return f"model {model:.0%}, rate limits {waiting:.0%}, harness {harness:.0%}. {advice}"


def _slowdowns(calls: pl.LazyFrame) -> Iterator[float]:
    """Yield how much longer each seat's endpoint takes at its busiest than at half that load or less."""
    timed = calls.select(*_SEAT, pl.col("calls_in_flight").cast(pl.UInt32), "model_seconds").collect()
    seconds, load_share = pl.col("model_seconds"), pl.col("calls_in_flight") / pl.col("calls_in_flight").max()
    busy, quiet = seconds.filter(load_share > 0.75), seconds.filter(load_share <= 0.5)
    slowdown = pl.when(quiet.len() >= _FEWEST_CALLS).then(busy.median() / quiet.median())
    for seat in timed.lazy().select(_SEAT).unique().collect().iter_rows(named=True):  # all at once would need a copy
        if (value := timed.filter(**seat).select(slowdown).item()) is not None:
            yield value
