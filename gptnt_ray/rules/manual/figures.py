from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Circle, Rect
from gptnt_ray.drawing.sprites import Art
from gptnt_ray.rules.tables import MazeLayout

_CELL = 23
_BORDER = 3


def maze_figure(maze: MazeLayout) -> Art:
    extent = (len(maze.wall_below[0]) * _CELL + 2 * _BORDER, len(maze.wall_right) * _CELL + 2 * _BORDER)
    return Art(_paint_maze, (maze,), extent, palette.BLACK)


def _paint_maze(canvas: Canvas, maze: MazeLayout) -> None:
    def at(row: float, column: float) -> tuple[float, float]:
        return _BORDER + column * _CELL, _BORDER + row * _CELL

    rows, columns = len(maze.wall_right), len(maze.wall_below[0])
    canvas.fill(Rect(*at(0, 0), *at(rows, columns)), palette.WHITE)
    for row, column in maze.markers:
        canvas.fill(Circle(at(row + 0.5, column + 0.5), 6), palette.WHITE, palette.NAMED["green"], 2.5)
    for row, column in ((row, column) for row in range(rows) for column in range(columns)):
        canvas.fill(Circle(at(row + 0.5, column + 0.5), 2), palette.PLATE)
        for other, start in (
            ((row, column + 1), at(row, column + 1)),
            ((row + 1, column), at(row + 1, column)),
        ):
            if other[0] < rows and other[1] < columns and maze.has_wall((row, column), other):
                canvas.fill(Rect(*start, *at(row + 1, column + 1)).grown(1.5), palette.BLACK)
