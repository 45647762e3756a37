"""The `why` command."""

from pathlib import Path

import click

from gptnt_ray.analysis import labels
from gptnt_ray.analysis.labels import Row, setup_columns
from gptnt_ray.cli.paths import RUN_FOLDER
from gptnt_ray.cli.printing import json_option, show, show_json, show_table
from gptnt_ray.cli.tables import show_footnotes

_BLAME_SHARES = {
    "win_from_accurate_description": ("Won from an accurate description", "games"),
    "lucky_win": ("Lucky wins", "wins"),
    "false_claim": ("Success falsely claimed", "games"),
}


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
    if row["blame"]:
        _show_blame(row["blame"], row["games"])
    show_table(("Play", ""), grade_figures_in_words(row), left=2)
    show("")
    modules = [module_cells(each, each["chance_rate"]) for each in row["modules"]]
    show_table(MODULE_HEADER, modules, left=1)
    show("")


def _show_blame(totals: dict[str, Row], games: int) -> None:
    from gptnt_ray.scoring.blame.causes import CAUSES

    # A strike has a score at its step, and a timeout only in the game's count.
    causes = [
        (name, round(each["total_at_steps"]), round(each["total"] - each["total_at_steps"]), CAUSES[name])
        for name, each in totals.items()
        if name in CAUSES and each["total"]
    ]
    if causes:
        show_table(("Blame", "Strikes", "Timeouts", "Meaning"), causes, left=4, wrap_last=True)
        show("")
    judged = [("Games judged", f"{totals.get('unclear', {}).get('games', 0)} of {games}")]
    shares = [(title, totals[name], unit) for name, (title, unit) in _BLAME_SHARES.items() if name in totals]
    lines = [(title, f"{each['total']:.0f} of {each['games']} {unit}") for title, each, unit in shares if each["games"]]
    show_table(("Blame", ""), judged + lines, left=2)
    show("")
