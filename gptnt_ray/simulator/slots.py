"""Which of the twelve slots the timer and the modules take."""

from collections.abc import Sequence
from typing import NamedTuple

from gptnt_ray.simulator.streams import MonoRandom

SLOTS_PER_FACE = 6
_TIMER_INDICES = (0, 1, 3, 4)


class Slot(NamedTuple):
    on_front: bool
    number: int
    """From 0 at the top left, row by row, as seen when facing it."""


def placement_order(components: Sequence[str]) -> list[str]:
    return sorted(components, key=lambda name: name != "BigButton")


def deal_slots(seed: int, names: Sequence[str], front_only: bool) -> tuple[Slot, list[Slot]]:
    """The timer's slot, and one for each module in placement order."""
    random = MonoRandom(seed)
    timer_on_front = random.fraction() < 0.5 or front_only
    random.skip(5 if front_only else 1)
    timer = Slot(timer_on_front, random.pick(_TIMER_INDICES))
    random.skip(len(names))

    free = {face: [n for n in range(SLOTS_PER_FACE) if (face, n) != timer] for face in (True, False)}
    slots = []
    for name in names:
        if front_only or (name == "BigButton" and free[timer_on_front]):
            on_front = timer_on_front
        else:
            on_front = random.pick([face for face in free if free[face]])
        slots.append(Slot(on_front, random.pick(free[on_front])))
        free[on_front].remove(slots[-1].number)
    return timer, slots
