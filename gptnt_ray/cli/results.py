"""The commands that show scores: `results`, `why`, `compare` and `report`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row, TextTable, footnotes, score_table, setup_columns
from gptnt_ray.cli.paths import FILE, RUN_FOLDER
from gptnt_ray.cli.printing import directory_args, json_option, say, show, show_json, show_table
from gptnt_ray.config.errors import InputError
from gptnt_ray.system.writing import write_atomically

_Paths = Sequence[Path]
_FRACTION = click.FloatRange(0.001, 1)
_BY_HELP = "Split each setup by module, seed, mission_key or attempt; or order the rows by suite, pairing or condition."
_DETECT_HELP = "Say how many games it takes to find this difference."
_file_option = partial(click.option, type=FILE, metavar="FILE")


def show_tables(*tables: TextTable) -> None:
    """Print tables with their titles, a blank line apart."""
    for number, table in enumerate(tables):
        if number:
            show("")
        if table.title:
            show(table.title)
        show_table(table.header, table.rows, left=table.left)


def show_footnotes(rows: Sequence[Row]) -> None:
    """Print a blank line, and then the notes that these setups need."""
    show("")
    for note in footnotes(rows):
        show(note)


def show_time_use(directories: _Paths) -> None:
    """Print where the time went in each run folder that called a model."""
    from gptnt_ray.analysis.time_use import time_use
    from gptnt_ray.results.folder import RunFolder

    for directory in dict.fromkeys(directories):
        if (folder := RunFolder(directory)).exists and (use := time_use(directory)):
            show(f"Time in {folder.name}: {use}")


@click.command()
@directory_args
@click.option("--by", multiple=True, metavar="KEY", help=_BY_HELP)
@click.option("--matrix", is_flag=True, help="Lay the rates out as Defuser by Expert.")
@click.option("--pass-at", multiple=True, type=click.IntRange(min=1), metavar="K", help="Add pass@K. Repeatable.")
@_file_option("--export", "exports", multiple=True, help="Also write a .csv, .json, .parquet or .md file. Repeatable.")
@json_option
def results(
    directories: _Paths, by: Sequence[str], matrix: bool, pass_at: Sequence[int], exports: _Paths, as_json: bool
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


@click.command()
@click.argument("directory", type=RUN_FOLDER, metavar="DIR")
@json_option
def why(directory: Path, as_json: bool) -> None:
    """Say why a run's games were lost, and set each module's rate beside chance."""
    from gptnt_ray.analysis.why import explain

    rows = explain(directory)
    if as_json:
        show_json(rows)
        return
    header, names = setup_columns(rows)
    for (suite, *cells), row in zip(names, rows, strict=True):
        who = ", ".join(f"{title} {cell}" for title, cell in zip(header[1:], cells, strict=True))
        solved = labels.solved_of(row, labels.begun(row), between=" of ")
        show(f"{suite}, {who}: {solved} solved{labels.counts_beside(row)}\n")
        if row["games"]:
            _show_setup(row)
    show("Chance: a blind player, who clicks a module's parts at random, on the same missions.")
    show_footnotes(rows)


def _show_setup(row: Row) -> None:
    from gptnt_ray.analysis.why import MODULE_HEADER, grade_figures_in_words, module_cells
    from gptnt_ray.results.diagnosis import LOSS_REASONS

    if reasons := row["loss_reasons"]:
        ungraded = "Not graded: the real game."
        lines = [(reason, count, LOSS_REASONS.get(reason, ungraded)) for reason, count in reasons.items()]
        show_table(("Lost by", "Games", "Meaning"), lines, left=3, wrap_last=True)
        show("")
    show_table(("Play", ""), grade_figures_in_words(row), left=2)
    show("")
    modules = [module_cells(each, each["chance_rate"]) for each in row["modules"]]
    show_table(MODULE_HEADER, modules, left=1)
    show("")


@click.command()
@directory_args
@_file_option("--output", default="report.html", show_default=True)
@click.option("--title", default="GPTNT results", show_default=True)
def report(directories: _Paths, output: Path, title: str) -> None:
    """Write one self-contained HTML page of charts, for run folders and submission bundles."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--output {output}: the name must end in .html.")
    from gptnt_ray.analysis.report.page import page
    from gptnt_ray.analysis.study import read_study

    write_atomically(output, page(read_study(directories), title))
    show(output)


