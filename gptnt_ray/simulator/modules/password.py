"""Password."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import Canvas, Circle, Direction, Rect, arrow
from gptnt_ray.rules.tables import ORDINALS
from gptnt_ray.simulator.module import DealPhase, Module, Move, Part, paint_key, pressing
from gptnt_ray.simulator.streams import UnityRandom

WHEEL_SIZE = 6
SUBMIT = "SUBMIT key"
_COLUMNS = (16, 35, 54, 73, 92)
_KEY_ROWS: dict[Direction, float] = {"down": 69, "up": 23}
_SUBMIT_KEY = Rect(25, 98, 83, 114, 2)


def turn_name(wheel: int, direction: Direction) -> str:
    """Name the arrow that turns a wheel."""
    return f"{ORDINALS[wheel]} {direction} arrow"


_TURNS = {turn_name(wheel, way): (wheel, way) for way in _KEY_ROWS for wheel in range(len(_COLUMNS))}
_KEYS = {name: Circle((_COLUMNS[wheel], _KEY_ROWS[way]), 5.6) for name, (wheel, way) in _TURNS.items()}
_PARTS = (*(Part(name, key) for name, key in _KEYS.items()), Part(SUBMIT, _SUBMIT_KEY))


@dataclass(frozen=True)
class PasswordLook:
    """The five letters that are showing."""

    letters: str


class Password(Module[PasswordLook]):
    """Five wheels of letters that can spell only one word of the list."""

    name = "Password"
    deal_phase = DealPhase.AT_LIGHTS_ON

    def deal(self, random: UnityRandom) -> None:
        words = [word.upper() for word in self.host.rules.password.words]
        self._goal = random.pick(words)
        stocks = [list(ascii_uppercase) for _ in self._goal]
        for word in words:
            if word != self._goal and all(letter in stock for letter, stock in zip(word, stocks, strict=True)):
                place = random.pick([n for n, letter in enumerate(word) if letter != self._goal[n]])
                stocks[place].remove(word[place])
        self.wheels: list[list[str]] = []
        for letter, stock in zip(self._goal, stocks, strict=True):
            stock.remove(letter)
            while len(stock) >= WHEEL_SIZE:
                random.take(stock)
            self.wheels.append(random.shuffled([*stock, letter]))

    def press(self, part: str) -> None:
        if part == SUBMIT:
            self.judge(self.look().letters == self._goal)
            return
        index, direction = _TURNS[part]
        shift = 1 if direction == "down" else -1
        self.wheels[index] = self.wheels[index][shift:] + self.wheels[index][:shift]

    def right_moves(self) -> list[Move]:
        moves = []
        for index, wheel in enumerate(self.wheels):
            steps = wheel.index(self._goal[index])
            if 0 < steps <= WHEEL_SIZE / 2:
                moves.append(pressing(turn_name(index, "down")))
            if steps >= WHEEL_SIZE / 2:
                moves.append(pressing(turn_name(index, "up")))
        return moves or [pressing(SUBMIT)]

    def fields(self) -> dict[str, Any]:
        return {"currentWord": self.look().letters, "goalWord": self._goal}

    def look(self) -> PasswordLook:
        return PasswordLook("".join(wheel[0] for wheel in self.wheels))

    @staticmethod
    def parts(look: PasswordLook) -> list[Part]:
        return list(_PARTS)

    @staticmethod
    def paint(canvas: Canvas, look: PasswordLook) -> None:
        canvas.fill(Rect(5.5, 32, 102.5, 60, 2), palette.LCD, palette.INK, 1.4)
        for x, letter in zip(_COLUMNS, look.letters, strict=True):
            canvas.text((x, 46), letter, 23, palette.INK, max_width=17.5)
        for name, key in _KEYS.items():
            canvas.fill(key, palette.TAN, palette.CHARCOAL, 0.7)
            canvas.fill(arrow(key.centre, _TURNS[name][1], 5.5, 6.5), palette.INK)
        paint_key(canvas, _SUBMIT_KEY, "SUBMIT", 12.5)
