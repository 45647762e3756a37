"""Requests to the mod. It reports most failures with status 200, so every body is checked."""

import asyncio
import json
from time import monotonic

import httpx2

from gptnt_ray.game.game import GameError
from gptnt_ray.game.state import BombState, seconds_remaining
from gptnt_ray.ktane.wire import STAND_IN_HEADER, UNKNOWN_ROUTE, Buffer, unpack_buffer

_FAILURES = ("Error:", UNKNOWN_ROUTE, "invalid direction")
_BUFFER_TRIES = 4
_SLOWEST_NORMAL_S = 2


class ModClient:
    def __init__(self, address: str, timeout_s: float) -> None:
        # No proxy, and a new connection each time: the mod serves one request at once, on this machine only.
        # It has no TLS, so no certificates are loaded.
        headers = {"Connection": "close"}
        self._http = httpx2.AsyncClient(base_url=address, timeout=None, trust_env=False, headers=headers, verify=False)
        self._timeout_s = timeout_s
        self._one_at_a_time = asyncio.Lock()
        self.is_stand_in = False
        self.seconds_lost = 0.0
        """In answers that timed out, or that came far too slowly."""

    async def aclose(self) -> None:
        await self._http.aclose()

    async def get(self, route: str, **parameters: str | int | float) -> httpx2.Response:
        """Never repeated here, since an action or a step may have happened all the same."""
        try:
            async with self._one_at_a_time, asyncio.timeout(self._timeout_s):
                began = monotonic()
                response = await self._http.get(route, params=parameters)
        except TimeoutError:
            raise GameError(f"the game did not answer {route} within {self._timeout_s:g} s.") from None
        except httpx2.HTTPError as error:
            raise GameError(f"the game cannot be reached for {route} ({type(error).__name__}).") from None
        is_wasted = response.status_code == httpx2.codes.REQUEST_TIMEOUT
        self.seconds_lost += max(0, monotonic() - began - (0 if is_wasted else _SLOWEST_NORMAL_S))
        self.is_stand_in = STAND_IN_HEADER in response.headers
        return response

    async def text(self, route: str, **parameters: str | int | float) -> str:
        return checked(route, await self.get(route, **parameters))

    async def set_speed(self, scale: int) -> None:
        await self.text("/settimescale", value=scale)

    async def state(self) -> BombState:
        """Normalised, so that `outcome_of` can be trusted. An end that is no outcome is a fault."""
        text = await self.text("/state")
        try:
            state: BombState = json.loads(text)
            state["timerModule"]["secondsRemaining"] = left = seconds_remaining(state)
            state["isSolved"] = state["isSolved"] or all(module["isSolved"] for module in state["modules"])
            is_explained = state["isSolved"] or left == 0 or len(state["strikes"]) >= state["maxStrikes"]
            is_sound = state["modules"] and (is_explained or not state["isDetonated"])
        except (ValueError, LookupError, TypeError):
            raise GameError(f"the game's /state cannot be read: {text[:200]!r}") from None
        if not is_sound:
            raise GameError("the game reports a bomb with no modules, or one that went off for no reason.")
        return state

    async def buffer(self, most_frames: int) -> Buffer:
        for _ in range(_BUFFER_TRIES):
            response = await self.get("/buffer")
            if response.status_code != httpx2.codes.REQUEST_TIMEOUT:
                try:
                    return unpack_buffer(response.content, most_frames)
                except ValueError as error:
                    raise GameError(f"the game's /buffer is {error}") from None
        raise GameError("the game is too slow to draw its mask. Run fewer rooms.")


def checked(route: str, response: httpx2.Response) -> str:
    if response.is_error or response.text.startswith(_FAILURES):
        raise GameError(f"the game refused {route} ({response.status_code}): {response.text[:200]}")
    return response.text