@click.command()
@directory_args
@click.option("--baseline", multiple=True, metavar="SELECTOR", help="The setups to compare against.")
@click.option("--candidate", multiple=True, metavar="SELECTOR", help="The setups to compare. [default: all the others]")
@click.option("--only", multiple=True, metavar="SELECTOR", help="Leave every other setup out.")
@click.option("--detect", default=0.1, show_default=True, type=_FRACTION, metavar="FRACTION", help=_DETECT_HELP)
@click.option("--uncorrected", is_flag=True, help="Do not correct for the number of comparisons.")
@click.option("--ratings", is_flag=True, help="Instead, rate each Defuser and each Expert from cross-play.")
@json_option
def compare(
    directories: _Paths, detect: float, uncorrected: bool, ratings: bool, as_json: bool, **selectors: Sequence[str]
) -> None:
    """Compare players, conditions or runs, paired on the same missions.

    A SELECTOR is the name of a player or a condition, or KEY=VALUE with one of the keys player, defuser,
    expert, condition, suite, rules, backend, clock and setup. Repeat an option to narrow it. With none, the first
    of two DIRs is the baseline; otherwise every two setups of a suite are compared.
    """
    if ratings:
        if selectors["baseline"] or selectors["candidate"]:
            raise InputError("--ratings rates every player, so it takes no --baseline or --candidate. Use --only.")
        _show_ratings(directories, selectors["only"], as_json)
        return
    from gptnt_ray.analysis import comparing, sides
    from gptnt_ray.analysis.study import read_study

    is_folder_against_folder = len(directories) == 2 and not (selectors["baseline"] or selectors["candidate"])
    study = read_study(directories, are_kept_apart=is_folder_against_folder)
    matching = sides.pair_sides(study, **selectors)
    for cells in setup_columns([side.setup for side in matching.left_out])[1]:
        say(f"Not compared, for want of a counterpart: {'  '.join(cells)}")
    rows = comparing.comparisons(study, matching, detect=detect, corrected=not uncorrected)
    if as_json:
        show_json(rows)
        return
    show_comparisons(rows)
    if len(rows) > 1:
        show(f"{'Not corrected' if uncorrected else 'Corrected'} for {len(rows)} comparisons.")
    for note in footnotes([side.setup for pair in matching.pairs for side in pair]):
        show(note)


def show_comparisons(rows: Sequence[Row]) -> None:
    """Print the rows of `comparisons` as tables and findings."""
    from gptnt_ray.analysis.comparing import comparison_lines

    for line in comparison_lines(rows):
        if isinstance(line, str):
            show(line)
        else:
            show_tables(line)


def _show_ratings(directories: _Paths, only: Sequence[str], as_json: bool) -> None:
    from gptnt_ray.analysis import cross_play, sides, summary
    from gptnt_ray.analysis.study import read_study, without_superseded

    study = read_study(directories)
    games = without_superseded(study.games)
    kept = sides.chosen_ids(study, only)
    found = cross_play.matrices(study, [row for row in summary.scores(study) if row["setup_id"] in kept])
    rated = {matrix.title: rows for matrix in found if (rows := cross_play.ratings(games, matrix))}
    if not rated:
        raise InputError(
            "ratings need cross-play: two or more Defusers and Experts, linked by shared partners, on the same "
            "missions. The suite single-pairwise-sync gives that."
        )
    everyone = [row for rows in rated.values() for row in rows]
    for note in cross_play.rating_notes(everyone):
        say(note)
    if as_json:
        show_json(everyone)
    else:
        show_tables(*(cross_play.rating_table(rows, title) for title, rows in rated.items()))
        show_footnotes(everyone)
