"""Turn recent scenes into what the Defuser is shown."""

from collections.abc import Sequence
from functools import lru_cache

from gptnt_ray.drawing.palette import png
from gptnt_ray.drawing.shapes import Size
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import CloseUp, ModuleInView, Observation, Sight, View
from gptnt_ray.simulator.camera import camera_for
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.scene import EdgeScene, FaceScene, Scene
from gptnt_ray.simulator.targets import targets_in

Still = tuple[int, Scene]
"""A scene and its time in milliseconds."""


def observation(film: Sequence[Still], sight: Sight) -> Observation:
    size = (sight.dimensions.width, sight.dimensions.height)
    *earlier, newest = (scene for _, scene in film)
    encoded = {scene: _unmarked(scene, size) for scene in set(earlier)}
    targets, last = targets_in(newest), picture(newest, size)
    marks = targets.marks() if sight.with_marks else {}
    if marks:
        last = targets.overlay(size).drawn_on(last)
    return Observation(
        frames=(*(encoded[scene] for scene in earlier), png(last)),
        marks={mark.letter: click_point(mark) for mark in marks.values()},
        view=_view(film, {name: mark.letter for name, mark in marks.items()}) if sight.with_view else None,
    )


@lru_cache(maxsize=2048)
def _unmarked(scene: Scene, size: Size) -> bytes:
    """A film overlaps the one before it, and other attempts at a bomb show the same scenes."""
    return png(picture(scene, size))


def _view(film: Sequence[Still], letters: dict[str, str]) -> View:
    scene = film[-1][1]
    if isinstance(scene, EdgeScene):
        return View(widgets=tuple(mounted.widget for mounted in scene.widgets), is_edge=True)
    timer = scene.timer if scene.timer and camera_for(scene).shows_whole(scene.timer.slot) else None
    text, strikes = (timer.text, timer.strikes) if timer else (None, None)
    if (focus := scene.focus) is None:
        modules = (ModuleInView(m.name, m.lamp == "green", letters.get(str(m.slot), "")) for m in scene.modules)
        return View(text, strikes, modules=tuple(modules))
    looks = tuple(
        (time, still.focus.look)
        for time, still in film
        if isinstance(still, FaceScene)
        and still.focus
        and (still.focus.slot, still.focus.name) == (focus.slot, focus.name)
    )
    return View(text, strikes, close_up=CloseUp(focus.name, focus.lamp == "green", focus.look, letters, looks))
