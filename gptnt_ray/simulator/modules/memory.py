"""Memory."""

from dataclasses import dataclass
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Rect
from gptnt_ray.rules.tables import ORDINALS, MemoryPress
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, paint_key, paint_stage_lamps, pressing
from gptnt_ray.simulator.streams import UnityRandom

KEY_NAMES = tuple(f"{ordinal} key" for ordinal in ORDINALS[:4])
_KEYS = [Rect.around((x, 86), 19, 36, 2) for x in (17, 40, 63, 86)]
_DIGITS = (1, 2, 3, 4)
_DISPLAY = Rect(9, 11, 94, 60, 3)
_STAGES = 5
_CHANGE_MS = 2900


@dataclass(frozen=True)
class MemoryLook:
    """The display, the keys and the stage lamps. The display is None while the keys are sunk."""

    display: int | None
    labels: tuple[int, ...]
    stages_done: int


class MemoryModule(Module[MemoryLook]):
    """Five stages of one press each, whose rules refer to earlier presses."""

    name = "Memory"
    deal_phase = DealPhase.AT_LIGHTS_ON

    def deal(self, random: UnityRandom) -> None:
        self.displays = [random.pick(_DIGITS) for _ in range(_STAGES)]
        self._labels = random.shuffled(_DIGITS)
        self._presses: list[MemoryPress] = []

    @property
    def _stage(self) -> int:
        return min(len(self._presses) + 1, _STAGES)

    def _due(self) -> MemoryPress:
        return self.host.rules.memory.press(self.displays[self._stage - 1], self._labels, self._presses)

    def press(self, part: str) -> None:
        if self.is_solved:
            return
        due = self._due()
        if part == KEY_NAMES[due.position - 1]:
            self._presses.append(due)
            self.is_solved = len(self._presses) == _STAGES
            if self.is_solved:
                return
            self._labels = self.host.random.shuffled(_DIGITS)
        else:
            self.strike()
            if self.host.is_over:
                return
            self.deal(self.host.random)
        self.moving_until = self.host.now + _CHANGE_MS

    def right_moves(self) -> list[Move]:
        return [pressing(KEY_NAMES[self._due().position - 1])]

    def fields(self) -> dict[str, Any]:
        display = None if self.is_moving else str(self.displays[self._stage - 1])
        keys = None if self.is_moving else [str(label) for label in self._labels]
        return {"displayNumber": display, "buttonNumbers": keys, "stage": self._stage, "isEmerged": not self.is_moving}

    def look(self) -> MemoryLook:
        if self.is_moving:
            return MemoryLook(None, (), len(self._presses))
        return MemoryLook(self.displays[self._stage - 1], tuple(self._labels), len(self._presses))

    @staticmethod
    def parts(look: MemoryLook) -> list[Part]:
        return [Part(name, key) for name, key in zip(KEY_NAMES, _KEYS, strict=True)]

    @staticmethod
    def paint(canvas: Canvas, look: MemoryLook) -> None:
        canvas.fill(_DISPLAY, palette.FOREST, palette.INK, 2)
        canvas.text(_DISPLAY.centre, str(look.display or ""), 44, palette.WHITE)
        for key in _KEYS:
            canvas.fill(key, palette.CHARCOAL)
        for key, label in zip(_KEYS, look.labels, strict=False):
            paint_key(canvas, key, str(label), 24)
        paint_stage_lamps(canvas, Rect(101, 34, 115, 104, 1), look.stages_done, _STAGES)
