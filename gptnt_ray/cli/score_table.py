from collections.abc import Sequence
from pathlib import Path

from gptnt_ray.analysis.labels import Row, Table, footnotes
from gptnt_ray.analysis.score_tables import score_table
from gptnt_ray.cli.printing import show, show_table


def show_tables(*tables: Table) -> None:
    for number, table in enumerate(tables):
        if number:
            show("")
        if table.title:
            show(table.title)
        show_table(table.header, table.rows, left=table.left)


def show_scores(rows: Sequence[Row], splits: Sequence[str] = ()) -> None:
    show_tables(score_table(rows, splits))


def show_footnotes(rows: Sequence[Row]) -> None:
    show("")
    for note in footnotes(rows):
        show(note)


def show_time_use(directories: Sequence[Path]) -> None:
    from gptnt_ray.analysis.time_use import time_use
    from gptnt_ray.results.run_folder import RunFolder

    for directory in dict.fromkeys(directories):
        if RunFolder(directory).exists and (use := time_use(directory)):
            show(f"Time in {directory}: {use}")
