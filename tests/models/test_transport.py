"""DirectTransport beside httpx's own, against servers that write bytes as they please."""

import asyncio
import gzip
import socket
import ssl
import struct
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gptnt_ray.models.httpx_internals import lift_default_limit
from gptnt_ray.models.transport import DirectTransport
from gptnt_ray.models.wire_time import time_requests, wire_time

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"
ZIPPED = gzip.compress(b"hello")
LARGE = bytes(range(256)) * 40_000  # more than the kernel's buffers hold


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A file with a key and a certificate for localhost, which signs itself."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False)
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "localhost.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + signed.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


@pytest.fixture(params=["http", "https"])
def tls(request, certificate):
    return certificate if request.param == "https" else None


@asynccontextmanager
async def serving(answer, tls=None):
    """Give an address, and the requests that each connection has brought. `answer` says whether to keep it open."""
    connections, writers, context = [], [], None

    async def serve(reader, writer):
        connections.append(requests := [])
        writers.append(writer)
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while True:
                requests.append(head := await reader.readuntil(b"\r\n\r\n"))

                async def read_body(head=head):
                    requests[-1] += await reader.readexactly(int(head.partition(b"Content-Length: ")[2].split()[0]))

                if not await answer(read_body, writer):
                    break
        writer.close()

    if tls:
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tls)
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context, backlog=512)
    try:
        yield f"{'https://localhost' if tls else 'http://127.0.0.1'}:{server.sockets[0].getsockname()[1]}/", connections
    finally:
        server.close()
        for writer in writers:
            writer.transport.abort()


def says(reply, *, stays=True):
    async def answer(read_body, writer):
        await read_body()
        writer.write(reply)
        return stays

    return answer


async def resets(read_body, writer):
    await read_body()
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def never_reads(read_body, writer):
    writer.transport.pause_reading()
    await writer.wait_closed()


def new_client(tls=None, *, is_ours=True, **options):
    trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if tls:
        trusted.load_verify_locations(tls)
    client = httpx2.AsyncClient(verify=trusted, trust_env=False, **{"timeout": 30, **options})
    if is_ours:
        lift_default_limit(client)
        assert type(client._transport) is DirectTransport
    return client


async def outcome(client, url, content=b"{}", **options):
    try:
        reply = await client.post(url, content=content, **options)
    except httpx2.TransportError as error:
        return type(error)
    return reply.status_code, reply.content


