"""A bomb in the Defuser's hands: which way it faces, what is zoomed into, and what each action does."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gptnt_ray.drawing.canvas import FRAME, Rect
from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.simulator.bomb import AnyModule, Bomb
from gptnt_ray.simulator.module import NeedyModule
from gptnt_ray.simulator.placement import Edge, Slot
from gptnt_ray.simulator.scene import EdgeScene, FaceScene, Lamp, ModuleScene, Scene, TimerScene, camera_for
from gptnt_ray.simulator.streams import UnityRandom
from gptnt_ray.simulator.targets import targets_in

_HEADINGS = ("front", "right", "back", "left")
_TILTS = {1: "top", -1: "bottom"}
# The mod names a tilt after the action, so rolling up reports `top` and shows the bottom edge.
_EDGE_SEEN: dict[str, Edge] = {"top": "bottom", "bottom": "top", "left": "left", "right": "right"}
_QUARTER_TURNS = {GameActionType.rotate_right: 1, GameActionType.flip: 2, GameActionType.rotate_left: 3}
ROTATIONS = (*_QUARTER_TURNS, GameActionType.roll_up, GameActionType.roll_down)


class Orientation(NamedTuple):
    """Which way the bomb faces: quarter turns from the front, and a tilt of -1, 0 or 1."""

    heading: int = 0
    tilt: int = 0

    @property
    def side(self) -> str:
        """The mod's `bombSide`."""
        return _TILTS.get(self.tilt, _HEADINGS[self.heading])

    @property
    def edge_in_view(self) -> Edge | None:
        return _EDGE_SEEN.get(self.side)

    def turned(self, action: GameActionType) -> "Orientation":
        """Return the orientation after a rotation."""
        if action == GameActionType.flip and self.tilt:
            return Orientation(self.heading, -self.tilt)
        if action in _QUARTER_TURNS:
            return Orientation((self.heading + _QUARTER_TURNS[action]) % 4, self.tilt)
        roll = 1 if action == GameActionType.roll_up else -1
        return Orientation(self.heading, max(-1, min(1, self.tilt + roll)))


_TURN_AFTER_ZOOM_MS = 500
_RED_LAMP_MS = 1000
_SLOT = "slot:"
_SIDE_TURNS = {"left": 1, "right": 3}


