"""For each setup of a run: why its games were lost, and each module's rate beside chance."""

from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.losses import play_figures
from gptnt_ray.analysis.study import IS_FINISHED, read_study
from gptnt_ray.analysis.summary import scores
from gptnt_ray.results.chance import chance_by_module
from gptnt_ray.results.diagnosis import LOSS_REASONS
from gptnt_ray.results.run_folder import RunFolder
from gptnt_ray.results.stored import Setup

Row = dict[str, Any]
_RATE_KEYS = ("games", "solved", "rate", "ci_low", "ci_high")


def explain(directory: Path) -> list[Row]:
    """One row for each setup, over its finished games."""
    RunFolder(directory).record()  # a bundle has no grades
    study = read_study([directory])  # once, so that the figures agree while a run goes on
    games, by_module = study.games.filter(IS_FINISHED), scores(study, ["module"])
    rows = []
    for total in scores(study):
        own = games.filter(setup_id=total["setup_id"])
        chance = chance_by_module([RunFolder(directory)], own)
        lost = own.filter(pl.col("outcome") != "solved")["loss_reason"].fill_null("unknown").to_list()
        rows.append(
            {
                **{key: total[key] for key in (*Setup.model_fields, *_RATE_KEYS, "errors", "owed")},
                **play_figures(own),
                "loss_reasons": {reason: lost.count(reason) for reason in (*LOSS_REASONS, "unknown") if reason in lost},
                "modules": [
                    {**{key: row[key] for key in ("module", *_RATE_KEYS)}, "chance_rate": chance.get(row["module"])}
                    for row in by_module
                    if row["setup_id"] == total["setup_id"]
                ],
            }
        )
    return rows
