"""Our own replicas are called directly, and a proxy that fails anyone else's server is named."""

import asyncio
import socket
from base64 import b64encode

import pytest

from gptnt_ray.config.errors import InputError
from gptnt_ray.game.seat import SeatError
from gptnt_ray.models.client import ModelClient
from gptnt_ray.models.limiter import Quota, RateLimiter, Replica
from gptnt_ray.models.request import Request
from mocks.projects import CLIENTS, client, plan_of, write_player
from mocks.provider import Fault, Provider, Raw

VARIABLES = ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
CREDENTIALS = "someone:open-sesame"
ENCODED = b64encode(CREDENTIALS.encode()).decode()


@pytest.fixture
def proxy(monkeypatch):
    """It refuses every call with a page that repeats the request's headers, as Squid's does."""
    for name in (*VARIABLES, "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    proxy = Provider()
    proxy.address = proxy.url.removeprefix("http://")
    proxy.answer = lambda request: Raw(503, f"<html>Unreachable. {request.headers['Proxy-Authorization']}</html>")
    yield proxy
    proxy.close()


def ask(limiter=None, **keys):
    model = plan_of(limits={"retries": 0}, **keys).roster["mock"].model
    return asyncio.run(ModelClient(model, limiter).complete(Request("Hello.")))


@pytest.mark.slow
@pytest.mark.parametrize("model_class", ["OpenAIChatModel", "OpenAIResponsesModel"], ids=["fast path", "agent"])
@pytest.mark.parametrize(
    ("variable", "scheme"), [*((name, "http") for name in VARIABLES), ("ALL_PROXY", "socks5")], ids=str
)
def test_no_call_to_a_replica_goes_through_a_proxy(provider, proxy, monkeypatch, variable, scheme, model_class):
    monkeypatch.setenv(variable, f"{scheme}://{proxy.address}")
    write_player(proxy, model={"_target_": f"pydantic_ai.models.openai.{model_class}"})
    (limiter := RateLimiter()).exchange(Quota(replica=Replica(f"{provider.url}/v1", "its-own-key")))
    ask(limiter, serving={"mock": "org/model"})
    assert ([each.headers["Authorization"] for each in provider.requests], proxy.requests) == (
        ["Bearer its-own-key"],
        [],
    )


@pytest.mark.slow
@pytest.mark.parametrize(("variable", "kind"), [*zip(VARIABLES, CLIENTS, strict=False), ("http_proxy", "google")])
def test_a_proxy_that_refuses_is_named_without_its_credentials(provider, proxy, monkeypatch, variable, kind):
    monkeypatch.setenv(variable, f"{'http://' * variable.islower()}{CREDENTIALS}@{proxy.address}")
    write_player(provider, model=client(kind, provider))
    with pytest.raises(SeatError) as raised:
        ask()
    assert proxy.requests[0].headers["Proxy-Authorization"] == f"Basic {ENCODED}"
    assert f"the proxy {proxy.address}, which {variable} names. To call 127.0.0.1 directly" in raised.value.message
    assert not any(secret in raised.value.message for secret in (ENCODED, *CREDENTIALS.split(":")))


def test_a_proxy_that_is_down_is_named_and_one_that_is_not_at_fault_is_not(provider, proxy, monkeypatch):
    def error():
        with pytest.raises((SeatError, InputError)) as raised:
            ask()
        return str(raised.value)

    write_player(provider)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert f"through the proxy 127.0.0.1:{deaf.getsockname()[1]}" in error()

    monkeypatch.setenv("http_proxy", f"gopher://{CREDENTIALS}@{proxy.address}")
    assert ("proxy" in error(), "someone" in error(), "sesame" in error()) == (True, False, False)

    monkeypatch.setenv("http_proxy", proxy.url)
    proxy.answer = lambda request: Fault(401, "The provider does not know this key.")
    assert "proxy" not in error()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    provider.answer = lambda request: Raw(502, "<html>Bad gateway</html>")
    assert ("Bad gateway" in error(), "proxy" in error()) == (True, False)
