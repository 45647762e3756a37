"""Send HTTP/1.1 requests straight to a socket. h11 writes and reads them, as it does under httpx's own transport.

That transport takes several times the CPU, most of all with many connections. Over TLS each of its connections also
keeps a buffer as large as its largest request, and the Expert's holds the manual.
"""

import asyncio
import socket
import ssl
import weakref
from asyncio.staggered import staggered_race
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from functools import partial
from time import monotonic
from typing import Any, TypeVar

import h11
import httpx2

T = TypeVar("T")
_Origin = tuple[str, bytes, int]

_PORTS = {"http": 80, "https": 443}
_CHUNK_BYTES = 2**16
_LONGEST_HEAD = 100 * 1024  # as in httpcore
_NEXT_ADDRESS_AFTER_S = 0.25


class DirectTransport(httpx2.AsyncBaseTransport):
    """Opens a connection for each request in flight, with no proxy, and keeps it for the next."""

    def __init__(self, tls: ssl.SSLContext, keepalive_s: float) -> None:
        self._tls, self._keepalive_s = tls, keepalive_s
        self._idle = defaultdict[_Origin, deque[tuple[float, _Connection]]](deque)
        """With the time at which each fell idle, oldest first."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, timeouts = request.url, request.extensions.get("timeout", {})
        if url.scheme not in _PORTS:
            raise httpx2.UnsupportedProtocol("The address must begin with http:// or https://.")
        origin = url.scheme, url.raw_host, url.port or _PORTS[url.scheme]
        connection = self._reused(origin) or await self._connect(origin, timeouts.get("connect"))
        try:
            await connection.send(request, timeouts.get("write"))
            await _trace(request, "http11.send_request_body.complete")
            while isinstance(head := await connection.receive(timeouts.get("read")), h11.InformationalResponse):
                pass  # such as 100 Continue
            if not isinstance(head, h11.Response):
                raise httpx2.RemoteProtocolError("The server switched to another protocol.")
        except BaseException:
            connection.close()
            raise
        return httpx2.Response(
            head.status_code,
            headers=head.headers.raw_items(),
            stream=_ReplyBody(request, connection, self._idle[origin]),
            extensions={
                "http_version": b"HTTP/" + head.http_version,
                "reason_phrase": head.reason,
                "network_stream": connection,
            },
        )

    async def aclose(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop()[1].close()

    def _reused(self, origin: _Origin) -> "_Connection | None":
        idle, oldest = self._idle[origin], monotonic() - self._keepalive_s
        while idle and idle[0][0] < oldest:
            idle.popleft()[1].close()
        while idle:
            if (connection := idle.pop()[1]).is_quiet():
                return connection
            connection.close()
        return None

    async def _connect(self, origin: _Origin, timeout_s: float | None) -> "_Connection":
        scheme, host, port = origin
        try:
            async with asyncio.timeout(timeout_s):
                plain = await _connected_socket(host.decode(), port)
            if scheme == "http":
                return _Connection(plain)
            self._tls.set_alpn_protocols(["http/1.1"])
            secure = self._tls.wrap_socket(plain, server_hostname=host.decode(), do_handshake_on_connect=False)
            connection = _Connection(secure)
            try:
                await connection.when_ready(secure.do_handshake, timeout_s=timeout_s)
            except BaseException:
                connection.close()
                raise
            return connection
        except TimeoutError as error:
            raise httpx2.ConnectTimeout(str(error)) from error
        except OSError as error:
            raise httpx2.ConnectError(str(error)) from error


class _Connection:
    """A socket that never blocks, and the state of HTTP on it. It belongs to no event loop."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket, self._http = sock, h11.Connection(h11.CLIENT, _LONGEST_HEAD)
        self.close = weakref.finalize(self, sock.close)

    def get_extra_info(self, name: str) -> object:
        """Give the socket, as httpcore's streams do."""
        return self._socket if name == "socket" else None

    def is_quiet(self) -> bool:
        """Say whether the server has neither closed it nor sent anything since the last reply."""
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
        return False

    def begin_next(self) -> bool:
        """Make it ready for another request, if both sides have finished this one and will keep it open."""
        http = self._http
        if is_done := http.our_state is http.their_state is h11.DONE and http.trailing_data == (b"", False):
            http.start_next_cycle()
        return is_done

    async def send(self, request: httpx2.Request, timeout_s: float | None) -> None:
        """Send a request. Small pieces go together, and a large one is not copied."""
        assert isinstance(request.stream, httpx2.AsyncByteStream)
        encode: Any = self._http.send_with_data_passthrough
        try:
            small = encode(h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw))
            async for piece in request.stream:
                for data in encode(h11.Data(piece)):
                    if len(data) < _CHUNK_BYTES:
                        small.append(data)
                    else:
                        await self._write(b"".join(small), timeout_s)
                        await self._write(data, timeout_s)
                        small = []
            await self._write(b"".join(small + encode(h11.EndOfMessage())), timeout_s)
        except h11.LocalProtocolError as error:
            raise httpx2.LocalProtocolError(str(error)) from error
        except TimeoutError as error:
            raise httpx2.WriteTimeout(str(error)) from error
        except OSError:  # a server may refuse a request, and close, before it has read it all
            self._http.send_failed()

    async def receive(self, timeout_s: float | None) -> object:
        """Give the next part of the reply, as one of h11's events."""
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                data = await self.when_ready(self._socket.recv, _CHUNK_BYTES, timeout_s=timeout_s)
                if not data and self._http.their_state is h11.SEND_RESPONSE:
                    raise httpx2.RemoteProtocolError("Server disconnected without sending a response.")
                self._http.receive_data(data)
        except h11.RemoteProtocolError as error:
            raise httpx2.RemoteProtocolError(str(error)) from error
        except TimeoutError as error:
            raise httpx2.ReadTimeout(str(error)) from error
        except OSError as error:
            raise httpx2.ReadError(str(error)) from error
        return event

    async def when_ready(
        self, operation: Callable[..., T], *arguments: object, timeout_s: float | None, writes: bool = False
    ) -> T:
        """Call one of the socket's methods, and again whenever it would have blocked and now may not."""
        while True:
            try:
                return operation(*arguments)
            except BlockingIOError:
                to_write = writes
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as wanted:
                to_write = isinstance(wanted, ssl.SSLWantWriteError)
            await _until_ready(self._socket.fileno(), to_write, timeout_s)

    async def _write(self, data: bytes, timeout_s: float | None) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[await self.when_ready(self._socket.send, rest, timeout_s=timeout_s, writes=True) :]


