"""The room and the bomb's case: all of a frame that never changes."""

from functools import lru_cache

from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas
from gptnt_ray.drawing.shapes import Polygon, Rect, Size, line
from gptnt_ray.drawing.sprites import FRAME
from gptnt_ray.simulator.camera import CASE, Camera


@lru_cache(maxsize=64)
def face_backdrop(camera: Camera, size: Size) -> Image.Image:
    canvas = _room(size)
    canvas.fill(camera.box(CASE), palette.CASE, palette.RIB, 3)
    canvas.fill(camera.box(Rect.around(CASE.centre, 388, 260, 5)), palette.RIB)
    return canvas.picture()


@lru_cache(maxsize=16)
def edge_backdrop(side: Rect, size: Size) -> Image.Image:
    canvas = _room(size)
    canvas.fill(Rect(side.left, side.top, side.right, side.bottom, 6).grown(15), palette.CASE, palette.RIB, 3)
    canvas.fill(side.grown(3), palette.CASE, palette.RIB, 1.5)
    return canvas.picture()


def _room(size: Size) -> Canvas:
    canvas = Canvas(FRAME, size, palette.ROOM)
    canvas.fill(Polygon(((40, 372), (600, 372), (640, 430), (640, 480), (0, 480), (0, 430))), palette.TABLE)
    canvas.fill(line((40, 372), (600, 372), 3), palette.TABLE_EDGE)
    canvas.fill(Rect(22, 392, 78, 422, 6), palette.INK)
    canvas.text((50, 407), "7:15", 17, palette.DIM["green"])
    canvas.fill(Polygon(((560, 400), (612, 396), (634, 446), (572, 452))), palette.FOLDER)
    return canvas
