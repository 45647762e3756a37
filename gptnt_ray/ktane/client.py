"""The mod's wire formats and its client. The mod reports most failures with status 200, so every body is checked."""

import asyncio
import json
import struct
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

import httpx2
from PIL import Image

from gptnt_ray.game.game import BombState, GameError, seconds_remaining

SIMULATOR_HEADER = "x-gptnt-ray-simulator"
UNKNOWN_ROUTE = "Unknown route."
_HEADER = struct.Struct("<Biii")
_BOTTOM_ROW_FIRST = ("raw", "RGB", 0, -1)


class Buffer(NamedTuple):
    """The mod's answer to `/buffer`: the latest frames, oldest first, and the mask of the newest."""

    frames: list[Image.Image]
    mask: Image.Image | None


def pack_buffer(frames: Sequence[Image.Image], mask: Image.Image | None) -> bytes:
    """Encode frames and a mask as the mod does."""
    width, height = frames[0].size
    pictures = frames if mask is None else [*frames, mask]
    rows = (picture.convert("RGB").tobytes(*_BOTTOM_ROW_FIRST) for picture in pictures)
    return b"".join([_HEADER.pack(mask is not None, len(frames), height, width), *rows])


def _unpack_buffer(body: bytes, most_frames: int) -> Buffer:
    """Decode the newest frames and the mask. Raises ValueError for anything else, such as an error's text."""
    has_mask, count, height, width = _HEADER.unpack_from(body.ljust(_HEADER.size, b"\xff"))
    length = 3 * height * width
    if has_mask > 1 or min(count, height, width) < 0 or len(body) != _HEADER.size + (count + has_mask) * length:
        raise ValueError(f"not frames: {body[:80]!r}")

    def picture(index: int) -> Image.Image:
        start = _HEADER.size + index * length
        return Image.frombytes("RGB", (width, height), body[start : start + length], *_BOTTOM_ROW_FIRST)

    return Buffer([picture(index) for index in range(count)[-most_frames:]], picture(count) if has_mask else None)


_FAILURES = ("Error:", UNKNOWN_ROUTE, "invalid direction")
_BUFFER_TRIES = 4
_SLOWEST_NORMAL_S = 2


class ModClient:
    """An HTTP client for one running game. Every failure is a GameError."""

    def __init__(self, address: str, timeout_s: float) -> None:
        # No proxy, and a new connection each time: the mod serves one request at once, on this machine only.
        # It has no TLS, so no certificates are loaded.
        headers = {"Connection": "close"}
        self._http = httpx2.AsyncClient(base_url=address, timeout=None, trust_env=False, headers=headers, verify=False)
        self._timeout_s = timeout_s
        self._one_at_a_time = asyncio.Lock()
        self.is_simulator = False
        self.seconds_lost = 0.0
        """In answers that timed out, or that came far too slowly."""

    async def aclose(self) -> None:
        """Close the connection."""
        await self._http.aclose()

    async def get(self, route: str, **parameters: str | int | float) -> httpx2.Response:
        """Send one request. It is never retried here, since an action or a step may have happened all the same."""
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
        self.is_simulator = SIMULATOR_HEADER in response.headers
        return response

    async def text(self, route: str, **parameters: str | int | float) -> str:
        """Send one request, and return its body. Raises GameError if that reports a failure."""
        response = await self.get(route, **parameters)
        if response.is_error or response.text.startswith(_FAILURES):
            raise GameError(f"the game refused {route} ({response.status_code}): {response.text[:200]}")
        return response.text

    async def set_speed(self, scale: int) -> None:
        """Set how fast game time runs. 0 pauses it."""
        await self.text("/settimescale", value=scale)

    async def state(self) -> BombState:
        """Fetch the state, with its timer and `isSolved` as `outcome_of` expects them."""
        text = await self.text("/state")
        try:
            state: BombState = json.loads(text)
            state["timerModule"]["secondsRemaining"] = seconds_remaining(state)
            state["isSolved"] = state["isSolved"] or all(module["isSolved"] for module in state["modules"])
            is_whole = state["modules"] and {"strikes", "maxStrikes", "isDetonated"} <= state.keys()
        except (ValueError, LookupError, TypeError):
            raise GameError(f"the game's /state cannot be read: {text[:200]!r}") from None
        if not is_whole:
            raise GameError("the game reports a bomb with no modules, or with no word on its strikes.")
        return state

    async def buffer(self, most_frames: int) -> Buffer:
        """Fetch the newest frames and the mask, and ask again if the game is slow to draw it."""
        for _ in range(_BUFFER_TRIES):
            response = await self.get("/buffer")
            if response.status_code != httpx2.codes.REQUEST_TIMEOUT:
                try:
                    return _unpack_buffer(response.content, most_frames)
                except ValueError as error:
                    raise GameError(f"the game's /buffer is {error}") from None
        raise GameError("the game is too slow to draw its mask. Run fewer rooms.")
