"""Time a call from when its request has been sent to when the last of its reply reached this machine."""

import socket
import struct
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import httpx2

# The fields tcpi_last_data_sent and tcpi_last_data_recv of Linux's struct tcp_info, in milliseconds.
_TCP_INFO = struct.Struct("=44xI4xI")


@dataclass
class WireTime:
    """The HTTP requests of one call."""

    spans: list[tuple[float, float]] = field(default_factory=list)
    """Of those that succeeded."""
    unread_s: list[float] = field(default_factory=list)
    """How long each of their replies lay here before this process got to it."""
    replies: list[httpx2.Response] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The time for which any of them was out."""
        total = latest = 0.0
        for sent_at, arrived_at in sorted(self.spans):
            total += max(0, arrived_at - max(sent_at, latest))
            latest = max(latest, arrived_at)
        return total


_current: ContextVar[Callable[[], WireTime | None]] = ContextVar("wire_time", default=lambda: None)
"""A weak reference. A cancelled timer keeps its context, which would keep the call's request."""


@contextmanager
def wire_time() -> Iterator[WireTime]:
    """Time the requests that this task makes in the block, through clients that were given to `time_requests`."""
    token = _current.set(weakref.ref(timed := WireTime()))
    try:
        yield timed
    finally:
        _current.reset(token)


def time_requests(client: httpx2.AsyncClient) -> None:
    """Have a client report to `wire_time`."""
    if _trace_request not in client.event_hooks["request"]:
        client.event_hooks["request"].append(_trace_request)
        client.event_hooks["response"].insert(0, _note_response)  # before any that reads the body


class _Trace:
    """Is told by httpcore of each stage of one request.

    The request holds it, so it must not lead back to the reply: every body would then stay until a full collection.
    """

    def __init__(self, timed: WireTime) -> None:
        self.connection: Any = None
        """Set when a reply begins that is a success."""
        self._spans, self._unread_s, self._sent_at = timed.spans, timed.unread_s, perf_counter()

    async def __call__(self, event: str, details: object) -> None:
        if event.endswith("send_request_body.complete"):
            self._sent_at = perf_counter()
        elif event.endswith("response_closed.started") and self.connection is not None:
            since_sent, since_received = _idle_seconds(self.connection)
            now = perf_counter()
            self._spans.append((min(self._sent_at, now - since_sent), now - since_received))
            self._unread_s.append(since_received)


async def _trace_request(request: httpx2.Request) -> None:
    if timed := _current.get()():
        request.extensions.setdefault("trace", _Trace(timed))


async def _note_response(response: httpx2.Response) -> None:
    if timed := _current.get()():
        timed.replies.append(response)
    if isinstance(trace := response.request.extensions.get("trace"), _Trace):
        trace.connection = response.extensions.get("network_stream") if response.is_success else None


def _idle_seconds(stream: Any) -> tuple[float, float]:
    """Ask the kernel how long ago a connection last sent and received data. It knows even if we were busy then."""
    if sys.platform == "linux":
        with suppress(OSError):  # the connection was reset, or is not TCP
            info = stream.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            sent_ms, received_ms = _TCP_INFO.unpack(info)
            return sent_ms / 1000, received_ms / 1000
    return 0, 0
