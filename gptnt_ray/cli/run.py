from pathlib import Path

import click

from gptnt_ray.cli.arguments import manifest_arguments, split_arguments
from gptnt_ray.cli.printing import FAILED, INTERRUPTED, json_option, say, show, show_json
from gptnt_ray.cli.score_table import show_footnotes, show_scores, show_time_use
from gptnt_ray.cli.status import output_option


@click.command()
@manifest_arguments
@output_option
@click.option("--rooms", type=click.IntRange(min=1), help="Games at once, in place of the manifest's number.")
@click.option("--address", metavar="HOST:PORT", help="Play on this Ray cluster, from one of its nodes. Or `auto`.")
@click.option("--dry-run", is_flag=True, help="Check everything, and forecast cost and time, but call no model.")
@json_option
def run(
    arguments: tuple[str, ...],
    output: Path | None,
    rooms: int | None,
    address: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Play the games that a manifest still owes. With no manifest, play the quickstart.

    KEY=VALUE sets a key of the manifest by its dotted path, such as only.modules=[Wires,Maze].
    """
    from gptnt_ray.experiments.manifest_file import read_manifest

    name, overrides = split_arguments(arguments)
    file = read_manifest(name, [*overrides, *([f"rooms={rooms}"] if rooms else [])])

    from gptnt_ray.analysis.summary import summarise
    from gptnt_ray.cli.progress import watching
    from gptnt_ray.workflows.plan import make_plan
    from gptnt_ray.workflows.run import Run

    plan = make_plan(file)
    job = Run(plan, output or file.default_output, address)
    directory = job.folder.path
    for note in plan.notes():
        say(f"Note: {note}")
    say(f"{job.tally.owed} of {job.tally.planned} games to play. Results go to {directory}.")
    if dry_run:
        from gptnt_ray.cli.dry_run import show_dry_run

        show_dry_run(plan, job, as_json)
        return
    with watching() as progress:
        job.play(progress)

    rows = summarise([directory])
    if as_json:
        show_json(rows)
    else:
        if len(rows) == 1 and len(by_module := summarise([directory], ["module"])) > 1:
            show_scores(by_module, ["module"])
            show("")
        show_scores(rows)
        show_footnotes(rows)
        show_time_use([directory])
    for player, reason in job.tally.stopped.items():
        say(f"{player} was stopped: {reason}")
    if job.tally.owed:
        say(f"{job.tally.owed} games are still owed. The same command will play them.")
    if job.tally.was_interrupted or job.tally.owed:
        raise click.exceptions.Exit(INTERRUPTED if job.tally.was_interrupted else FAILED)
