"""Build the request for an item."""

import json
from dataclasses import dataclass
from functools import cached_property

from PIL import Image
from pydantic_ai.messages import BinaryContent

from gptnt_ray.config.digest import digest
from gptnt_ray.config.errors import InputError
from gptnt_ray.drawing.canvas import Size, png
from gptnt_ray.models.request import OutputFormat, Request
from gptnt_ray.players.capabilities import PlayerCapabilities
from gptnt_ray.statics.items import ABSENT, AMBIGUOUS, Item
from gptnt_ray.statics.tasks import AnswerKind, Task

_REQUEST_VERSION = 1
"""Raise it when a row becomes another request. The instructions are hashed, but the rest is not."""

_OPENING = "This is a question about the game Keep Talking and Nobody Explodes."
_FORMS: dict[AnswerKind, str] = {
    "point": "Find the thing that is described, and answer with a point that lies on it, as JSON: {point}.",
    "mark": "Letters mark parts of the picture. Find the thing that is described, and answer with its letter.",
    "letter": "Answer with the letter of the right option.",
    "phrase": "Answer with one letter, word or number, or with a phrase of a few words.",
    "transcript": "Answer with the text that is asked for, just as it is printed.",
    "essay": "Answer from what you know, in your own words.",
}
_PLACES = "The top left corner is (0, 0), x grows to the right, and y grows downwards."
_PIXELS = "Give pixels: the picture is {} wide and {} high."
_SCALE = "Both run from 0 to {0}, whatever the picture's size, so the bottom right corner is ({0}, {0})."
_REFUSALS = "If the description fits several things, answer {}. If it fits nothing, answer {}."
_BARE = "The answer has no other words, and no full stop."
_THINKING = "First reason briefly inside <thought></thought>. Then put the answer inside <action></action>."
_POINT_OR_REFUSAL = {
    "type": "object",
    "properties": {
        "x": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "y": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "answer": {"anyOf": [{"type": "string", "enum": [AMBIGUOUS, ABSENT]}, {"type": "null"}]},
    },
    "required": ["x", "y", "answer"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Prompter:
    """Words one task's items for one player."""

    task: Task
    capabilities: PlayerCapabilities
    allows_thinking: bool

    @property
    def size(self) -> Size:
        """The size of the pictures that it sends."""
        frame = self.capabilities.image_dimensions
        return (frame.width, frame.height) if self.task.role == "defuser" else self.capabilities.page_size

    @property
    def output(self) -> OutputFormat | None:
        """The schema of a point, for a player that answers in a structured mode."""
        mode = self.capabilities.structured_output_mode if self.task.answer == "point" else None
        return OutputFormat(mode, "point", json.dumps(_POINT_OR_REFUSAL)) if mode else None

    @cached_property
    def instructions(self) -> str:
        """The system prompt."""
        kind, scale = self.task.answer, self.capabilities.coordinate_scale
        point = '{"x": X, "y": Y, "answer": null}' if self.output else '{"x": X, "y": Y}'
        sentences = [_OPENING, _FORMS[kind].format(point=f"{point}, where X and Y are whole numbers")]
        if kind == "point":
            sentences += [_PLACES, _SCALE.format(scale) if scale else _PIXELS.format(*self.size)]
        if kind in ("point", "mark"):
            sentences.append(_REFUSALS.format(*map(self._refusal, (AMBIGUOUS, ABSENT))))
        if kind != "essay":
            sentences.append(_BARE)
        if self.allows_thinking and self.capabilities.thinking_method == "thinking-out-loud":
            sentences.append(_THINKING)
        return " ".join(sentences)

    @property
    def digest(self) -> str:
        """A hash of all that it adds to the items."""
        return digest([_REQUEST_VERSION, self.instructions, self.output, self.size])

    def request(self, item: Item) -> Request:
        """Build an item's request, with its pictures stretched to the player's size."""
        shown = [part if isinstance(part, str) else self._sent(part) for part in item.shown()]
        return Request([*shown, item.question], self.instructions, output=self.output)

    def _refusal(self, words: str) -> str:
        return json.dumps({"x": None, "y": None, "answer": words}) if self.output else f"with the words: {words}"

    def _sent(self, picture: Image.Image) -> BinaryContent:
        try:
            if picture.size != self.size or picture.mode not in ("P", "RGB") or picture.has_transparency_data:
                on_paper = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
                picture = on_paper.convert("RGB").resize(self.size, Image.Resampling.LANCZOS)
            return BinaryContent(png(picture), media_type="image/png")
        except (OSError, SyntaxError) as error:
            raise InputError(f"a picture is damaged: {error}.") from None
