"""An arena's scorer and measure. Both are checked before any game is paid for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gptnt_ray.cluster.startup import persistent_folder
from gptnt_ray.config.errors import InputError
from gptnt_ray.experiments.manifest_file import ManifestFile
from gptnt_ray.plan.asked import RUN_KEYS, AskedPlayer, read_asked
from gptnt_ray.results.folder import RunFolder
from gptnt_ray.results.measures import find_measure
from gptnt_ray.results.scores import scores_table
from gptnt_ray.results.storage.remote import locate
from gptnt_ray.runner.jobs import batch_of
from gptnt_ray.scoring.scorer import Scorer, find_scorer


@dataclass(frozen=True)
class Measuring:
    """What an arena was told to score its games with, and to compare."""

    measure: str | None
    scorer: Scorer | None
    judge: AskedPlayer | None

    @property
    def needs_scores(self) -> bool:
        """Whether the measure is to come from the scorer."""
        return self.scorer is not None and (self.measure or self.scorer.name).partition(".")[0] == self.scorer.name

    def chosen(self, directory: Path, *, is_scored: bool) -> tuple[str | None, list[str]]:
        """Return the measure to compare, and a note if that is the solve rate though there is a scorer."""
        if not (self.scorer and self.needs_scores):
            return self.measure, []
        names = sorted(scores_table(RunFolder(directory), [self.scorer.name])["scorer"].unique()) if is_scored else []
        if not names:
            return None, [f"{self.scorer.name} has not scored the games, so solve rates are compared."]
        if self.measure or len(names) == 1:
            return self.measure or names[0], []
        return None, [f"Solve rates are compared. To compare a score, name it as the measure: {', '.join(names)}."]


def read_measuring(
    file: ManifestFile,
    output: Path,
    measure: str | None,
    wanted: str | Path | Callable[..., Any] | None,
    judge: str | None,
) -> Measuring:
    """Check a measure, a scorer and its judge. The judge has the manifest's cap, limits, prices and serving."""
    scorer = find_scorer(wanted) if wanted else None
    if judge and not scorer:
        raise InputError("a judge is for a scorer, and none is given.")
    if scorer:
        scorer.check_judge(judge)
    settings = file.manifest.model_dump(mode="json", include=set(RUN_KEYS), exclude_none=True)
    measuring = Measuring(measure, scorer, read_asked(judge, defaults=settings) if judge else None)
    if measuring.judge:
        batch_of(measuring.judge, 1)
    if measure is not None and not measuring.needs_scores:
        find_measure(measure, [RunFolder(persistent_folder(locate(output)))])
    return measuring
