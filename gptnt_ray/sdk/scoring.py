"""What the `score` command does, from Python."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.plan.asked import read_asked
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.scores import scores_table
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.scoring.run import Scoring, run_settings
from gptnt_ray.scoring.scorer import find_scorer
from gptnt_ray.sdk.running import Arguments, Log, warn_of_owed
from gptnt_ray.usercode.constants import called_by_script


@called_by_script()
def score(
    directory: str | Path,
    scorer: str | Path | Callable[..., Any],
    *,
    name: str | None = None,
    judge: str | None = None,
    provider: str | None = None,
    overrides: Sequence[str] = (),
    address: str | None = None,
) -> pl.DataFrame:
    """Score a run's finished games, and give the scorer's rows of `scores`. `overrides` are the judge's KEY=VALUE."""
    Arguments()  # for the keys in .env
    path, found = locate(directory), find_scorer(scorer, name)
    asked = read_asked(judge, provider, None, overrides, run_settings(path)) if judge else None
    progress = Scoring(path, found, asked).run(Log(), address).progress
    warn_of_owed(progress, "score", depth=5)
    return scores_table(RunFolder(path), [found.name])
