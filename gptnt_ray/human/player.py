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
        self._unfinished: dict[str, HumanSeat] = {}
        """The latest seat of each game that may go on, by its id."""
        self._games = 0
        self._is_closed = False
        self._changed = asyncio.Event()

    def seat(
        self, protocol: PlayerProtocol, size: ImageDimensions, manual_digest: str | None, game_id: str | None = None
    ) -> HumanSeat:
        """Offer the person their next game, and return its seat. With an earlier `game_id`, that game goes on."""
        if manual_digest and manual_digest not in self._printed:
            self._printed[manual_digest] = self._manuals[manual_digest].printed(_PAGE_SIZE)
        seat = HumanSeat(protocol, size, self._printed[manual_digest], self._notify)
        if earlier := self._unfinished.get(game_id or ""):
            seat.go_on_from(earlier, is_in_view=earlier is self._seat)
        if earlier is None or earlier is not self._seat:
            self._last_seat, self._games = self._seat, self._games + 1
        self._unfinished = {key: each for key, each in self._unfinished.items() if each.ending in (None, "fault")}
        self._unfinished |= {game_id: seat} if game_id else {}
        self._seat = seat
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
