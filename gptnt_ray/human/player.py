"""One person's games in a run, and the changes that their page follows."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any

from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.seat import PlayerProtocol
from gptnt_ray.human.command import RefusedError
from gptnt_ray.human.seat import HumanSeat
from gptnt_ray.rules.manual.manual import Manual, PrintedPage

_PAGE_SIZE = (960, 1280)


class HumanPlayer:
    """One person's games in a run, one after another. `manuals` are by digest."""

    def __init__(self, name: str, manuals: Mapping[str, Manual]) -> None:
        self._name, self._manuals = name, manuals
        self._printed: dict[str | None, list[PrintedPage]] = {None: []}
        self._seat: HumanSeat | None = None
        self._last_seat: HumanSeat | None = None
        self._game_id: str | None = None
        self._games = 0
        self._is_closed = False
        self._changed = asyncio.Event()

    def seat(
        self, protocol: PlayerProtocol, size: ImageDimensions, manual_digest: str | None, game_id: str | None = None
    ) -> HumanSeat:
        """Offer the person their next game, and return its seat. With the last one's `game_id`, that game goes on."""
        if manual_digest and manual_digest not in self._printed:
            self._printed[manual_digest] = self._manuals[manual_digest].printed(_PAGE_SIZE)
        seat = HumanSeat(protocol, size, self._printed[manual_digest], self._notify)
        if self._seat and game_id and game_id == self._game_id:
            seat.go_on_from(self._seat)
        else:
            self._last_seat, self._games = self._seat, self._games + 1
        self._seat, self._game_id = seat, game_id
        self._notify()
        return seat

    def in_game(self, number: int) -> HumanSeat:
        """Return the seat of the game with this number, or raise RefusedError if it is not the current one."""
        if self._seat is None or number != self._games:
            raise RefusedError("That game is not being played.")
        return self._seat

    def close(self) -> None:
        """Tell every open page that the run has ended."""
        self._is_closed = True
        self._notify()

    async def changes(self) -> AsyncIterator[dict[str, Any]]:
        """Yield all that the page shows: now, and again after each change, until the run ends."""
        while True:
            changed, is_last = self._changed, self._is_closed
            yield {
                "name": self._name,
                "number": self._games,
                "game": self._seat.shown() if self._seat else None,
                "last_ending": self._last_seat.ending if self._last_seat else None,
                "is_closed": is_last,
            }
            if is_last:
                return
            await changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
