"""The real game as a `Game`. Its end is read from `/state`, never from `/health`."""

import asyncio
from time import monotonic

from httpx2 import codes

from gptnt_ray.game.game import GameError
from gptnt_ray.game.inputs import KtaneGameplayInput
from gptnt_ray.game.mission import BLINKING_MODULE_IDS
from gptnt_ray.game.observation import Observation, ObservationConfig
from gptnt_ray.game.state import BombState, module_in_focus, outcome_of, seconds_remaining, timer_rate
from gptnt_ray.ktane.client import ModClient, checked
from gptnt_ray.ktane.marking import observation_of

_MOST_FRAMES = 16
_MASK_TRIES = 4
_FRAME_S = 0.25
_TOLERATED_LOSS_S = 1


class RealGame:
    runs_by_itself = True
    referee = None

    def __init__(self, client: ModClient, step_ms: int) -> None:
        """The mission must have started, and be paused."""
        self._client = client
        client.seconds_lost = 0
        self._step_s = step_ms / 1000
        self._banked_s = 0.0
        self._running_since: float | None = None
        self._final_state: BombState | None = None

    @property
    def seconds(self) -> float:
        """By our own count. The game's steps are not exact, and `/state` has its true timer."""
        return self._banked_s + (0 if self._running_since is None else monotonic() - self._running_since)

    async def state(self) -> BombState:
        if self._final_state is not None:
            return self._final_state
        state = await self._client.state()
        if self._running_since is not None and self._client.seconds_lost > _TOLERATED_LOSS_S:
            raise GameError(f"slow answers cost the players {self._client.seconds_lost:.0f} s. Run fewer rooms.")
        if outcome_of(state):
            self._final_state = state
            self._bank_time()
        return state

    async def observe(self, sight: ObservationConfig) -> Observation:
        for _ in range(_MASK_TRIES):
            state = await self.state()
            focus = (module_in_focus(state) or {}).get("name")
            buffer = await self._client.buffer(
                min(sight.max_frames, _MOST_FRAMES) if focus in BLINKING_MODULE_IDS else 1
            )
            faces = {"front" if module["onFront"] else "back" for module in state["modules"]}
            if buffer.frames and (buffer.mask is not None or state["bombSide"] not in faces):
                return observation_of(buffer, focus, sight)
            await asyncio.sleep(0 if self._running_since is None else _FRAME_S)  # the bomb may be in mid-turn
        raise GameError("the game sent no frame, or no mask for a face that has modules.")

    async def act(self, move: KtaneGameplayInput) -> None:
        point = move.location.model_dump() if move.location else {}
        response = await self._client.get("/action", action=str(move.action), **point)
        if response.status_code != codes.BAD_REQUEST or not outcome_of(await self.state()):
            checked("/action", response)

    async def step(self) -> None:
        if outcome_of(before := await self.state()):
            return
        response = await self._client.get("/timestep")
        self._banked_s += self._step_s
        if response.status_code != codes.REQUEST_TIMEOUT:
            checked("/timestep", response)
            return
        # The game is still running, and has been for up to half a minute. A blast during an animation
        # does this, and stands if the step alone explains it. Any other loss of time is not the players'.
        await self._client.set_speed(0)
        was_due = seconds_remaining(before) <= self._step_s * timer_rate(len(before["strikes"]))
        if not (was_due and outcome_of(await self.state())):
            raise GameError(f"a time step did not end: {response.text[:200]}")

    async def run_until(self, seconds: float) -> None:
        """The game keeps its own time, so this only sets it going."""
        if self._running_since is None and self._final_state is None:
            self._running_since = monotonic()
            await self._client.set_speed(1)

    async def pause(self) -> None:
        self._bank_time()
        await self._client.set_speed(0)

    def _bank_time(self) -> None:
        self._banked_s, self._running_since = self.seconds, None
