"""Draw a scene at any size."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import product
from typing import Any

from PIL import Image

from gptnt_ray.drawing import palette, widgets
from gptnt_ray.drawing.canvas import FRAME, Art, Canvas, Circle, Point, Polygon, Rect, Size, Sprite, line, png, stack
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import CloseUp, ModuleInView, NeedyInView, Observation, ObservationConfig, View
from gptnt_ray.simulator.module import PLATE, WHOLE_PLATE, Module, NeedyLook
from gptnt_ray.simulator.modules import MODULE_TYPES
from gptnt_ray.simulator.placement import EDGE_LENGTHS, SLOTS_PER_FACE
from gptnt_ray.simulator.scene import CASE, Camera, EdgeScene, FaceScene, Scene, TimerScene, all_cameras, camera_for
from gptnt_ray.simulator.targets import overlay_for, targets_in


@lru_cache(maxsize=64)
def _face_backdrop(camera: Camera, size: Size) -> Image.Image:
    canvas = _room(size)
    canvas.fill(camera.box(CASE), palette.CASE, palette.RIB, 3)
    canvas.fill(camera.box(Rect.around(CASE.centre, 388, 260, 5)), palette.RIB)
    return canvas.picture()


@lru_cache(maxsize=16)
def _edge_backdrop(side: Rect, size: Size) -> Image.Image:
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


_STATUS_LAMP = Circle((109.5, 10.5), 6.2)
_LAMP_COLOURS = {"off": palette.CHARCOAL, "green": palette.LAMP_GREEN, "red": palette.LAMP_RED}
_CELL = widgets.WIDGET[1]


def picture(scene: Scene, size: Size) -> Image.Image:
    """Draw a scene, without marks."""
    if isinstance(scene, EdgeScene):
        side = _on_edge(scene, Rect(0, 0, EDGE_LENGTHS[scene.edge], 2))
        boxes = (_on_edge(scene, Rect(w.column, w.row, w.column + 2, w.row + 1)) for w in scene.widgets)
        sprites = zip((mounted.art(scene.quarter_turns) for mounted in scene.widgets), boxes, strict=True)
        return stack(_edge_backdrop(side, size), sprites)
    return stack(_face_backdrop(camera_for(scene), size), _slot_sprites(scene))


@cache
def paint_ahead(size: Size) -> None:
    """Paint the backdrops now. They take longer than any frame, and a timed game should not wait for them."""
    for camera in all_cameras():
        _face_backdrop(camera, size)
    for edge, quarter_turns in product(EDGE_LENGTHS, range(2)):
        picture(EdgeScene(edge, (), quarter_turns), size)


def _slot_sprites(scene: FaceScene) -> Iterator[Sprite]:
    modules = {module.slot: module for module in scene.modules}
    for slot, box in enumerate(map(camera_for(scene).slot_box, range(SLOTS_PER_FACE))):
        if module := modules.get(slot):
            arguments = (MODULE_TYPES[module.name], module.look, _LAMP_COLOURS[module.lamp])
            yield Art(_paint_module, arguments, PLATE, palette.RIB), box
        elif scene.timer is not None and scene.timer.slot == slot:
            yield from _timer_sprites(scene.timer, box)
        else:
            yield Art(_paint_cover, (), PLATE, palette.RIB), box


def _paint_module(canvas: Canvas, module: type[Module[Any]], look: Hashable, lamp: palette.Colour) -> None:
    canvas.fill(WHOLE_PLATE, palette.PLATE, palette.PLATE_EDGE)
    module.paint(canvas, look)
    if not isinstance(look, NeedyLook):
        canvas.fill(_STATUS_LAMP, lamp, palette.STEEL, 1.3)


def _paint_cover(canvas: Canvas) -> None:
    canvas.fill(WHOLE_PLATE, palette.COVER, palette.COVER_RIDGE)
    for x in range(20, 101, 16):
        canvas.fill(Rect.around((x, 60), 5, 92, 2), palette.COVER_RIDGE)


def _on_edge(scene: EdgeScene, cells: Rect) -> Rect:
    """Where some of an edge's cells stand in the frame."""
    x, y = cells.centre[0] - EDGE_LENGTHS[scene.edge] / 2, cells.centre[1] - 1
    width, height = cells.width, cells.height
    for _ in range(scene.quarter_turns % 4):
        x, y, width, height = y, -x, height, width
    return Rect.around((FRAME[0] / 2 + x * _CELL, FRAME[1] / 2 + y * _CELL), width * _CELL, height * _CELL)


# The timer is a plate and one sprite for each digit, because its text changes in nearly every frame.
_DIGIT: Point = (22, 44)
_SEPARATOR: Point = (8, 44)
_TIMER_SCREEN = Rect(9, 50, 111, 104, 3)
_STRIKE_WINDOW = Rect(30, 16, 90, 42, 2)
_SEGMENTS: dict[str, tuple[Point, Point]] = {
    "a": ((4, 4), (18, 4)),
    "b": ((18, 4), (18, 22)),
    "c": ((18, 22), (18, 40)),
    "d": ((4, 40), (18, 40)),
    "e": ((4, 22), (4, 40)),
    "f": ((4, 4), (4, 22)),
    "g": ((4, 22), (18, 22)),
}
_DIGITS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
_DOTS = {":": (14, 30), ".": (40,)}


