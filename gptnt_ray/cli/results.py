from pathlib import Path

import click

from gptnt_ray.cli.arguments import directory_arguments
from gptnt_ray.cli.printing import json_option, say, show_json
from gptnt_ray.cli.score_table import show_footnotes, show_tables, show_time_use


@click.command()
@directory_arguments
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help="Split each setup by module, seed, mission_key or attempt; or order the rows by suite, pairing or condition.",
)
@click.option("--matrix", is_flag=True, help="Lay the rates out as Defuser by Expert.")
@click.option("--pass-at", multiple=True, type=click.IntRange(min=1), metavar="K", help="Add pass@K. Repeatable.")
@click.option(
    "--export",
    "exports",
    multiple=True,
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Also write a .csv, .json, .parquet or .md file. Repeatable.",
)
@json_option
def results(
    directories: tuple[Path, ...],
    by: tuple[str, ...],
    matrix: bool,
    pass_at: tuple[int, ...],
    exports: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Print solve rates, with 95% intervals, for run folders and submission bundles."""
    from gptnt_ray.analysis.cross_play import matrices
    from gptnt_ray.analysis.export import check_export, export
    from gptnt_ray.analysis.score_tables import score_table
    from gptnt_ray.analysis.study import read_study
    from gptnt_ray.analysis.summary import scores, splits_in

    keys, ks = [key.strip() for value in by for key in value.split(",")], sorted(set(pass_at))
    splits = splits_in(keys)
    for path in exports:
        check_export(path)
    study = read_study(directories)
    rows = scores(study, keys, ks)
    tables = [each.table() for each in matrices(study, rows, splits)] if matrix else []
    # A matrix has no place for solo play or for pass@k.
    if listed := [row for row in rows if not matrix or ks or row["expert"] is None]:
        tables.append(score_table(listed, splits, ks))
    for path in exports:
        export(path, rows, tables)
        say(f"Wrote {path}.")
    if as_json:
        show_json(rows)
    elif rows:
        show_tables(*tables)
        show_footnotes(rows)
        show_time_use(directories)
    else:
        say("There are no games yet.")
