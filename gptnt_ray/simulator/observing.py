"""Turn recent scenes into what the Defuser is shown."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from gptnt_ray.drawing.canvas import png
from gptnt_ray.drawing.shapes import Size
from gptnt_ray.game.label_places import click_point
from gptnt_ray.game.observation import CloseUp, ModuleInView, NeedyInView, Observation, ObservationConfig, View
from gptnt_ray.simulator.module import NeedyLook
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.scene import EdgeScene, FaceScene, Scene, camera_for
from gptnt_ray.simulator.targets import overlay_for, targets_in

Still = tuple[int, Scene]
"""A scene and its time in milliseconds."""


def observation(film: Sequence[Still], config: ObservationConfig, *, is_beeping: bool = False) -> Observation:
    """Build what the Defuser is shown of these scenes, of which the last is the present."""
    marks = targets_in(film[-1][1]).marks() if config.with_marks else {}
    letters = {name: mark.letter for name, mark in marks.items()}
    return Observation(
        frames=_frames(film, config) if config.with_frames else (),
        marks={mark.letter: click_point(mark) for mark in marks.values()},
        view=replace(_view(film, letters), is_beeping=is_beeping, time=film[-1][0]) if config.with_view else None,
    )


def _frames(film: Sequence[Still], config: ObservationConfig) -> tuple[bytes, ...]:
    size = (config.dimensions.width, config.dimensions.height)
    *earlier, newest = (scene for _, scene in film)
    encoded = {scene: _unmarked(scene, size) for scene in set(earlier)}
    targets = targets_in(newest)
    last = picture(newest, size)
    if config.with_marks and targets.plates:
        last = overlay_for(targets, size).drawn_on(last)
    return (*(encoded[scene] for scene in earlier), png(last))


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
    needy = tuple(
        NeedyInView(m.name, m.slot, "" if scene.focus else letters.get(str(m.slot), ""), m.look)
        for m in scene.modules
        if isinstance(m.look, NeedyLook) and camera_for(scene).shows_whole(m.slot)
    )
    if (focus := scene.focus) is None:
        solvable = (m for m in scene.modules if not isinstance(m.look, NeedyLook))
        modules = (ModuleInView(m.name, m.lamp == "green", letters.get(str(m.slot), "")) for m in solvable)
        return View(text, strikes, modules=tuple(modules), needy=needy)
    in_focus = ((time, still.focus) for time, still in film if isinstance(still, FaceScene) and still.focus)
    looks = tuple((time, m.look) for time, m in in_focus if (m.slot, m.name) == (focus.slot, focus.name))
    close_up = CloseUp(focus.name, focus.lamp == "green", focus.look, letters, looks)
    return View(text, strikes, close_up=close_up, needy=needy)
