"""Deal bombs and play a few moves on them, to have something to ask about."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from PIL import Image

from gptnt_ray.drawing.canvas import FRAME
from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.mission import MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import FRAME_MS
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.handling import Handling
from gptnt_ray.simulator.module import Module
from gptnt_ray.simulator.pictures import picture
from gptnt_ray.simulator.placement import Slot
from gptnt_ray.simulator.scene import FaceScene
from gptnt_ray.simulator.streams import UnityRandom

_FIRST_SEED, _SEEDS = 1_000_000, 160_000_000  # above the seeds of all shipped suites
_SETTLED_MS = 3250  # longer than any animation
_MOST_WRONG_PRESSES = 20
_WIRE_MODULES = ("Venn", "WireSequence", "Wires")
# Each click names what it hits, so its point is never used.
_ANYWHERE = RelativeCoordinate(x_pos=0, y_pos=0)


class Recording(NamedTuple):
    """The frames of a play, and all that it takes to play it again. Times are in milliseconds."""

    mission: KtaneMissionSpec
    moves: tuple[tuple[int, str, str], ...]
    """The time and action of each move, and what it hit."""
    times: tuple[int, ...]
    scenes: tuple[FaceScene, ...]

    def last(self, frames: int) -> "Recording":
        """Keep only the last frames."""
        return self._replace(times=self.times[-frames:], scenes=self.scenes[-frames:])

    def films(self, module: str) -> dict[int, list[Any]]:
        """Give the look in each frame of every module of this type, by its slot."""
        places = ((place, each.slot) for place, each in enumerate(self.scenes[0].modules) if each.name == module)
        return {slot: [scene.modules[place].look for scene in self.scenes] for place, slot in places}

    def metadata(self, **more: object) -> str:
        """Write an item's `metadata`."""
        mission = self.mission.model_dump(mode="json")
        return json.dumps({"mission": mission, "moves": self.moves, "frame_times": self.times, **more})


def frames(scenes: Sequence[FaceScene]) -> list[Image.Image]:
    """Draw scenes without marks, at the game's own size."""
    return [picture(scene, FRAME) for scene in scenes]


def other_modules(random: UnityRandom, module: str, count: int) -> list[str]:
    """Draw other types for a module's bomb. None of them could be mistaken for it."""
    alike = _WIRE_MODULES if module in _WIRE_MODULES else (module,)
    return random.shuffled([name for name in MODULE_IDS if name not in alike])[:count]


class Play:
    """A newly dealt bomb with all its modules on the front, whose moves and frames are recorded."""

    def __init__(self, random: UnityRandom, rules: RuleSet, modules: Sequence[str]) -> None:
        self.random = random
        mission = KtaneMissionSpec(
            seed=_FIRST_SEED + random.below(_SEEDS),
            rule_seed=rules.rule_seed or 1,
            components=random.shuffled(modules),
            time_limit=300 + random.below(600),
            num_strikes_allowed=5,
            optional_widgets=5,
            force_modules_to_front=True,
        )
        self.bomb = Bomb(mission, rules)
        self._handling = Handling(self.bomb)
        self._moves: list[tuple[int, str, str]] = []
        self._frames: dict[int, FaceScene] = {}

    @property
    def module(self) -> Module[Any]:
        """The module that is zoomed into."""
        assert self._handling.focus
        return self.bomb.modules[self._handling.focus]

    def slots_of(self, module: str) -> list[Slot]:
        """List where the modules of this type are."""
        return [slot for slot, each in self.bomb.modules.items() if each.name == module]

    def wait(self, milliseconds: int = _SETTLED_MS) -> None:
        """Let time pass."""
        self.bomb.run_for(milliseconds)

    def do(self, action: GameActionType | Literal["magic"], hit: str = "", wait: int = _SETTLED_MS) -> None:
        """Make a move, and let time pass."""
        if not self.bomb.is_over:
            self._moves.append((self.bomb.now, str(action), hit))
            self._handling.act(KtaneGameplayInput(action=action, location=_ANYWHERE), hit)
            self._handling.carry_out_due()
            self.wait(wait)

    def zoom_into(self, slot: Slot) -> None:
        """Zoom into a module."""
        self.do(GameActionType.click_release, f"slot:{slot.number}")

    def press(self, part: str, wait: int = _SETTLED_MS) -> None:
        """Click a part of the module in focus."""
        self.do(GameActionType.click_release, part, wait)

    def any_part(self) -> str:
        """Draw a part of the module in focus."""
        return self.random.pick(self.module.parts(self.module.look())).name

    def work(self, moves: int) -> None:
        """Make so many moves on the module in focus, most of them right. A button is held or let go."""
        for _ in range(moves):
            if self.module.is_solved or len(self.bomb.strikes) >= 2:
                return
            if self._handling.held is self.module:
                self.do(GameActionType.release)
            elif self.module.can_be_held:
                self.do(GameActionType.hold, self.any_part())
            else:
                right = self.random.below(4) and self.random.pick(self.module.right_moves()).part
                self.press(right or self.any_part())

    def solve(self) -> None:
        """Solve the module in focus."""
        while not self.module.is_solved:
            self.do("magic")

    def earn_strike(self) -> None:
        """Press wrong parts of the module in focus until one strikes, if one does. Its light is then still red."""
        strikes = len(self.bomb.strikes)
        for _ in range(_MOST_WRONG_PRESSES):
            if len(self.bomb.strikes) == strikes and not self.module.is_solved:
                self.wait()
                if not self.module.is_right(part := self.any_part()) or self.module.can_be_held:
                    self.press(part, wait=FRAME_MS)

    def film(self, count: int = 1) -> None:
        """Take frames at the game's rate, of which the first is of this moment."""
        for frame in range(count):
            self.wait(FRAME_MS if frame else 0)
            scene = self._handling.scene()
            assert isinstance(scene, FaceScene)
            self._frames[self.bomb.now] = scene

    def recording(self) -> Recording:
        """Return what has been recorded so far."""
        return Recording(self.bomb.mission, tuple(self._moves), tuple(self._frames), tuple(self._frames.values()))
