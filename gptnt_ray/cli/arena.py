"""The `arena` command."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.analysis.labels import score_table, setup_columns
from gptnt_ray.cli.asking import exit_if_owed
from gptnt_ray.cli.compare import show_comparisons
from gptnt_ray.cli.printing import INTERRUPTED, say, show, show_json
from gptnt_ray.cli.run import manifest_of, play_batch, prepare_to_play, run
from gptnt_ray.cli.score import apply_scorer, judge_option
from gptnt_ray.cli.tables import measure_option, show_footnotes, show_tables

if TYPE_CHECKING:
    from gptnt_ray.experiments.manifest_file import ManifestFile
    from gptnt_ray.plan.plan import Plan
    from gptnt_ray.scoring.arena import Measuring


@click.command(params=list(run.params))
@measure_option
@click.option("--scorer", metavar="NAME_OR_PATH", help="Score the games first. Its only score is the default measure.")
@judge_option
def arena(
    arguments: tuple[str, ...],
    rooms: str | None,
    measure: str | None,
    scorer: str | None,
    judge: str | None,
    **options: Any,
) -> None:
    """Play a manifest's conditions on the same missions, and compare each with the first.

    It resumes as `run` does. After Ctrl-C it shows what has finished.
    """
    prepare_to_play(options)
    file = manifest_of(arguments, rooms)
    from gptnt_ray.runner.arena import check_arena
    from gptnt_ray.scoring.arena import read_measuring

    check_arena(file)
    measuring = read_measuring(file, options["output"] or file.default_output, measure, scorer, judge)
    if scorer and not options["dry_run"]:
        _play_and_score(file, measuring, options | {"judge": judge})
    else:
        play_batch(file, partial(_show_verdicts, measuring), judge=judge, **options)


def _play_and_score(file: "ManifestFile", measuring: "Measuring", options: dict[str, Any]) -> None:
    """Score the games that have finished, even if others are owed. After Ctrl-C nothing more is spent."""
    played: list[tuple[Plan, Path, bool]] = []
    status, progress = 0, None
    try:
        play_batch(file, lambda *each: played.append(each), **options)
    except click.exceptions.Exit as ending:
        status = ending.exit_code
    [(plan, directory, as_json)] = played
    if measuring.scorer and status != INTERRUPTED:
        progress = apply_scorer(directory, measuring.scorer, measuring.judge, options["address"])
    _show_verdicts(measuring, plan, directory, as_json, is_scored=bool(progress and progress.finished))
    if progress:
        exit_if_owed(progress, "games' scores")
    raise click.exceptions.Exit(status)


def _show_verdicts(
    measuring: "Measuring", plan: "Plan", directory: Path, as_json: bool, *, is_scored: bool = False
) -> None:
    from gptnt_ray.analysis import summary
    from gptnt_ray.runner.arena import verdicts

    measure, notes = measuring.chosen(directory, is_scored=is_scored)
    for note in notes:
        say(note)
    found = verdicts(plan, directory, measure=measure)
    for cells in setup_columns([dict(setup) for setup in found.waiting])[1]:
        say(f"Not compared, since it has begun no mission in common with its baseline yet: {'  '.join(cells)}")
    if as_json:
        show_json(found.rows)
        return
    order = list(plan.resolved)
    scores = [row for row in summary.scores(found.study) if row["setup_id"] in plan.resolved]
    show_tables(score_table(sorted(scores, key=lambda row: order.index(row["setup_id"]))))
    show("")
    show_comparisons(found.rows)
    if found.planned > 1:
        show(f"Corrected for {found.planned} comparisons.")
    show_footnotes(scores)