@lru_cache(maxsize=2048)
def _timer_sprites(timer: TimerScene, box: Rect) -> tuple[Sprite, ...]:
    sprites = [(Art(_paint_timer, (timer.strikes,), PLATE, palette.RIB), box)]
    cells = [_DIGIT if character.isdigit() else _SEPARATOR for character in timer.text]
    total = sum(width for width, _ in cells)
    scale = box.width / PLATE[0]
    squeeze = min(1, (_TIMER_SCREEN.width - 6) / total)  # for 100 minutes and more
    left = box.centre[0] - total * squeeze * scale / 2
    top = box.top + (_TIMER_SCREEN.centre[1] - _DIGIT[1] / 2) * scale
    for character, cell in zip(timer.text, cells, strict=True):
        right = left + cell[0] * squeeze * scale
        art = Art(_paint_character, (character,), cell, palette.BLACK)
        sprites.append((art, Rect(left, top, right, top + cell[1] * scale)))
        left = right
    return tuple(sprites)


def _paint_timer(canvas: Canvas, strikes: int) -> None:
    canvas.fill(WHOLE_PLATE, palette.PLATE, palette.PLATE_EDGE)
    canvas.fill(_TIMER_SCREEN, palette.BLACK, palette.CHARCOAL, 2)
    canvas.fill(_STRIKE_WINDOW, palette.BLACK, palette.CHARCOAL, 2)
    pitch = _STRIKE_WINDOW.width / max(2, strikes)
    y = _STRIKE_WINDOW.centre[1]
    reach = min(8, pitch / 2 - 2)
    for strike in range(strikes):
        x = _STRIKE_WINDOW.left + pitch * (strike + 0.5)
        for lean in (reach, -reach):
            canvas.fill(line((x - lean, y - 8), (x + lean, y + 8), 4), palette.LAMP_RED)


def _paint_character(canvas: Canvas, character: str) -> None:
    if character in _DOTS:
        for y in _DOTS[character]:
            canvas.fill(Rect.around((4, y), 4.4, 4.4), palette.LAMP_RED)
        return
    for name in _DIGITS[int(character)]:
        canvas.fill(_segment(*_SEGMENTS[name]), palette.LAMP_RED)


def _segment(start: Point, end: Point, half: float = 2.2) -> Polygon:
    (x0, y0), (x1, y1) = start, end
    if y0 == y1:
        sides = [((x0 + half, y0 + aside), (x1 - half, y1 + aside)) for aside in (-half, half)]
    else:
        sides = [((x0 + aside, y0 + half), (x1 + aside, y1 - half)) for aside in (half, -half)]
    return Polygon((start, *sides[0], end, *reversed(sides[1])))


Still = tuple[int, Scene]
"""A scene and its time in milliseconds."""


def observation(film: Sequence[Still], config: ObservationConfig, *, is_beeping: bool = False) -> Observation:
    """Build what the Defuser is shown of these scenes, of which the last is the present."""
    marks = targets_in(film[-1][1]).marks() if config.with_marks else {}
    letters = {name: mark.letter for name, mark in marks.items()}
    frames = _frames(film, config) if config.with_frames else ()
    view = replace(_view(film, letters), is_beeping=is_beeping, time=film[-1][0]) if config.with_view else None
    return Observation(frames, {mark.letter: click_point(mark) for mark in marks.values()}, view)


def _frames(film: Sequence[Still], config: ObservationConfig) -> tuple[bytes, ...]:
    size = (config.dimensions.width, config.dimensions.height)
    *earlier, newest = (_in_frame(scene) for _, scene in film)
    types = tuple(MODULE_TYPES.values())
    last = _encoded(newest, size, config.with_marks, types)
    return (*(_encoded(scene, size, False, types) for scene in earlier), last)


def _in_frame(scene: Scene) -> Scene:
    """Leave out a timer that cannot be seen, so that scenes that look the same are equal."""
    if isinstance(scene, FaceScene) and scene.timer and not camera_for(scene).shows_any(scene.timer.slot):
        return scene._replace(timer=None)
    return scene


@lru_cache(maxsize=2048)
def _encoded(scene: Scene, size: Size, with_marks: bool, _types: object) -> bytes:
    """Encode a scene. Turns often show the same ones, so it is cached for as long as the module types stay the same."""
    drawn = picture(scene, size)
    if with_marks and (targets := targets_in(scene)).plates:
        drawn = overlay_for(targets, size).drawn_on(drawn)
    return png(drawn)


def _view(film: Sequence[Still], letters: dict[str, str]) -> View:
    scene = film[-1][1]
    if isinstance(scene, EdgeScene):
        return View(widgets=tuple(mounted.widget for mounted in scene.widgets), is_edge=True)
    timer = scene.timer if scene.timer and camera_for(scene).shows_whole(scene.timer.slot) else None
    text, strikes = (timer.text, timer.strikes) if timer else (None, None)
    seen = (m for m in scene.modules if isinstance(m.look, NeedyLook) and camera_for(scene).shows_whole(m.slot))
    slot_letters = {} if scene.focus else letters
    needy = tuple(NeedyInView(m.name, m.slot, slot_letters.get(str(m.slot), ""), m.look) for m in seen)
    if (focus := scene.focus) is None:
        solvable = (m for m in scene.modules if not isinstance(m.look, NeedyLook))
        modules = (ModuleInView(m.name, m.lamp == "green", letters.get(str(m.slot), "")) for m in solvable)
        return View(text, strikes, modules=tuple(modules), needy=needy)
    in_focus = ((time, still.focus) for time, still in film if isinstance(still, FaceScene) and still.focus)
    looks = tuple((time, m.look) for time, m in in_focus if (m.slot, m.name) == (focus.slot, focus.name))
    close_up = CloseUp(focus.name, focus.lamp == "green", focus.look, letters, looks)
    return View(text, strikes, close_up=close_up, needy=needy)
