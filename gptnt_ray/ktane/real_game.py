"""The real game as a `Game`, with marks drawn from its masks. Its end is read from `/state`, never from `/health`."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from PIL import Image

from gptnt_ray.drawing import palette
from gptnt_ray.drawing.canvas import FRAME, png
from gptnt_ray.drawing.marks import Mark, Overlay, marks_for, regions_of
from gptnt_ray.drawing.palette import Colour
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import BombState, GameError, module_in_focus, outcome_of, seconds_remaining, timer_rate
from gptnt_ray.game.label_places import MODULES_WITH_CROSSING_PARTS, click_point, label_places
from gptnt_ray.game.mission import BLINKING_MODULE_IDS, MODULE_IDS, NEEDY_MODULE_IDS, KtaneMissionSpec
from gptnt_ray.game.observation import FRAME_MS, MOST_FRAMES, Observation, ObservationConfig
from gptnt_ray.ktane.client import Buffer, ModClient

_MASK_TRIES = 4
_FRAME_S = FRAME_MS / 1000
_TOLERATED_LOSS_S = 1
_LONGEST_MOVEMENT_S = 3.5  # a step waits for a module to stop moving, which takes up to about 3.1 s


class _Reading(NamedTuple):
    """A state of the live bomb, with the game time and the time lost to slow answers by then."""

    state: BombState
    seconds: float
    seconds_lost: float


class RealGame:
    """One mission in the real game, played through the mod."""

    runs_by_itself = True
    referee = None

    def __init__(self, client: ModClient, mission: KtaneMissionSpec) -> None:
        """The mission must have started, and be paused."""
        self._client = client
        client.seconds_lost = 0
        self._step_s = mission.time_step_size / 1000
        self._needy = [name for name in mission.components if name in NEEDY_MODULE_IDS]
        self._community = [name for name in mission.components if name not in (*MODULE_IDS, *NEEDY_MODULE_IDS)]
        self._counted_s = 0.0
        self._running_since: float | None = None
        self._last_reading: _Reading | None = None
        self._final_state: BombState | None = None

    @property
    def seconds(self) -> float:
        """Game time by our own count. The game's steps are not exact, and `/state` has its true timer."""
        return self._counted_s + (0 if self._running_since is None else monotonic() - self._running_since)

    async def state(self) -> BombState:
        if self._final_state is not None:
            return self._final_state
        state = await self._client.state()
        if self._final_state is not None:  # the other player's turn has seen the end meanwhile
            return self._final_state
        lost, overrun = self._client.seconds_lost, 0.0
        if outcome_of(state) and (last := self._last_reading):
            # The timer stops at the end, and so tells when that was. Slow answers after it cost nothing.
            ran = (seconds_remaining(last.state) - seconds_remaining(state)) / timer_rate(len(last.state["strikes"]))
            overrun = max(0, self.seconds - last.seconds - ran)
            lost = max(last.seconds_lost, lost - overrun)
        if self._running_since is not None and lost > _TOLERATED_LOSS_S:
            raise GameError(f"slow answers cost the players {lost:.0f} s. Run fewer rooms.")
        if outcome_of(state):
            self._final_state = state = self._with_every_strike(state)
            self._counted_s, self._running_since = self.seconds - overrun, None
        else:
            self._last_reading = _Reading(state, self.seconds, lost)
        return state

    async def observe(self, config: ObservationConfig) -> Observation:
        for tries_left in reversed(range(_MASK_TRIES)):
            state = await self.state()
            focus = (module_in_focus(state) or {}).get("name")
            most_frames = min(config.max_frames, MOST_FRAMES) if focus in BLINKING_MODULE_IDS else 1
            lost = self._client.seconds_lost
            buffer = await self._client.buffer(most_frames)
            if self._client.seconds_lost > lost:
                await self.state()  # only now can it be told whether that was before the end
            faces = {"front" if module["onFront"] else "back" for module in state["modules"]}
            # A module with nothing to click has no mask, and the state shows no zoom into a community needy one.
            may_lack_mask = state["bombSide"] not in faces or (not tries_left and (focus or self._community))
            if buffer.frames and (buffer.mask is not None or may_lack_mask):
                return observation_of(buffer, focus, config)
            await asyncio.sleep(0 if self._running_since is None else _FRAME_S)  # the bomb may be in mid-turn
        raise GameError("the game sent no frame, or no mask for a face that has modules.")

    async def act(self, move: KtaneGameplayInput, hit: str | None = None) -> None:
        point = move.location.model_dump() if move.location else {}
        try:
            await self._client.text("/action", action=str(move.action), **point)
        except GameError:
            # The bomb may have ended just before the move, or by it.
            with suppress(GameError):
                await self.state()
            if self._final_state is None:
                raise

    async def step(self) -> None:
        if outcome_of(before := await self.state()):
            return
        self._counted_s += self._step_s
        try:
            await self._client.text("/timestep")
        except GameError:
            # The game is still running, and may have been for half a minute. A blast during an animation
            # does this, and stands if it came within the step. Any other loss of time is not the players'.
            with suppress(GameError):
                await self._client.set_speed(0)
                await self.state()
            if self._final_state is None or not self._is_within_a_step(before, self._final_state):
                raise

    async def run_until(self, seconds: float) -> None:
        """Set the game going. It keeps its own time, so `seconds` is not used."""
        if self._running_since is None and self._final_state is None:
            self._running_since = monotonic()
            await self._client.set_speed(1)

    async def pause(self) -> None:
        if self._final_state is None:
            self._counted_s, self._running_since = self.seconds, None
            await self._client.set_speed(0)

    def _unlisted(self, state: BombState) -> list[str]:
        """Name the modules whose strikes the state may leave out. A build that lists needy modules lists theirs."""
        return [*([] if "needyStatuses" in state else self._needy), *self._community]

    def _with_every_strike(self, state: BombState) -> BombState:
        """Add the strikes that a strike-out must have had, or raise GameError if no module can have given them."""
        missing = state["maxStrikes"] - len(state["strikes"])
        if outcome_of(state) != "strikeout" or missing <= 0:
            return state
        if not (unlisted := self._unlisted(state)):
            raise GameError("the bomb went off with time left, and with fewer strikes than its limit.")
        return state | {"strikes": [*state["strikes"], *[unlisted[0]] * missing]}

    def _is_within_a_step(self, before: BombState, end: BombState) -> bool:
        """Say whether one step explains all the time that the timer lost between two states."""
        is_moving = any(module.get("isEmerged") is False for module in end["modules"])
        seconds = max(self._step_s, _LONGEST_MOVEMENT_S if is_moving else 0)
        strikes = end["maxStrikes"] - 1 if self._unlisted(end) else min(len(end["strikes"]), end["maxStrikes"] - 1)
        return seconds_remaining(before) - seconds_remaining(end) <= seconds * timer_rate(strikes)