class _ReplyBody(httpx2.AsyncByteStream):
    """Gives a reply's body as it arrives, and then frees its connection."""

    def __init__(
        self, request: httpx2.Request, connection: _Connection, idle: deque[tuple[float, _Connection]]
    ) -> None:
        self._request, self._connection, self._idle = request, connection, idle

    async def __aiter__(self) -> AsyncIterator[bytes]:
        timeout_s = self._request.extensions.get("timeout", {}).get("read")
        while isinstance(event := await self._connection.receive(timeout_s), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        await _trace(self._request, "http11.response_closed.started")
        if self._connection.begin_next():
            self._idle.append((monotonic(), self._connection))
        else:
            self._connection.close()


async def _until_ready(descriptor: int, to_write: bool, timeout_s: float | None) -> None:
    """Wait until a socket can be read or written, or raise TimeoutError."""
    loop = asyncio.get_running_loop()
    is_ready = loop.create_future()

    def settle(outcome: bool) -> None:
        if not is_ready.done():
            is_ready.set_result(outcome)

    (loop.add_writer if to_write else loop.add_reader)(descriptor, settle, True)
    timer = None if timeout_s is None else loop.call_later(timeout_s, settle, False)
    try:
        if not await is_ready:
            raise TimeoutError
    finally:
        (loop.remove_writer if to_write else loop.remove_reader)(descriptor)
        if timer:
            timer.cancel()


async def _connected_socket(host: str, port: int) -> socket.socket:
    """Try a host's addresses, with IPv4 and IPv6 in turn, and begin the next whenever one is slow."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    places = {each: sum(other[0] == each[0] for other in found[:n]) for n, each in enumerate(found)}
    attempts = [partial(_connected_to, each[0], each[4]) for each in sorted(places, key=places.__getitem__)]
    sock, _, errors = await staggered_race(attempts, _NEXT_ADDRESS_AFTER_S)
    if not isinstance(sock, socket.socket):
        raise OSError("; ".join(map(str, errors)))
    return sock


async def _connected_to(family: int, address: Any) -> socket.socket:
    sock = socket.socket(family)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(sock, address)
    except BaseException:
        sock.close()
        raise
    return sock


async def _trace(request: httpx2.Request, event: str) -> None:
    """Report one of the two stages that `wire_time` needs, under httpcore's name for it."""
    if trace := request.extensions.get("trace"):
        await trace(event, {})
