"""The simulator as a `Game`. The same mission and timed actions always give the same states and pixels."""

from collections import deque
from typing import Any

from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import Observation, ObservationConfig
from gptnt_ray.game.state import BombState
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.handling import Handling
from gptnt_ray.simulator.observing import Still, observation
from gptnt_ray.simulator.placement import Slot
from gptnt_ray.simulator.refereeing import BombReferee

SIMULATOR_VERSION = 1
"""Part of every game's identity. Raise it with any change to behaviour or pictures that can move a score."""

_FRAME_MS = 250
_RING_FRAMES = 16
_SETTLE_CHECK_MS = 100


class Simulator:
    runs_by_itself = False

    def __init__(self, mission: KtaneMissionSpec, rules: RuleSet | None = None) -> None:
        self.bomb = Bomb(mission, rules)
        self.handling = Handling(self.bomb)
        self.referee = BombReferee(self.bomb, self.handling)
        self._is_filming = mission.requires_multiple_images_per_observation
        self._ring: deque[Still] = deque(maxlen=_RING_FRAMES)
        # The camera was already running while the bomb was picked up, so the ring starts full.
        for frame in range(1 - _RING_FRAMES, 1):
            self.bomb.now = frame * _FRAME_MS
            self._capture()

    @property
    def seconds(self) -> float:
        return self.bomb.now / 1000

    async def state(self) -> BombState:
        bomb, timer = self.bomb, self.bomb.timer_slot
        needy = [self._entry(slot, isBeingNeedy=module.is_awake) for slot, module in bomb.needy.items()]
        return {
            "seed": bomb.mission.seed,
            "maxStrikes": bomb.mission.num_strikes_allowed,
            "strikes": list(bomb.strikes),
            "isDetonated": bomb.is_detonated,
            "isSolved": bomb.is_solved,
            "isLightOn": not bomb.is_over,
            "bombSide": self.handling.orientation.side,
            "timerModule": {
                "name": "Timer",
                "onFront": timer.on_front,
                "index": timer.number,
                "secondsRemaining": bomb.countdown.seconds,
            },
            "widgets": [mounted.state() for mounted in bomb.widgets],
            "modules": [self._entry(slot, isSolved=module.is_solved) for slot, module in bomb.solvable.items()],
            **({"needyStatuses": needy} if needy else {}),
        }

    def _entry(self, slot: Slot, **status: bool) -> dict[str, Any]:
        module = self.bomb.modules[slot]
        return {
            "name": module.name,
            "onFront": slot.on_front,
            "index": slot.number,
            **status,
            "inFocus": slot == self.handling.focus,
            **module.fields(),
        }

    async def observe(self, config: ObservationConfig) -> Observation:
        self.referee.note_look()
        is_beeping = any(module.is_awake for module in self.bomb.needy.values())
        return observation(self.film(config.max_frames), config, is_beeping=is_beeping)

    def film(self, most_frames: int) -> list[Still]:
        """The present scene, after the ones that led up to it if the module in focus blinks."""
        now, focus = self.bomb.now, self.handling.focus
        film = [(now, self.handling.scene())]
        if focus and self.bomb.modules[focus].name in BLINKING_MODULE_IDS:
            film = [*(still for still in self._ring if still[0] < now), *film]
        return film[-min(most_frames, _RING_FRAMES) :]

    async def act(self, move: KtaneGameplayInput) -> None:
        if not self.bomb.is_over:
            self.handling.act(move)

    async def step(self, milliseconds: int | None = None) -> None:
        self._run_to(self.bomb.now + (self.bomb.mission.time_step_size if milliseconds is None else milliseconds))
        while not self.bomb.is_over and any(module.is_moving for module in self.bomb.modules.values()):
            self._run_to(self.bomb.now + _SETTLE_CHECK_MS)

    async def run_until(self, seconds: float) -> None:
        self._run_to(round(seconds * 1000))

    async def pause(self) -> None:
        """Virtual time stands still anyway."""

    def _run_to(self, end: int) -> None:
        bomb = self.bomb
        while bomb.now < end and not bomb.is_over:
            self.handling.carry_out_due()
            next_frame = (bomb.now // _FRAME_MS + 1) * _FRAME_MS
            bomb.run_for(min(end, next_frame, self.handling.next_due or end) - bomb.now)
            self.handling.carry_out_due()
            if bomb.now == next_frame:
                self._capture()

    def _capture(self) -> None:
        if self._is_filming:
            self._ring.append((self.bomb.now, self.handling.scene()))
