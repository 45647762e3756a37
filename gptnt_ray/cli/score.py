"""The `score` command, and what `arena` shares with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gptnt_ray.cli.asking import address_option, asked_player, exit_if_owed, provider_option
from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import dollars, json_option, manifest_args, say, show, show_json, show_table
from gptnt_ray.config.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.plan.asked import AskedPlayer
    from gptnt_ray.runner.progress import RunProgress
    from gptnt_ray.scoring.scorer import Scorer

judge_option = click.option("--judge", metavar="PLAYER", help="The model that the scorer asks.")


def apply_scorer(directory: Path, scorer: "Scorer", judge: "AskedPlayer | None", address: str | None) -> "RunProgress":
    """Score the games that are owed, and say what was done."""
    from gptnt_ray.cli.progress import watching
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.results.spending import read_spending
    from gptnt_ray.scoring.run import Scoring

    scoring, before = Scoring(directory, scorer, judge), read_spending(RunFolder(directory))
    with watching() as display:
        scored = scoring.run(display, address)
    progress, cost = scored.progress, scored.progress.spent_usd - before
    counts = f"{progress.finished} of {progress.planned} finished games, {progress.finished - scored.earlier} just now"
    say(f"{scorer.name}, version {scored.version}, has scored {counts}{f' for {dollars(cost)}' if cost > 0 else ''}.")
    if scored.has_changed:
        say("Its scores are not those that it gave before, so something that it reads has changed. They are replaced.")
    return progress


@click.command()
@click.argument("directory", type=RUN_FOLDER, metavar="DIR")
@manifest_args
@click.option("--scorer", required=True, metavar="NAME_OR_PATH", help="blame, module:function, or a rubric's file.")
@click.option("--name", help="What the score is called. [default: the function's or the file's name]")
@judge_option
@provider_option
@address_option
@json_option
def score(
    directory: Path,
    arguments: Sequence[str],
    scorer: str,
    name: str | None,
    judge: str | None,
    provider: str | None,
    address: str | None,
    as_json: bool,
) -> None:
    """Apply a Python function, or a model judge with a rubric, to a run's finished games.

    The scores are kept in the folder, and the judge is never asked the same twice. It has the run's cap,
    limits, prices and serving. A MANIFEST or KEY=VALUE changes them, as in budget_usd=50.
    """
    from gptnt_ray.scoring.run import run_settings
    from gptnt_ray.scoring.scorer import find_scorer

    if judge is None and (arguments or provider):
        raise InputError(f"{[*arguments, '--provider'][0]} is for the judge, and there is no --judge.")
    settings, found = run_settings(directory), find_scorer(scorer, name)
    progress = apply_scorer(
        directory, found, asked_player(judge, provider, arguments, settings) if judge else None, address
    )
    _show_scores(directory, found.name, as_json)
    exit_if_owed(progress, "games")


def _show_scores(directory: Path, scorer: str, as_json: bool) -> None:
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.results.scores import scores_table

    table = scores_table(RunFolder(directory), [scorer])
    if as_json:
        show_json(table.to_dicts())
    elif names := table["scorer"].unique(maintain_order=True).to_list():
        rows = [(name, table.filter(scorer=name).drop_nulls("value")) for name in names]
        counts = [(name, each["game_id"].n_unique(), len(each.drop_nulls("step"))) for name, each in rows]
        show_table(("Score", "Games", "Steps"), counts, left=1)
        show(f"\nSee one by setup with: gptnt-ray results {RunFolder(directory).name} --measure {names[0]}")