class Handling:
    """Applies the Defuser's moves to a bomb, and counts the correct ones."""

    def __init__(self, bomb: Bomb) -> None:
        self._bomb = bomb
        self.orientation = Orientation()
        self.focus: Slot | None = None
        self.advances = 0
        self.upkeep = 0
        self.held: AnyModule | None = None
        self._pending: deque[tuple[int, Callable[[], None]]] = deque()
        self._lottery = UnityRandom(~bomb.mission.seed)

    @property
    def next_due(self) -> int | None:
        """When the next camera move happens. These wait for time to run, unlike a press."""
        return self._pending[0][0] if self._pending else None

    def carry_out_due(self) -> None:
        """Make the camera moves whose time has come."""
        while self._pending and self._pending[0][0] <= self._bomb.now:
            self._pending.popleft()[1]()

    def act(self, move: KtaneGameplayInput, hit: str | None = None) -> None:
        """Apply one move. A click that says what it hit does not depend on how the bomb is drawn."""
        if move.action == "magic":
            self._magic()
        elif move.action == "lottery":
            self._lottery_move()
        else:
            if hit is None:
                hit = self.hit_by(move.location) if move.location else ""
            target = self._target_named(hit)
            if self._is_upkeep(move.action, target):
                self.upkeep += 1
            self._do(move.action, target)

    def hit_by(self, point: RelativeCoordinate) -> str:
        """Name a part of the module in focus, or the slot of any other module. It is empty on a miss."""
        scene = self.scene()
        if isinstance(scene, EdgeScene):
            return ""
        if scene.focus and (part := targets_in(scene).at(point)):
            return part
        spot = Rect.around((point.x_pos * FRAME[0], point.y_pos * FRAME[1]), 0, 0)
        camera = camera_for(scene)
        others = (module.slot for module in scene.modules if module is not scene.focus)
        return next((f"{_SLOT}{n}" for n in others if camera.slot_box(n).overlaps(spot)), "")

    def scene(self) -> Scene:
        """Return what is in view now."""
        bomb, side = self._bomb, self.orientation.side
        if edge := self.orientation.edge_in_view:
            spin = self.orientation.heading * self.orientation.tilt
            widgets = tuple(mounted for mounted in bomb.widgets if mounted.edge == edge)
            return EdgeScene(edge, widgets, _SIDE_TURNS.get(edge, spin % 4))
        modules = {
            slot: ModuleScene(module.name, slot.number, module.look(), self._lamp(module))
            for slot, module in bomb.modules.items()
            if slot.face == side
        }
        timer = TimerScene(bomb.timer_slot.number, bomb.countdown.text, len(bomb.strikes))
        focus = modules[self.focus] if self.focus else None
        return FaceScene(tuple(modules.values()), timer if bomb.timer_slot.face == side else None, focus)

    def _slot_in_view(self, number: int) -> Slot:
        return Slot(self.orientation.side == "front", number)

    def _lamp(self, module: AnyModule) -> Lamp:
        if isinstance(module, NeedyModule):
            return "off"  # it has none
        if module.struck_at is not None and self._bomb.now - module.struck_at < _RED_LAMP_MS:
            return "red"
        return "green" if module.is_solved else "off"

    def _target_named(self, hit: str) -> Slot | str | None:
        return self._slot_in_view(int(hit.removeprefix(_SLOT))) if hit.startswith(_SLOT) else hit or None

    def _is_upkeep(self, action: GameActionType, target: Slot | str | None) -> bool:
        if action == GameActionType.release:
            return isinstance(self.held, NeedyModule) and self.held.is_awake
        module = self._bomb.needy.get(self.focus) if self.focus else None
        if module is None or not action.needs_location or not isinstance(target, str):
            return False
        return module.is_right(target) and (action == GameActionType.hold or not module.can_be_held)

    def _do(self, action: GameActionType, target: Slot | str | None = None) -> None:
        if action.needs_location and target is not None:
            self._press(target)
        if action in (GameActionType.click_release, GameActionType.release):
            self._release()
        elif action == GameActionType.zoom_out:
            self._later(0, partial(self._zoom, None))
        elif action in ROTATIONS and (self.focus or self._pending):
            self._later(0, partial(self._zoom, None))
            self._later(_TURN_AFTER_ZOOM_MS, partial(self._turn, action))
        elif action in ROTATIONS:
            self._turn(action)

    def _press(self, target: Slot | str) -> None:
        if isinstance(target, Slot):
            self._later(0, partial(self._zoom, target))
        elif self.focus and not self._bomb.is_over and not (module := self._bomb.modules[self.focus]).is_moving:
            if module.can_be_held and module is not self.held:
                self._release()
                self.held = module
            if self.focus in self._bomb.solvable and not module.is_solved and module.is_right(target):
                self.advances += 1
            module.press(target)

    def _release(self) -> None:
        if self.held is not None and not self._bomb.is_over:
            was_solved = self.held.is_solved
            self.held.release()
            if self.held.is_solved and not was_solved:
                self.advances += 1
        self.held = None

    def _later(self, delay: int, change: Callable[[], None]) -> None:
        self._pending.append((self._bomb.now + delay, change))

    def _zoom(self, slot: Slot | None) -> None:
        if isinstance(self.held, NeedyModule):  # or a lever could be kept down for the whole game
            self._release()
        self.focus = slot if slot is not None and slot.face == self.orientation.side else None
        if self.focus:
            self._bomb.modules[self.focus].zoomed_into()

    def _turn(self, action: GameActionType) -> None:
        self.orientation = self.orientation.turned(action)

    def _magic(self) -> None:
        """One move of an oracle that takes the modules in order, from wherever the bomb has been left.

        It also serves every needy module, at no cost.
        """
        for needy in self._bomb.needy.values():
            if needy.is_awake:
                needy.make_right_move()
        if self.focus:
            module = self._bomb.modules[self.focus]
            if module.is_solved or self.focus in self._bomb.needy:
                self._do(GameActionType.zoom_out)
            elif not module.is_moving:
                module.make_right_move()
                self.advances += 1
                if module is self.held:
                    self.held = None
            return
        slot = next(slot for slot, module in self._bomb.solvable.items() if not module.is_solved)
        facing = Orientation(0 if slot.on_front else 2)
        if self.orientation == facing:
            self._press(slot)
        self.orientation = facing

    def _lottery_move(self) -> None:
        names = [part.name for part in targets_in(self.scene()).parts]
        targets = [name if self.focus else self._slot_in_view(int(name)) for name in names]
        presses = (GameActionType.click_release, GameActionType.hold)
        others = (GameActionType.zoom_out, GameActionType.release, *ROTATIONS)
        choices: list[tuple[GameActionType, Slot | str | None]] = [(a, t) for t in targets for a in presses]
        action, target = self._lottery.pick([*choices, *((action, None) for action in others)])
        if target is not None:
            self._press(target)  # the mod presses a drawn target twice
        self._do(action, target)
