"""The seat of a person in one game."""

import asyncio
import base64
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.seat import PlayerProtocol, Reply, Turn
from gptnt_ray.game.state import Outcome
from gptnt_ray.human.commands import NO_COST, HumanCommand, RefusedError, allowed_kinds
from gptnt_ray.rules.manual.manual import PrintedPage

_POLL_S = 0.08  # well under the shortest blink


class HumanSeat(Seat):
    """A person's seat. It holds all that the page shows, so a reload loses nothing, and calls `notify` on a change."""

    def __init__(
        self, protocol: PlayerProtocol, size: ImageDimensions, manual: Sequence[PrintedPage], notify: Callable[[], None]
    ) -> None:
        self._protocol, self._size, self._notify = protocol, size, notify
        self._is_live = protocol.communication_style == "async"
        self._commands = asyncio.Queue[HumanCommand]()
        self._frames: tuple[bytes, ...] = ()
        self._log: list[dict[str, str]] = []
        self._turn = 0
        self._is_open = False
        self.manual = manual
        self.started = asyncio.Event()
        self.ending: str | None = None

    async def take_turn(self, turn: Turn) -> Reply:
        """Show the turn and await a command. In real time the turn soon ends in a wait if none comes."""
        began = monotonic()
        self._show(turn)
        command = HumanCommand(turn=self._turn)
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S if self._is_live else None):
                command = await self._commands.get()
        return command.reply(self._size, monotonic() - began)

    async def reflect(self, outcome: Outcome) -> Reply:
        """End the game and ask nothing, so that it is stored at once even if the person has left."""
        self.end(outcome)
        return Reply("do_nothing", usage=NO_COST)

    def start(self) -> None:
        """Note that the person has pressed Start."""
        self.started.set()
        self._notify()

    def end(self, ending: str) -> None:
        """Close the seat with an outcome or `fault`. The first ending stands."""
        self.ending = self.ending or ending
        self._is_open = False
        self._commands.put_nowait(HumanCommand(turn=self._turn))  # frees a turn whose game has died
        self._notify()

    def take(self, command: HumanCommand) -> None:
        """Accept a command from the page, or raise RefusedError."""
        if not self._is_open or command.turn != self._turn:
            raise RefusedError("It is not your turn.")
        if command.kind not in allowed_kinds(self._protocol):
            raise RefusedError(f"{command.kind} is not open to you in this game.")
        if command.message:
            self._log.append({"by": "you", "text": command.message})
        elif command.move:
            self._log.append({"by": "hands", "text": command.move.action})
        self._is_open = self._is_live
        self._commands.put_nowait(command)
        self._notify()

    def shown(self) -> dict[str, Any]:
        """Return all that the page shows of this game."""
        return {
            "role": self._protocol.role,
            "is_live": self._is_live,
            "kinds": allowed_kinds(self._protocol),
            "has_manual": bool(self.manual),
            "is_started": self.started.is_set(),
            "is_open": self._is_open,
            "turn": self._turn,
            "frames": [base64.b64encode(frame).decode() for frame in self._frames],
            "log": self._log,
            "ending": self.ending,
        }

    def _show(self, turn: Turn) -> None:
        frames = turn.observation.frames if turn.observation else ()
        news = [{"by": "game", "text": turn.action_feedback}] if turn.action_feedback else []
        news += [{"by": "partner", "text": message} for message in turn.messages]
        if self.ending is None and (news or frames != self._frames or not self._is_open):
            if not self._is_open:
                self._turn += 1
            self._frames, self._is_open = frames, True
            self._log += news
            self._notify()
