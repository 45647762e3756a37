"""The simulator as a `Game`. The same mission and timed actions always give the same states and pixels."""

from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from gptnt_ray.game.actions import GameActionType, KtaneGameplayInput, RelativeCoordinate
from gptnt_ray.game.game import WAIT, BombState
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import FRAME_MS, MOST_FRAMES, Observation, ObservationConfig
from gptnt_ray.rules.conditions import Edgework
from gptnt_ray.rules.rule_set import RuleSet
from gptnt_ray.simulator.bomb import Bomb
from gptnt_ray.simulator.handling import ROTATIONS, Handling, Orientation
from gptnt_ray.simulator.module import Module, NeedyModule
from gptnt_ray.simulator.pictures import Still, observation
from gptnt_ray.simulator.placement import EDGE_LENGTHS, Edge, Slot

SIMULATOR_VERSION = 1
"""Part of every game's identity. Raise it with any change to behaviour or pictures that can move a score."""

_SETTLE_CHECK_MS = 100


class Simulator:
    """One mission in the simulator. Time passes only when it is told to."""

    runs_by_itself = False

    def __init__(self, mission: KtaneMissionSpec, rules: RuleSet | None = None) -> None:
        self.bomb = Bomb(mission, rules)
        self.handling = Handling(self.bomb)
        self.referee = _BombReferee(self.bomb, self.handling)
        self._ring: deque[Still] = deque(maxlen=MOST_FRAMES)
        self._blinks = mission.requires_multiple_images_per_observation
        # The camera was already running while the bomb was picked up, so the ring starts full.
        for frame in range(1 - MOST_FRAMES, 1):
            self.bomb.now = frame * FRAME_MS
            self._capture()

    @property
    def seconds(self) -> float:
        return self.bomb.now / 1000

    async def state(self) -> BombState:
        bomb = self.bomb
        is_solved, is_detonated = bomb.is_solved, bomb.is_detonated
        needy = [self._entry(slot, isBeingNeedy=module.is_awake) for slot, module in bomb.needy.items()]
        return {
            "seed": bomb.mission.seed,
            "maxStrikes": bomb.mission.num_strikes_allowed,
            "strikes": list(bomb.strikes),
            "isDetonated": is_detonated,
            "isSolved": is_solved,
            "isLightOn": not (is_solved or is_detonated),
            "bombSide": self.handling.orientation.side,
            "timerModule": {"name": "Timer", **bomb.timer_slot.state(), "secondsRemaining": bomb.countdown.seconds},
            "widgets": [mounted.state() for mounted in bomb.widgets],
            "modules": [self._entry(slot, isSolved=module.is_solved) for slot, module in bomb.solvable.items()],
            **({"needyStatuses": needy} if needy else {}),
        }

    def _entry(self, slot: Slot, **status: bool) -> dict[str, Any]:
        module = self.bomb.modules[slot]
        own = deepcopy(module.fields())  # a user's module may give a list that it goes on changing
        return {"name": module.name, **slot.state(), **status, "inFocus": slot == self.handling.focus} | own

    async def observe(self, config: ObservationConfig) -> Observation:
        if edge := self.handling.orientation.edge_in_view:
            self.referee.edges_seen.add(edge)
        is_beeping = any(module.is_awake for module in self.bomb.needy.values())
        return observation(self.film(config.max_frames), config, is_beeping=is_beeping)

    def film(self, most_frames: int) -> list[Still]:
        """Return the present scene, after the ones that led up to it if the module in focus blinks."""
        now = self.bomb.now
        film = [(now, self.handling.scene())]
        if self.handling.focus and self.bomb.modules[self.handling.focus].name in BLINKING_MODULE_IDS:
            film = [*(still for still in self._ring if still[0] < now), *film]
        return film[-min(most_frames, MOST_FRAMES) :]

    async def act(self, move: KtaneGameplayInput, hit: str | None = None) -> None:
        if not self.bomb.is_over:
            self.handling.act(move, hit)

    async def step(self, milliseconds: int | None = None) -> None:
        self._run_to(self.bomb.now + (self.bomb.mission.time_step_size if milliseconds is None else milliseconds))
        while not self.bomb.is_over and any(module.is_moving for module in self.bomb.modules.values()):
            self._run_to(self.bomb.now + _SETTLE_CHECK_MS)

    async def run_until(self, seconds: float) -> None:
        self._run_to(round(seconds * 1000))

    async def pause(self) -> None:
        """Do nothing, since virtual time stands still anyway."""

    def _run_to(self, end: int) -> None:
        bomb = self.bomb
        while bomb.now < end and not bomb.is_over:
            self.handling.carry_out_due()
            next_frame = (bomb.now // FRAME_MS + 1) * FRAME_MS if self._blinks else end
            bomb.run_for(min(end, next_frame, self.handling.next_due or end) - bomb.now)
            self.handling.carry_out_due()
            if bomb.now == next_frame:
                self._capture()

    def _capture(self) -> None:
        if self._blinks:
            self._ring.append((self.bomb.now, self.handling.scene()))


SLOT_PLACES = tuple(f"{row} {column}" for row in ("top", "bottom") for column in ("left", "middle", "right"))
_TURN_WORDS = {
    GameActionType.rotate_left: "rotate the bomb left",
    GameActionType.rotate_right: "rotate the bomb right",
    GameActionType.flip: "flip the bomb",
    GameActionType.roll_up: "roll the bomb up",
    GameActionType.roll_down: "roll the bomb down",
}


class _BombReferee:
    """The simulator's referee. It only reads the bomb, so asking it changes no game."""

    def __init__(self, bomb: Bomb, handling: Handling) -> None:
        self._bomb = bomb
        self._handling = handling
        self.edges_seen: set[Edge] = set()

    @property
    def advances(self) -> int:
        return self._handling.advances

    @property
    def upkeep(self) -> int:
        return self._handling.upkeep

    @property
    def strikes(self) -> int:
        return len(self._bomb.strikes) + sum(module.is_about_to_strike for module in self._bomb.needy.values())

    def correct_moves(self) -> tuple[str, ...]:
        bomb, handling = self._bomb, self._handling
        if bomb.is_over:
            return ()
        # What is held comes first, solved or not: a click anywhere would let it go.
        in_hand = handling.held or (bomb.modules[handling.focus] if handling.focus else None)
        needing_care = {slot: module for slot, module in bomb.needy.items() if module.needs_care}
        if in_hand is None:
            unsolved = {slot: module for slot, module in bomb.solvable.items() if not module.is_solved}
            return tuple(dict.fromkeys((*self._ways_to(needing_care), *self._ways_to(unsolved))))
        if isinstance(in_hand, NeedyModule):
            return tuple(move.words for move in in_hand.right_moves()) or ("zoom out",)
        if in_hand.is_solved and not handling.held:
            return ("zoom out",)
        leaving = ("zoom out",) if needing_care and not handling.held else ()
        if in_hand.is_moving:
            return (*leaving, f"{WAIT} until the module stops moving")
        return (*leaving, *(move.words for move in in_hand.right_moves()))

    def hit_by(self, point: RelativeCoordinate) -> str:
        return self._handling.hit_by(point)

    def edgework_seen(self) -> list[bool | None]:
        widgets = (mounted.widget for mounted in self._bomb.widgets if mounted.edge in self.edges_seen)
        seen = Edgework.of(widgets, is_whole=self.edges_seen == EDGE_LENGTHS.keys())
        nothing = Edgework.of((), is_whole=False)
        modules = self._bomb.solvable.values()
        return [None if module.is_settled_by(nothing) else module.is_settled_by(seen) for module in modules]

    def _ways_to(self, modules: Mapping[Slot, Module[Any]]) -> tuple[str, ...]:
        if not modules:
            return ()
        orientation = self._handling.orientation
        in_view = (slot for slot in modules if slot.face == orientation.side)
        zooms = tuple(
            f"zoom into the {modules[slot].name} module at the {SLOT_PLACES[slot.number]}" for slot in in_view
        )
        return zooms or _turns_towards(orientation, frozenset(slot.face for slot in modules))


@cache
def _turns_towards(start: Orientation, faces: frozenset[str]) -> tuple[str, ...]:
    """The first turn of each shortest way to one of the faces."""
    reached = {action: {start.turned(action)} for action in ROTATIONS}
    while not (firsts := [action for action, ends in reached.items() if any(end.side in faces for end in ends)]):
        reached = {first: {end.turned(then) for end in ends for then in ROTATIONS} for first, ends in reached.items()}
    return tuple(_TURN_WORDS[action] for action in firsts)
