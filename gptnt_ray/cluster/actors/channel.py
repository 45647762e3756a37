"""Many calls to an actor, carried by few Ray calls. Each of those takes 2 ms of CPU, and 130 KB while it is open.

A Ray call takes all the calls that are due. It comes back as soon as any of its sender's calls is answered, with all
the replies that are ready, so no reply waits for another call to end.
"""

import asyncio
import math
import pickle
import traceback
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4

from ray.exceptions import RayError

from gptnt_ray.config.secrets import hide

Numbered = list[tuple[int, bytes]]
"""Pickled calls or replies, each with the call's number."""
_MOST_WAITING = 8  # Ray calls of one sender. With fewer, it must more often make one only to fetch replies
_MOST_BYTES = 1_000_000  # a private Ray passes anything larger through its object store, which then stays in memory


class CallError(RayError):
    """A call raised an exception in the actor. The message is its traceback."""


def _next_batch(queue: deque[tuple[int, bytes]]) -> Numbered:
    batch, size = Numbered(), 0
    while queue and ((size := size + len(queue[0][1])) <= _MOST_BYTES or not batch):
        batch.append(queue.popleft())
    return batch


class Channel:
    """The sender's end. `exchange` makes a Ray call to `Receiver.exchange`."""

    def __init__(self, exchange: Callable[[str, Numbered], Awaitable[Numbered]], gap_s: float = 0) -> None:
        """While any call is being answered, Ray calls begin at least `gap_s` apart."""
        self._exchange, self._gap_s = exchange, gap_s
        self._name, self._numbers = uuid4().hex, count()
        self._unsent: dict[int, tuple[bytes, asyncio.Future[bytes]]] = {}
        self._sent: dict[int, asyncio.Future[bytes]] = {}
        self._exchanges = set[asyncio.Task[None]]()
        self._timer: asyncio.TimerHandle | None = None
        self._sent_at = -math.inf

    async def call(self, call: bytes) -> Any:
        """Make a call, which is a method's name and its arguments, pickled. Raises RayError if it fails.

        If this is cancelled, a call that has been sent goes on, and any other is dropped.
        """
        reply = asyncio.get_running_loop().create_future()
        self._unsent[next(self._numbers)] = call, reply
        del call  # a game's call holds its journal, and lasts as long as it
        self._send_soon()
        if isinstance(answer := pickle.loads(await reply), CallError):
            raise answer
        return answer

    def _send_soon(self) -> None:
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(self._sent_at + self._gap_s - loop.time() if self._sent else 0, self._send)

    def _send(self) -> None:
        unsent, self._unsent, self._timer = self._unsent, {}, None
        due = deque((number, call) for number, (call, reply) in unsent.items() if not reply.cancelled())
        self._sent |= {number: unsent[number][1] for number, _ in due}
        while due or (self._sent and not self._exchanges):
            self._sent_at = asyncio.get_running_loop().time()
            self._exchanges.add(asyncio.create_task(self._trade(_next_batch(due))))

    async def _trade(self, calls: Numbered) -> None:
        try:
            replies = await self._exchange(self._name, calls)
        except Exception as error:
            self._fail(error)
            return
        self._exchanges.discard(asyncio.current_task())
        for number, content in replies:
            if not (reply := self._sent.pop(number)).cancelled():
                reply.set_result(content)
        if self._sent and not self._exchanges:
            self._send_soon()

    def _fail(self, error: Exception) -> None:
        """Fail every call that has been sent, since any reply may be lost. The receiver may live, and still answer."""
        for reply in self._sent.values():
            if not reply.cancelled():
                reply.set_exception(error)
        for exchange in self._exchanges - {asyncio.current_task()}:
            exchange.cancel()
        self._name, self._sent, self._exchanges = uuid4().hex, {}, set()


@dataclass
class _Sender:
    answering: set[asyncio.Task[None]] = field(default_factory=set)
    ready: deque[tuple[int, bytes]] = field(default_factory=deque)
    waiting: deque[asyncio.Future[Numbered]] = field(default_factory=deque)
    """One for each of its Ray calls."""


class Receiver:
    """The other end of any number of channels."""

    def __init__(self, actor: object) -> None:
        """Calls go to the async methods of `actor`."""
        self._actor = actor
        self._senders = defaultdict[str, _Sender](_Sender)

    async def exchange(self, name: str, calls: Numbered) -> Numbered:
        """Begin a sender's calls, and wait for replies to any of its calls."""
        sender = self._senders[name]
        sender.answering.update(asyncio.create_task(self._keep_reply(name, *call)) for call in calls)
        sender.waiting.append(replies := asyncio.Future[Numbered]())
        self._hand_over(name)
        return await replies

    async def _keep_reply(self, name: str, number: int, call: bytes) -> None:
        try:
            method, *arguments = pickle.loads(call)
            del call
            reply = pickle.dumps(await getattr(self._actor, method)(*arguments))
        except BaseException:  # it must reach its own caller, and no other
            reply = pickle.dumps(CallError(hide(traceback.format_exc())))
        sender = self._senders[name]
        sender.ready.append((number, reply))
        sender.answering.discard(asyncio.current_task())
        asyncio.get_running_loop().call_soon(self._hand_over, name)  # with any others that end now

    def _hand_over(self, name: str) -> None:
        sender = self._senders[name]
        while sender.waiting and (sender.ready or len(sender.waiting) > min(len(sender.answering), _MOST_WAITING)):
            sender.waiting.popleft().set_result(_next_batch(sender.ready))
        if not (sender.answering or sender.ready):
            del self._senders[name]
