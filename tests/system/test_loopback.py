import httpx2
import pytest
from starlette.responses import PlainTextResponse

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
        (page, _, token), (other_page, _, others) = address.partition("?token="), other.partition("?token=")
        assert client.get(other, follow_redirects=True).text == "Private."  # its cookie goes to every port
        for wrong in ("", f"?token={others}", f"?token={token[:-1]}", "?token=", "?token=é", "api/games", "main.js"):
            for method in ("GET", "POST"):
                response = client.request(method, page + wrong)
                assert (response.status_code, "needs its token" in response.text) == (401, True)

        opened = client.get(address)
        assert (opened.headers["Location"], "HttpOnly" in opened.headers["Set-Cookie"]) == ("/", True)
        assert [client.get(f"{each}api/games").text for each in (page, other_page)] == ["Private."] * 2


def test_a_tunnel_may_change_the_port():
    with served(PAGE) as address, httpx2.Client(headers={"Host": "localhost:9999"}, trust_env=False) as client:
        assert client.get(address, follow_redirects=True).text == "Private."
