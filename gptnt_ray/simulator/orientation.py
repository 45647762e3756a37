from dataclasses import dataclass

from gptnt_ray.game.inputs import GameActionType
from gptnt_ray.simulator.edges import Edge

_HEADINGS = ("front", "right", "back", "left")
_TILTS = {1: "top", -1: "bottom"}
# The mod names a tilt after the action, so rolling up reports `top` and shows the bottom edge.
_EDGE_SEEN: dict[str, Edge] = {"top": "bottom", "bottom": "top", "left": "left", "right": "right"}
_QUARTER_TURNS = {GameActionType.rotate_right: 1, GameActionType.flip: 2, GameActionType.rotate_left: 3}
ROTATIONS = (*_QUARTER_TURNS, GameActionType.roll_up, GameActionType.roll_down)


@dataclass(frozen=True)
class Orientation:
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
        if action == GameActionType.flip and self.tilt:
            return Orientation(self.heading, -self.tilt)
        if action in _QUARTER_TURNS:
            return Orientation((self.heading + _QUARTER_TURNS[action]) % 4, self.tilt)
        roll = 1 if action == GameActionType.roll_up else -1
        return Orientation(self.heading, max(-1, min(1, self.tilt + roll)))
