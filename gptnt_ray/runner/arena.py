"""Compare each condition of a run with its first, on the missions that both have begun."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gptnt_ray.analysis.comparing import comparisons, for_a_measure
from gptnt_ray.analysis.labels import WITHOUT_VALUE, Row
from gptnt_ray.analysis.sides import Matching, sides_of
from gptnt_ray.analysis.study import COUNTS, Study, read_study
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.plan.plan import Plan
from gptnt_ray.results.records import Setup

_FIGURES = {
    **dict.fromkeys(("missions", "pairs", "baseline_solved", "candidate_solved"), pl.Int64),
    **dict.fromkeys(("difference", "ci_low", "ci_high", "confidence", "p_value", "p_adjusted"), pl.Float64),
    "verdict": pl.String,
    **dict.fromkeys(("difference_low", "difference_high"), pl.Float64),
    **dict.fromkeys((*COUNTS, "uncertain_games"), pl.Int64),
    "depends_on_uncertain_games": pl.Boolean,
}


@dataclass(frozen=True)
class Verdicts:
    """The comparisons of an arena that can be made so far, and the setups that are still waiting for one."""

    study: Study
    rows: list[Row]
    waiting: list[Setup]
    """Those that have begun no mission in common with their baseline yet."""

    @property
    def planned(self) -> int:
        """How many comparisons there will be."""
        return len(self.rows) + len(self.waiting)


def check_arena(file: ManifestFile) -> None:
    """Raise InputError unless the manifest has conditions to compare."""
    if len(file.manifest.conditions) < 2:
        example = "{stock: {}, careful: {instructions: Read back before cutting.}}"
        raise file.error("conditions", f"an arena needs two or more, and the first is the baseline: {example}")


def verdicts(plan: Plan, directory: Path, *, detect: float = 0.1, measure: str | None = None) -> Verdicts:
    """Compare the plan's own games. The correction is for every planned comparison, made yet or not."""
    study = read_study([directory], measure=measure)
    sides = {side.setup["setup_id"]: side for side in sides_of(study.games.filter(pl.col("game_id").is_in(plan.games)))}
    planned = dict.fromkeys((baseline, other) for baseline, *others in plan.comparable for other in others)
    ready = [(a, b) for a, b in planned if a in sides and b in sides and sides[a].missions & sides[b].missions]
    matching = Matching([(sides[a], sides[b]) for a, b in ready], [])
    rows = comparisons(study, matching, detect=detect, corrected=True, family=len(planned))
    return Verdicts(study, rows, [plan.resolved[b].record for a, b in planned if (a, b) not in ready])


def verdict_table(rows: list[Row], *, has_measure: bool = False) -> pl.DataFrame:
    """Turn the comparisons into a table. Its counts of games, such as `errors`, are for both sides."""
    schema, flat = _schema(has_measure), []
    for row in rows:
        counts = {
            key: row["baseline"][key] + row["candidate"][key] for key in (*COUNTS, *WITHOUT_VALUE) if key in schema
        }
        flat.append({**row, **row["candidate"], **counts, "baseline": row["baseline"]["condition"]})
    return pl.DataFrame([{key: row[key] for key in schema} for row in flat], schema)


def _schema(has_measure: bool) -> dict[str, Any]:
    schema: dict[str, Any] = dict.fromkeys(("suite", "defuser", "expert", "baseline", "condition"), pl.String)
    if not has_measure:
        return schema | _FIGURES
    totals = dict.fromkeys(("baseline_total", "candidate_total", "baseline_mean", "candidate_mean"), pl.Float64)
    figures = {for_a_measure(key): kind for key, kind in _FIGURES.items()}
    return schema | {"measure": pl.String} | figures | totals | dict.fromkeys(WITHOUT_VALUE, pl.Int64)
