"""The `why` command."""

from pathlib import Path

import click

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row, setup_columns
from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import json_option, show, show_json, show_table
from gptnt_ray.cli.tables import show_footnotes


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
