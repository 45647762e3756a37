"""Let a user's parts and hooks call their player's model, within the run's limits and on its bill."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from pydantic_ai.messages import BinaryContent

from gptnt_ray.config.digest import digest
from gptnt_ray.game.record import PartCall, TurnRecord, Usage
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.request import Completion, Request, encodable

CallAside = Callable[[Request, Callable[[Usage], None]], Awaitable[Completion]]
"""Makes a call that is no turn. Its second argument is given the usage of replies that are not used."""


async def ask_model(
    prompt: str | Sequence[str | bytes], instructions: str | None = None, *, max_tokens: int | None = None
) -> str:
    """From a part or a hook, send the player's own model one request, with no history, and give the reply's text.

    `prompt` is text, or a list of texts and PNG files. The reply is empty if a content filter blocks it.
    """
    if (caller := _caller.get(None)) is None:
        raise RuntimeError("ask_model works only in a part or a hook of a model that `run` or `play` calls in a game.")
    items = [prompt] if isinstance(prompt, str | bytes) else prompt
    content = [
        BinaryContent(each, media_type="image/png") if isinstance(each, bytes) else encodable(each) for each in items
    ]
    settings = {"max_tokens": max_tokens} if max_tokens else {}
    return await caller.ask(Request(content, instructions, settings=settings))


@dataclass
class _Caller:
    call: CallAside
    slot: str
    record: TurnRecord
    unclaimed: list[PartCall]
    """The calls that this turn made before a pause, which are not paid for again."""
    faults: list[SeatError] = field(default_factory=list)

    async def ask(self, request: Request) -> str:
        name = digest([self.slot, request.digests, request.settings])
        if recorded := next((each for each in self.unclaimed if each.request == name), None):
            self.unclaimed.remove(recorded)
            return recorded.text
        try:
            completion = await self.call(request, self.record.discarded.append)
        except SeatError as fault:
            self.faults.append(fault)
            raise
        text = completion.text if completion.blocked is None else ""
        self.record.part_calls.append(PartCall(request=name, text=text, usage=completion.usage))
        return text


_caller = ContextVar[_Caller | None]("caller")


@contextmanager
def offering_the_model(call: CallAside | None, slot: str, record: TurnRecord) -> Iterator[None]:
    """Let `ask_model` work in the block. A call that fails is the provider's fault, whatever the part makes of it."""
    caller = call and _Caller(call, slot, record, [*record.part_calls])
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)
        if caller and caller.faults:
            raise caller.faults[0]


class PartDeadline:
    """A part's deadline, which stands still while it waits for its model: those calls have deadlines of their own."""

    def __init__(self, seconds: float | None) -> None:
        self.timeout, self._seconds, self._calls = asyncio.timeout(seconds), seconds, 0

    def sparing(self, call: CallAside | None) -> CallAside | None:
        """Give a way to make calls that do not count against it. It starts anew after them."""

        async def spared(request: Request, discard: Callable[[Usage], None]) -> Completion:
            assert call is not None
            self._count(1)
            try:
                return await call(request, discard)
            finally:
                self._count(-1)

        return call and spared

    def _count(self, change: int) -> None:
        self._calls += change
        is_off = self._calls or self._seconds is None
        with suppress(RuntimeError):  # the part has ended, and left a task behind
            self.timeout.reschedule(None if is_off else asyncio.get_running_loop().time() + (self._seconds or 0))
