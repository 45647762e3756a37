"""Requests over TLS, as every hosted provider gets them."""

import asyncio
import ssl
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gptnt_ray.models.httpx_internals import lift_default_limit
from gptnt_ray.models.wire_time import time_requests, wire_time

BODY = bytes(range(251)) * 2000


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


def test_a_large_body_arrives_whole_and_timed_and_is_never_encrypted_at_once(certificate):
    writes, received = [], []

    class Noting(ssl.SSLObject):
        def write(self, data):
            writes.append(len(data))
            return super().write(data)

    async def serve(reader, writer):
        received.extend([await reader.readuntil(b"\r\n\r\n"), await reader.readexactly(len(BODY))])
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")
        writer.close()

    async def post():
        (servers := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
        (ours := ssl.create_default_context(cafile=certificate)).sslobject_class = Noting
        server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=servers)
        async with server, httpx2.AsyncClient(verify=ours, trust_env=False, timeout=60) as client:
            lift_default_limit(client)
            time_requests(client)
            url = f"https://localhost:{server.sockets[0].getsockname()[1]}/v1"
            with wire_time() as wire:
                reply = await client.post(url, content=BODY, headers={"Authorization": "Bearer key"})
        return reply.text, reply.request.content == BODY, len(wire.spans)

    assert asyncio.run(post()) == ("hello", True, 1)
    assert (b"Authorization: Bearer key" in received[0], received[1] == BODY, max(writes)) == (True, True, 2**16)
