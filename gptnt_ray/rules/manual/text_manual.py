"""The built-in manual with no pictures, for players that are shown none."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from gptnt_ray.config.digest import digest
from gptnt_ray.drawing.shapes import STEPS, Size
from gptnt_ray.rules.manual.manual import BuiltInManual, PrintedPage
from gptnt_ray.rules.tables import MazeRules


@dataclass(frozen=True)
class TextManual:
    pictured: BuiltInManual

    @property
    def rule_seed(self) -> int | None:
        return self.pictured.rule_seed

    @cached_property
    def texts(self) -> list[str]:
        """Only the mazes' pictures hold something that their page's text does not."""
        mazes = "\n".join(_maze_lines(self.pictured.rules.maze))
        return [page.text + (mazes if page.title == "Maze" else "") for page in self.pictured.pages]

    @cached_property
    def digest(self) -> str:
        return digest(self.texts)

    def printed(self, size: Size) -> list[PrintedPage]:
        return [PrintedPage(text, b"") for text in self.texts]


def _maze_lines(rules: MazeRules) -> Iterator[str]:
    yield "\n\nIn place of the pictures: the ways that are open from each dot (U up, D down, L left, R right)."
    for maze in rules.mazes:
        rings = " and ".join(f"r{row + 1}c{column + 1}" for row, column in sorted(maze.markers, key=lambda c: c[::-1]))
        yield f"\n## Rings {rings}"
        ways = {
            cell: "".join(
                w[0].upper() for w in STEPS if (to := maze.neighbour(cell, w)) and not maze.has_wall(cell, to)
            )
            for cell in product(range(rules.rows), range(rules.columns))
        }
        for row in range(rules.rows):
            yield ", ".join(f"r{row + 1}c{column + 1} {ways[row, column]}" for column in range(rules.columns))
