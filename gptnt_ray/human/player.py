"""One person's games in a run: their seat, and what their page may ask for."""

import asyncio
import base64
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, Self

from pydantic import Field, model_validator

from gptnt_ray.config.validation import StrictModel
from gptnt_ray.episode.events import RecallMode
from gptnt_ray.episode.spec import Seat
from gptnt_ray.game.actions import KtaneGameplayInput, OutputKind
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.observation import ImageDimensions
from gptnt_ray.game.record import Usage
from gptnt_ray.game.seat import PlayerProtocol, Reply, SeatError, Turn
from gptnt_ray.rules.manual.manual import Manual, PrintedPage

NO_COST = Usage(cost_usd=0)
_SPECIAL_MOVES: dict[str, OutputKind] = {"magic": "perform_magic", "lottery": "perform_lottery"}


class RefusedError(Exception):
    """A command that cannot be taken now. It costs no turn."""


class HumanCommand(StrictModel):
    """What a person does in one turn: a move, a message, or with neither a wait."""

    turn: int
    """The turn that the page was showing, so that a double click or a second tab cannot spend the next."""
    move: KtaneGameplayInput | None = None
    message: str | None = Field(default=None, pattern=r"\S")

    @model_validator(mode="after")
    def _one_thing_a_turn(self) -> Self:
        if self.move and self.message:
            raise ValueError("a turn is a move or a message, and not both.")
        return self

    @property
    def kind(self) -> OutputKind:
        """The kind of command, as the tables name it."""
        if self.move is None:
            return "do_nothing" if self.message is None else "send_message"
        return _SPECIAL_MOVES.get(self.move.action, "interact_game")

    def reply(self, size: ImageDimensions, seconds: float) -> Reply:
        """Turn the command into a seat's reply, with its location in the pixels of a frame of this size."""
        location = None
        if self.move and (point := self.move.location):
            location = f"{int(point.x_pos * size.width)},{int(point.y_pos * size.height)}"
        return Reply(self.kind, self.move, location, self.message, usage=NO_COST, model_seconds=seconds)


def allowed_kinds(protocol: PlayerProtocol) -> list[OutputKind]:
    """List the kinds of command that a protocol allows."""
    is_defuser = protocol.role == "defuser"
    kinds: dict[OutputKind, bool] = {
        "do_nothing": protocol.communication_style == "sync",
        "send_message": protocol.allow_message_output,
        "interact_game": is_defuser,
        "perform_magic": is_defuser and protocol.allow_magic_actions,
        "perform_lottery": is_defuser and protocol.allow_lottery_actions,
    }
    return [kind for kind, is_allowed in kinds.items() if is_allowed]


_POLL_S = 0.08  # well under the shortest blink


class HumanSeat(Seat):
    """A person's seat. It holds all that the page shows, so a reload loses nothing, and calls `notify` on a change."""

    def __init__(
        self, protocol: PlayerProtocol, size: ImageDimensions, manual: Sequence[PrintedPage], notify: Callable[[], None]
    ) -> None:
        self._protocol, self._size, self._notify = protocol, size, notify
        self._is_live = protocol.communication_style == "async"
        self._commands = asyncio.Queue[HumanCommand | None]()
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
        command: HumanCommand | None = HumanCommand(turn=self._turn)
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_S if self._is_live else None):
                command = await self._commands.get()
        if command is None:
            raise SeatError("its game has ended.", "pause")
        return command.reply(self._size, monotonic() - began)

    async def reflect(self, outcome: Outcome) -> Reply:
        """End the game and ask nothing, so that it is stored at once even if the person has left."""
        self.end(outcome)
        return Reply("do_nothing", usage=NO_COST)

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        """Put a turn from before a pause into the log."""
        self._log += _news(turn)
        self._log_own(reply.message, reply.move)

    def start(self) -> None:
        """Note that the person has pressed Start."""
        self.started.set()
        self._notify()

    def end(self, ending: str) -> None:
        """Close the seat with an outcome or `fault`. The first ending stands."""
        self.ending = self.ending or ending
        self._is_open = False
        self._commands.put_nowait(None)  # frees a turn whose game has died
        self._notify()

    def close(self) -> None:
        """Tell the page that the game was cut short, unless it has had its ending."""
        self.end("fault")

    def take(self, command: HumanCommand) -> None:
        """Accept a command from the page, or raise RefusedError."""
        if not self._is_open or command.turn != self._turn:
            raise RefusedError("It is not your turn.")
        if command.kind not in allowed_kinds(self._protocol):
            raise RefusedError(f"{command.kind} is not open to you in this game.")
        self._log_own(command.message, command.move)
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

    def _log_own(self, message: str | None, move: KtaneGameplayInput | None) -> None:
        if message:
            self._log.append({"by": "you", "text": message})
        elif move:
            self._log.append({"by": "hands", "text": move.action})

    def _show(self, turn: Turn) -> None:
        frames, news = turn.observation.frames if turn.observation else (), _news(turn)
        if self.ending is None and (news or frames != self._frames or not self._is_open):
            if not self._is_open:
                self._turn += 1
            self._frames, self._is_open = frames, True
            self._log += news
            self._notify()


def _news(turn: Turn) -> list[dict[str, str]]:
    feedback = [{"by": "game", "text": turn.action_feedback}] if turn.action_feedback else []
    return [*feedback, *({"by": "partner", "text": message} for message in turn.messages)]


_PAGE_SIZE = (960, 1280)


class HumanPlayer:
    """One person's games in a run, one after another. `manuals` are by digest."""

    def __init__(self, name: str, manuals: Mapping[str, Manual]) -> None:
        self._name, self._manuals = name, manuals
        self._printed: dict[str | None, list[PrintedPage]] = {None: []}
        self._seat: HumanSeat | None = None
        self._games = 0
        self._last_ending: str | None = None
        self._is_closed = False
        self._changed = asyncio.Event()

    def seat(self, protocol: PlayerProtocol, size: ImageDimensions, manual_digest: str | None) -> HumanSeat:
        """Offer the person their next game, and return its seat."""
        if manual_digest and manual_digest not in self._printed:
            self._printed[manual_digest] = self._manuals[manual_digest].printed(_PAGE_SIZE)
        if self._seat:
            self._last_ending = self._seat.ending or "fault"
        self._games += 1
        self._seat = HumanSeat(protocol, size, self._printed[manual_digest], self._notify)
        self._notify()
        return self._seat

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
                "last_ending": self._last_ending,
                "is_closed": is_last,
            }
            if is_last:
                return
            await changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