REPLIES = {
    "a length": (says(HELLO), (200, b"hello"), 1),
    "chunks": (says(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"), (200, b"hello"), 1),
    "gzip": (says(OK + b"Content-Encoding: gzip\r\nContent-Length: 25\r\n\r\n" + ZIPPED), (200, b"hello"), 1),
    "an early hint": (says(b"HTTP/1.1 103 Early\r\n\r\n" + HELLO), (200, b"hello"), 1),
    "bare newlines": (says(b"HTTP/1.1 503\nContent-Length: 4\n\nbusy"), (503, b"busy"), 1),
    "no length": (says(b"HTTP/1.0 200 OK\r\n\r\nhello", stays=False), (200, b"hello"), 2),
    "asks to close": (says(OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n"), (200, b""), 2),
    "cut off": (says(HELLO[:-1], stays=False), httpx2.RemoteProtocolError, 2),
    "nothing": (says(b"", stays=False), httpx2.RemoteProtocolError, 2),
    "not HTTP": (says(b"SSH-2.0-OpenSSH\r\n\r\n"), httpx2.RemoteProtocolError, 2),
}


@pytest.mark.parametrize(("answer", "expected", "opened"), REPLIES.values(), ids=REPLIES)
def test_requests_replies_and_errors_are_those_of_httpxs_own_transport(tls, answer, expected, opened):
    async def check():
        async with serving(answer, tls) as (url, connections):
            for is_ours in (False, True):
                async with new_client(tls, is_ours=is_ours) as client:
                    assert [await outcome(client, f"{url}v1?a=%20") for _ in range(2)] == [expected] * 2
        assert (len(connections), connections[:opened]) == (2 * opened, connections[opened:])

    asyncio.run(check())


def test_a_reply_that_ends_with_its_connection_does_not_fail_the_next_request(tls):
    async def check():
        async with serving(says(OK + b"\r\nhello", stays=False), tls) as (url, _), new_client(tls) as client:
            assert [await outcome(client, url) for _ in range(2)] == [(200, b"hello")] * 2

    asyncio.run(check())


def test_a_body_larger_than_the_kernels_buffers_goes_and_comes_whole_and_is_timed(tls):
    async def pieces():
        for piece in (b"head", LARGE, LARGE[:70_000], b"tail"):
            yield piece

    async def check():
        reply = OK + b"Content-Length: %d\r\n\r\n" % len(LARGE) + LARGE
        async with serving(says(reply), tls) as (url, connections), new_client(tls) as client:
            time_requests(client)
            with wire_time() as wire:
                got = await outcome(client, url, pieces(), headers={"Content-Length": str(len(LARGE) + 70_008)})
        is_whole = got == (200, LARGE), connections[0][0].endswith(b"\r\n\r\nhead" + LARGE + LARGE[:70_000] + b"tail")
        assert (is_whole, len(wire.spans)) == ((True, True), 1)

    asyncio.run(check())


@pytest.mark.parametrize(
    ("answer", "options", "expected"),
    [
        (resets, {}, httpx2.ReadError),
        (says(b""), {"timeout": httpx2.Timeout(30, read=0.01)}, httpx2.ReadTimeout),
        (says(HELLO[:-1]), {"timeout": httpx2.Timeout(30, read=0.01)}, httpx2.ReadTimeout),
        (never_reads, {"timeout": httpx2.Timeout(30, write=0.01), "content": LARGE}, httpx2.WriteTimeout),
        (says(HELLO), {"headers": {"Authorization": "key\r\nHost: other"}}, httpx2.LocalProtocolError),
    ],
)
def test_a_fault_has_httpxs_class(answer, options, expected):
    async def check():
        async with serving(answer) as (url, _), new_client() as client:
            assert await outcome(client, url, **options) is expected

    asyncio.run(check())


def test_a_refusal_that_comes_before_the_request_is_read_is_the_reply():
    async def refuses(read_body, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\n\r\nno")

    async def check():
        async with serving(refuses) as (url, _), new_client() as client:
            assert await outcome(client, url, LARGE) == (413, b"no")

    asyncio.run(check())


def test_nothing_is_sent_to_a_server_that_is_not_trusted_or_has_another_name(certificate):
    async def check():
        async with serving(says(HELLO), certificate) as (url, connections):
            for trusted, address in ((None, url), (certificate, url.replace("localhost", "127.0.0.1"))):
                with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
                    await new_client(trusted).post(address, content=b"{}")
        assert not any(connections)
        assert await outcome(new_client(), url) is httpx2.ConnectError

    asyncio.run(check())


def test_an_address_that_refuses_or_never_answers_is_passed_over(monkeypatch):
    async def check():
        loop = asyncio.get_running_loop()
        async with serving(says(HELLO)) as (url, _), new_client() as client:
            silent, refusing, real = ("127.0.0.1", 0), deaf.getsockname(), ("127.0.0.1", httpx2.URL(url).port)
            connect = loop.sock_connect
            found = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", address) for address in (refusing, silent, real)]
            monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
            loop.sock_connect = lambda sock, to: loop.create_future() if to == silent else connect(sock, to)
            assert await outcome(client, url) == (200, b"hello")

    monkeypatch.setattr("gptnt_ray.models.transport._NEXT_ADDRESS_AFTER_S", 0.001)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        asyncio.run(check())


def test_a_connection_that_the_server_has_closed_or_written_to_is_not_used_again(tls):
    writers = []

    async def answer(read_body, writer):
        writers.append(writer)
        return await says(HELLO)(read_body, writer)

    async def check():
        async with serving(answer, tls) as (url, connections), new_client(tls) as client:
            assert await outcome(client, url) == (200, b"hello")
            writers[-1].write(b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n")
            assert await outcome(client, url) == (200, b"hello")
            with writers[-1].get_extra_info("socket").dup() as servers_end:
                servers_end.shutdown(socket.SHUT_RDWR)
            assert await outcome(client, url) == (200, b"hello")
        assert [*map(len, connections)] == [1, 1, 1]

    asyncio.run(check())


def test_the_reply_to_a_cancelled_request_is_not_taken_for_the_next(tls):
    async def check():
        arrived, is_cancelled = asyncio.Event(), asyncio.Event()

        async def answer(read_body, writer):
            is_first = not arrived.is_set()
            arrived.set()
            await is_cancelled.wait()
            return await says(HELLO.replace(b"hello", b"stale") if is_first else HELLO)(read_body, writer)

        async with serving(answer, tls) as (url, _), new_client(tls) as client:
            first = asyncio.create_task(outcome(client, url))
            await arrived.wait()
            first.cancel()
            await asyncio.wait([first])
            is_cancelled.set()
            assert await outcome(client, url) == (200, b"hello")

    asyncio.run(check())


def test_more_requests_than_httpx_allows_are_in_flight_at_once_and_keep_their_connections():
    async def check():
        all_there = asyncio.Barrier(120)

        async def answer(read_body, writer):
            await all_there.wait()
            return await says(HELLO)(read_body, writer)

        async with serving(answer) as (url, connections), new_client() as client:
            client._transport._keepalive_s = 600
            for _ in range(2):
                assert set(await asyncio.gather(*(outcome(client, url) for _ in range(120)))) == {(200, b"hello")}
        assert [*map(len, connections)] == [2] * 120

    asyncio.run(check())


class OwnContext(ssl.SSLContext):
    pass


async def own_hook(request):
    pass


@pytest.mark.parametrize(
    ("options", "hooks"),
    [
        ({"proxy": "http://127.0.0.1:1"}, []),
        ({"uds": "socket"}, []),
        ({"local_address": "127.0.0.1"}, []),
        ({"socket_options": [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)]}, []),
        ({"retries": 1}, []),
        ({"limits": httpx2.Limits(max_connections=3)}, []),
        ({"verify": OwnContext(ssl.PROTOCOL_TLS_CLIENT)}, []),
        ({}, [own_hook]),
    ],
)
def test_a_client_with_options_or_hooks_of_its_own_keeps_httpxs_transport(options, hooks):
    client = httpx2.AsyncClient(transport=httpx2.AsyncHTTPTransport(**options), event_hooks={"request": hooks})
    lift_default_limit(client)
    assert type(client._transport) is not DirectTransport
