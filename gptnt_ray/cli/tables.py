"""Print tables of results and the notes that go under them. The options that choose their figures are here too."""

from collections.abc import Sequence
from pathlib import Path

import click

from gptnt_ray.analysis.labels import Row, TextTable, footnotes
from gptnt_ray.cli.printing import show, show_table

measure_option = click.option(
    "--measure", metavar="NAME", help="Use a score, or a numeric column of the games table, in place of the solve rate."
)
missions_option = click.option(
    "--missions",
    multiple=True,
    metavar="KEY=A,B",
    help="Keep only these missions, by module, seed or mission_key. KEY!=A,B leaves them out. Repeat it to narrow.",
)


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


def show_time_use(directories: Sequence[Path]) -> None:
    """Print where the time went in each run folder that called a model."""
    from gptnt_ray.analysis.time_use import time_use
    from gptnt_ray.results.folder import RunFolder

    for directory in dict.fromkeys(directories):
        if (folder := RunFolder(directory)).exists and (use := time_use(directory)):
            show(f"Time in {folder.name}: {use}")


def show_gpu_time(directories: Sequence[Path]) -> None:
    """Print the GPU hours of each run folder that has served a model."""
    from gptnt_ray.results.folder import RunFolder
    from gptnt_ray.results.gpu_time import describe_gpu_time, read_gpu_seconds

    for folder in map(RunFolder, dict.fromkeys(directories)):
        if line := describe_gpu_time(folder, read_gpu_seconds(folder)):
            show(line)
