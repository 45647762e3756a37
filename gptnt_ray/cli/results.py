"""The `results` command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gptnt_ray.analysis.labels import Row, footnotes, score_table
from gptnt_ray.analysis.noted_tables import NotedTable, all_notes
from gptnt_ray.cli.paths import FILE
from gptnt_ray.cli.printing import directory_args, json_option, say, show, show_json
from gptnt_ray.cli.tables import measure_option, missions_option, show_gpu_time, show_tables, show_time_use
from gptnt_ray.config.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.analysis.study import Study

_BY_HELP = (
    "Split each setup by module, seed, mission_key or attempt; "
    "or order the rows by suite, pairing, condition or a swept key."
)
_EXPORT_HELP = "Also write a .csv, .json, .parquet, .md or .tex file. Repeatable."
_file_option = partial(click.option, type=FILE, metavar="FILE")


@click.command()
@directory_args
@click.option("--by", multiple=True, metavar="KEY", help=_BY_HELP)
@click.option("--matrix", is_flag=True, help="Lay the rates out as Defuser by Expert.")
@click.option(
    "--table",
    type=click.Choice(["suite", "module"]),
    help="Print a table for a paper, of players by suite or by module.",
)
@click.option("--pass-at", multiple=True, type=click.IntRange(min=1), metavar="K", help="Add pass@K. Repeatable.")
@measure_option
@missions_option
@click.option("--only", multiple=True, metavar="SELECTOR", help="Leave every other setup out, as in `compare`.")
@_file_option("--export", "exports", multiple=True, help=_EXPORT_HELP)
@json_option
def results(
    directories: Sequence[Path],
    by: Sequence[str],
    matrix: bool,
    table: str | None,
    pass_at: Sequence[int],
    measure: str | None,
    missions: Sequence[str],
    only: Sequence[str],
    exports: Sequence[Path],
    as_json: bool,
) -> None:
    """Print solve rates, with 95% intervals, for run folders and submission bundles."""
    from gptnt_ray.analysis import export, sides, summary
    from gptnt_ray.analysis.study import read_study

    if table and (by or matrix or pass_at):
        raise InputError("--table has rows and columns of its own, so it takes no --by, --matrix or --pass-at.")
    keys, ks = [key.strip() for value in by for key in value.split(",")], sorted(set(pass_at))
    for path in exports:
        export.check_export(path)
    study = read_study(directories, measure=measure, missions=missions)
    rows = sides.chosen_rows(summary.scores(study, keys, ks), only)
    if table:
        from gptnt_ray.analysis.paper_tables import by_module, by_suite  # it loads the model libraries

        tables, rows = (by_suite if table == "suite" else by_module)(study, rows)
    else:
        tables = _tables(study, rows, summary.splits_in(keys, study.swept_keys), ks, as_matrices=matrix)
    for path in exports:
        export.export(path, rows, tables)
        say(f"Wrote {path}.")
    if as_json:
        show_json(rows)
        return
    whole_folders = [] if missions or only else directories
    if rows:
        show_tables(*(each.line_by_line() for each in tables))
        for line in ("", *all_notes(tables)):
            show(line)
        show_time_use(whole_folders)
    else:
        say("There are no games yet.")
    show_gpu_time(whole_folders)


def _tables(
    study: "Study", rows: Sequence[Row], splits: Sequence[str], pass_at: Sequence[int], *, as_matrices: bool
) -> list[NotedTable]:
    from gptnt_ray.analysis.cross_play import matrices

    found = matrices(study, rows, splits) if as_matrices else []
    tables = [NotedTable(each.table(), footnotes(list(each.cells.values()))) for each in found]
    # A matrix has no place for solo play or for pass@k.
    if listed := [row for row in rows if not as_matrices or pass_at or row["expert"] is None]:
        tables.append(NotedTable(score_table(listed, splits, pass_at), footnotes(listed)))
    return tables
