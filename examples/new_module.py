"""A module type of your own, in one file: its puzzle, picture, manual page and the scripted player's skill.

python examples/new_module.py
"""

import re
from dataclasses import dataclass
from typing import Any

import gptnt_ray
from gptnt_ray.modules import (
    Canvas,
    Circle,
    Desk,
    Edgework,
    Hands,
    Module,
    Move,
    Page,
    Paragraph,
    Part,
    Rect,
    Skill,
    Table,
    Turns,
    UnityRandom,
    add_module_type,
    check_module_type,
    palette,
    pressing,
)

TANKS = {"left": 24, "middle": 56, "right": 88}  # where each stands on the 120 x 120 plate
RULES = {  # by the liquid's colour, with fewer than two batteries and with more
    "red": ("fullest", "emptiest"),
    "blue": ("emptiest", "half-way"),
    "yellow": ("half-way", "fullest"),
}


def valve_to_open(colour: str, levels: tuple[int, ...], edgework: Edgework) -> str:
    by_level = [tank for _, tank in sorted(zip(levels, TANKS, strict=True))]
    rank = ("emptiest", "half-way", "fullest").index(RULES[colour][edgework.batteries >= 2])
    return f"{by_level[rank]} valve"


@dataclass(frozen=True)
class TanksLook:
    """Only what can be seen: the picture is painted from this alone."""

    colour: str
    levels: tuple[int, ...]


class Tanks(Module[TanksLook]):
    name = "Tanks"

    def deal(self, random: UnityRandom) -> None:
        self.shown = TanksLook(random.pick(list(RULES)), tuple(random.shuffled([1, 2, 3, 4, 5])[:3]))
        self.answer = valve_to_open(self.shown.colour, self.shown.levels, self.host.edgework)

    def press(self, part: str) -> None:
        self.judge(part == self.answer)  # a solve, or else a strike

    def right_moves(self) -> list[Move]:
        return [pressing(self.answer)]

    def is_settled_by(self, seen: Edgework) -> bool:
        return seen.is_whole or seen.batteries >= 2

    def fields(self) -> dict[str, Any]:
        return {"colour": self.shown.colour, "levels": list(self.shown.levels)}

    def look(self) -> TanksLook:
        return self.shown

    @staticmethod
    def parts(look: TanksLook) -> list[Part]:
        return [Part(f"{tank} valve", Circle((x, 102), 10)) for tank, x in TANKS.items()]

    @staticmethod
    def paint(canvas: Canvas, look: TanksLook) -> None:
        for x, level, valve in zip(TANKS.values(), look.levels, Tanks.parts(look), strict=True):
            canvas.fill(Rect(x - 3, 82, x + 3, 100), palette.CHARCOAL)
            canvas.fill(Rect(x - 11, 12, x + 11, 84), palette.INK, palette.STEEL, 1.5)
            canvas.fill(Rect(x - 11, 84 - 13 * level, x + 11, 84), palette.NAMED[look.colour])
            canvas.fill(valve.shape, palette.TAN, palette.CHARCOAL)


PAGE = Page(
    "Tanks",
    (
        Paragraph("Three upright tanks hold one liquid at three levels. Press the round valve under one of them."),
        Paragraph("The half-way tank is the one that is neither the fullest nor the emptiest."),
        Table(("Liquid", "0 or 1 batteries", "2 or more"), tuple((colour, *row) for colour, row in RULES.items())),
    ),
)


def work(hands: Hands) -> Turns[None]:
    """The scripted Defuser describes the module, and clicks the parts that the answer names."""
    look = hands.close_up.look
    yield from hands.consult(f"Three tanks of {look.colour} liquid stand at {', '.join(map(str, look.levels))}.")


def advise(message: str, desk: Desk) -> str | None:
    """The scripted Expert has only the message, and what was said of the edges."""
    if not (report := re.search(r"Three tanks of (\w+) liquid stand at (\d), (\d), (\d)", message)):
        return None
    colour, *levels = report.groups()
    return f"Press the {valve_to_open(colour, tuple(map(int, levels)), desk.edgework)}."


add_module_type(Tanks, PAGE, Skill(work, advise))

if __name__ == "__main__":
    check_module_type(Tanks)
    game = gptnt_ray.play("Tanks-234")
    print(game.transcript())
    assert (game.outcome, game.strikes) == ("solved", 0)
