from pathlib import Path

import click

from gptnt_ray.cli.printing import json_option, show_json
from gptnt_ray.cli.score_table import show_footnotes, show_scores


@click.command()
@click.argument("directories", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="DIR...")
@click.option("--by", multiple=True, metavar="KEY", help="Split each setup by module, seed, mission_key or attempt.")
@json_option
def results(directories: tuple[Path, ...], by: tuple[str, ...], as_json: bool) -> None:
    """Print solve rates, with 95% intervals, for run folders."""
    from gptnt_ray.analysis.summary import SPLITS, summarise

    keys = [key for value in by for key in value.split(",")]
    rows = summarise(directories, keys)
    if as_json:
        show_json(rows)
    else:
        show_scores(rows, [key for key in dict.fromkeys(keys) if key in SPLITS])
        show_footnotes(rows)
