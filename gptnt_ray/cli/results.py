"""The `results` command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from gptnt_ray.analysis.labels import score_table
from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import directory_args, json_option, say, show_json
from gptnt_ray.cli.tables import show_footnotes, show_tables, show_time_use

_BY_HELP = "Split each setup by module, seed, mission_key or attempt; or order the rows by suite, pairing or condition."
_file_option = partial(click.option, type=FILE, metavar="FILE")


@click.command()
@directory_args
@click.option("--by", multiple=True, metavar="KEY", help=_BY_HELP)
@click.option("--matrix", is_flag=True, help="Lay the rates out as Defuser by Expert.")
@click.option("--pass-at", multiple=True, type=click.IntRange(min=1), metavar="K", help="Add pass@K. Repeatable.")
@_file_option("--export", "exports", multiple=True, help="Also write a .csv, .json, .parquet or .md file. Repeatable.")
@json_option
def results(
    directories: Sequence[Path],
    by: Sequence[str],
    matrix: bool,
    pass_at: Sequence[int],
    exports: Sequence[Path],
    as_json: bool,
) -> None:
    """Print solve rates, with 95% intervals, for run folders and submission bundles."""
    from gptnt_ray.analysis import cross_play, export, summary
    from gptnt_ray.analysis.study import read_study

    keys = [key.strip() for value in by for key in value.split(",")]
    ks = sorted(set(pass_at))
    splits = summary.splits_in(keys)
    for path in exports:
        export.check_export(path)
    study = read_study(directories)
    rows = summary.scores(study, keys, ks)
    tables = [each.table() for each in cross_play.matrices(study, rows, splits)] if matrix else []
    # A matrix has no place for solo play or for pass@k.
    if listed := [row for row in rows if not matrix or ks or row["expert"] is None]:
        tables.append(score_table(listed, splits, ks))
    for path in exports:
        export.export(path, rows, tables)
        say(f"Wrote {path}.")
    if as_json:
        show_json(rows)
    elif rows:
        show_tables(*tables)
        show_footnotes(rows)
        show_time_use(directories)
    else:
        say("There are no games yet.")
