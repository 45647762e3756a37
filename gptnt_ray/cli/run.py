"""The `run` command, and what `arena` shares with it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.analysis.labels import score_table
from gptnt_ray.cli.printing import FAILED, INTERRUPTED, json_option, manifest_args, say, show, show_json, split_args
from gptnt_ray.cli.status import is_multirun, multirun_option, output_option
from gptnt_ray.cli.tables import show_footnotes, show_tables, show_time_use
from gptnt_ray.system.process import freeze_heap, postpone_collection

if TYPE_CHECKING:
    from gptnt_ray.experiments.manifest_file import ManifestFile
    from gptnt_ray.plan.plan import Plan
    from gptnt_ray.runner.progress import RunProgress

_ShowResults = Callable[["Plan", Path, bool], None]


def prepare_to_play(options: dict[str, Any]) -> None:
    """Have the actors' libraries loaded while this process loads its own, and plans."""
    postpone_collection()
    from gptnt_ray.cluster.startup import loading_ahead

    if not options["dry_run"]:
        click.get_current_context().with_resource(loading_ahead(options["address"]))


def manifest_of(arguments: tuple[str, ...], rooms: str | None) -> "ManifestFile":
    """Read the manifest that a command's arguments name, with their overrides."""
    from gptnt_ray.experiments.manifest_file import read_manifest

    name, overrides = split_args(arguments)
    return read_manifest(name, [*overrides, f"rooms={rooms}"] if rooms else overrides, multirun=is_multirun())


def play_batch(
    file: "ManifestFile",
    show_results: _ShowResults,
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    pilot: str | None = None,
    judge: str | None = None,
    **options: Any,
) -> None:
    """Play what is owed, and show the results however the games end, also after Ctrl-C."""
    from gptnt_ray.cli.progress import watching
    from gptnt_ray.plan.pilot import pilot_of, pilot_size
    from gptnt_ray.runner.output import planned_in
    from gptnt_ray.runner.run import Run

    size = None if pilot is None else pilot_size(pilot)
    directory, plan = planned_in(output or file.default_output, file, may_ask=not dry_run)
    job = Run(plan, directory, **options)
    if job.reason_not_to_play:
        job.decline(say, dry_run=dry_run)
        show_results(plan, directory, as_json)
        return
    for note in plan.notes():
        say(f"Note: {note}")
    whole = plan
    if size is not None:
        plan = pilot_of(whole, size)
        job = Run(plan, directory, **options)
        say(f"The pilot is {len(plan.games):,} of the {len(whole.games):,} planned games.")
    say(f"{job.progress.owed} of {job.progress.planned} games to play. Results go to {job.folder.name}.")
    if dry_run:
        from gptnt_ray.cli.dry_run import show_dry_run

        show_dry_run(plan, job, as_json, judge)
        return
    freeze_heap()
    with watching() as display:
        job.play(display)

    if plan.held_back and (rest := Run(whole, directory, **options)).progress.owed:
        from gptnt_ray.cli.dry_run import show_after_pilot

        show_after_pilot(whole, rest, as_json, judge, is_pilot_done=not job.progress.owed)
        sys.exit(_ending(job.progress, "of the pilot's games"))  # `arena` must not go on to score and compare a sample
    show_results(whole, directory, as_json)
    if status := _ending(job.progress, "games"):
        raise click.exceptions.Exit(status)


def _ending(progress: "RunProgress", games: str) -> int:
    """Say which players were stopped and what is still owed, and give the exit status."""
    for player, reason in progress.stopped.items():
        say(f"{player} was stopped: {reason}")
    if progress.owed:
        say(f"{progress.owed} {games} are still owed. The same command will play them.")
    if progress.owed or (progress.was_interrupted and progress.reflecting):
        return INTERRUPTED if progress.was_interrupted else FAILED
    return 0


@click.command()
@manifest_args
@multirun_option
@output_option
@click.option("--rooms", metavar="N|auto", help="Games at once, in place of the manifest's `rooms`.")
@click.option("--address", metavar="HOST:PORT", help="Play on this Ray cluster, from one of its nodes. Or `auto`.")
@click.option("--dry-run", is_flag=True, help="Check everything, and forecast cost and time, but call no model.")
@click.option("--pilot", metavar="5%|N", help="Play a fair sample of the games, and forecast the rest from it.")
@click.option("--play-again", is_flag=True, help="Play games that an earlier release or shell played under other ids.")
@json_option
def run(arguments: tuple[str, ...], rooms: str | None, **options: Any) -> None:
    """Play the games that a manifest still owes. With no manifest, play the quickstart.

    KEY=VALUE sets a key of the manifest by its dotted path, such as only.modules=[Wires,Maze].
    With -m, a condition's keys are swept: -m model_settings.temperature=0,0.6,1 plays three conditions.
    """
    prepare_to_play(options)
    play_batch(manifest_of(arguments, rooms), _show_results, **options)


def _show_results(plan: "Plan", directory: Path, as_json: bool) -> None:
    from gptnt_ray.analysis.summary import summarise

    rows = summarise([directory])
    if as_json:
        show_json(rows)
        return
    if len(rows) == 1 and len(by_module := summarise([directory], ["module"])) > 1:
        show_tables(score_table(by_module, ["module"]))
        show("")
    show_tables(score_table(rows))
    show_footnotes(rows)
    show_time_use([directory])
