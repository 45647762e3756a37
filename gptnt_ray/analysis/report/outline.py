"""Read a report's folders, and put its sections in order."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.comparing import ablation_tables
from gptnt_ray.analysis.report.contents import Heading, Note, Report, Section
from gptnt_ray.analysis.report.setups import Setups
from gptnt_ray.analysis.report.skills import skill_sections
from gptnt_ray.analysis.report.suites import suite_sections
from gptnt_ray.analysis.report.sweeps import sweep_sections
from gptnt_ray.analysis.study import read_study
from gptnt_ray.config.errors import InputError
from gptnt_ray.results.statics import find_statics

_MARKS_OF_GAMES = {"run.json", "experiments.parquet"}
_ABLATIONS = (
    "Each ablation takes one difficulty away. Where the solve rate rises, that difficulty was losing games. A change "
    "is against normal play, paired by mission, and corrected for the comparisons in their table."
)


def read_report(directories: Sequence[Path], title: str, measure: str | None, missions: Sequence[str]) -> Report:
    """Work out a report from run folders, bundles and static evaluations. A copy of any of them counts once."""
    statics = {directory: find_statics(directory) for directory in directories}
    summaries = list({each.model_dump_json(): each for found in statics.values() for each in found.values()}.values())
    totals = {"Static evaluations": len(summaries)} if summaries else {}
    if not (with_games := [each for each in directories if not statics[each] or _has_games(each)]):
        if measure or missions:
            raise InputError(
                "--measure and --missions are about games, and these folders hold only static evaluations."
            )
        return Report(title, totals, [], list(skill_sections(summaries, None)))
    setups = Setups(read_study(with_games, measure=measure, missions=missions))
    if not setups.rows and not summaries:
        raise InputError("there are no games to report yet.")
    titles = {"games": "Finished games"} | {key: key.title() for key in labels.BESIDE}
    counts = {name: sum(row[key] for row in setups.rows) for key, name in titles.items()}
    notes = [f"Only the missions with {setups.study.mission_filter} are counted."] if missions else []
    sections = [
        *_ablations(setups),
        *sweep_sections(setups),
        *suite_sections(setups),
        *skill_sections(summaries, setups),
    ]
    return Report(title, {"Setups": len(setups.rows), **counts, **totals}, notes, sections)


def _has_games(directory: Path) -> bool:
    return any(_MARKS_OF_GAMES.intersection(files) for _, _, files in os.walk(directory, followlinks=True))


def _ablations(setups: Setups) -> Iterator[Section]:
    if blocks := [block for table in ablation_tables(setups.study) for block in (Heading(table.title or ""), table)]:
        caveats = labels.footnotes_for_print([row for row in setups.rows if row["ablation"]])
        yield Section("Ablations", "", caveats, [Note(_ABLATIONS), *blocks])
