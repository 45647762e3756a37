"""A seat as a game actor sees it: every call goes to a PlayerActor or a HumanActor."""

import pickle
import re
from collections.abc import Container, Sequence
from typing import Any

from ray import cloudpickle
from ray.exceptions import RayActorError, RayError, RayTaskError

from gptnt_ray.cluster.actors.channel import CallError, Channel
from gptnt_ray.config.secrets import hide
from gptnt_ray.episode.events import HookEvent, RecallMode
from gptnt_ray.episode.spec import Seat, SeatSpec
from gptnt_ray.game.game import Outcome
from gptnt_ray.game.seat import PlayerRole, Reply, SeatError, SeatLostError, Turn

ActorHandle = Any
SeatId = tuple[str, PlayerRole]
"""An episode's id, and a role in it."""
_STYLING = re.compile(r"\x1b\[[0-9;]*m")


class RemoteSeat(Seat):
    """A seat in another actor."""

    def __init__(self, channel: Channel, seat_id: SeatId, spec: SeatSpec, kept: Container[str]) -> None:
        """`kept` holds the names of blocks that a reply may leave out, since they are stored already."""
        self._channel, self._id, self._spec, self._kept = channel, seat_id, spec, kept

    async def sit(self, game_id: str | None) -> None:
        """Take the seat. `game_id` is given if the game can go on after it is cut short."""
        await self._ask("sit", self._spec, game_id)

    async def take_turn(self, turn: Turn) -> Reply:
        return await self._with_blocks(await self._ask("take_turn", turn))

    async def reflect(self, outcome: Outcome) -> Reply:
        return await self._with_blocks(await self._ask("reflect", outcome))

    async def recall(self, turn: Turn, reply: Reply, mode: RecallMode) -> None:
        await self._ask("recall", turn, reply, mode)

    async def notify(self, events: Sequence[HookEvent]) -> None:
        await self._ask("notify", events)

    async def admit(self, wait: bool) -> bool:
        return bool(await self._ask("admit", wait))

    async def _with_blocks(self, reply: Reply) -> Reply:
        if record := reply.record:
            record.blocks = {name: block for name, block in record.blocks.items() if block or name not in self._kept}
            if not all(record.blocks.values()):
                record.blocks = await self._ask("blocks")
        return reply

    async def _ask(self, method: str, *arguments: object) -> Any:
        # Only a view or a true state can hold a user's classes, which take the slower pickler.
        is_plain = method == "take_turn" and not self._spec.observation.with_view
        call = (pickle if is_plain else cloudpickle).dumps(("ask", self._id, method, arguments))
        try:
            answer = await self._channel.call(call)
        except RayError as error:
            raise SeatLostError(describe(error), "resume") from None
        if isinstance(answer, SeatError):
            raise answer
        return answer


def describe(error: RayError) -> str:
    """Say in a sentence why a call to an actor failed."""
    text = hide(_STYLING.sub("", str(error)))
    if getattr(error, "actor_init_failed", False):
        return f"an actor could not start: {text.strip().splitlines()[-1]}"
    if isinstance(error, CallError) or (isinstance(error, RayTaskError) and not isinstance(error.cause, RayActorError)):
        return f"the harness failed: {text}"
    return f"an actor was lost ({type(error).__name__})."
