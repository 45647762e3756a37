"""Deal the timer and the modules into the twelve slots, and the widgets onto the four edges."""

from collections.abc import Sequence
from string import digits
from typing import Any, Literal, NamedTuple

from gptnt_ray.drawing import palette, widgets
from gptnt_ray.drawing.canvas import Art
from gptnt_ray.game.observation import BatteryHolder, Indicator, PortPlate, SerialNumber, Widget
from gptnt_ray.rules.tables import EdgeworkRules
from gptnt_ray.simulator.streams import MonoRandom, UnityRandom

SLOTS_PER_FACE = 6
_TIMER_INDICES = (0, 1, 3, 4)


class Slot(NamedTuple):
    """A place on the front or the back, numbered row by row from 0 at the top left of that face."""

    on_front: bool
    number: int

    @property
    def face(self) -> str:
        return "front" if self.on_front else "back"

    def state(self) -> dict[str, Any]:
        """Return the slot as the mod's state gives it."""
        return {"onFront": self.on_front, "index": self.number}


def deal_slots(seed: int, names: Sequence[str], front_only: bool) -> tuple[Slot, list[Slot]]:
    """Deal the timer's slot, and one for each module in order."""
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


Edge = Literal["top", "right", "left", "bottom"]
_SERIAL_LETTERS = "ABCDEFGHIJKLMNEPQRSTUVWXZ"  # the game's own list: E twice, and no O or Y
_SERIAL_POOLS = (_SERIAL_LETTERS + digits, _SERIAL_LETTERS + digits, digits, _SERIAL_LETTERS, _SERIAL_LETTERS, digits)
# Where widgets can go: an edge, the first column and the width. A widget is two cells long and one high.
_ZONES: tuple[tuple[Edge, int, int], ...] = (
    *(("top", 2, 3), ("top", 0, 2), ("top", 5, 2)),
    *(("right", 0, 2), ("right", 2, 2), ("left", 0, 2), ("left", 2, 2)),
    *(("bottom", 2, 3), ("bottom", 0, 2), ("bottom", 5, 2)),
)
EDGE_LENGTHS: dict[Edge, int] = {"top": 7, "bottom": 7, "left": 4, "right": 4}


class MountedWidget(NamedTuple):
    """A widget and its place on an edge."""

    widget: Widget
    edge: Edge
    column: int
    row: int

    def state(self) -> dict[str, Any]:
        """Return the widget's entry in the mod's state."""
        fields: dict[str, Any]
        match self.widget:
            case SerialNumber(text):
                fields = {"name": "SerialNumber", "serialNumber": text}
            case Indicator(label, is_lit):
                fields = {"name": "Indicator", "label": label, "lightActivated": is_lit}
            case BatteryHolder(kind, cells):
                fields = {"name": "Battery", "batteryType": kind, "batteriesCount": cells}
            case PortPlate(ports):
                fields = {"name": "Port", "portType": list(ports)}
        return {**fields, "position": self.edge}

    def art(self, quarter_turns: int) -> Art:
        """Return the widget's picture."""
        layout = (widgets.WIDGET, palette.CASE, quarter_turns)
        match self.widget:
            case SerialNumber(text):
                return Art(widgets.paint_serial, (text,), *layout)
            case Indicator(label, is_lit):
                return Art(widgets.paint_indicator, (label, is_lit), *layout)
            case BatteryHolder(kind):
                return Art(widgets.paint_batteries, (kind,), *layout)
            case PortPlate(ports):
                return Art(widgets.paint_ports, (ports,), *layout)


def deal_widgets(random: UnityRandom, rules: EdgeworkRules, count: int) -> list[MountedWidget]:
    """Deal the serial number and `count` other widgets."""
    zones = [(zone, [0, 1]) for zone in _ZONES]  # each with its free rows
    labels = list(rules.indicator_labels)

    def place() -> tuple[Edge, int, int]:
        (edge, first_column, width), rows = random.take(zones)
        column, row = first_column + random.below(width - 1), random.take(rows)
        if rows:
            zones.append(((edge, column, 2), rows))
        return edge, column, row

    # The order of the draws differs by kind, and is the game's.
    def indicator() -> MountedWidget:
        spot = place()
        return MountedWidget(Indicator(random.take(labels), random.fraction() > 0.4), *spot)

    def port_plate() -> MountedWidget:
        spot = place()
        ports = [port for port in random.pick(rules.port_plate_families) if random.fraction() > 0.5]
        return MountedWidget(PortPlate(tuple(sorted(ports))), *spot)

    def battery_holder() -> MountedWidget:
        return MountedWidget(BatteryHolder(*random.pick(list(rules.batteries_per_holder.items()))), *place())

    serial = MountedWidget(SerialNumber("".join(random.pick(pool) for pool in _SERIAL_POOLS)), *place())
    return [serial, *(random.pick((indicator, port_plate, battery_holder))() for _ in range(count))]