_Bytes = npt.NDArray[np.uint8]
_SMALLEST_REGION = 11
_BRIGHT, _FAINT = 240, 64
_SAME_HUE = 4  # of 255; twelve targets are 21 apart
_SMALLEST_STRIPE = 0.2
_COLOUR_IS_THE_PUZZLE = ("BigButton", "Simon", "WireSequence", "Wires")


def observation_of(buffer: Buffer, focus: str | None, config: ObservationConfig) -> Observation:
    """Resize the game's frames, and mark the newest from its mask. `focus` names the module that is zoomed into."""
    size = (config.dimensions.width, config.dimensions.height)
    frames = [frame.resize(size, Image.Resampling.LANCZOS) for frame in buffer.frames]
    marks: list[Mark] = []
    if config.with_marks and buffer.mask is not None:
        numbers, hues = _numbered(buffer.mask.resize(FRAME, Image.Resampling.NEAREST))
        regions = regions_of(numbers, crossing=focus in MODULES_WITH_CROSSING_PARTS)
        screen = np.asarray(buffer.frames[-1].resize(FRAME))
        colours = {r.number: _colours(focus, screen[numbers == r.number], hues[r.number - 1]) for r in regions}
        if focus == "WireSequence" and regions:
            colours |= {regions[0].number: (palette.NAMED["yellow"],), regions[-1].number: (palette.NAMED["green"],)}
        marks = marks_for(regions, label_places(focus, regions), colours)
        resized = np.asarray(Image.fromarray(numbers).resize(size, Image.Resampling.NEAREST))
        frames[-1] = Overlay(marks, resized).drawn_on(frames[-1])
    return Observation(tuple(map(png, frames)), {mark.letter: click_point(mark) for mark in marks})


def _numbered(mask: Image.Image) -> tuple[_Bytes, list[int]]:
    """One number for each hue. Edges that are blended with black keep their hue, and so their region."""
    hue, saturation, value = (np.asarray(band) for band in mask.convert("HSV").split())
    counts = np.bincount(hue[(value >= _BRIGHT) & (saturation >= _BRIGHT)], minlength=256)
    number_of_hue = np.zeros(256, dtype=np.uint8)
    hues = []
    for each in np.argsort(-counts, kind="stable"):
        if counts[each] >= _SMALLEST_REGION and not number_of_hue[each]:
            hues.append(int(each))
            near = np.arange(each - _SAME_HUE, each + _SAME_HUE + 1) % 256
            number_of_hue[near[number_of_hue[near] == 0]] = len(hues)
    return np.where((value >= _FAINT) & (saturation >= _FAINT), number_of_hue[hue], 0).astype(np.uint8), hues


def _colours(focus: str | None, pixels: _Bytes, hue: int) -> tuple[Colour, ...]:
    """Give each mark its mask's colour, unless that could be mistaken for part of the puzzle."""
    if focus == "Venn":
        return _stripes(pixels)
    if focus in _COLOUR_IS_THE_PUZZLE:
        red, green, blue = (int(channel) for channel in np.median(pixels, axis=0))
        return ((red, green, blue),)
    return (palette.hue(hue / 255),)


def _stripes(pixels: _Bytes) -> tuple[Colour, ...]:
    red, green, blue = pixels.astype(int).T
    is_red, is_blue = red > 1.6 * np.maximum(green, blue), blue > 1.4 * np.maximum(red, green)
    shares = {"red": is_red.mean(), "blue": is_blue.mean(), "white": (pixels.min(axis=1) > 140).mean()}
    found = tuple(palette.NAMED[name] for name, share in shares.items() if share >= _SMALLEST_STRIPE)
    return found[:2] or (palette.WHITE,)
