"""The `compare` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gptnt_ray.analysis.labels import Row, setup_columns
from gptnt_ray.cli.printing import directory_args, json_option, say, show, show_json
from gptnt_ray.cli.tables import measure_option, missions_option, show_footnotes, show_tables
from gptnt_ray.config.errors import InputError

if TYPE_CHECKING:
    from gptnt_ray.analysis.study import Study

_FRACTION = click.FloatRange(0.001, 1)
_DETECT_HELP = "Say how many games it takes to find this difference between rates. [default: 0.1]"


@click.command()
@directory_args
@click.option("--baseline", multiple=True, metavar="SELECTOR", help="The setups to compare against.")
@click.option("--candidate", multiple=True, metavar="SELECTOR", help="The setups to compare. [default: all the others]")
@click.option("--only", multiple=True, metavar="SELECTOR", help="Leave every other setup out.")
@click.option("--detect", type=_FRACTION, metavar="FRACTION", help=_DETECT_HELP)
@click.option("--uncorrected", is_flag=True, help="Do not correct for the number of comparisons.")
@click.option("--ratings", is_flag=True, help="Instead, rate each Defuser and each Expert from cross-play.")
@measure_option
@missions_option
@json_option
def compare(
    directories: Sequence[Path],
    detect: float | None,
    uncorrected: bool,
    ratings: bool,
    measure: str | None,
    missions: Sequence[str],
    as_json: bool,
    **selectors: Sequence[str],
) -> None:
    """Compare players, conditions or runs, paired on the same missions.

    A SELECTOR is the name of a player or a condition, or KEY=VALUE with one of the keys player, defuser,
    expert, condition, suite, rules, backend, clock and setup, or a swept key. Repeat an option to narrow it. With
    none, the first of two DIRs is the baseline; otherwise every two setups of a suite are compared.
    """
    from gptnt_ray.analysis import comparing, sides
    from gptnt_ray.analysis.study import read_study

    if ratings:
        if selectors["baseline"] or selectors["candidate"]:
            raise InputError("--ratings rates every player, so it takes no --baseline or --candidate. Use --only.")
        _show_ratings(read_study(directories, measure=measure, missions=missions), selectors["only"], as_json)
        return
    is_folder_against_folder = len(directories) == 2 and not (selectors["baseline"] or selectors["candidate"])
    study = read_study(directories, are_kept_apart=is_folder_against_folder, measure=measure, missions=missions)
    if detect:
        study.check_is_of_rates("--detect")
    matching = sides.pair_sides(study, **selectors)
    # They are named among all the others, so that one that looks like a compared setup gets its id.
    named = [side.setup for side in (*matching.left_out, *(side for pair in matching.pairs for side in pair))]
    for cells in setup_columns(named)[1][: len(matching.left_out)]:
        say(f"Not compared, as it has no counterpart: {'  '.join(cells)}. --baseline or --candidate can choose it.")
    rows = comparing.comparisons(study, matching, detect=detect or 0.1, corrected=not uncorrected)
    if as_json:
        show_json(rows)
        return
    show_comparisons(rows)
    if len(rows) > 1:
        show(f"{'Not corrected' if uncorrected else 'Corrected'} for {len(rows)} comparisons.")
    for note in comparing.comparison_notes(rows):
        show(note)


def show_comparisons(rows: Sequence[Row]) -> None:
    """Print the rows of `comparisons` as tables and findings."""
    from gptnt_ray.analysis.comparing import comparison_lines

    for line in comparison_lines(rows):
        if isinstance(line, str):
            show(line)
        else:
            show_tables(line)


def _show_ratings(study: "Study", only: Sequence[str], as_json: bool) -> None:
    from gptnt_ray.analysis import cross_play, sides, summary
    from gptnt_ray.analysis.study import without_superseded

    study.check_is_of_rates("--ratings")
    games = without_superseded(study.games)
    kept = sides.chosen_ids(study, only)
    found = cross_play.matrices(study, [row for row in summary.scores(study) if row["setup_id"] in kept])
    rated = {matrix.title: rows for matrix in found if (rows := cross_play.ratings(games, matrix, study.measure))}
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
