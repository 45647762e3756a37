import socket
from urllib.parse import urlsplit

import httpx2
import pytest
from starlette.responses import PlainTextResponse

from gptnt_ray.system.loopback import PageServer
from mocks.browser import client_of, served

pytestmark = pytest.mark.slow
PAGE = PlainTextResponse("Private.")


def test_a_page_is_closed_to_other_sites_even_with_its_token():
    cases = [
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "elsewhere.example"}, 400),
        ({"Host": "localhost.elsewhere.example"}, 400),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
    ]
    with served(PAGE) as address, client_of(address) as client:
        for headers, status in cases:
            response = client.get("/api/games", headers=headers)
            assert (response.status_code, response.text == "Private.") == (status, status == 200), headers
            assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_a_page_needs_the_token_of_its_own_server():
    with served(PAGE) as address, served(PAGE) as other, httpx2.Client(trust_env=False) as client:
        (page, _, token), others = address.partition("?token="), other.partition("?token=")[2]
        assert client.get(address).text == "Private."
        assert not client.cookies  # a browser would send them to every port
        wrong = [f"{path}?token={each}" for path in ("", "api/games") for each in (others, token[:-1], "", "é")]
        for path in (*wrong, "api/games", "api/games/x.js", "other"):
            for method in ("GET", "POST"):
                response = client.request(method, page + path)
                assert (response.status_code, "needs its token" in response.text) == (401, True), path
        statuses = [client.get(f"{page}api/games", headers={"X-Token": each}).status_code for each in (token, others)]
        assert statuses == [200, 401]


def test_a_tunnel_may_change_the_port():
    with served(PAGE) as address, httpx2.Client(headers={"Host": "localhost:9999"}, trust_env=False) as client:
        assert client.get(address, follow_redirects=True).text == "Private."


def test_no_other_server_can_have_the_same_port_of_localhost():
    """A browser tries ::1 first, and would take the printed address there."""
    try:
        other = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6")
    with other, pytest.raises(OSError, match="in use"):
        PageServer(PAGE, other.getsockname()[1])
    with served(PAGE) as address, pytest.raises(OSError, match="in use"):
        socket.create_server(("::1", urlsplit(address).port), family=socket.AF_INET6).close()
