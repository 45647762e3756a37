"""A person's seat in one game."""

import asyncio
import base64
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

from gptnt_ray.episode.events import Failure, RecallMode
from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.actions import KtaneGameplayInput
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.seat import PauseCause, PlayerProtocol, Reply, SeatError, Turn
from gptnt_ray.human.command import NO_COST, HumanCommand, RefusedError, allowed_kinds
from gptnt_ray.rules.manual.manual import PrintedPage

Log = list[dict[str, str]]
_SET_BACK = "The time that your partner lost is given back. Your last moves are undone with it, so look again."
_POLL_S = 0.08  # well under the shortest blink
_LONGEST_DELAY_S = 2
_ATTENTION_S = 30
"""After a longer pause the person may have left, and the timer waits until they say that they are back."""


class HumanSeat(Seat):
    """A person's seat. It holds all that the page shows, so a reload loses nothing, and calls `notify` on a change."""

    def __init__(
        self, protocol: PlayerProtocol, size: ImageDimensions, manual: Sequence[PrintedPage], notify: Callable[[], None]
    ) -> None:
        self._protocol, self._size, self._notify = protocol, size, notify
        self._is_live = protocol.communication_style == "async"
        self._commands = asyncio.Queue[HumanCommand | None]()
        self.frames: tuple[bytes, ...] = ()
        self._log: Log = []
        self._earlier_log: Log = []
        """What was shown before the game was cut short. It stays in view until the next turn."""
        self._turn = 0
        self._is_open = False
        self.pause: PauseCause | None = None
        self.attended_at = monotonic()
        """When the person last pressed Start, or had a turn that was not paused."""
        self.manual = manual
        self.started = asyncio.Event()
        self.ending: str | None = None

    async def take_turn(self, turn: Turn) -> Reply:
        """Show the turn and await a command. In real time the turn soon ends in a wait if none comes."""
        began = monotonic()
        if self.ending is None:
            self._show(turn)
        command: HumanCommand | None = HumanCommand(turn=self._turn)
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S if self._is_live else None):
                command = await self._commands.get()
        if command is None:
            raise SeatError("its game has ended.", "pause")
        return command.reply(self._size, monotonic() - began)

    async def reflect(self, outcome: Outcome) -> Reply:
        """End the game and ask nothing, so that it is stored at once even if the person has left."""
        self._end(outcome, None)
        return Reply("do_nothing", usage=NO_COST)

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        """Put a turn from before a pause into the log."""
        self._log += _news(turn)
        self._log_own(reply.message, reply.move)
        self._turn += not self._is_live

    async def admit(self, wait: bool) -> bool:
        """Say whether the timer may run again after a pause. With `wait`, have the person press Start first."""
        if wait:
            self.started.clear()
            self._notify()
            await self.started.wait()
        return not self._may_have_left

    def go_on_from(self, earlier: "HumanSeat", *, is_in_view: bool) -> None:
        """Take over from this game's last seat. Start is needed only after a long pause or another game."""
        self.frames, self._earlier_log = earlier.frames, earlier.log
        self.pause, self.attended_at = earlier.pause, earlier.attended_at
        if is_in_view and earlier.started.is_set() and not self._may_have_left:
            self.started.set()

    def start(self) -> None:
        """Note that the person has pressed Start."""
        self.attended_at = monotonic()
        self.started.set()
        self._notify()

    def interrupt(self, failure: Failure) -> None:
        """Tell the page what has cut the game short, unless it has had its ending."""
        if failure.role in (None, self._protocol.role):
            self._end("fault", "run")
        else:
            self._end("fault", "limited" if failure.remedy == "pause" else "failed")

    def close(self) -> None:
        """Tell the page that the game was cut short, unless it has had its ending."""
        self._end("fault", "run")

    def take(self, command: HumanCommand) -> None:
        """Accept a command from the page, or raise RefusedError."""
        if self.pause:
            raise RefusedError("The game is paused.")
        if not self._is_open or command.turn != self._turn:
            raise RefusedError("That turn is over.")
        if command.kind not in allowed_kinds(self._protocol):
            raise RefusedError(f"{command.kind} is not open to you in this game.")
        if self._is_live and command.move and monotonic() - (command.made_at or math.inf) > _LONGEST_DELAY_S:
            self._notify()  # in case it is the page's idea of the time that is out
            raise RefusedError("The connection was too slow.")
        self._is_open = self._is_live
        self._queue(command)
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
            "pause": self.pause,
            "turn": self._turn,
            "now": monotonic(),
            "frames": [base64.b64encode(frame).decode() for frame in self.frames],
            "log": self.log,
            "ending": self.ending,
        }

    @property
    def log(self) -> Log:
        """The messages, moves and feedback that are in view."""
        return self._earlier_log or self._log

    @property
    def _may_have_left(self) -> bool:
        return self._is_live and monotonic() - self.attended_at > _ATTENTION_S

    def _end(self, ending: str, pause: PauseCause | None) -> None:
        if self.ending is None:
            self.ending, self.pause, self._is_open = ending, pause, False
            self._commands.put_nowait(None)  # frees a turn whose game has died
            self._notify()

    def _queue(self, command: HumanCommand) -> None:
        self._log_own(command.message, command.move)
        self._commands.put_nowait(command)

    def _log_own(self, message: str | None, move: KtaneGameplayInput | None) -> None:
        if message:
            self._log.append({"by": "you", "text": message})
        elif move:
            self._log.append({"by": "hands", "text": move.action})

    def _show(self, turn: Turn) -> None:
        before = self.frames, self.pause, self._is_open, len(self._log), bool(self._earlier_log)
        self._log += _news(turn)
        if self._taken_back("hands"):
            self._log.append({"by": "game", "text": _SET_BACK})
        for message in self._taken_back("you") if self._is_live else ():
            self._queue(HumanCommand(turn=self._turn, message=message))
        if not turn.pause:
            self._turn += not self._is_open  # so a click from before a pause is refused after it
            self.attended_at = monotonic()
        self.frames = turn.observation.frames if turn.observation else self.frames
        self.pause, self._is_open, self._earlier_log = turn.pause, not turn.pause, []
        if before != (self.frames, self.pause, self._is_open, len(self._log), False):
            self._notify()

    def _taken_back(self, by: str) -> list[str]:
        """List the messages or the moves that were made in time that has since been given back."""
        earlier, kept = ([line["text"] for line in log if line["by"] == by] for log in (self._earlier_log, self._log))
        return earlier[len(kept) :]


def _news(turn: Turn) -> Log:
    feedback = [{"by": "game", "text": turn.action_feedback}] if turn.action_feedback else []
    return [*feedback, *({"by": "partner", "text": message} for message in turn.messages)]
