"""Who's on First."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, paint_key, paint_stage_lamps, pressing
from gptnt_ray.simulator.streams import UnityRandom

KEY_NAMES = tuple(f"{row} {side} key" for row in ("top", "middle", "bottom") for side in ("left", "right"))
_KEYS = [Rect.around((x, y), 47, 21, 2) for y in (53, 78, 103) for x in (28.5, 79.5)]
_MASK_ORDER = (1, 3, 2, 4, 5, 0)
_DISPLAY = Rect(6, 8, 98, 35, 2)
_CHANGE_MS = 3100


@dataclass(frozen=True)
class WhosOnFirstLook:
    """The display, the keys and the stage lamps. There are no labels while the keys are sunk."""

    display: str
    labels: tuple[str, ...]
    stages_done: int


class WhosOnFirst(Module[WhosOnFirstLook]):
    """A display that says which key to read, and a word on that key that says which to press."""

    name = "WhosOnFirst"
    deal_phase = DealPhase.AT_LIGHTS_ON

    def deal(self, random: UnityRandom) -> None:
        self._rules = self.host.rules.whos_on_first
        self._done = 0
        self._deal_board(random)

    def _deal_board(self, random: UnityRandom) -> None:
        self._labels = random.shuffled(random.pick(self._rules.label_groups))[: len(KEY_NAMES)]
        self._display = random.pick(list(self._rules.read_position))

    def _due(self) -> str:
        return KEY_NAMES[self._rules.key_to_press(self._display, self._labels)]

    def press(self, part: str) -> None:
        if self.is_solved:
            return
        if part == self._due():
            self._done += 1
            self.is_solved = self._done == self._rules.stages
        else:
            self.strike()
        if not self.is_solved and not self.host.is_over:
            self._deal_board(self.host.random)
            self.moving_until = self.host.now + _CHANGE_MS

    def right_moves(self) -> list[Move]:
        return [pressing(self._due())]

    def fields(self) -> dict[str, Any]:
        display, keys = (None, None) if self.is_moving else (self._display, list(self._labels))
        return {"displayWord": display, "buttonWords": keys, "stage": self._done + 1, "isEmerged": not self.is_moving}

    def look(self) -> WhosOnFirstLook:
        if self.is_moving:
            return WhosOnFirstLook("", (), self._done)
        return WhosOnFirstLook(self._display, tuple(self._labels), self._done)

    @staticmethod
    def parts(look: WhosOnFirstLook) -> list[Part]:
        return [Part(KEY_NAMES[index], _KEYS[index]) for index in _MASK_ORDER]

    @staticmethod
    def paint(canvas: Canvas, look: WhosOnFirstLook) -> None:
        canvas.fill(_DISPLAY, palette.SLATE, palette.INK, 1.5)
        canvas.text(_DISPLAY.centre, look.display, 17, palette.WHITE, max_width=_DISPLAY.width - 5)
        for key in _KEYS:
            canvas.fill(key, palette.CHARCOAL)
        for key, label in zip(_KEYS, look.labels, strict=False):
            paint_key(canvas, key, label, 11.5)
        # Short, and above the keys' rows, where no mark's label covers it.
        paint_stage_lamps(canvas, Rect(104, 20, 116, 43, 1), look.stages_done, 3)
