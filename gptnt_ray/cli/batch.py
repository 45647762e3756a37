"""What `run` and `arena` have in common: their options, the playing, and the exit status."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gptnt_ray.cli.arguments import manifest_arguments, split_arguments
from gptnt_ray.cli.printing import FAILED, INTERRUPTED, json_option, say
from gptnt_ray.cli.status import output_option
from gptnt_ray.project.heap import expect_imports, settle_heap

if TYPE_CHECKING:
    from gptnt_ray.experiments.manifest_file import ManifestFile
    from gptnt_ray.workflows.plan import Plan

_OPTIONS = (
    manifest_arguments,
    output_option,
    click.option("--rooms", type=click.IntRange(min=1), help="Games at once, in place of the manifest's number."),
    click.option("--address", metavar="HOST:PORT", help="Play on this Ray cluster, from one of its nodes. Or `auto`."),
    click.option("--dry-run", is_flag=True, help="Check everything, and forecast cost and time, but call no model."),
    click.option("--play-again", is_flag=True, help="Play games that an earlier release played under other ids."),
    json_option,
)


def batch_options(command: Callable[..., Any]) -> Any:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def manifest_of(arguments: tuple[str, ...], rooms: int | None) -> "ManifestFile":
    expect_imports()
    from gptnt_ray.experiments.manifest_file import read_manifest

    name, overrides = split_arguments(arguments)
    return read_manifest(name, [*overrides, *([f"rooms={rooms}"] if rooms else [])])


def play_batch(
    file: "ManifestFile",
    show_results: Callable[["Plan", Path, bool], None],
    output: Path | None,
    address: str | None,
    dry_run: bool,
    play_again: bool,
    as_json: bool,
) -> None:
    """The results are shown however the games end, also after Ctrl-C."""
    from gptnt_ray.cli.progress import watching
    from gptnt_ray.cluster.connection import lasting
    from gptnt_ray.workflows.plan import make_plan
    from gptnt_ray.workflows.run import Run

    directory = lasting(output or file.default_output)
    plan = make_plan(file, folder=directory, may_ask=not dry_run)
    job = Run(plan, directory, address, play_again=play_again)
    if job.reason_not_to_play:
        job.decline(say, dry_run=dry_run)
        show_results(plan, directory, as_json)
        return
    for note in plan.notes():
        say(f"Note: {note}")
    say(f"{job.tally.owed} of {job.tally.planned} games to play. Results go to {directory}.")
    if dry_run:
        from gptnt_ray.cli.dry_run import show_dry_run

        show_dry_run(plan, job, as_json)
        return
    settle_heap()
    with watching() as progress:
        job.play(progress)

    show_results(plan, directory, as_json)
    for player, reason in job.tally.stopped.items():
        say(f"{player} was stopped: {reason}")
    if job.tally.owed:
        say(f"{job.tally.owed} games are still owed. The same command will play them.")
    if job.tally.was_interrupted or job.tally.owed:
        raise click.exceptions.Exit(INTERRUPTED if job.tally.was_interrupted else FAILED)
