"""The `status` command."""

from collections.abc import Sequence
from pathlib import Path

import click

from gptnt_ray.analysis.labels import Row, setup_columns
from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import FAILED, json_option, show, show_json, show_table, split_args
from gptnt_ray.config.urls import scheme_of

output_option = click.option(
    "--output", type=RUN_FOLDER, metavar="DIR", help="The run folder, or s3://BUCKET/NAME. [default: output/MANIFEST]"
)
multirun_option = click.option(
    "--multirun",
    "-m",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(multirun=value),
    help="Play a condition for each value of KEY=A,B, in Hydra's grammar.",
)
_OF_A_RUN_FOLDER = ("spending", "activity", "directives", "gpu_time")
_COUNTS = {
    "Planned": "planned",
    "Done": "done",
    "Unfinished": "unfinished",
    "Failed": "failed",
    "Not attempted": "not_attempted",
}


def is_multirun() -> bool:
    """Say whether the command was given -m."""
    return bool(click.get_current_context().meta["multirun"])


@click.command()
@click.argument("arguments", nargs=-1, metavar="[DIR | MANIFEST [KEY=VALUE]...]")
@multirun_option
@output_option
@json_option
def status(arguments: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """Say which games are done, unfinished, failed or not attempted. Exits with 1 if any are owed."""
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.results.status import status_rows
    from gptnt_ray.results.storage.remote import locate

    name, overrides = split_args(arguments)
    if name and scheme_of(name) and not overrides:
        output, name = locate(name), None
    specs = (path for path in Path(name or "").glob("*.json") if path.stem not in _OF_A_RUN_FOLDER)
    is_spec_folder = name and not RunFolder(Path(name)).exists and any(specs)
    if not overrides and not is_spec_folder and (Path(name).is_dir() if name else output):
        folder = RunFolder(Path(name or output or ""))
        planned = folder.record().plan
    else:
        from gptnt_ray.cluster.startup import persistent_folder
        from gptnt_ray.experiments.manifest_file import read_manifest
        from gptnt_ray.plan.plan import make_plan

        file = read_manifest(name, overrides, multirun=is_multirun())
        folder = RunFolder(persistent_folder(output or file.default_output))
        planned = make_plan(file, folder=folder.path).setups()
    rows = status_rows(planned, folder)
    if as_json:
        show_json(rows)
    else:
        show_status(rows)
    if any(row["owed"] for row in rows):
        raise click.exceptions.Exit(FAILED)


def show_status(rows: Sequence[Row]) -> None:
    """Print each setup's games, and the causes of any failures."""
    header, names = setup_columns(rows)
    table = [[*cells, *(row[key] for key in _COUNTS.values())] for cells, row in zip(names, rows, strict=True)]
    show_table([*header, *_COUNTS], table, left=len(header))
    for cause in list(dict.fromkeys(cause for row in rows for cause in row["causes"]))[:5]:
        show(f"Failed: {cause}")
    if any(row["running"] for row in rows):
        show("A run is in progress. Running games count as unfinished.")
