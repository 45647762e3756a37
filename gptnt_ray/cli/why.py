from pathlib import Path
from typing import Any

import click

from gptnt_ray.analysis.labels import setup_columns
from gptnt_ray.cli.printing import json_option, show, show_json, show_table
from gptnt_ray.cli.score_table import show_footnotes


@click.command()
@click.argument("directory", type=click.Path(path_type=Path), metavar="DIR")
@json_option
def why(directory: Path, as_json: bool) -> None:
    """Say why a run's games were lost, and set each module's rate beside chance."""
    from gptnt_ray.review.why import explain

    rows = explain(directory)
    if as_json:
        show_json(rows)
        return
    header, names = setup_columns(rows)
    for (suite, *cells), row in zip(names, rows, strict=True):
        who = ", ".join(f"{title} {cell}" for title, cell in zip(header[1:], cells, strict=True))
        owed = "".join(f", {row[key]} {key}" for key in ("errors", "owed") if row[key])
        show(f"{suite}, {who}: {row['solved']} of {row['games']} solved{owed}\n")
        if row["games"]:
            _show_setup(row)
    show("Chance: a blind player, who clicks a module's parts at random, on the same missions.")
    show_footnotes(rows)


def _show_setup(row: dict[str, Any]) -> None:
    from gptnt_ray.analysis.losses import play_in_words
    from gptnt_ray.results.diagnosis import LOSS_REASONS

    if reasons := row["loss_reasons"]:
        ungraded = "Not graded: the real game, or played by an older release."
        lines = [(reason, count, LOSS_REASONS.get(reason, ungraded)) for reason, count in reasons.items()]
        show_table(("Lost by", "Games", "Meaning"), lines, left=3, wrap_last=True)
        show("")
    show_table(("Play", ""), play_in_words(row), left=2)
    show("")
    modules = [
        (
            each["module"],
            f"{each['solved']}/{each['games']}",
            f"{each['rate']:.1%}",
            f"{100 * each['ci_low']:.1f}-{100 * each['ci_high']:.1f}",
            None if each["chance_rate"] is None else f"{each['chance_rate']:.1%}",
        )
        for each in row["modules"]
        if each["games"]
    ]
    show_table(("Module", "Solved", "Rate", "95% CI", "Chance"), modules, left=1)
    show("")
