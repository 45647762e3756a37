"""A replayed game as a GIF: the Defuser's newest frame at each turn, over what was said and done."""

import io
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw

from gptnt_ray.config.errors import InputError
from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import font
from gptnt_ray.episode.events import Step
from gptnt_ray.results.records import StoredGame
from gptnt_ray.results.replay import Replay, defuser_turns
from gptnt_ray.simulator.pictures import observation
from gptnt_ray.system.writing import write_atomically

_MOVE_MS, _TALK_MS, _END_MS = 900, 2200, 3000
_LINES = 4
_GRADE_COLOURS = {"progress": palette.LAMP_GREEN, "upkeep": palette.LAMP_GREEN, "strike": palette.LAMP_RED}


def write_gif(path: Path, game: StoredGame, replayed: Replay) -> None:
    """Write a replayed game as an animated GIF."""
    slides = list(_slides(game, replayed))
    if not slides:
        raise InputError(f"game {game.game_id} has no turn to show.")
    (first, *rest), durations = zip(*slides, strict=True)
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomically(path, buffer.getvalue())


def _slides(game: StoredGame, replayed: Replay) -> Iterator[tuple[Image.Image, int]]:
    result = game.plays[-1]
    frames = [observation(film[-1:], replayed.observation).frames[-1] for film in replayed.films]
    shown = 0
    for step in result.steps:
        if step.role == "defuser" and not step.is_reflection:
            shown = step.step - 1
        if shown < len(frames) and not step.is_reflection and (step.role == "defuser" or step.message):
            grade = f" · {step.grade}" if step.grade in _GRADE_COLOURS else ""
            title = f"{step.role.title()} {step.step} · {step.game_time:.1f} s{grade}"
            yield _slide(frames[shown], title, _words(step), step), _TALK_MS if step.message else _MOVE_MS
    if len(frames) > len(defuser_turns(game)):
        yield _slide(frames[-1], str(result.outcome).title(), ""), _END_MS


def _words(step: Step) -> str:
    if step.message is not None:
        return f"“{step.message}”"
    return " ".join(filter(None, (step.action or "does nothing", step.location, *step.errors)))


def _slide(frame: bytes, title: str, words: str, step: Step | None = None) -> Image.Image:
    picture = Image.open(io.BytesIO(frame))
    width, height = picture.size
    size = max(9, width // 42)
    leading = round(1.35 * size)
    slide = Image.new("RGB", (width, height + leading * (_LINES + 1) + size), palette.BLACK)
    slide.paste(picture)
    pen = ImageDraw.Draw(slide)
    if step and step.x is not None and step.y is not None:
        for colour, thickness, radius in ((palette.BLACK, 5, size), (palette.WHITE, 3, size - 1)):
            pen.circle((step.x * width, step.y * height), radius, outline=colour, width=thickness)
    colour = _GRADE_COLOURS.get(str(step and step.grade), palette.AMBER)
    pen.text((size, height + size // 2), title, colour, font("bold", size))
    for number, line in enumerate(_wrapped(words, size, width - 2 * size), 1):
        pen.text((size, height + size // 2 + number * leading), line, palette.WHITE, font("regular", size))
    return palette.to_palette(slide)


def _wrapped(text: str, size: int, width: int) -> list[str]:
    lines = [""]
    for word in text.split():
        longer = f"{lines[-1]} {word[:200]}".strip()
        if font("regular", size).getlength(f"{longer} …") <= width or not lines[-1]:
            lines[-1] = longer
        elif len(lines) == _LINES:
            lines[-1] += " …"
            break
        else:
            lines.append(word[:200])
    return lines
