"""A table together with its notes, as the console, Markdown and LaTeX each lay it out."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from gptnt_ray.analysis.labels import TextTable


class NotedTable(NamedTuple):
    """A table, and the notes that it needs. A cell of figures may have several lines."""

    table: TextTable
    notes: Sequence[str]

    def line_by_line(self) -> TextTable:
        """Give the table with a row for each line of its cells of figures."""
        left, rows = self.table.left, list[Sequence[str]]()
        for row in self.table.rows:
            rows += zip_longest(
                *([name] for name in row[:left]), *(cell.split("\n") for cell in row[left:]), fillvalue=""
            )
        return replace(self.table, rows=rows)


def all_notes(tables: Sequence[NotedTable]) -> list[str]:
    """List each note of these tables once."""
    return list(dict.fromkeys(note for each in tables for note in each.notes))
