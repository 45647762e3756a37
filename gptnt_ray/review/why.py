"""For each setup of a run: why its games were lost, and each module's rate beside chance."""

from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.summary import summarise
from gptnt_ray.results.chance import chance_by_module
from gptnt_ray.results.diagnosis import LOSS_REASONS
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.stored import Setup
from gptnt_ray.results.tables import load

Row = dict[str, Any]
_RATE_KEYS = ("games", "solved", "rate", "ci_low", "ci_high")
_is_graded = pl.col("wasted_turns").is_not_null()
_FIGURES = {
    "graded_games": _is_graded.sum(),
    "games_with_progress": pl.col("seconds_to_first_progress").count(),
    "median_seconds_to_first_progress": pl.col("seconds_to_first_progress").median(),
    "graded_turns": pl.col("turns").filter(_is_graded).sum(),
    "wasted_turns": pl.col("wasted_turns").sum(),
    "games_with_strike": pl.col("recovered_after_strike").count(),
    "recovered_after_strike": pl.col("recovered_after_strike").sum(),
    "games_needing_edgework": pl.col("edgework_seen").count(),
    "edgework_seen": pl.col("edgework_seen").sum(),
    "format_errors": pl.col("format_errors").sum(),
}


def explain(directory: Path) -> list[Row]:
    """One row for each setup, over its finished games."""
    games = load(directory).games.filter(status="finished").drop("final_state").collect()
    by_module = summarise([directory], ["module"])
    rows = []
    for total in summarise([directory]):
        own = games.filter(setup_id=total["setup_id"])
        chance = chance_by_module([RunFolder(directory)], own)
        lost = own.filter(pl.col("outcome") != "solved")["loss_reason"].fill_null("unknown").to_list()
        rows.append(
            {
                **{key: total[key] for key in (*Setup.model_fields, *_RATE_KEYS, "errors", "owed")},
                **own.select(**_FIGURES).row(0, named=True),
                "loss_reasons": {reason: lost.count(reason) for reason in (*LOSS_REASONS, "unknown") if reason in lost},
                "modules": [
                    {**{key: row[key] for key in ("module", *_RATE_KEYS)}, "chance_rate": chance.get(row["module"])}
                    for row in by_module
                    if row["setup_id"] == total["setup_id"]
                ],
            }
        )
    return rows
